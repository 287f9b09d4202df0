package worldlink

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"testing"

	"github.com/partylinkd/partylinkd/internal/httpdial"
	"github.com/partylinkd/partylinkd/internal/test"
)

func TestDialRelayStartsWithLastConnectedClient(t *testing.T) {
	withFake(t, func(f *fake) {
		directDialCount := 0
		s := newServer(f.client.server.lobby, func(context.Context, string, string) (net.Conn, error) {
			directDialCount++
			return nil, os.ErrDeadlineExceeded
		})
		if _, err := s.dialRelay(f.Context()); !errors.Is(err, LobbyUnreachable) {
			f.Errorf("dialRelay returned %v, expected %v", err, LobbyUnreachable)
		}
		s.clients = append(s.clients, httpdial.NewClient(httpdial.Config{
			Dial: func(ctx context.Context, _, address string) (net.Conn, error) {
				return f.node.Dial(ctx, netip.MustParseAddrPort(address))
			},
		}))
		directDialCount = 0
		for range 3 {
			test.Must(s.dialRelay(f.Context())).Close()
		}
		if directDialCount != 1 {
			f.Errorf("the failing client dialled %d times, expected 1", directDialCount)
		}
	})
}
