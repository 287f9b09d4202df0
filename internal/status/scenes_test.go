package status

import (
	"errors"
	"io"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/partylinkd/partylinkd/internal/bridge"
	"github.com/partylinkd/partylinkd/internal/bridge/relay"
	"github.com/partylinkd/partylinkd/internal/hub"
	"github.com/partylinkd/partylinkd/internal/sim/demo"
	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/internal/tunnel"
	"github.com/partylinkd/partylinkd/internal/tunnel/rendezvous"
	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/partylink/check"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/setting"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/diag"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
	"github.com/partylinkd/partylinkd/wire/survey"
)

// scenes are what real cabs, bridges and hubs showed at moments of a simulation.
type scenes struct {
	status map[string]Status
	// lobby has the hub's public answers, by path.
	lobby map[string][]byte
}

var (
	friends = [3]string{"ＡＬＩＣＥ", "ＢＯＢ", "まいまい"}
	hostile = [3]string{
		`<img src=x onerror="window.hacked=1">`, `</script><script>window.hacked=1</script>`,
		"WWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWW\u202e",
	}
)

var played *scenes

// playScenes plays them once for all tests.
func playScenes(t *testing.T) *scenes {
	if played == nil {
		s := &scenes{make(map[string]Status), make(map[string][]byte)}
		for _, play := range []func(*world){
			s.twoSites, s.star, s.centre, s.fixedVersion, s.eventMode, s.hostileNames, s.worldLink, s.demo,
		} {
			synctest.Test(t, func(t *testing.T) { play(newWorld(t)) })
		}
		s.handMade()
		played = s
	}
	return played
}

func (s *scenes) twoSites(w *world) {
	here, there := memlan.New(2), memlan.New(3)
	near := w.bridge(here, bridge.Config{
		Endpoint: w.endpoint("198.51.100.4", tunnel.Config{Name: "home", Listen: ":50200"}),
	})
	time.Sleep(time.Second)
	s.status["listener alone"] = near.status()
	far := w.bridge(there, bridge.Config{
		Endpoint: w.endpoint("203.0.113.7", tunnel.Config{Name: "arcade", Peers: []string{"198.51.100.4:50200"}}),
	})
	hostNode, guestNode := here.MustAdd("192.168.172.11/24"), there.MustAdd("192.168.172.11/24")
	start := func(music int32, seed uint64, players ...cab.Player) (host, guest *program) {
		config := cab.Config{Role: cab.Host, Music: music, Songs: 1, SongLength: time.Minute, Players: players}
		config.Setting, config.Delivery = cab.SettingHost, cab.DeliveryServer
		return w.cab(hostNode, config), w.cab(guestNode, cab.Config{
			Role: cab.Join, Songs: 1, SongLength: time.Minute, Players: []cab.Player{rival(friends[2], seed)},
		})
	}
	start(834, 2, master(friends[0], 1))
	time.Sleep(90 * time.Second)
	s.status["a guest's bridge"] = far.status()

	host, guest := start(11692, 4, master(friends[0], 3))
	time.Sleep(40 * time.Second)
	guest.stop()
	time.Sleep(time.Second)
	host.stop()
	time.Sleep(time.Minute)
	start(834, 6, master(friends[1], 5))
	time.Sleep(90 * time.Second)

	start(11692, 8, master(friends[0], 7), person{cab.Bot{Skill: 0.9, Seed: 9}, friends[1], wire.DifficultyExpert})
	time.Sleep(55 * time.Second)
	s.status["mid-song"] = near.status()
	time.Sleep(30 * time.Second)
	far.stop()
	time.Sleep(5 * time.Minute)
	s.status["far site stopped"] = near.status()
}

func (s *scenes) star(w *world) {
	w.bridge(memlan.New(2), bridge.Config{Endpoint: w.endpoint("192.0.2.9",
		tunnel.Config{Name: "<b>", Listen: ":50200"})})
	spoke := func(name, addr string, via ...string) *program {
		link := tunnel.Config{Name: name, Peers: []string{"192.0.2.9:50200"}, Via: via}
		return w.bridge(memlan.New(3), bridge.Config{Endpoint: w.endpoint(addr, link)})
	}
	spoke("east", "203.0.113.7")
	west := spoke("west", "198.51.100.4", "192.0.2.77:20102")
	time.Sleep(30 * time.Second)
	s.status["star"] = west.status()
}

func (s *scenes) centre(w *world) {
	p := newProgram("bridge")
	centre := test.Must(bridge.New(bridge.Config{Endpoint: w.endpoint("192.0.2.9", tunnel.Config{Listen: ":50200"})}))
	p.sources = []Source{Bridge(centre.Snapshot)}
	test.Run(w.t, centre.Run)
	for addr, role := range map[string]cab.Role{"203.0.113.7": cab.Host, "198.51.100.4": cab.Join} {
		site, link := memlan.New(2), tunnel.Config{Name: "pi", Peers: []string{"192.0.2.9:50200"}}
		w.bridge(site, bridge.Config{Endpoint: w.endpoint(addr, link)})
		w.cab(site.MustAdd("192.168.172.11/24"), cab.Config{Role: role, Music: 834, SongLength: time.Minute})
	}
	time.Sleep(20 * time.Second)
	s.status["pure centre"] = p.status()
}

func (s *scenes) demo(w *world) {
	p := newProgram("demo")
	sites := test.Must(demo.New(demo.Config{SongLength: 30 * time.Second, OnParty: p.recent.Add}))
	p.sources = []Source{Bridge(sites[0].Bridge.Snapshot)}
	test.Run(w.t, sites.Run)
	for len(p.status().Recruits) == 0 {
		time.Sleep(10 * time.Millisecond)
	}
	time.Sleep(50 * time.Millisecond)
	s.status["demo recruits"] = p.status()
	time.Sleep(50 * time.Second)
	s.status["demo"] = p.status()
}

func (s *scenes) fixedVersion(w *world) {
	site := memlan.New(2)
	host := w.cab(site.MustAdd("192.168.172.11/24"), cab.Config{Role: cab.Host, Music: 834, SongLength: time.Minute})
	time.Sleep(10 * time.Second)
	s.status["recruiting alone"] = host.status()
	node := site.MustAdd("192.168.172.12/24")
	other := w.cab(node, cab.Config{
		Role: cab.Idle, Setting: cab.SettingHost, Versions: wire.Versions{ROM: versions.ROM, Data: versions.Data - 1},
	})
	time.Sleep(20 * time.Second)
	s.status["versions differ"] = host.status()
	other.stop()
	w.cab(node, cab.Config{Role: cab.Join, SongLength: time.Minute})
	time.Sleep(20 * time.Second)
	s.status["version fixed"] = host.status()
}

func (s *scenes) eventMode(w *world) {
	site := memlan.New(2)
	w.cab(site.MustAdd("192.168.172.11/24"), cab.Config{
		Role: cab.Host, Music: 834, Setting: cab.SettingHost,
		Settings: setting.Settings{EventMode: true, EventTracks: 1},
	})
	joiner := w.cab(site.MustAdd("192.168.172.12/24"), cab.Config{Role: cab.Join})
	time.Sleep(20 * time.Second)
	s.status["event mode"] = joiner.status()
}

func (s *scenes) hostileNames(w *world) {
	site := memlan.New(2)
	host := w.cab(site.MustAdd("192.168.172.11/24"), cab.Config{
		Role: cab.Host, Music: 1, SongLength: 20 * time.Second,
		Players: []cab.Player{master(hostile[0], 1), master(hostile[1], 2)},
	})
	w.cab(site.MustAdd("192.168.172.12/24"), cab.Config{
		Role: cab.Join, SongLength: 20 * time.Second, Players: []cab.Player{master(hostile[2], 3)},
	})
	time.Sleep(45 * time.Second)
	s.status["hostile names"] = host.status()
}

func (s *scenes) worldLink(w *world) {
	server := w.hub()
	w.cab(w.client("198.51.100.201"), cab.Config{
		Role: cab.Host, Music: 834, SongLength: 30 * time.Second, Players: []cab.Player{master(friends[0], 1)},
	})
	guestClient := w.client("203.0.113.202")
	w.cab(guestClient, cab.Config{
		Role: cab.Join, Partner: "ALICE", SongLength: 30 * time.Second, Players: []cab.Player{master(friends[1], 2)},
	})
	w.cab(w.client("203.0.113.203"), cab.Config{Role: cab.Host, Music: 11692,
		Players: []cab.Player{master(friends[2], 3)}})
	idle := w.cab(w.client("203.0.113.204"), cab.Config{Role: cab.Idle})
	client := w.client("203.0.113.205")
	gateway := w.bridge(memlan.New(2), bridge.Config{
		Music: titles.IDs(),
		Gateway: &bridge.Gateway{
			Name: "hub.example", Network: client, Status: client.Snapshot,
		},
	})
	time.Sleep(55 * time.Second)
	s.status["hub"], s.status["gateway"], s.status["cab on WorldLink"] = server.status(), gateway.status(),
		idle.status()

	browser := http.Client{Transport: &http.Transport{DialContext: w.dialer("203.0.113.206"), DisableKeepAlives: true}}
	for _, path := range []string{"/", "/rooms.json"} {
		request := test.Must(http.NewRequest("GET", lobbyURL+path, nil))
		request.Header.Set("Accept", "text/html")
		response := test.Must(browser.Do(request))
		s.lobby[path] = test.Must(io.ReadAll(response.Body))
		response.Body.Close()
	}

	server.stop()
	time.Sleep(30 * time.Second)
	s.status["gateway without server"], s.status["cab without server"] = gateway.status(), idle.status()
}

// handMade adds the states that take real sockets or signals to reach.
func (s *scenes) handMade() {
	add := func(name, command string, sources ...Source) {
		s.status[name] = gather(Status{Command: command, Started: time.Now()}, sources)
	}
	onLAN := func(watched *cab.LAN) Source {
		return Cab("eth1", func() cab.Snapshot { return cab.Snapshot{LAN: watched} },
			func() error { return errors.New("eth1 has no IPv4 address") })
	}
	add("no address", "cab", onLAN(nil))
	for state, kind := range map[survey.State]diag.Kind{
		survey.Learning: survey.WaitingForVersions, survey.Muted: survey.MutedByFraming,
	} {
		add(string(state), "cab", onLAN(&cab.LAN{State: state, MutedReason: diag.New(kind, nil), Cabs: []survey.Cab{}}))
	}
	add("opaque", "bridge", Bridge(func() bridge.Snapshot {
		party := record.Party{Members: []record.Member{{Site: "arcade"}, {Site: "home"}}}
		return bridge.Snapshot{Mode: bridge.Opaque, Parties: []relay.LiveParty{{Party: party}}}
	}), new(Recent).Show)
	add("surprises", "bridge", Bridge(func() bridge.Snapshot {
		return bridge.Snapshot{Surprises: []check.Finding{
			{Command: wire.CmdStartRecruit, Detail: "the member " + hostile[0] + " is new"},
			{Command: wire.CmdRequestJoin, Detail: "the member Plate\u202e is new"},
		}}
	}))
	add("hub stopping", "hub", Hub(func() hub.Snapshot {
		return hub.Snapshot{
			Draining: true, Clients: 1500, PartyCount: 300, Bans: 2, Frames: 1234, Rooms: []hub.Room{},
			Diagnostics: []*diag.Diagnostic{diag.Wrap(hub.BanFileUnusable,
				diag.Wrap(hub.BadBanLine, diag.New(hub.BadNetwork, diag.Fields{"text": "x"}),
					diag.Fields{"path": "bans.txt", "line": 3}), nil)},
			Drops: map[string]uint64{"bad_relay_line": 2},
		}
	}), Rendezvous(func() rendezvous.Snapshot { return rendezvous.Snapshot{Pairs: 3} }))
}
