package bridgetest_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/partylinkd/partylinkd/partylink/bridgetest"
	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/partylink/cabtest"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

func TestCabsAtOneAddressPlay(t *testing.T) {
	for name, join := range map[string]func(t *testing.T, east, west *cabtest.LAN){
		"through one bridge": func(t *testing.T, east, west *cabtest.LAN) { bridgetest.Join(t, east, west) },
		"over a bad link": func(t *testing.T, east, west *cabtest.LAN) {
			bridgetest.Link(t, east, west).SetFaults(memlan.Faults{Delay: 40 * time.Millisecond, Loss: 0.05})
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				east, west := cabtest.NewLAN(t, cabtest.FailOnViolation()), cabtest.NewLAN(t, cabtest.FailOnViolation())
				host, guest := east.Host(cab.Config{SongLength: time.Minute}), west.Join(cab.Config{})
				join(t, east, west)
				if diff := cabtest.Diff(host.AwaitResult(), guest.AwaitResult()); diff != "" {
					t.Errorf("the cabs disagree (-host +guest):\n%s", diff)
				}
				if host.Node.Addr() != guest.Node.Addr() {
					t.Error("the cabs' addresses differ")
				}
			})
		})
	}
}
