package bridge

import (
	"context"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/internal/hub"
	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/internal/tunnel"
	"github.com/partylinkd/partylinkd/internal/tunnel/rendezvous"
	"github.com/partylinkd/partylinkd/partylink"
	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/partylink/worldlink"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

// A banningHub is a hub with a rendezvous and a ban file.
type banningHub struct {
	url, banPath string
}

func (w *world) startBanningHub() banningHub {
	h := banningHub{url: "http://10.7.7.7:20100", banPath: filepath.Join(w.TempDir(), "bans")}
	test.Must(0, os.WriteFile(h.banPath, nil, 0o600))
	bans, node := test.Must(hub.OpenBanFile(h.banPath)), w.internet.MustAdd("10.7.7.7/24")
	server := test.Must(rendezvous.New(rendezvous.Config{Listen: ":20102", ListenUDP: node.ListenUDP, Banned: bans.Has}))
	test.Run(w, server.Run)
	test.Run(w, hub.New(hub.Config{
		Lobby: test.Must(node.Listen(worldlink.LobbyPort)), Relay: test.Must(node.Listen(worldlink.RelayPort)),
		Rendezvous: server, Bans: bans,
	}).Run)
	return h
}

func (h banningHub) banNode(node *memlan.Node) {
	test.Must(0, os.WriteFile(h.banPath, []byte(node.Prefix().Addr().String()), 0o600))
}

func newDialer(node *memlan.Node) func(context.Context, string, string) (net.Conn, error) {
	return func(ctx context.Context, _, address string) (net.Conn, error) {
		return node.Dial(ctx, netip.MustParseAddrPort(address))
	}
}

func (w *world) connectClient(h banningHub, node *memlan.Node) *worldlink.Client {
	url := test.Must(worldlink.ParseURL(h.url))
	client := test.Must(worldlink.NewClient(worldlink.Config{URL: url, Dial: newDialer(node)}))
	test.Run(w, client.Run)
	return client
}

func (w *world) expectCause(parties <-chan record.Party, expected record.Cause) {
	w.Helper()
	expected.State = wire.StatePlay
	select {
	case party := <-parties:
		if party.Cause != expected {
			w.Errorf("got %#v, expected %#v", party.Cause, expected)
		}
	case <-time.After(5 * time.Minute):
		w.Errorf("no party ended, expected %v", expected)
	}
}

func TestBothSitesNameMemberOfBannedBridge(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.startBanningHub()
		w.hub = "10.7.7.7"
		hostConfig, hostParties := recorded(Config{})
		guestConfig, guestParties := recorded(Config{})
		hostSite, guestSite := w.arcade(hostConfig), w.arcade(guestConfig)
		guestNode := guestSite.uplink.node
		for _, site := range []*arcade{hostSite, guestSite} {
			site.stop()
			site.link.Via, site.link.Dial = []string{h.url}, newDialer(site.uplink.node)
			// UDP is on an isolated network, so the hub's WebSocket is the only path.
			site.link.Listen, site.uplink.node = ":50200", memlan.New(1).MustAdd("10.0.0.1/24")
			site.start()
		}
		m := w.match(hostSite.Node(), guestSite.Node(), cab.Config{SongLength: partylink.MaxSongLength}, cab.Config{})
		m.guest.AwaitState(wire.StatePlay)
		time.Sleep(5 * time.Second)
		h.banNode(guestNode)
		expected := record.Cause{Code: record.BridgeBanned, Role: record.Guest, Player: "GUEST", Site: "site 2"}
		w.expectCause(guestParties, expected)
		expected.Code, expected.Detail = record.LinkLost, string(tunnel.ErrOutage)
		w.expectCause(hostParties, expected)
	})
}

func TestGatewayRecordsCause(t *testing.T) {
	type fixture struct {
		*world
		hub                     banningHub
		gatewayNode, playerNode *memlan.Node
		match                   *match
	}
	remote := record.Cause{Role: record.Guest, Player: "GUEST", Site: "hub"}
	local := record.Cause{Role: record.Host, Player: "HOST", Site: "lan"}
	for name, c := range map[string]struct {
		inject func(fixture)
		member record.Cause
		code   record.Code
		detail string
	}{
		"player stops":     {func(f fixture) { f.match.guest.Stop() }, remote, record.MemberLeft, ""},
		"player times out": {func(f fixture) { f.internet.Partition(f.playerNode) }, remote, record.NoHeartbeat, ""},
		"player is banned": {func(f fixture) { f.hub.banNode(f.playerNode) }, remote, record.Banned, ""},
		"site is banned":   {func(f fixture) { f.hub.banNode(f.gatewayNode) }, local, record.Banned, ""},
		"site is offline": {
			func(f fixture) { f.internet.Partition(f.gatewayNode) }, remote, record.LinkLost, string(worldlink.ErrOffline),
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				f := fixture{world: w, hub: w.startBanningHub()}
				f.gatewayNode, f.playerNode = w.internet.MustAdd("10.7.7.8/24"), w.internet.MustAdd("10.7.7.9/24")
				config, parties := recorded(Config{
					Gateway: &Gateway{Name: "hub", Network: w.connectClient(f.hub, f.gatewayNode)},
				})
				player := w.player(w.connectClient(f.hub, f.playerNode))
				f.match = w.match(w.arcade(config).cabMachine(), player,
					cab.Config{SongLength: partylink.MaxSongLength}, cab.Config{Relayed: true})
				f.match.guest.AwaitState(wire.StatePlay)
				time.Sleep(5 * time.Second)
				c.inject(f)
				expected := c.member
				expected.Code, expected.Detail = c.code, c.detail
				w.expectCause(parties, expected)
			})
		})
	}
}
