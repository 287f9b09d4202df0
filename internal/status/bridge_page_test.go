package status

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/partylinkd/partylinkd/internal/bridge"
	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/internal/tunnel"
	"github.com/partylinkd/partylinkd/internal/tunnel/rendezvous"
	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

// startRemoteBridge starts a bridge, and returns the node through which it reaches the internet.
func (w *world) startRemoteBridge(site *memlan.LAN, addr string, config tunnel.Config) (*program, *memlan.Node) {
	router := w.internet.MustAdd(addr + "/0")
	config.Secret, config.ListenUDP = w.secret, router.ListenUDP
	return w.bridge(site, bridge.Config{Endpoint: test.Must(tunnel.New(config))}), router
}

func (w *world) startListener(site *memlan.LAN) *program {
	listener, _ := w.startRemoteBridge(site, "192.0.2.9", tunnel.Config{Name: "home", Listen: ":50200"})
	return listener
}

func (w *world) startDialler(site *memlan.LAN, name, addr string) (*program, *memlan.Node) {
	return w.startRemoteBridge(site, addr, tunnel.Config{Name: name, Peers: []string{"192.0.2.9"}})
}

// playUntilMidSong returns once a cab on each LAN is in one song.
func (w *world) playUntilMidSong(hostLAN, guestLAN *memlan.LAN) {
	for site, role := range map[*memlan.LAN]cab.Role{hostLAN: cab.Host, guestLAN: cab.Join} {
		config := cab.Config{Role: role, Music: 834, Songs: 1, SongLength: 2 * time.Minute}
		w.cab(site.MustAdd("192.168.172.11/24"), config)
	}
	time.Sleep(30 * time.Second)
}

// A pageCheck is a status, and the patterns for its page as in [truth].
type pageCheck struct {
	name     string
	status   Status
	patterns patternsByID
}

type patternsByID = map[string][]string

// To its peers, a killed bridge is one whose packets all vanish.
var totalLoss = memlan.Faults{Loss: 1}

func simulateKilledBridge(w *world) (checks []pageCheck) {
	homeLAN, arcadeLAN := memlan.New(2), memlan.New(3)
	home := w.startListener(homeLAN)
	arcade, router := w.startDialler(arcadeLAN, "arcade", "203.0.113.7")
	w.playUntilMidSong(homeLAN, arcadeLAN)
	router.SetFaults(totalLoss)
	time.Sleep(5 * time.Second)
	checks = []pageCheck{
		{"host's bridge", home.status(), patternsByID{
			"parties":              {`interrupted arcade is out of reach\..* for \d s`, "Guest.*arcade.*out of reach"},
			"#parties .badge.good": {"!playing"},
		}},
		{"guest's bridge", arcade.status(), patternsByID{"parties": {"interrupted home is out of reach"}}},
	}
	router.SetFaults(memlan.Faults{})
	time.Sleep(5 * time.Second)
	return append(checks, pageCheck{"resumed", home.status(), patternsByID{
		"parties": {"!out of reach"}, "#parties .badge.good": {"playing"},
	}})
}

func simulatePartyThroughListener(w *world) (checks []pageCheck) {
	eastLAN, westLAN := memlan.New(3), memlan.New(4)
	home := w.startListener(memlan.New(2))
	_, eastRouter := w.startDialler(eastLAN, "east", "203.0.113.7")
	west, _ := w.startDialler(westLAN, "west", "198.51.100.4")
	w.playUntilMidSong(eastLAN, westLAN)
	checks = []pageCheck{
		{"listener", home.status(), patternsByID{"parties": {"^A party passes through"}, "stats": {"1 party"}}},
		{"guest's bridge", west.status(), patternsByID{"parties": {"playing", "!through"}, "stats": {"1 party"}}},
	}
	eastRouter.SetFaults(totalLoss)
	time.Sleep(5 * time.Second)
	checks = append(checks, pageCheck{"third site killed", west.status(), patternsByID{
		"parties": {"stalled east", "Host.*east.*out of reach"},
	}})
	time.Sleep(time.Minute)
	return append(checks, pageCheck{"ended", home.status(), patternsByID{"parties": {"No party"}}})
}

func simulateWrongSecret(w *world) []pageCheck {
	home, correctSecret := w.startListener(memlan.New(2)), w.secret
	w.secret = tunnel.NewSecret()
	arcade, router := w.startDialler(memlan.New(3), "arcade", "203.0.113.7")
	time.Sleep(3 * time.Minute)
	rejected := pageCheck{"rejected", home.status(), patternsByID{
		"findings": {`203\.0\.113\.7.*different secrets.*--secret-file`}, "stats": {"1 finding"},
	}}
	arcade.stop()
	router.Remove()
	w.secret = correctSecret
	w.startDialler(memlan.New(3), "arcade", "203.0.113.7")
	time.Sleep(2 * time.Second)
	return []pageCheck{rejected, {"corrected", home.status(), patternsByID{"stats": {"1 site linked.*0 findings"}}}}
}

func simulateSilentCabOfOtherVersion(w *world) (checks []pageCheck) {
	site := memlan.New(2)
	home, node := w.bridge(site, bridge.Config{}), site.MustAdd("192.168.172.12/24")
	outdated := w.cab(node, cab.Config{
		Role: cab.Host, Music: 834, Versions: wire.Versions{ROM: versions.ROM, Data: versions.Data - 1},
	})
	time.Sleep(20 * time.Second)
	outdated.stop()
	time.Sleep(3*time.Minute + time.Second)
	checks = append(checks, pageCheck{"3 minutes", home.status(), patternsByID{
		"findings": {`1\.55\.02.*192\.168\.172\.12 was last heard 3 min ago.*To check again, start a recruit`},
	}})
	time.Sleep(time.Hour)
	checks = append(checks, pageCheck{"an hour", home.status(), patternsByID{
		"notes": {"last heard 63 min ago"}, "stats": {"0 findings"},
	}})
	w.cab(node, cab.Config{Role: cab.Host, Music: 834})
	time.Sleep(20 * time.Second)
	return append(checks, pageCheck{"corrected", home.status(), patternsByID{"main": {`!1\.55\.02`}}})
}

func simulateLoneSiteAtHub(w *world) []pageCheck {
	config := rendezvous.Config{Listen: ":20102", ListenUDP: w.internet.MustAdd("192.0.2.77/0").ListenUDP}
	test.Run(w.t, test.Must(rendezvous.New(config)).Run)
	home, _ := w.startRemoteBridge(memlan.New(2), "203.0.113.7", tunnel.Config{Via: []string{"192.0.2.77:20102"}})
	time.Sleep(10 * time.Second)
	return []pageCheck{{"waiting", home.status(), patternsByID{
		"sites": {`Waiting at the hub 192\.0\.2\.77:20102 by UDP`, "!connecting", "!via 192"}, "#sites .warn": {"^$"},
	}}}
}

func TestBridgePageReportsFaultsInBrowser(t *testing.T) {
	browser := openBrowser(t)
	if err := chromedp.Do(browser, chromedp.EmulateViewport(390, 740)); err != nil {
		t.Fatal(err)
	}
	for name, simulate := range map[string]func(*world) []pageCheck{
		"killed bridge": simulateKilledBridge, "party through listener": simulatePartyThroughListener,
		"wrong secret": simulateWrongSecret, "silent cab": simulateSilentCabOfOtherVersion,
		"lone site at hub": simulateLoneSiteAtHub,
	} {
		var checks []pageCheck
		synctest.Test(t, func(t *testing.T) { checks = simulate(newWorld(t)) })
		for _, check := range checks {
			t.Run(name+"/"+check.name, func(t *testing.T) {
				visit(t, browser, serve(t, fixed(check.status)).URL)
				for id, patterns := range check.patterns {
					wantMatches(t, textOf(t, browser, id), "", patterns...)
				}
				wantNoFlaws(t, browser)
			})
		}
	}
}
