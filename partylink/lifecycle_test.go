package partylink_test

import (
	"errors"
	"net"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/partylink"
	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/partylink/cabtest"
	"github.com/partylinkd/partylinkd/setting"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan"
)

func TestRolesCloseWithoutBeingRun(t *testing.T) {
	onLAN(t, func(t *testing.T, l *cabtest.LAN) {
		config := partylink.Config{Network: l.Node(), Codec: l.Codec()}
		for range 2 { // the second time needs the ports again
			host, lobby := test.Must(partylink.NewHost(config)), test.Must(partylink.NewLobby(config))
			if members := host.Members(); members != nil {
				t.Errorf("the members are %v", members)
			}
			if err := errors.Join(host.Close(), lobby.Close()); err != nil {
				t.Error(err)
			}
			if _, err := host.Open(partylink.Offer{}); err != partylink.ErrStopped {
				t.Errorf("Open gives %v", err)
			}
		}
	})
}

// shortLived closes each listener after a second.
type shortLived struct{ lan.Network }

func (n shortLived) Listen(port uint16) (net.Listener, error) {
	listener := test.Must(n.Network.Listen(port))
	time.AfterFunc(time.Second, func() { listener.Close() })
	return listener, nil
}

func TestHostsFailWithTheirListeners(t *testing.T) {
	onLAN(t, func(t *testing.T, l *cabtest.LAN) {
		network := shortLived{l.Node()}
		party := test.Must(partylink.NewHost(partylink.Config{Network: network, Codec: l.Codec()}))
		settings := test.Must(setting.NewHost(setting.HostConfig{Network: network, Codec: l.Codec()}))
		for _, err := range []error{party.Run(t.Context()), settings.Run(t.Context())} {
			if !errors.Is(err, net.ErrClosed) {
				t.Errorf("got %v", err)
			}
		}
	})
}

func TestTheReasonForALostSessionCanBeTested(t *testing.T) {
	for want, lose := range map[error]func(*cabtest.Session){
		partylink.ErrPeerClosed: (*cabtest.Session).Close,
		partylink.ErrGuestLeft:  func(s *cabtest.Session) { s.Send(states(wire.StateWait)...) },
	} {
		withHost(t, func(t *testing.T, h *hostRig) {
			h.open(partylink.Offer{})
			if lose(h.play()); !errors.Is(h.own.wait(), want) {
				t.Errorf("got %v; want %v", h.own.err, want)
			}
		})
	}
}

func TestAPartyWhoseOwnClientNeverRunsEnds(t *testing.T) {
	withHost(t, func(t *testing.T, h *hostRig) {
		late := test.Must(h.Open(partylink.Offer{}))
		if _, err := h.Open(partylink.Offer{}); err != partylink.ErrBusy {
			t.Errorf("a second party at once gives %v", err)
		}
		time.Sleep(11 * time.Second)
		h.open(partylink.Offer{})
		if err := startClient(t, h.config, late).wait(); err != partylink.ErrCanceled {
			t.Errorf("the late client got %v", err)
		}
	})
}

func TestAHostsOwnBadScoreNeverReachesItsGuest(t *testing.T) {
	withHost(t, func(t *testing.T, h *hostRig) {
		recruit := test.Must(h.Open(partylink.Offer{Music: cabtest.Music}))
		guest := h.lan.Join(cab.Config{})
		_, err := partylink.NewClient(h.config, recruit, steadyPlayer{"ＯＷＮ", -500_000, time.Second}).Run(t.Context())
		if _, ok := errors.AsType[wire.Fault](err); !ok {
			t.Errorf("the host's client got %v", err)
		}
		if _, kicked := errors.AsType[*partylink.KickedError](guest.AwaitAbort()); !kicked {
			t.Errorf("the guest got %v", guest.Status().Last.Err)
		}
	})
}
