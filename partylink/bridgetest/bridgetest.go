// Package bridgetest joins the LANs of package cabtest with the bridge of
// partylinkd. It is a package of its own because the bridge needs QUIC.
//
//	east, west := cabtest.NewLAN(t), cabtest.NewLAN(t)
//	host, guest := east.Host(cab.Config{SongLength: time.Minute}), west.Join(cab.Config{})
//	bridgetest.Join(t, east, west)
//
// In memory it runs under [testing/synctest]. A bridge is a machine on its LAN,
// so its frames show in the timeline, and it stops when the test ends.
package bridgetest

import (
	"fmt"
	"testing"

	"github.com/partylinkd/partylinkd/internal/bridge"
	"github.com/partylinkd/partylinkd/internal/tunnel"
	"github.com/partylinkd/partylinkd/partylink/cabtest"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

// Join runs one bridge with an adapter on each LAN. It speaks the framing and
// versions of the first.
func Join(t testing.TB, first, second *cabtest.LAN, more ...*cabtest.LAN) {
	t.Helper()
	start(t, nil, append([]*cabtest.LAN{first, second}, more...)...)
}

// Link runs a bridge on each LAN, as at two sites, and links them. It returns the
// network between the two, for faults and delay.
func Link(t testing.TB, listening, dialling *cabtest.LAN) (internet *memlan.LAN) {
	t.Helper()
	internet, secret := memlan.New(1), tunnel.NewSecret()
	site := func(lan *cabtest.LAN, address string, config tunnel.Config) {
		t.Helper()
		config.Secret, config.ListenUDP = secret, internet.MustAdd(address).ListenUDP
		endpoint, err := tunnel.New(config)
		if err != nil {
			t.Fatalf("bridgetest: %v", err)
		}
		start(t, endpoint, lan)
	}
	site(listening, "198.51.100.1/24", tunnel.Config{Listen: ":50200"})
	site(dialling, "203.0.113.1/24", tunnel.Config{Peers: []string{"198.51.100.1:50200"}})
	return internet
}

func start(t testing.TB, endpoint *tunnel.Endpoint, lans ...*cabtest.LAN) {
	t.Helper()
	codec := lans[0].Codec()
	config := bridge.Config{Endpoint: endpoint, Framing: codec.Framing, Versions: codec.Versions}
	for i, lan := range lans {
		config.LANs = append(config.LANs, bridge.FixedLAN(fmt.Sprint("LAN ", i+1), lan.Node()))
	}
	b, err := bridge.New(config)
	if err != nil {
		t.Fatalf("bridgetest: %v", err)
	}
	lans[0].Go(b.Run)
}
