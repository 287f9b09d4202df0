// Package hubtest puts the cabs of package cabtest on a WorldLink server: the
// hub of partylinkd, or one of the test's own.
//
//	lan := cabtest.NewLAN(t)
//	url := hubtest.Start(t, lan)
//	host := hubtest.Connect(t, lan, url).Cab(cab.Config{Role: cab.Host, SongLength: time.Minute})
//	guest := hubtest.Connect(t, lan, url).Cab(cab.Config{Role: cab.Join})
//
// In memory it runs under [testing/synctest].
package hubtest

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"testing"

	"github.com/partylinkd/partylinkd/internal/hub"
	"github.com/partylinkd/partylinkd/partylink/cabtest"
	"github.com/partylinkd/partylinkd/partylink/worldlink"
)

// Start runs a hub on a new machine of the LAN until the test ends, and returns
// its lobby's URL. The hub has no limits on rates.
func Start(t testing.TB, lan *cabtest.LAN) (url string) {
	t.Helper()
	machine := lan.Node().Unwrap()
	listen := func(port uint16) net.Listener {
		t.Helper()
		listener, err := machine.Listen(port)
		if err != nil {
			t.Fatalf("hubtest: %v", err)
		}
		return listener
	}
	config := hub.Config{Lobby: listen(worldlink.LobbyPort), Relay: listen(worldlink.RelayPort), NoRateLimits: true}
	lan.Go(hub.New(config).Run)
	return "http://" + config.Lobby.Addr().String()
}

// Connect adds a game with the WorldLink mod to the LAN, and returns it as a
// machine whose network is the server at url. The URL, and the relay that the
// server names, must have IP addresses.
func Connect(t testing.TB, lan *cabtest.LAN, url string) *cabtest.Node {
	t.Helper()
	lobby, err := worldlink.ParseURL(url)
	if err == nil {
		_, err = netip.ParseAddr(lobby.Hostname())
	}
	if err != nil {
		t.Fatalf("hubtest: give a URL like http://192.168.172.11:20100, since a test's LAN has no names: %v", err)
	}
	machine := lan.Node().Unwrap()
	client, err := worldlink.NewClient(worldlink.Config{
		URL: lobby, Versions: lan.Codec().Versions,
		Dial: func(ctx context.Context, _, address string) (net.Conn, error) {
			to, err := netip.ParseAddrPort(address)
			if err != nil {
				return nil, fmt.Errorf("a test's LAN has no names: %w", err)
			}
			return machine.Dial(ctx, to)
		},
	})
	if err != nil {
		t.Fatalf("hubtest: %v", err)
	}
	lan.Go(client.Run)
	t.Cleanup(func() {
		if problem := client.Snapshot().Problem; t.Failed() && problem != "" {
			t.Logf("hubtest: %v is not connected: %s", client.Prefix().Addr(), problem)
		}
	})
	return lan.RelayedNode(client)
}
