package bridge

import (
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/internal/tunnel"
	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/partylink/cabtest"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

const outage = 30 * time.Second

func TestAPartyRidesOutAnOutage(t *testing.T) {
	for name, c := range map[string]struct {
		state       wire.ClientStateID
		after, song time.Duration
		outage      time.Duration
	}{
		"in the song":             {wire.StatePlay, 5 * time.Second, time.Minute, outage},
		"just under the limit":    {wire.StatePlay, 5 * time.Second, time.Minute, tunnel.MaxOutage - 3*time.Second},
		"before the first report": {wire.StatePlay, 0, time.Minute, outage},
		"over the song's end":     {wire.StatePlay, 5 * time.Second, 20 * time.Second, outage},
		"over the whole song":     {wire.StatePlay, 0, 10 * time.Second, outage},
		"while loading":           {wire.StateBeginPlay, 0, song, outage},
		"after the song":          {wire.StateNews, 0, song, outage},
	} {
		t.Run(name, func(t *testing.T) {
			twoSites(t, func(w *world, hosts, guests *arcade) {
				m := w.match(hosts.Node(), guests.Node(), cab.Config{SongLength: c.song}, cab.Config{})
				m.guest.AwaitState(c.state)
				time.Sleep(c.after)
				guests.cutOff(c.outage)
				m.finish()
			})
		})
	}
}

// The plan for the start has crossed, and nothing after it.
func TestAPartyRidesOutAnOutageOverItsStart(t *testing.T) {
	twoSites(t, func(w *world, hosts, guests *arcade) {
		m := w.match(hosts.Node(), guests.Node(), cab.Config{SongLength: time.Minute}, cab.Config{})
		m.guest.AwaitState(wire.StateReady)
		time.Sleep(5 * oneWay)
		w.internet.Partition(guests.uplink.node)
		if _, host, guest := m.began(); host.Sub(guest).Abs() > 5*time.Millisecond {
			w.Errorf("the guest starts %v after the host", guest.Sub(host))
		}
		time.Sleep(outage)
		w.internet.Heal()
		m.finish()
		if findings := hosts.LAN.Findings(); len(findings) > 0 {
			w.Errorf("the host was sent %v", findings)
		}
	})
}

func TestAPartyRidesOutAChangeOfAddress(t *testing.T) {
	twoSites(t, func(w *world, hosts, guests *arcade) {
		m := w.match(hosts.Node(), guests.Node(), cab.Config{SongLength: 30 * time.Second}, cab.Config{})
		m.guest.AwaitState(wire.StatePlay)
		time.Sleep(5 * time.Second)
		guests.uplink.moveTo(w.internet.MustAdd("10.9.9.9/24"))
		m.finish()
	})
}

func TestAPartyRidesOutAnOutageOfTheStarsCentre(t *testing.T) {
	twoSites(t, func(w *world, centre, hosts *arcade) {
		m := w.match(hosts.Node(), w.arcade(Config{}).Node(), cab.Config{SongLength: time.Minute}, cab.Config{})
		m.guest.AwaitState(wire.StatePlay)
		centre.cutOff(outage)
		m.finish()
	})
}

func TestSongsFinishOnALossyLink(t *testing.T) {
	twoSites(t, func(w *world, a, b *arcade) {
		w.internet.SetFaults(memlan.Faults{Delay: oneWay, Jitter: oneWay, Loss: 0.2})
		w.playBothWays(a.Node(), b.Node(), cab.Config{SongLength: 30 * time.Second})
	})
}

func TestALongerOutageEndsTheParty(t *testing.T) {
	twoSites(t, func(w *world, hosts, guests *arcade) {
		host, guest := seatGuest(w, hosts, guests)
		w.internet.Partition(guests.uplink.node)
		cut := time.Now()
		cabtest.Expect[*wire.Kick](guest)
		wantLeft(host)
		if took := time.Since(cut); took < tunnel.MaxOutage-2*time.Second || took > tunnel.MaxOutage+5*time.Second {
			w.Errorf("the party ended after %v", took)
		}
	})
}

func measure(host, guest *cabtest.Session) {
	host.Send(&wire.RequestMeasure{})
	cabtest.Expect[*wire.RequestMeasure](guest)
	guest.Send(&wire.ResponseMeasure{})
	cabtest.Expect[*wire.ResponseMeasure](host)
}

// During the outage the host never waits long for a report, and after it neither
// cab gets more at once than it can take.
func TestTheBacklogIsFoldedAndPaced(t *testing.T) {
	const reports, room = int32(outage / wire.ReportInterval), 16
	twoSites(t, func(w *world, hosts, guests *arcade) {
		host, guest := seatGuest(w, hosts, guests)
		measure(host, guest)
		host.Send(&wire.StartPlay{})
		cabtest.Expect[*wire.StartPlay](guest)
		w.internet.Partition(guests.uplink.node)
		start := time.Now().Add(time.Second)
		go func() {
			for count := int32(1); count <= reports; count++ {
				time.Sleep(time.Until(start.Add(time.Duration(count) * wire.ReportInterval)))
				score := wire.Score{Achievement: wire.Achievement(count), Combo: 2}
				guest.Send(&wire.ClientPlayInfo{
					Addr: guests.cabMachine().Addr(), Count: count, Seats: [2]wire.SeatReport{
						{Valid: true, Score: score},
					},
				})
				host.Send(&wire.PartyPlayInfo{Chain: count})
			}
			guest.Send(&wire.ClientState{State: wire.StateFinishPlay})
			w.internet.Heal()
		}()

		var notes int32
		want := wire.Achievement(reports)
		for last := new(wire.ClientPlayInfo); last.Seats[0].Achievement != want; notes += last.Seats[0].Combo {
			last = cabtest.Expect[*wire.ClientPlayInfo](host)
			if lag := int32(time.Since(start)/wire.ReportInterval) - last.Count; lag > room || lag < -room ||
				!last.Seats[0].Valid {
				w.Fatalf("the host gets %+v, %d reports from its own", last, lag)
			}
		}
		if notes != 2*reports {
			w.Errorf("the host counts %d notes, want %d", notes, 2*reports)
		}
		updates := 1
		for ; cabtest.Expect[*wire.PartyPlayInfo](guest).Chain != reports; updates++ {
		}
		if updates > 2*room {
			w.Errorf("the guest is sent %d stale scores", updates)
		}
	})
}
