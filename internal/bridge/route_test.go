package bridge

import (
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/wire"
)

// A filteredConn discards the packets that it would send to blockedAddr while blocked is set.
type filteredConn struct {
	net.PacketConn
	blockedAddr string
	blocked     *atomic.Bool
}

func (c filteredConn) WriteTo(data []byte, to net.Addr) (int, error) {
	if c.blocked.Load() && to.String() == c.blockedAddr {
		return len(data), nil
	}
	return c.PacketConn.WriteTo(data, to)
}

func TestPartyUsesDirectLinkThatCameUpAfterTheRecruit(t *testing.T) {
	for name, config := range map[string]Config{"translating": {}, "opaque": borrowing(firstCab)} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				idle, hosts, guests := w.arcade(Config{Opaque: config.Opaque}), w.arcade(Config{Opaque: config.Opaque}),
					w.arcade(config)
				hosts.stop()
				guests.stop()
				var blocked atomic.Bool
				blocked.Store(true)
				hosts.link.Listen, guests.link.Peers = ":50200", append(guests.link.Peers, "10.0.0.2:50200")
				guests.wrapSocket = func(conn net.PacketConn) net.PacketConn {
					return filteredConn{conn, "10.0.0.2:50200", &blocked}
				}
				hosts.start()
				guests.start()
				guestNode := recruitOnce(guests.NodeAt("192.168.172.12/24"))

				m := &match{world: w, players: [2]*steady{{name: "HOST", score: 1_002_000}, {name: "GUEST", score: 970_000}}}
				m.host = hosts.Node().Cab(cab.Config{
					Role: cab.Host, Songs: 1, SongLength: song, Players: []cab.Player{m.players[0]},
				})
				time.Sleep(2 * settle)
				if s := guests.Snapshot(); len(s.Recruits) != 1 || s.Sites[0].Name != "site 1" {
					w.Fatalf("expected one recruit through the idle site, got %+v", s)
				}
				blocked.Store(false)
				time.Sleep(3 * time.Second)
				guestStarted := time.Now()
				m.guest = guestNode.Cab(cab.Config{
					Role: cab.Join, Songs: 1, SongLength: song, Players: []cab.Player{m.players[1]},
				})
				m.guest.AwaitState(wire.StatePlay)
				if delay := time.Since(guestStarted); delay > 10*time.Second {
					w.Errorf("the song began after %v: the change of route interrupted the recruit's repeats", delay)
				}
				for _, site := range idle.Snapshot().Sites {
					if site.Sessions > 0 {
						w.Errorf("the idle site relays %d sessions of %s", site.Sessions, site.Name)
					}
				}
				idle.stop()
				m.finish()
			})
		})
	}
}
