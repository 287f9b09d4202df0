package bridge

import (
	"slices"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/internal/bridge/translate"
	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/internal/tunnel"
	"github.com/partylinkd/partylinkd/internal/tunnel/rendezvous"
	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/wire"
)

func TestSixteenSitesPlayThroughAPureCentre(t *testing.T) {
	inWorld(t, func(w *world) {
		w.uplinks++
		endpoint, err := tunnel.New(tunnel.Config{
			Secret: w.secret, Listen: ":50200", ListenUDP: w.internet.MustAdd("10.0.0.1/24").ListenUDP,
		})
		if err != nil {
			w.Fatal(err)
		}
		centre, _ := w.run(Config{Endpoint: endpoint})
		var sites []*arcade
		for range 16 {
			sites = append(sites, w.arcade(Config{}))
		}
		var matches []*match
		for pair := range slices.Chunk(sites, 2) {
			m := w.match(pair[0].Node(), pair[1].Node(), cab.Config{SongLength: 70 * time.Second}, cab.Config{})
			m.guest.AwaitState(wire.StatePlay)
			matches = append(matches, m)
		}
		s := sites[15].Snapshot()
		if m := s.Parties[0].Members; m[0].Site != "site 16" || m[1].Site != "site 17" || len(s.Sites[0].Others) != 15 {
			w.Errorf("the last site sees the party %+v, and the others %q", m, s.Sites[0].Others)
		}
		if guest := sites[0].Snapshot().Parties[0].Members[1]; guest.Site != "site 3" {
			w.Errorf("the first host's guest is at %q", guest.Site)
		}
		for _, m := range matches {
			m.finish()
		}
		w.wantNoDrops(centre)
	})
}

func TestSixteenSitesMeetAtAHub(t *testing.T) {
	inWorld(t, func(w *world) {
		w.hub = "10.0.0.200"
		listenUDP := w.internet.MustAdd(w.hub + "/24").ListenUDP
		test.Run(w, test.Must(rendezvous.New(rendezvous.Config{Listen: ":20102", ListenUDP: listenUDP})).Run)
		var sites []*arcade
		for range 16 {
			sites = append(sites, w.arcade(Config{}))
		}
		time.Sleep(settle)
		for i, a := range sites {
			recruit(a.cabMachine(), int32(1+i))
		}
		for i, a := range sites {
			if s := a.Snapshot(); len(s.Sites) != 15 || len(s.Recruits) != 16 {
				w.Errorf("site %d has %d others and %d recruits", i, len(s.Sites), len(s.Recruits))
			}
		}
		time.Sleep(translate.Lifetime)
		w.playBothWays(sites[3].Node(), sites[15].Node(), cab.Config{SongLength: time.Second})
		for _, a := range sites {
			w.wantNoDrops(a.Bridge)
		}
	})
}

func TestSitesThatReachEachOtherPlayDirectly(t *testing.T) {
	inWorld(t, func(w *world) {
		a, b, c := w.arcade(Config{}), w.arcade(Config{}), w.arcade(Config{})
		b.stop()
		c.stop()
		b.link.Listen, c.link.Peers = ":50200", append(c.link.Peers, "10.0.0.2:50200")
		b.start()
		c.start()
		time.Sleep(settle)
		m := w.match(b.Node(), c.Node(), cab.Config{}, cab.Config{})
		m.guest.AwaitState(wire.StatePlay)
		for _, site := range a.Snapshot().Sites {
			if site.Sessions > 0 {
				w.Errorf("the party passes through a third site: %+v", site)
			}
		}
		a.kill()
		m.finish()
	})
}
