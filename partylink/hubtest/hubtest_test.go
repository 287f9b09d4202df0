package hubtest_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/partylink/cabtest"
	"github.com/partylinkd/partylinkd/partylink/hubtest"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

func playThroughHub(t *testing.T, lan *cabtest.LAN, songLength time.Duration) {
	url := hubtest.Start(t, lan)
	host := hubtest.Connect(t, lan, url).Cab(cab.Config{Role: cab.Host, SongLength: songLength})
	guest := hubtest.Connect(t, lan, url).Cab(cab.Config{Role: cab.Join})
	if diff := cabtest.Diff(host.AwaitResult(), guest.AwaitResult()); diff != "" {
		t.Errorf("the cabs disagree (-host +guest):\n%s", diff)
	}
	if findings := lan.Findings(); len(findings) > 0 {
		t.Errorf("a clean song has findings: %v", findings)
	}
}

func TestSongInMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lan := cabtest.NewLAN(t, cabtest.FailOnViolation())
		lan.Memory().SetFaults(memlan.Faults{Delay: 30 * time.Millisecond, Loss: 0.02, Split: 0.3})
		playThroughHub(t, lan, 2*time.Minute)
	})
}

func TestSongOnRealSockets(t *testing.T) {
	playThroughHub(t, cabtest.NewLAN(t, cabtest.OnLoopback()), time.Second)
}
