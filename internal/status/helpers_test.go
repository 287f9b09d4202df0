package status

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/internal/bridge"
	"github.com/partylinkd/partylinkd/internal/hub"
	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/internal/tunnel"
	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/partylink/music"
	"github.com/partylinkd/partylinkd/partylink/worldlink"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

const userID = 10420007

var (
	versions = wire.Versions{ROM: 1_055_000, Data: 1_055_003}
	framing  = wire.Encrypted(wire.NewKey([16]byte{1}, [16]byte{2}))
	titles   = music.Catalog{834: "Night Drive", 11692: "夜明けのリンク"}
)

// A person is a bot with an account, and any name at all.
type person struct {
	cab.Bot
	name       string
	difficulty wire.Difficulty
}

func (p person) Seat(wire.Seat) wire.Seat {
	return wire.Seat{UserID: userID, Name: p.name, Difficulty: p.difficulty, Rating: 15000}
}

func master(name string, seed uint64) cab.Player {
	return person{cab.Bot{Skill: 0.93, Seed: seed}, name, wire.DifficultyMaster}
}

// A rival ends just ahead of its partner or just behind, after a close race.
func rival(name string, seed uint64) cab.Player {
	margin := cab.Target{Relative: true, Achievement: wire.Achievement(seed)*600 - 2500}
	return person{cab.Bot{Skill: 0.93, Seed: seed, Target: margin}, name, wire.DifficultyMaster}
}

// A world is an internet with programs on it, in the virtual time of a bubble.
type world struct {
	t        *testing.T
	internet *memlan.LAN
	secret   tunnel.Secret
}

func newWorld(t *testing.T) *world {
	w := &world{t, memlan.New(1), tunnel.NewSecret()}
	w.internet.SetFaults(memlan.Faults{Delay: 14 * time.Millisecond, Jitter: 7 * time.Millisecond})
	return w
}

// A program is wired to its status as its command would be.
type program struct {
	Status
	sources []Source
	recent  Recent
	stop    func()
}

func newProgram(command string) *program {
	return &program{Command: command, Version: "devel", Started: time.Now()}
}

func (p *program) status() Status {
	return gather(p.Status, append(p.sources, p.recent.Show, func(s *Status) { s.SetTitles(titles.Title) }))
}

// endpoint returns a site's end of the link, at a public address.
func (w *world) endpoint(addr string, config tunnel.Config) *tunnel.Endpoint {
	config.Secret, config.ListenUDP = w.secret, w.internet.MustAdd(addr+"/0").ListenUDP
	return test.Must(tunnel.New(config))
}

func (w *world) bridge(site *memlan.LAN, config bridge.Config) *program {
	p := newProgram("bridge")
	config.LANs = []bridge.LAN{bridge.FixedLAN("eth1", site.MustAdd("192.168.172.50/24"))}
	config.Framing, config.Versions, config.OnParty = framing, versions, p.recent.Add
	b := test.Must(bridge.New(config))
	p.sources, p.stop = []Source{Bridge(b.Snapshot)}, test.Run(w.t, b.Run)
	return p
}

func (w *world) cab(network lan.Network, config cab.Config) *program {
	p := newProgram("cab")
	config.Framing, config.JoinAfter, config.OnParty = framing, -1, p.recent.Add
	if config.Versions == (wire.Versions{}) {
		config.Versions = versions
	}
	client, relayed := network.(*worldlink.Client)
	if relayed {
		config.Framing, config.Relayed = wire.Plain(), true
	}
	c := test.Must(cab.New(config))
	p.stop = test.Run(w.t, func(ctx context.Context) error { return c.Run(ctx, network) })
	if p.sources = []Source{Cab("eth1", c.Snapshot, func() error { return nil })}; relayed {
		p.sources = []Source{WorldLinkCab(c.Snapshot, client.Snapshot)}
	}
	return p
}

const lobbyURL = "http://192.0.2.1:20100"

func (w *world) hub() *program {
	p, machine := newProgram("hub"), w.internet.MustAdd("192.0.2.1/0")
	h := hub.New(hub.Config{
		Lobby: test.Must(machine.Listen(worldlink.LobbyPort)), Relay: test.Must(machine.Listen(worldlink.RelayPort)),
		Titles: titles, OnParty: p.recent.Add,
	})
	p.sources, p.stop = []Source{Hub(h.Snapshot)}, test.Run(w.t, h.Run)
	return p
}

func (w *world) dialer(addr string) func(context.Context, string, string) (net.Conn, error) {
	machine := w.internet.MustAdd(addr + "/0")
	return func(ctx context.Context, _, to string) (net.Conn, error) {
		return machine.Dial(ctx, netip.MustParseAddrPort(to))
	}
}

// client returns a WorldLink client of the hub, at a public address.
func (w *world) client(addr string) *worldlink.Client {
	client := test.Must(worldlink.NewClient(worldlink.Config{
		URL: test.Must(worldlink.ParseURL(lobbyURL)), Versions: versions, Dial: w.dialer(addr),
	}))
	test.Run(w.t, client.Run)
	return client
}

// serve shows whatever status is current, as it is.
func serve(t *testing.T, current func() Status) *httptest.Server {
	server := httptest.NewServer(newHandler(current().Command, current, http.NotFoundHandler(), Control{}))
	t.Cleanup(server.Close)
	return server
}

func fixed(s Status) func() Status { return func() Status { return s } }

func fetch(t *testing.T, server *httptest.Server, method, path, host string) (int, string) {
	t.Helper()
	request := test.Must(http.NewRequestWithContext(t.Context(), method, server.URL+path, nil))
	request.Host = host
	response := test.Must(server.Client().Do(request))
	defer response.Body.Close()
	return response.StatusCode, string(test.Must(io.ReadAll(response.Body)))
}
