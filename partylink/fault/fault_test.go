package fault_test

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/partylinkd/partylinkd/partylink"
	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/partylink/cabtest"
	"github.com/partylinkd/partylinkd/partylink/fault"
	"github.com/partylinkd/partylinkd/wire"
)

func withPair(t *testing.T, test func(t *testing.T, host, guest *cabtest.Cab)) {
	synctest.Test(t, func(t *testing.T) {
		host, guest := cabtest.NewLAN(t).Pair(10 * time.Second)
		test(t, host, guest)
	})
}

// Whichever cab stalls, the host's wait ends by naming it and its state.
func TestAStallIsNamed(t *testing.T) {
	for state := wire.StateToReady; state <= wire.StateNews; state++ {
		for _, who := range []string{"host", "guest"} {
			t.Run(who+" in "+state.String(), func(t *testing.T) {
				withPair(t, func(t *testing.T, host, guest *cabtest.Cab) {
					stalled := map[string]*cabtest.Cab{"host": host, "guest": guest}[who]
					stalled.SetFaults(fault.Faults{StallIn: state})
					err := host.AwaitAbort()
					if got, ok := errors.AsType[*partylink.StuckError](err); !ok || got.Cab != stalled.Node.Addr() ||
						got.State != state {
						t.Errorf("got %v", err)
					}
				})
			})
		}
	}
}

func TestFaultsOfAGuest(t *testing.T) {
	for want, faults := range map[string]fault.Faults{
		"DifferentGroup":               {WrongGroup: true},
		"DifferentMusic":               {WrongMusic: true},
		"in Request":                   {WrongVersion: true},
		"the cab left":                 {LeaveAt: 3 * time.Second},
		"in Play: closed by the peer":  {DropHeartbeats: true},
		"in Connect":                   {StallIn: wire.StateConnect},
		"in NewsEnd":                   {StallIn: wire.StateNewsEnd},
		"kicked by the host in Joined": {StallIn: wire.StateJoined},
	} {
		withPair(t, func(t *testing.T, _, guest *cabtest.Cab) {
			guest.SetFaults(faults)
			if err := guest.AwaitAbort(); !strings.Contains(err.Error(), want) {
				t.Errorf("%+v: got %v; want %s", faults, err, want)
			}
			guest.SetFaults(fault.Faults{})
			guest.AwaitResult()
		})
	}
}

func TestSkippedReportsLoseNoNote(t *testing.T) {
	play := func(faults fault.Faults) (result cab.Result) {
		synctest.Test(t, func(t *testing.T) {
			lan, perfect := cabtest.NewLAN(t), cab.Config{SongLength: 10 * time.Second,
				Players: []cab.Player{cab.Bot{Skill: 1}}}
			host := lan.Host(perfect)
			lan.Join(perfect).SetFaults(faults)
			result = host.AwaitResult()
		})
		return result
	}
	if diff := cmp.Diff(play(fault.Faults{}), play(fault.Faults{SkipEvery: 3})); diff != "" {
		t.Error(diff)
	}
}

func TestEveryThirdReportIsSkipped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lan := cabtest.NewLAN(t)
		host, guest := lan.Pair(time.Minute)
		guest.SetFaults(fault.Faults{SkipEvery: 3})
		host.AwaitState(wire.StatePlay)
		time.Sleep(partylink.LeadIn + 3*wire.ReportInterval + time.Millisecond)
		if got := host.Status().Party.Scores.History; got[1].Packet != 2 || got[2].Packet != 0 {
			t.Errorf("after three intervals the rounds are %v", got)
		}
	})
}
