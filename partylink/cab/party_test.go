package cab_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/partylinkd/partylinkd/partylink"
	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/partylink/cabtest"
	"github.com/partylinkd/partylinkd/partylink/fault"
	"github.com/partylinkd/partylinkd/wire"
)

func recruitOf(host *cabtest.Node, ticks wire.Ticks) *wire.StartRecruit {
	return &wire.StartRecruit{Mecha: wire.MechaInfo{Addr: host.Addr()},
		StartTicks: ticks}
}

// startCab runs a cab whose events the test reads itself.
func startCab(t *testing.T, lan *cabtest.LAN, config cab.Config) *cab.Cab {
	config.Framing, config.Versions = lan.Codec().Framing, lan.Codec().Versions
	c, err := cab.New(config)
	if err != nil {
		t.Fatal(err)
	}
	node, done := lan.Node(), make(chan error)
	go func() { done <- c.Run(t.Context(), node) }()
	t.Cleanup(func() {
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
	return c
}

func TestAHostRecruitsForAsLongAsItTakes(t *testing.T) {
	onLAN(t, func(t *testing.T, lan *cabtest.LAN) {
		host := lan.Host(cab.Config{SongLength: time.Second})
		time.Sleep(time.Hour)
		lan.Join(cab.Config{})
		host.AwaitResult()
	})
}

func TestAHostThatWalksOutAfterTheSongRecruitsAgain(t *testing.T) {
	onLAN(t, func(t *testing.T, lan *cabtest.LAN) {
		host, guest := lan.Pair(time.Second)
		guest.SetFaults(fault.Faults{StallIn: wire.StateNews})
		host.AwaitState(wire.StateNewsEnd)
		guest.SetFaults(fault.Faults{})
		host.Leave()
		if _, kicked := errors.AsType[*partylink.KickedError](guest.AwaitAbort()); !kicked ||
			host.AwaitAbort() != cab.ErrLeft {
			t.Errorf("got %v and %v", guest.Status().Last.Err, host.Status().Last.Err)
		}
		host.AwaitResult()
	})
}

// A host that refuses may be playing by now, and another connection would end
// its party.
func TestEachBroadcastIsDialedAtMostOnce(t *testing.T) {
	onLAN(t, func(t *testing.T, lan *cabtest.LAN) {
		guest := lan.Join(cab.Config{})
		guest.AwaitState(wire.StateWait)
		for _, host := range []*cabtest.Node{lan.Node(), lan.Node()} {
			host.Port(wire.PartyPort).Broadcast(recruitOf(host, 1))
		}
		time.Sleep(time.Minute)
		if got := guest.Status().Aborted; got != 2 {
			t.Errorf("two recruits were dialed %d times", got)
		}
	})
}

func TestAFloodOfRecruitsMakesFewEvents(t *testing.T) {
	onLAN(t, func(t *testing.T, lan *cabtest.LAN) {
		events := startCab(t, lan, cab.Config{Role: cab.Idle}).Events(cab.PhaseChanged)
		time.Sleep(5 * time.Second)
		host := lan.Node()
		port := host.Port(wire.PartyPort)
		for i := range wire.Ticks(1000) {
			port.Broadcast(recruitOf(host, i))
			time.Sleep(10 * time.Millisecond)
		}
		if n := len(events); n < 64 || n > 75 {
			t.Errorf("1,000 recruits in 10 s made %d events", n)
		}
	})
}

// After an outage, lan.Keep runs the cab again.
func TestSongsThatArePlayedStayPlayed(t *testing.T) {
	onLAN(t, func(t *testing.T, lan *cabtest.LAN) {
		lan.Host(cab.Config{SongLength: time.Second})
		guest := lan.Join(cab.Config{Songs: 1})
		err := errors.Join(guest.AwaitExit(), guest.Run(t.Context(), guest.Node))
		if synctest.Wait(); err != nil || guest.Status().Songs != 1 {
			t.Errorf("got %v after %d songs", err, guest.Status().Songs)
		}
	})
}

func TestEachChoiceOfEventsIsObeyed(t *testing.T) {
	onLAN(t, func(t *testing.T, lan *cabtest.LAN) {
		lan.Host(cab.Config{SongLength: time.Second})
		guest := lan.Join(cab.Config{Songs: 1}) // the kit has asked for no scores
		all, few := guest.Events(), guest.Events(cab.ScoresChanged)
		guest.AwaitExit()
		if len(few) == 0 || len(all) <= len(few) || guest.Events() != all {
			t.Errorf("%d events, and %d without the scores", len(all), len(few))
		}
	})
}

func TestDropsIncludeTheStandInsAndOutlastARun(t *testing.T) {
	onLAN(t, func(t *testing.T, lan *cabtest.LAN) {
		parent := lan.Node().Cab(cab.Config{StandIn: true})
		parent.AwaitState(wire.StateWait)
		child := lan.Node().Connect(parent.Node.Addr(), wire.SettingPort)
		child.Send(&wire.SettingRequest{Group: wire.GroupOff})
		child.AwaitEnd()
		parent.Stop()
		if parent.Snapshot().Drops["child_group_mismatch"] != 1 {
			t.Errorf("got %v", parent.Snapshot().Drops)
		}
	})
}
