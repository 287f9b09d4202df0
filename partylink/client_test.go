package partylink_test

import (
	"context"
	"errors"
	"net/netip"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/partylink"
	"github.com/partylinkd/partylinkd/partylink/cabtest"
	"github.com/partylinkd/partylinkd/wire"
)

// withClient has the test play the host of a client that has asked to join.
func withClient(t *testing.T, test func(*testing.T, *runningClient, *cabtest.Session)) {
	onLAN(t, func(t *testing.T, lan *cabtest.LAN) {
		host := lan.Node()
		door := host.Door(wire.PartyPort)
		recruit := partylink.Recruit{Mecha: mechaOf(host), Music: 7,
			Layout: wire.LayoutOld, EventMode: true}
		client, s := startClient(t, partylink.Config{Network: lan.Node(), Codec: lan.Codec()}, recruit), door.Accept()
		expectState(t, s, wire.StateRequest)
		if got := cabtest.Expect[*wire.RequestJoin](s); got.Mecha.Music != 7 || got.Layout != wire.LayoutOld ||
			!got.EventMode {
			t.Errorf("the request does not follow the recruit: %+v", got)
		}
		test(t, client, s)
	})
}

func expectState(t *testing.T, s *cabtest.Session, want ...wire.ClientStateID) {
	t.Helper()
	for _, state := range want {
		if got := cabtest.Expect[*wire.ClientState](s).State; got != state {
			t.Fatalf("the client entered %v; want %v", got, state)
		}
	}
}

func admit(t *testing.T, s *cabtest.Session) {
	s.Send(&wire.JoinResult{Result: wire.JoinSuccess})
	expectState(t, s, wire.StateJoined, wire.StateFinishSetting)
}

func TestAClientsWholeSong(t *testing.T) {
	withClient(t, func(t *testing.T, client *runningClient, s *cabtest.Session) {
		admit(t, s)
		s.SendFrame(wire.Frame{Versions: wire.Versions{ROM: 1_055_000, Data: 1_055_003}, Command: 99})
		s.Send(&wire.StartClientState{State: wire.StateToReady})
		expectState(t, s, wire.StateToReady, wire.StateBeginPlay)
		s.Send(&wire.StartClientState{State: wire.StateAllBeginPlay})
		expectState(t, s, wire.StateAllBeginPlay, wire.StateReady)
		s.Send(&wire.RequestMeasure{})
		cabtest.Expect[*wire.ResponseMeasure](s)

		start := time.Now()
		s.Send(&wire.StartPlay{Longest: 100 * time.Millisecond,
			Own: 20 * time.Millisecond})
		expectState(t, s, wire.StateSync, wire.StatePlay)
		for count := int32(1); count <= 80; count++ { // with no scores from the host
			want := 40*time.Millisecond + time.Second + time.Duration(count)*wire.ReportInterval
			if got := cabtest.Expect[*wire.ClientPlayInfo](s); got.Count != count || time.Since(start) != want {
				t.Fatalf("report %d came after %v; want %d after %v", got.Count, time.Since(start), count, want)
			}
		}
		expectState(t, s, wire.StateFinishPlay)

		s.Send(&wire.PartyPlayInfo{Chain: 1}, &wire.StartClientState{State: wire.StateNews},
			&wire.PartyPlayInfo{Chain: 2})
		cabtest.Expect[*wire.FinishNews](s)
		expectState(t, s, wire.StateNewsEnd)
		s.Send(&wire.StartClientState{State: wire.StateResult})
		expectState(t, s, wire.StateResult, wire.StateWait)
		if err := client.wait(); err != nil || client.party.Scores.Chain != 1 {
			t.Errorf("got %v, with a chain of %d", err, client.party.Scores.Chain)
		}
	})
}

func TestARefusedClientReportsWait(t *testing.T) {
	for result := wire.JoinFull; result <= wire.JoinDifferentEventMode; result++ {
		withClient(t, func(t *testing.T, client *runningClient, s *cabtest.Session) {
			s.Send(&wire.JoinResult{Result: result})
			expectState(t, s, wire.StateWait)
			wantError(t, client.wait(), &partylink.RefusedError{Result: result})
		})
	}
}

func TestAKickedClientReportsDisconnected(t *testing.T) {
	withClient(t, func(t *testing.T, client *runningClient, s *cabtest.Session) {
		admit(t, s)
		s.Send(&wire.Kick{})
		expectState(t, s, wire.StateDisconnected)
		wantError(t, client.wait(), &partylink.KickedError{State: wire.StateFinishSetting})
	})
}

func TestAStoppedClientReportsWait(t *testing.T) {
	withClient(t, func(t *testing.T, client *runningClient, s *cabtest.Session) {
		admit(t, s)
		client.cancel()
		if expectState(t, s, wire.StateWait); !errors.Is(client.wait(), context.Canceled) {
			t.Errorf("got %v", client.err)
		}
	})
}

func TestAnEarlyOrderIsAnError(t *testing.T) {
	withClient(t, func(t *testing.T, client *runningClient, s *cabtest.Session) {
		admit(t, s)
		s.Send(&wire.StartPlay{})
		wantError(t, client.wait(),
			&partylink.OrderError{From: wire.StateFinishSetting, To: wire.StateSync, By: partylink.ByHost})
	})
}

func TestAHostThatNeverAnswersIsNamed(t *testing.T) {
	withClient(t, func(t *testing.T, client *runningClient, _ *cabtest.Session) {
		wantError(t, client.wait(),
			&partylink.StuckError{Cab: addrs[0], State: wire.StateRequest, For: 25 * time.Second})
	})
}

func TestTheSourceIsDialedBeforeTheAddress(t *testing.T) {
	for name, answers := range map[string]int{"source answers": 0, "source refuses": 1, "source is gone": 2} {
		t.Run(name, func(t *testing.T) {
			onLAN(t, func(t *testing.T, lan *cabtest.LAN) {
				announced, source := lan.Node(), lan.Node()
				recruit := partylink.Recruit{Mecha: mechaOf(announced),
					Source: source.Addr()}
				door := announced.Door(wire.PartyPort)
				switch answers {
				case 0:
					door = source.Door(wire.PartyPort)
				case 2:
					recruit.Source = netip.MustParseAddr("192.168.172.99")
				}
				startClient(t, partylink.Config{Network: lan.Node(), Codec: lan.Codec()}, recruit)
				cabtest.Expect[*wire.RequestJoin](door.Accept())
			})
		})
	}
}

func TestGuestTimesOutInFinishSetting(t *testing.T) {
	withClient(t, func(t *testing.T, client *runningClient, s *cabtest.Session) {
		admit(t, s)
		const timeout = 10*time.Minute + 15*time.Second
		expected := partylink.StuckError{Cab: addrs[0], State: wire.StateFinishSetting, For: timeout}
		defer time.AfterFunc(2*timeout, client.cancel).Stop()
		if actual, ok := errors.AsType[*partylink.StuckError](client.wait()); !ok || *actual != expected {
			t.Errorf("Run returned %v, expected %v", client.err, &expected)
		}
	})
}

func TestSeatWithoutUserIDSendsGuestID(t *testing.T) {
	onLAN(t, func(t *testing.T, lan *cabtest.LAN) {
		host := lan.Node()
		listener := host.Door(wire.PartyPort)
		recruit := partylink.Recruit{Mecha: mechaOf(host)}
		startClient(t, partylink.Config{Network: lan.Node(), Codec: lan.Codec()}, recruit)
		for i, seat := range cabtest.Expect[*wire.RequestJoin](listener.Accept()).Mecha.Seats {
			if seat.UserID != wire.GuestUserID {
				t.Errorf("seat %d has user id %d, expected the guest's", i, int64(seat.UserID))
			}
		}
	})
}
