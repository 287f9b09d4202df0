package sitemux

import (
	"bytes"
	"errors"
	"net/netip"
	"reflect"
	"testing"
	"testing/synctest"
	"time"

	"github.com/partylinkd/partylinkd/internal/bridge/relay"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire"
)

var samples = []Message{
	Hello{Protocol, true, true, wire.Versions{ROM: 1055000, Data: 1055003}},
	Recruit{
		7, "east", wire.Frame{Versions: wire.Versions{ROM: 1, Data: 2}, Command: wire.CmdStartRecruit, Body: []byte("{}")},
		nil,
	},
	Recruit{Frame: wire.Frame{Command: wire.CmdStartRecruit, Body: []byte("{}")}, Audience: []string{"east", "west"}},
	Datagram{7, netip.MustParseAddr("192.168.172.11"), make([]byte, wire.MaxFrameSize)},
	open{2, relay.Target{Ticks: 638725464510308001, Music: 11692}, "west"},
	frame{2, 7, wire.CmdClientState, []byte(`{"State":5}`)},
	times{2, 7, 8, 0},
	closeCause{2, record.Cause{Code: record.ProtocolError, Role: record.Guest, Detail: "bad_size"}},
	closing{2, wire.JoinFull},
}

func TestMessagesSurviveTheLink(t *testing.T) {
	for _, want := range samples {
		if got, err := parse(want.append(nil)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%T: got %+v, %v", want, got, err)
		}
	}
	if _, err := parse(Datagram{Sealed: make([]byte, wire.MaxFrameSize+1)}.append(nil)); !errors.Is(err, errMalformed) {
		t.Errorf("an oversized frame gives %v", err)
	}
}

func TestParseRejectsCauseWithFreeText(t *testing.T) {
	for _, cause := range []record.Cause{{Code: "a\x1b[2Jb"}, {Role: "owner"}, {Detail: "visit example.com"}} {
		if _, err := parse(closeCause{2, cause}.append(nil)); !errors.Is(err, errMalformed) {
			t.Errorf("parse(%#v) returned %v, expected %v", cause, err, errMalformed)
		}
	}
}

// A cab is a peer that records what it gets.
type cab struct {
	got     []wire.Command
	answers []wire.JoinResultID
	times   relay.StartTimes
}

func (c *cab) Send(f wire.Frame)                              { c.got = append(c.got, f.Command) }
func (c *cab) SendTimes(t relay.StartTimes)                   { c.times = t }
func (c *cab) Close(answer wire.JoinResultID, _ record.Cause) { c.answers = append(c.answers, answer) }

// A link delivers at once.
type link func(message []byte)

func (l link) Name() string                    { return "far" }
func (l link) RemoteID() uint64                { return 1 }
func (l link) Send(message []byte) error       { l(message); return nil }
func (l link) NewSequence() func([]byte) error { return l.Send }
func (l link) BestRoundTrip() time.Duration    { return 0 }
func (l link) Reaches(Link) bool               { return false }

// pair returns two muxes that deliver at once, and give every session to one host.
func pair(host *cab, toGuests *[]relay.Peer) (a, b *Mux) {
	route := func(_ relay.Target, guest relay.Peer) relay.Peer {
		*toGuests = append(*toGuests, guest)
		return host
	}
	a = New(link(func(m []byte) { b.Receive(m) }), route)
	b = New(link(func(m []byte) { a.Receive(m) }), route)
	return a, b
}

func TestSessionsInBothDirectionsStayApart(t *testing.T) {
	var host, guestA, guestB cab
	var toGuests []relay.Peer
	a, b := pair(&host, &toGuests)
	fromA, _ := a.Open(relay.Target{}, &guestA), b.Open(relay.Target{}, &guestB)
	toGuests[0].Send(wire.Frame{Command: 1})
	toGuests[1].Send(wire.Frame{Command: 2})
	fromA.Send(wire.Frame{Command: 3})
	toGuests[0].Close(wire.JoinFull, record.Cause{})
	fromA.Send(wire.Frame{Command: 4})
	b.Close(record.Cause{})
	want := []cab{
		{got: []wire.Command{1}, answers: []wire.JoinResultID{wire.JoinFull}},
		{got: []wire.Command{2}, answers: []wire.JoinResultID{wire.JoinNoRecruit}}, {got: []wire.Command{3}},
	}
	if got := []cab{guestA, guestB, host}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestLimits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var host, guest cab
		var toGuests []relay.Peer
		a, _ := pair(&host, &toGuests)
		wantRefused := func(when string, n int) {
			t.Helper()
			if len(guest.answers) != n {
				t.Fatalf("%s: %d sessions have ended, want %d", when, len(guest.answers), n)
			}
		}
		var peer relay.Peer
		for range MaxSessions {
			peer = a.Open(relay.Target{}, &guest)
		}
		wantRefused("at the limit", 0)
		a.Open(relay.Target{}, &guest)
		wantRefused("one session too many", 1)
		peer.Close(wire.JoinNone, record.Cause{})
		a.Open(relay.Target{}, &guest)
		wantRefused("one session too soon", 2)

		time.Sleep(time.Second)
		peer = a.Open(relay.Target{}, &guest)
		for range relay.MaxBacklog {
			peer.Send(wire.Frame{})
		}
		wantRefused("a full backlog", 2)
		peer.Send(wire.Frame{})
		wantRefused("one frame too many", 3)
	})
}

// FuzzReceive feeds a mux three messages, so that a session can open, carry and end.
func FuzzReceive(f *testing.F) {
	for i := range samples[2:] {
		f.Add(samples[i].append(nil), samples[i+1].append(nil), samples[i+2].append(nil))
	}
	f.Fuzz(func(t *testing.T, first, second, third []byte) {
		mux := New(link(func([]byte) {}), func(relay.Target, relay.Peer) relay.Peer { return new(cab) })
		mux.Open(relay.Target{}, new(cab))
		for _, data := range [][]byte{first, second, third} {
			m, err := parse(data)
			if _, isHello := m.(Hello); err == nil && !isHello && !bytes.Equal(m.append(nil), data) {
				t.Errorf("%x reads as %+v, which is written otherwise", data, m)
			}
			mux.Receive(data)
		}
		mux.Close(record.Cause{})
		if mux.Sessions() > 0 {
			t.Error("a session outlives its link")
		}
	})
}

func TestTheFarClockFollowsDriftAndIgnoresDelay(t *testing.T) {
	const offset, path = clock(time.Hour), clock(20 * time.Millisecond)
	for _, drift := range []clock{-100, 0, 100} { // µs a second
		var far farClock
		var lag clock
		for second := range clock(600) {
			now, held := (1+second)*clock(time.Second), second%3*clock(700*time.Millisecond)
			lag = offset + path + drift*second*clock(time.Microsecond)
			far.sample(now-lag-held, now, link(nil))
		}
		if wrong := time.Duration(far.lag - lag).Abs(); wrong > time.Millisecond {
			t.Errorf("with a drift of %d µs a second the estimate is off by %v", drift, wrong)
		}
	}
}

// A path is a link whose best round trip can change.
type path struct {
	link
	roundTrip time.Duration
}

func (p *path) BestRoundTrip() time.Duration { return p.roundTrip }

// A quick direct path dies while the players choose their options, and leaves a slow one through a hub.
func TestTheFarClockOutlastsAChangeOfPath(t *testing.T) {
	for _, roundTrips := range [][]time.Duration{
		{20 * time.Millisecond, 300 * time.Millisecond}, {300 * time.Millisecond, 20 * time.Millisecond},
	} {
		synctest.Test(t, func(t *testing.T) {
			var host cab
			way := &path{link: func([]byte) {}}
			near := New(way, func(relay.Target, relay.Peer) relay.Peer { return &host })
			time.Sleep(time.Minute)
			toHost := New(link(func(m []byte) {
				time.Sleep(way.roundTrip / 2)
				near.Receive(m)
			}), nil).Open(relay.Target{}, new(cab))
			for _, way.roundTrip = range roundTrips {
				toHost.Send(wire.Frame{})
				time.Sleep(10 * time.Second)
			}
			planned := time.Now().Add(time.Second)
			toHost.SendTimes(relay.StartTimes{Planned: planned})
			if off := host.times.Planned.Sub(planned); off.Abs() > 5*time.Millisecond {
				t.Errorf("after round trips of %v the instant is off by %v", roundTrips, off)
			}
		})
	}
}
