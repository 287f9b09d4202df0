package announcer

import (
	"net/netip"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/wire/claim"
)

// Virtual time is never late, so stalls are tested here, and the other rules
// through packages delivery and setting.
func TestAfterAStallItListensAgain(t *testing.T) {
	c, now := contest{role: Role{Interval: 2 * time.Second}}, time.Now()
	if err := c.begin(now, claim.Heard{}); err != nil {
		t.Fatal(err)
	}
	for i, step := range []struct {
		after  time.Duration
		speaks bool
	}{
		{claim.ListenTime, true},
		{c.role.Interval + maxStall - time.Millisecond, true},
		{c.role.Interval + maxStall + time.Millisecond, false},
		{claim.ListenTime - time.Millisecond, false},
		{time.Millisecond, true},
	} {
		if now = now.Add(step.after); c.speak(now) != step.speaks {
			t.Fatalf("step %d: speaking is not %v", i, step.speaks)
		}
	}
}

// The process was stopped for all of the wait, so what the rival sent meanwhile
// may still be in the kernel when the timer fires.
func TestAStallIsNotTakenForSilence(t *testing.T) {
	now := time.Now()
	for name, earlier := range map[string]claim.Heard{
		"while listening": {},
		"after a yield":   {Rival: claim.Rival{Source: netip.MustParseAddr("10.0.0.9"), HeardAt: now}},
	} {
		c := contest{policy: claim.Policy{StandIn: true, Retake: true}}
		if err := c.begin(now, earlier); err != nil {
			t.Fatal(err)
		}
		if resumed := now.Add(time.Minute); c.speak(resumed) || !c.speak(resumed.Add(claim.ListenTime)) {
			t.Errorf("%s: it did not listen again, and then speak", name)
		}
	}
}

func TestLongListeningIsNoStall(t *testing.T) {
	c, now := contest{}, time.Now()
	if err := c.begin(now, claim.Heard{Since: now.Add(-time.Hour)}); err != nil || !c.speak(now) {
		t.Errorf("it did not speak at once: %v", err)
	}
}
