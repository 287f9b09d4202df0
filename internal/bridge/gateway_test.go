package bridge

import (
	"context"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/internal/bridge/translate"
	"github.com/partylinkd/partylinkd/internal/hub"
	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/internal/wlproto"
	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/partylink/cabtest"
	"github.com/partylinkd/partylinkd/partylink/worldlink"
	"github.com/partylinkd/partylinkd/wire"
)

// worldLink starts a hub, and returns a function that connects a client to it.
func (w *world) worldLink() func() *worldlink.Client {
	server, clients := w.internet.MustAdd("10.7.7.7/24"), w.internet.MustAdd("10.7.7.8/24")
	lobby, _ := server.Listen(worldlink.LobbyPort)
	relay, _ := server.Listen(worldlink.RelayPort)
	test.Run(w, hub.New(hub.Config{Lobby: lobby, Relay: relay}).Run)
	url, _ := worldlink.ParseURL("10.7.7.7")
	return func() *worldlink.Client {
		client, err := worldlink.NewClient(worldlink.Config{URL: url,
			Dial: func(ctx context.Context, _, address string) (net.Conn, error) {
				return clients.Dial(ctx, netip.MustParseAddrPort(address))
			}})
		if err != nil {
			w.Fatal(err)
		}
		test.Run(w, client.Run)
		return client
	}
}

// player returns a machine whose network is a WorldLink client.
func (w *world) player(client *worldlink.Client) *cabtest.Node {
	machine := cabtest.NewLAN(w).Node()
	machine.Network = client
	return machine
}

func TestGateway(t *testing.T) {
	inWorld(t, func(w *world) {
		w.accounts = true
		connect, key := w.worldLink(), wlproto.NewPseudonymKey()
		a := w.arcade(Config{Gateway: &Gateway{Name: "hub", Network: connect()}, PseudonymKey: key}, olderBuild)
		cabinet, modded := cab.Config{Layout: wire.LayoutOld}, cab.Config{Relayed: true}
		player := w.player(connect())

		wantIDs := func(c *cabtest.Cab, hosts bool) { // its own, and a pseudonym for the other
			w.Helper()
			c.AwaitState(wire.StatePlay)
			m := c.Status().Party.Members
			if (m[0].Seats[0].UserID == 1111) != hosts || (m[1].Seats[0].UserID == 2222) == hosts {
				w.Errorf("%s sees ids %d and %d", c.Name, int64(m[0].Seats[0].UserID), int64(m[1].Seats[0].UserID))
			}
		}
		out := w.match(a.cabMachine(), player, cabinet, modded)
		wantIDs(out.host, true)
		wantIDs(out.guest, false)
		out.finish()
		in := w.match(player, a.cabMachine(), modded, cabinet)
		wantIDs(in.host, true)
		wantIDs(in.guest, false)
		in.finish()

		list := a.listing()
		player.Cab(cab.Config{Relayed: true, Role: cab.Host, Music: 99999})
		time.Sleep(settle)
		w.wantSongs(list)
		w.wantFinding(a.Bridge, translate.UnknownSong)
	})
}

// Other servers pass ids on as they come, as a bare LAN does.
func TestAGatewaySendsOnlyPseudonyms(t *testing.T) {
	inWorld(t, func(w *world) {
		w.accounts = true
		server, key := cabtest.NewLAN(w), wlproto.NewPseudonymKey()
		a := w.arcade(Config{Gateway: &Gateway{Name: "lobby", Network: server.Node().Network}, PseudonymKey: key})
		player, modded := server.Node(), cab.Config{Relayed: true}
		wantID := func(c *cabtest.Cab, member int, real wire.UserID) {
			w.Helper()
			c.AwaitState(wire.StatePlay)
			if got := c.Status().Party.Members[member].Seats[0].UserID; got != key.Pseudonym(real) {
				w.Errorf("%s sees id %d", c.Name, int64(got))
			}
		}
		out := w.match(a.cabMachine(), player, cab.Config{}, modded)
		wantID(out.guest, 0, 1111)
		out.finish()
		in := w.match(player, a.cabMachine(), modded, cab.Config{})
		wantID(in.host, 1, 2222)
		in.finish()
	})
}

func TestNothingCrossesBetweenALobbyAndOtherSites(t *testing.T) {
	inWorld(t, func(w *world) {
		connect := w.worldLink()
		versions := cabtest.NewLAN(w).Codec().Versions
		gateway := w.arcade(Config{
			Gateway: &Gateway{Name: "hub", Network: connect()}, Music: []int32{1},
			Versions: versions,
		})
		other := w.arcade(Config{})
		near, far := gateway.listing(), other.listing()
		stranger := w.player(connect()).Cab(cab.Config{Relayed: true, Role: cab.Host, Music: 1})
		time.Sleep(2 * settle)
		w.wantSongs(near, 1)
		w.wantSongs(far)
		recruit(other.Node(), 2)
		time.Sleep(settle)
		if seen := stranger.Snapshot().Recruits; len(seen) > 0 {
			w.Errorf("the lobby lists %+v", seen)
		}
	})
}

func TestPseudonymsDependOnAKeyThatIsKept(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "pseudonym.key")
	made, err := LoadPseudonymKey(path)
	if err != nil {
		t.Fatal(err)
	}
	read, err := LoadPseudonymKey(path)
	if err != nil {
		t.Fatal(err)
	}
	if p := made.Pseudonym(1); p != read.Pseudonym(1) || p == made.Pseudonym(2) ||
		p == wlproto.NewPseudonymKey().Pseudonym(1) || p >= wire.GuestUserID {
		t.Errorf("pseudonym %d is not stable, distinct and in range", int64(p))
	}
	if err := os.WriteFile(path, []byte("abcd\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := LoadPseudonymKey(path); err == nil {
		t.Error("a short key is accepted")
	}
}
