package bridge

import (
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/partylink/cabtest"
	"github.com/partylinkd/partylinkd/wire"
)

// began returns when the guest was ready, and when each cab entered Play.
func (m *match) began() (ready, host, guest time.Time) {
	for ; host.IsZero() || guest.IsZero(); time.Sleep(time.Millisecond) {
		for c, entered := range map[*cabtest.Cab]*time.Time{m.host: &host, m.guest: &guest} {
			state := c.Status().Party.State
			if state == wire.StatePlay && entered.IsZero() {
				*entered = time.Now()
			}
			if state >= wire.StateReady && c == m.guest && ready.IsZero() {
				ready = time.Now()
			}
		}
	}
	return ready, host, guest
}

// The holes begin with the request for a seat, so they also fall on the messages that compare the clocks.
func TestAHoleAnywhereDoesNotSkewTheStart(t *testing.T) {
	const hole = 400 * time.Millisecond
	for name, test := range map[string]struct{ out, in, centre bool }{
		"towards the host": {out: true}, "towards the guest": {in: true}, "both ways": {out: true, in: true},
		"beyond a centre": {out: true, in: true, centre: true},
	} {
		for at := time.Duration(0); at < 2500*time.Millisecond; at += 230 * time.Millisecond {
			twoSites(t, func(w *world, hosts, guests *arcade) {
				if test.centre {
					hosts = w.arcade(Config{})
				}
				m := w.match(hosts.Node(), guests.Node(), cab.Config{SongLength: time.Second}, cab.Config{})
				m.guest.AwaitState(wire.StateRequest)
				time.AfterFunc(at, func() { guests.uplink.lose(test.out, test.in) })
				time.AfterFunc(at+hole, func() { guests.uplink.lose(false, false) })
				if _, host, guest := m.began(); host.Sub(guest).Abs() > 5*time.Millisecond {
					w.Errorf("with a hole %s after %v the guest starts %v after the host", name, at, guest.Sub(host))
				}
				m.finish()
			})
		}
	}
}

func TestTheStartIsTimedThroughACentreAndReported(t *testing.T) {
	twoSites(t, func(w *world, _, hosts *arcade) {
		guests := w.arcade(Config{})
		m := w.match(hosts.Node(), guests.Node(), cab.Config{}, cab.Config{})
		m.guest.AwaitState(wire.StateAllBeginPlay)
		ready, host, guest := m.began()
		// Without a plan the guest would start two round trips after Ready.
		if added := guest.Sub(ready) - 8*oneWay; host.Sub(guest).Abs() > 5*time.Millisecond || added > time.Second {
			w.Errorf("the guest starts %v after the host, and %v later than it must", guest.Sub(host), added)
		}
		m.finish()
		for _, a := range []*arcade{hosts, guests} {
			if skew := a.Snapshot().Sites[0].StartSkew; skew == nil || *skew > 5*time.Millisecond {
				w.Errorf("the reported skew is %v", skew)
			}
		}
	})
}

func TestALateStartIsReported(t *testing.T) {
	twoSites(t, func(w *world, hosts, guests *arcade) {
		host, guest := seatGuest(w, hosts, guests)
		w.internet.Partition(guests.uplink.node)
		time.AfterFunc(1200*time.Millisecond, w.internet.Heal)
		host.Send(&wire.RequestMeasure{})
		cabtest.Expect[*wire.ResponseMeasure](host)
		host.Send(&wire.StartPlay{}, &wire.PartyMemberState{States: [2]wire.ClientStateID{wire.StatePlay}})
		began := time.Now()
		cabtest.Expect[*wire.StartPlay](guest)
		guest.Send(&wire.ClientState{State: wire.StatePlay})
		late := time.Since(began)
		time.Sleep(time.Second)
		for _, a := range []*arcade{hosts, guests} {
			if skew := a.Snapshot().Sites[0].StartSkew; skew == nil || (*skew-late).Abs() > 5*time.Millisecond {
				w.Errorf("the reported skew is %v, want %v", skew, late)
			}
		}
	})
}

func TestAnOutageOverTheStartEndsTheParty(t *testing.T) {
	twoSites(t, func(w *world, hosts, guests *arcade) {
		host, guest := seatGuest(w, hosts, guests)
		w.internet.Partition(guests.uplink.node)
		host.Send(&wire.RequestMeasure{})
		time.Sleep(5 * time.Second)
		w.internet.Heal()
		cabtest.Expect[*wire.Kick](guest)
		wantLeft(host)
	})
}

// A guest that reported Sync first would hang a host that is slow to give the order.
func TestTheGuestDoesNotRunAheadOfASlowHost(t *testing.T) {
	twoSites(t, func(w *world, hosts, guests *arcade) {
		host, guest := seatGuest(w, hosts, guests)
		host.Send(&wire.RequestMeasure{})
		cabtest.Expect[*wire.StartPlay](guest)
		guest.Send(&wire.ClientState{State: wire.StateSync})
		ordered := time.Now().Add(time.Second)
		time.AfterFunc(time.Second, func() { host.Send(&wire.StartPlay{}) })
		if cabtest.Expect[*wire.ClientState](host); !time.Now().Equal(ordered) {
			w.Errorf("the host hears of Sync %v after its order", time.Since(ordered))
		}
	})
}

func TestTwoLANsOfOneMachineStartAtOnce(t *testing.T) {
	inWorld(t, func(w *world) {
		left, right := cabtest.NewLAN(w), cabtest.NewLAN(w)
		w.run(Config{Framing: wire.Plain(), Versions: left.Codec().Versions, LANs: []LAN{
			FixedLAN("left", left.NodeAt("192.168.172.50/24")), FixedLAN("right", right.NodeAt("192.168.172.50/24")),
		}})
		m := w.match(left.Node(), right.Node(), cab.Config{}, cab.Config{})
		m.guest.AwaitState(wire.StateAllBeginPlay)
		if ready, _, guest := m.began(); guest.Sub(ready) > 2*time.Millisecond {
			w.Errorf("the song starts %v after Ready", guest.Sub(ready))
		}
	})
}
