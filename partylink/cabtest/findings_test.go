package cabtest_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/partylink/cabtest"
	"github.com/partylinkd/partylinkd/partylink/fault"
	"github.com/partylinkd/partylinkd/wire"
)

// runAhead joins a host, and reports a state that it was never led to.
func runAhead(lan *cabtest.LAN) {
	lan.Host(cab.Config{})
	me := lan.Node()
	recruit := cabtest.Expect[*wire.StartRecruit](me.Port(wire.PartyPort))
	session := me.Connect(recruit.Mecha.Addr, wire.PartyPort)
	session.Send(&wire.RequestJoin{Mecha: wire.MechaInfo{Joined: true, Addr: me.Addr(), Music: recruit.Music}})
	cabtest.Expect[*wire.JoinResult](session)
	session.Send(&wire.ClientState{State: wire.StateReady})
	synctest.Wait()
}

func broadcast(data string) func(*cabtest.LAN) {
	return func(lan *cabtest.LAN) {
		port, _ := lan.Node().ListenPacket(wire.PartyPort)
		defer port.Close()
		port.Broadcast([]byte(data))
	}
}

func TestViolations(t *testing.T) {
	const ranAhead = "violation ran_ahead by 192.168.172.12, ClientState"
	for name, tt := range map[string]struct {
		strict bool
		run    func(*cabtest.LAN)
		logged string // empty if the test must pass
	}{
		"fail a test that asks":     {true, runAhead, ranAhead},
		"leave other tests passing": {false, runAhead, ""},
		"show in any failing test": {false, func(lan *cabtest.LAN) {
			runAhead(lan)
			cabtest.Expect[*wire.Kick](lan.Node().Port(wire.PartyPort))
		}, ranAhead},
		"include a size that freezes a game": {true, broadcast("\xff\xff\x00\x00"), "violation bad_size"},
		"are expected of a cab with faults": {true, func(lan *cabtest.LAN) {
			host, guest := lan.Pair(time.Minute)
			guest.SetFaults(fault.Faults{DropHeartbeats: true})
			host.AwaitAbort()
			guest.SetFaults(fault.Faults{})
		}, ""},
		"do not come of a broken network": {true, func(lan *cabtest.LAN) {
			host, guest := lan.Pair(time.Minute)
			guest.AwaitState(wire.StatePlay)
			lan.Memory().Partition(guest.Node.Memory())
			host.AwaitAbort()
		}, ""},
	} {
		synctest.Test(t, func(t *testing.T) {
			inner := &failing{TB: t}
			var options []cabtest.Option
			if tt.strict {
				options = append(options, cabtest.FailOnViolation())
			}
			got := inner.run(func() { tt.run(cabtest.NewLAN(inner, options...)) })
			if inner.Failed() != (tt.logged != "") || !strings.Contains(got, tt.logged) {
				t.Errorf("violations %s: want %q, got:\n%s", name, tt.logged, &inner.log)
			}
		})
	}
}
