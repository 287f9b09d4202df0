package partylink_test

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/partylink"
	"github.com/partylinkd/partylinkd/partylink/cabtest"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/drops"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

// A hostRig is a host with its own client, and a machine from which to play the guest.
type hostRig struct {
	*partylink.Host
	t      *testing.T
	lan    *cabtest.LAN
	config partylink.Config
	stop   func()
	own    *runningClient
	guest  *cabtest.Node
	heard  *cabtest.Port
}

func withHost(t *testing.T, body func(*testing.T, *hostRig)) {
	onLAN(t, func(t *testing.T, lan *cabtest.LAN) {
		h := &hostRig{t: t, lan: lan, config: partylink.Config{Network: lan.Node(), Codec: lan.Codec()},
			guest: lan.Node()}
		h.config.Drops = drops.New(zerolog.Nop())
		h.Host, h.heard = test.Must(partylink.NewHost(h.config)), h.guest.Port(wire.PartyPort)
		h.stop = test.Run(t, h.Run)
		body(t, h)
	})
}

func (h *hostRig) open(offer partylink.Offer) *wire.StartRecruit {
	offer.Music = cabtest.Music
	config := partylink.Config{Network: h.config.Network, Codec: h.config.Codec}
	h.own = startClient(h.t, config, test.Must(h.Open(offer)))
	return cabtest.Expect[*wire.StartRecruit](h.heard)
}

func (h *hostRig) ask(from *cabtest.Node, request wire.RequestJoin) (*cabtest.Session, wire.JoinResultID) {
	s := from.Connect(addrs[0], wire.PartyPort)
	s.Send(&wire.ClientState{State: wire.StateRequest}, &request)
	return s, cabtest.Expect[*wire.JoinResult](s).Result
}

// join takes a guest as far as Joined.
func (h *hostRig) join() *cabtest.Session {
	s, result := h.ask(h.guest, wire.RequestJoin{Mecha: mechaOf(h.guest)})
	if result != wire.JoinSuccess {
		h.t.Fatalf("refused with %v", result)
	}
	s.Send(states(wire.StateJoined)...)
	return s
}

func (h *hostRig) expectOrder(s *cabtest.Session, want wire.ClientStateID) {
	h.t.Helper()
	if got := cabtest.Expect[*wire.StartClientState](s).State; got != want {
		h.t.Fatalf("ordered %v; want %v", got, want)
	}
}

// load takes a guest as far as RequestMeasure.
func (h *hostRig) load() *cabtest.Session {
	s := h.join()
	s.Send(states(wire.StateFinishSetting)...)
	h.expectOrder(s, wire.StateToReady)
	s.Send(states(wire.StateToReady, wire.StateBeginPlay)...)
	h.expectOrder(s, wire.StateAllBeginPlay)
	s.Send(states(wire.StateAllBeginPlay, wire.StateReady)...)
	cabtest.Expect[*wire.RequestMeasure](s)
	return s
}

// play takes a guest as far as Play.
func (h *hostRig) play() *cabtest.Session {
	s := h.load()
	s.Send(&wire.ResponseMeasure{})
	cabtest.Expect[*wire.StartPlay](s)
	s.Send(states(wire.StateSync, wire.StatePlay)...)
	return s
}

func TestEveryRefusalInACabinetsOrder(t *testing.T) {
	withHost(t, func(t *testing.T, h *hostRig) {
		request := wire.RequestJoin{Mecha: wire.MechaInfo{Addr: addrs[0], Music: 1}, Group: wire.GroupOff,
			EventMode: true}
		expect := func(want wire.JoinResultID) {
			t.Helper()
			if _, got := h.ask(h.lan.Node(), request); got != want {
				t.Errorf("got %v; want %v", got, want)
			}
		}
		allWrong := request
		expect(wire.JoinNoRecruit)
		h.open(partylink.Offer{ManualStart: true})
		expect(wire.JoinDifferentGroup)
		request.Group = wire.GroupOn
		expect(wire.JoinDifferentEventMode)
		request.EventMode = false
		expect(wire.JoinDifferentMusic)
		request.Mecha.Music = cabtest.Music
		expect(wire.JoinAlreadyJoined)
		h.join()
		request = allWrong
		expect(wire.JoinFull)
		h.Start()
		expect(wire.JoinNoRecruit)
	})
}

func TestRecruitFollowsTheMembers(t *testing.T) {
	withHost(t, func(t *testing.T, h *hostRig) {
		first, start := h.open(partylink.Offer{}), time.Now()
		expect := func(joined int32, after time.Duration) {
			t.Helper()
			got := cabtest.Expect[*wire.StartRecruit](h.heard)
			if got.JoinNumber != joined || got.StartTicks != first.StartTicks ||
				time.Since(start).Round(time.Second) != after {
				t.Errorf("after %v: %+v", time.Since(start), got)
			}
		}
		expect(1, 5*time.Second)
		s := h.join()
		expect(2, 5*time.Second)
		s.Close()
		expect(1, 5*time.Second)
		expect(1, 10*time.Second)
		if _, err := h.Open(partylink.Offer{}); err != partylink.ErrBusy {
			t.Errorf("a second party: %v", err)
		}
	})
}

func TestTheRosterComesFirstAndInTheGuestsLayout(t *testing.T) {
	for _, layout := range []wire.Layout{wire.LayoutOld, wire.LayoutNew} {
		withHost(t, func(t *testing.T, h *hostRig) {
			h.open(partylink.Offer{})
			s := h.guest.Connect(addrs[0], wire.PartyPort)
			s.Send(&wire.RequestJoin{Mecha: mechaOf(h.guest), Layout: layout})
			roster := cabtest.Expect[*wire.PartyMemberInfo](s)
			cabtest.Expect[*wire.JoinResult](s)
			if roster.Layout != layout || roster.Members[0].Addr != addrs[0] || roster.Members[1] != mechaOf(h.guest) {
				t.Errorf("got %+v", roster)
			}
			if members := h.Members(); len(members) != 2 || members[1].Peer != h.guest.Addr() {
				t.Errorf("the host has %+v", members)
			}
		})
	}
}

func TestAGuestThatComesBackReplacesItself(t *testing.T) {
	withHost(t, func(t *testing.T, h *hostRig) {
		h.open(partylink.Offer{})
		old := h.join()
		h.play()
		old.AwaitEnd()
		if got := h.Members()[1].State; got < wire.StateReady {
			t.Errorf("the guest is in %v", got)
		}
	})
}

func TestEndingARecruit(t *testing.T) {
	for name, test := range map[string]struct {
		end  func(*hostRig)
		want error
	}{
		"cancel":      {func(h *hostRig) { h.Cancel() }, partylink.ErrCanceled},
		"stop":        {func(h *hostRig) { h.stop() }, partylink.ErrStopped},
		"host leaves": {func(h *hostRig) { h.own.cancel() }, errors.New("context canceled")},
	} {
		t.Run(name, func(t *testing.T) {
			withHost(t, func(t *testing.T, h *hostRig) {
				recruit, s := h.open(partylink.Offer{}), h.join()
				test.end(h)
				if kick := cabtest.Expect[*wire.Kick](s); kick.By != wire.KickByCancel || kick.Group != wire.GroupOff {
					t.Errorf("got %+v", kick)
				}
				if finish := cabtest.Expect[*wire.FinishRecruit](h.heard); finish.StartTicks != recruit.StartTicks {
					t.Errorf("got %+v", finish)
				}
				if got := h.own.wait(); fmt.Sprint(got) != test.want.Error() {
					t.Errorf("the host's client got %v", got)
				}
			})
		})
	}
}

func TestStart(t *testing.T) {
	withHost(t, func(t *testing.T, h *hostRig) {
		h.open(partylink.Offer{ManualStart: true})
		if h.Start(); h.own.wait() != partylink.ErrNoGuest {
			t.Errorf("starting alone gave %v", h.own.err)
		}
		h.open(partylink.Offer{ManualStart: true})
		s := h.join()
		h.Start() // before the guest is done
		h.expectOrder(s, wire.StateToReady)
		s.Send(states(wire.StateFinishSetting, wire.StateToReady, wire.StateBeginPlay)...)
		h.expectOrder(s, wire.StateAllBeginPlay)
	})
}

func TestTheStartIsMeasured(t *testing.T) {
	withHost(t, func(t *testing.T, h *hostRig) {
		h.lan.Memory().SetFaults(memlan.Faults{Delay: 30 * time.Millisecond})
		h.open(partylink.Offer{})
		s := h.load()
		s.Send(&wire.ResponseMeasure{}, &wire.ResponseMeasure{}) // one too many hangs a cabinet
		got, arrived := cabtest.Expect[*wire.StartPlay](s), time.Now()
		if got.RoundTrips != (wire.RoundTrips{Longest: 60 * time.Millisecond, Own: 60 * time.Millisecond}) {
			t.Errorf("got %+v", got)
		}
		if h.own.wait(); !h.own.party.Started.Equal(arrived) {
			t.Errorf("the host started %v after its guest", h.own.party.Started.Sub(arrived))
		}
	})
}

func TestAFINEndsASongAtOnce(t *testing.T) {
	withHost(t, func(t *testing.T, h *hostRig) {
		h.open(partylink.Offer{})
		s, start := h.play(), time.Now()
		s.Close()
		wantError(t, h.own.wait(),
			&partylink.LostError{Cab: addrs[1], State: wire.StatePlay, Err: errors.New("closed by the peer")})
		if time.Since(start) > 0 {
			t.Errorf("it took %v", time.Since(start))
		}
	})
}

func TestAGuestThatRunsAheadIsNamed(t *testing.T) {
	withHost(t, func(t *testing.T, h *hostRig) {
		h.open(partylink.Offer{})
		h.load().Send(states(wire.StatePlay)...)
		wantError(t, h.own.wait(),
			&partylink.OrderError{From: wire.StateReady, To: wire.StatePlay, By: partylink.ByClient})
	})
}

func TestAGuestThatNeverMeasuresIsNamed(t *testing.T) {
	withHost(t, func(t *testing.T, h *hostRig) {
		h.open(partylink.Offer{})
		cabtest.Expect[*wire.Kick](h.load())
		wantError(t, h.own.wait(), &partylink.StuckError{Cab: addrs[1], State: wire.StateReady, For: 10 * time.Second})
	})
}

func TestABacklogGoesOutAFrameAtATime(t *testing.T) {
	withHost(t, func(t *testing.T, h *hostRig) {
		h.open(partylink.Offer{})
		s := h.play()
		time.Sleep(16*time.Second + time.Millisecond) // more than a cabinet could queue
		for count := range int32(60) {
			s.Send(new(report(count+1, 1)))
		}
		start := time.Now()
		for cabtest.Expect[*wire.PartyPlayInfo](s).Chain < 120 {
		}
		if took := time.Since(start); took != 59*(time.Second/60) {
			t.Errorf("60 rounds took %v", took)
		}
	})
}

func TestOtherConnectionsCannotHarmAParty(t *testing.T) {
	withHost(t, func(t *testing.T, h *hostRig) {
		h.open(partylink.Offer{})
		s := h.play()
		h.guest.Connect(addrs[0], wire.PartyPort).Close() // a port probe, from the guest's own address
		h.lan.Node().Connect(addrs[0],
			wire.PartyPort).SendFrame(wire.Frame{Versions: h.config.Codec.Versions, Command: wire.CmdClientState})
		h.lan.Node().Connect(addrs[0], wire.PartyPort).Send(&wire.ClientState{State: wire.StateWait},
			new(report(1, 99)))
		s.Send(new(report(1, 1)), &wire.ClientState{State: wire.StateFinishPlay})
		h.expectOrder(s, wire.StateNews)
		s.Close() // the scores are settled by now
		if err := h.own.wait(); err != nil || h.own.party.Scores.MaxChain != 81 {
			t.Errorf("got %v, with %+v", err, h.own.party.Scores)
		}
		if diff := cabtest.Diff(map[string]uint64{"malformed_body": 1, "join_timeout": 1},
			h.config.Drops.Counts()); diff != "" {
			t.Error(diff)
		}
	})
}

func TestIdleConnectionsAreBounded(t *testing.T) {
	for _, test := range []struct{ machines, each, evicted int }{{1, 4, 0}, {1, 5, 1}, {16, 4, 0}, {65, 1, 1},
		{20, 10, 136}} {
		withHost(t, func(t *testing.T, h *hostRig) {
			h.open(partylink.Offer{})
			for range test.machines {
				node := h.lan.Node()
				for range test.each {
					node.Connect(addrs[0], wire.PartyPort)
					synctest.Wait()
				}
			}
			got := h.config.Drops.Counts()["pending_connection_limit"]
			if got != uint64(test.evicted) {
				t.Errorf("%+v: %d were evicted", test, got)
			}
			h.play()
		})
	}
}
