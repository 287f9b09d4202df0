package tunnel

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/internal/tunnel/rendezvous"
	"github.com/partylinkd/partylinkd/wire/diag"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

const (
	hubAddr = "10.9.9.9"
	hubURL  = "http://" + hubAddr + ":20100"
)

var (
	hubNet = netip.MustParsePrefix("10.9.9.0/24")
	byUDP  = Config{Via: []string{hubAddr}}
	byURL  = Config{Via: []string{hubURL}}
)

type testHub struct {
	*rendezvous.Server
	node    *memlan.Node
	seen    *test.Log
	banning atomic.Bool // bans every address
	stop    func()
}

type wiretap struct {
	net.PacketConn
	seen *test.Log
}

func (w wiretap) ReadFrom(buf []byte) (int, net.Addr, error) {
	n, from, err := w.PacketConn.ReadFrom(buf)
	w.seen.Write(buf[:n])
	return n, from, err
}

func (n *internet) hub(addr string) *testHub {
	h := &testHub{node: n.MustAdd(addr + "/24"), seen: new(test.Log)}
	h.Server = test.Must(rendezvous.New(rendezvous.Config{
		Listen: ":20102",
		Banned: func(netip.Addr) bool { return h.banning.Load() },
		ListenUDP: func(port uint16) (net.PacketConn, error) {
			conn, err := h.node.ListenUDP(port)
			return wiretap{conn, h.seen}, err
		},
	}))
	mux := http.NewServeMux()
	mux.HandleFunc("/rendezvous", func(w http.ResponseWriter, r *http.Request) {
		if h.banning.Load() {
			http.Error(w, "address is banned", http.StatusForbidden)
			return
		}
		h.ServeHTTP(w, r)
	})
	h.stop = test.Run(n.t, task.Beside(h.Run, serveHTTP(h.node, mux)))
	return h
}

func serveHTTP(on *memlan.Node, handler http.Handler) task.Func {
	listener := test.Must(on.Listen(20100))
	return func(ctx context.Context) error {
		server := &http.Server{Handler: handler}
		context.AfterFunc(ctx, func() { server.Close() })
		server.Serve(listener)
		return nil
	}
}

func (h *testHub) kill() {
	h.node.Remove()
	h.stop()
}

// A meeting is two sites that have met at a hub.
type meeting struct {
	*internet
	hub        *testHub
	east, west *site
	a, b       *Link
}

// withMeeting runs a test twice, so that each site has the lower id once.
func withMeeting(t *testing.T, config Config, east, west router, run func(*testing.T, meeting)) {
	for seen := make(map[bool]bool); len(seen) < 2 && !t.Failed(); {
		synctest.Test(t, func(t *testing.T) {
			n := newInternet(t)
			m := meeting{internet: n, hub: n.hub(hubAddr)}
			m.east = n.startBehind(east, "10.0.0.1", named("east", config))
			m.west = n.startBehind(west, "10.0.1.1", named("west", config))
			if eastDials := m.east.ID() < m.west.ID(); !seen[eastDials] {
				seen[eastDials] = true
				m.a, m.b = m.east.link(), m.west.link()
				run(t, m)
			}
		})
	}
}

func named(name string, config Config) Config {
	config.Name = name
	return config
}

// assertPaths checks the kinds of the paths to the only remote site.
func (s *site) assertPaths(expected string) {
	s.t.Helper()
	sites := s.Snapshot().Sites
	var got []string
	for _, p := range sites[0].Paths {
		got = append(got, string(p.Kind))
	}
	if len(sites) != 1 || strings.Join(got, " ") != expected {
		s.t.Errorf("%s has the paths %q, want %q, in %+v", s.self.Name, got, expected, sites)
	}
}

// worstDelay plays both ways for a while, with an upset after 2 s.
func (m meeting) worstDelay(t *testing.T, length time.Duration, fault func()) time.Duration {
	count := int(length / reportInterval)
	there, back := play(t, m.a, m.b, count, 300, reportInterval), play(t, m.b, m.a, count, 100, reportInterval)
	time.Sleep(2 * time.Second)
	fault()
	return slices.Max(append(there(), back()...))
}

var (
	relayOnly = router{noDirect: true}
	nat       = router{stateful: true}
)

func TestHubSeesNothing(t *testing.T) {
	withMeeting(t, byUDP, relayOnly, relayOnly, func(t *testing.T, m meeting) {
		message := bytes.Repeat([]byte("in the clear"), 300)
		m.a.Send(message)
		if got := within(t, time.Second, m.b.Messages()); !bytes.Equal(got, message) {
			t.Fatal("the message changed")
		}
		keys := [][]byte{m.secret.key[:], m.secret.derive("link key"), m.secret.derive("rendezvous key")}
		for _, private := range append(keys, message[:12], []byte("east")) {
			if m.hub.seen.Count(string(private)) > 0 {
				t.Errorf("the hub saw %q", private)
			}
		}
		time.Sleep(70 * time.Second) // the life of two cookies
		if s := m.hub.Snapshot(); s.Sites != 2 || s.Pairs != 1 || s.Waiting != 0 ||
			s.RelayedBytes < uint64(len(message)) {
			t.Errorf("the hub shows %+v", s)
		}
		m.east.assertPaths("relay")
		if m.east.Snapshot().Sites[0].Reconnects > 0 {
			t.Error("the link did not last")
		}
		if m.hub.Busy() {
			t.Error("an idle link keeps the hub busy")
		}
		if m.worstDelay(t, 6*time.Second, func() {}); !m.hub.Busy() {
			t.Error("a song does not keep the hub busy")
		}
	})
}

func TestTwoHubs(t *testing.T) {
	config := Config{Via: []string{hubAddr, "10.9.9.10", hubAddr + ":20102"}}
	withMeeting(t, config, relayOnly, relayOnly, func(t *testing.T, m meeting) {
		m.internet.hub("10.9.9.10")
		time.Sleep(2 * time.Second)
		m.east.assertPaths("relay relay")
		if worst := m.worstDelay(t, 10*time.Second, m.hub.kill); worst > 2*oneWay {
			t.Errorf("a message took %v", worst)
		}
		if hubs := m.east.Snapshot().Hubs; len(hubs) != 2 || kindOf(hubs[0].Cause) != rendezvous.ErrUDPTimeout ||
			!hubs[1].UDP {
			t.Errorf("the hubs are shown as %+v", hubs)
		}
	})
}

func TestRelayedLinkSurvivesFaults(t *testing.T) {
	cutOff := func(m meeting, node *memlan.Node) {
		m.Partition(node)
		time.Sleep(30 * time.Second)
		m.Heal()
	}
	failing := router{noDirect: true, failEvery: 5}
	for name, c := range map[string]struct {
		fault func(meeting)
		worst time.Duration
	}{
		"loss":          {func(m meeting) { m.SetFaults(memlan.Faults{Delay: oneWay, Loss: 0.1}) }, 2 * time.Second},
		"refused sends": {func(m meeting) { m.east.setRouter(failing); m.west.setRouter(failing) }, 3 * oneWay},
		"a rebinding":   {func(m meeting) { m.east.moveTo("10.0.2.1") }, 2500 * time.Millisecond},
		"two rebindings": {func(m meeting) { m.east.moveTo("10.0.2.1"); m.west.moveTo("10.0.3.1") },
			2500 * time.Millisecond},
		"a hub restart":   {func(m meeting) { m.hub.kill(); m.internet.hub(hubAddr) }, 2500 * time.Millisecond},
		"a site cut off":  {func(m meeting) { cutOff(m, m.east.node) }, 31500 * time.Millisecond},
		"the hub cut off": {func(m meeting) { cutOff(m, m.hub.node) }, 31500 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			withMeeting(t, byUDP, relayOnly, relayOnly, func(t *testing.T, m meeting) {
				if worst := m.worstDelay(t, 40*time.Second, func() { c.fault(m) }); worst > c.worst {
					t.Errorf("a message took %v", worst)
				}
			})
		})
	}
}

func TestWebSocketSurvivesHubRestart(t *testing.T) {
	withMeeting(t, byURL, noUDP, noUDP, func(t *testing.T, m meeting) {
		restart := func() {
			m.hub.stop()
			time.Sleep(time.Second)
			m.hub.node.Remove()
			m.internet.hub(hubAddr)
		}
		if worst := m.worstDelay(t, 10*time.Second, restart); worst > 4*time.Second {
			t.Errorf("a message took %v", worst)
		}
	})
}

func TestSiteRestartsAtAHub(t *testing.T) {
	for cause, end := range map[error]func(*site){ErrRestarted: (*site).kill, ErrRemoteClosed: func(s *site) { s.stop() }} {
		for _, behind := range []router{nat, noUDP} {
			withMeeting(t, byURL, behind, nat, func(t *testing.T, m meeting) {
				time.Sleep(20 * time.Second)
				end(m.east)
				again := m.startBehind(behind, "10.0.2.1", named("east", byURL))
				assertEnd(t, m.b, 4500*time.Millisecond, cause)
				assertEcho(t, again.link(), m.west.link(), time.Second)
				time.Sleep(time.Minute)
				if sites := m.west.Snapshot().Sites; len(sites) != 1 || sites[0].Name != "east" ||
					countFindings(m.west.log, RelayTimeout) > 0 {
					t.Errorf("shown: %+v", sites)
				}
			})
		}
	}
}

func TestVersionMismatchAtHubIsNotReportedAsTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newInternet(t)
		n.hub(hubAddr)
		older := n.start("10.0.0.1", byUDP)
		synctest.Wait()
		older.tls.NextProtos = []string{"partylinkd/2"}
		current := n.start("10.0.1.1", byUDP)
		time.Sleep(3 * time.Minute)
		if kind := kindOf(current.Snapshot().Hubs[0].Cause); kind != VersionMismatch {
			t.Errorf("the hub's cause is %q, expected %q", kind, VersionMismatch)
		}
		if countFindings(current.log, VersionMismatch) != 1 || countFindings(current.log, RelayTimeout) > 0 {
			t.Error("expected one version mismatch in the log, and no timeout")
		}
	})
}

func TestSixteenSitesMeet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newInternet(t)
		hub := n.hub(hubAddr)
		var sites []*site
		for i := range rendezvous.MaxSites {
			sites = append(sites, n.startBehind(relayOnly, fmt.Sprintf("10.0.%d.1", i), named("pi", byUDP)))
		}
		links := make(map[[2]InstanceID]*Link)
		for _, s := range sites {
			for range len(sites) - 1 {
				l := s.link()
				links[[2]InstanceID{s.ID(), l.ID()}] = l
			}
		}
		extra := n.start("10.0.99.1", byUDP)
		for ends, l := range links {
			l.Send(fmt.Append(nil, ends[0]))
		}
		time.Sleep(2 * time.Second)
		for ends, l := range links {
			if got := within(t, time.Second, l.Messages()); string(got) != fmt.Sprint(ends[1]) {
				t.Errorf("a message from %s came on the link to %d", got, ends[1])
			}
			for _, third := range sites {
				if expected := !slices.Contains(ends[:], third.ID()); l.Reaches(third.ID()) != expected {
					t.Fatal("a site does not say whom it reaches")
				}
			}
		}
		shown := sites[0].Snapshot().Sites
		if s := hub.Snapshot(); s.Pairs != 120 || len(shown) != 15 || !strings.HasPrefix(shown[14].Name, "pi#") ||
			shown[0].Others != nil {
			t.Errorf("the hub shows %+v, and a site %+v", s, shown)
		}
		if problem := extra.Snapshot().Hubs[0].Cause; kindOf(problem) != rendezvous.ErrGroupFull {
			t.Errorf("the 17th site shows %q", problem)
		}
		sites[0].stop()
		extra.link()
	})
}

func TestHubFailuresAreClassified(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newInternet(t)
		n.hub(hubAddr)
		web := func(addr string, answer http.HandlerFunc) Config {
			test.Run(t, serveHTTP(n.MustAdd(addr+"/24"), answer))
			return Config{Via: []string{"http://" + addr + ":20100/r/unlisted"}}
		}
		says := func(body string) http.HandlerFunc {
			return func(w http.ResponseWriter, _ *http.Request) { w.Write([]byte(body)) }
		}
		forbid := func(body string) http.HandlerFunc {
			return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, http.StatusForbidden) }
		}
		redirect := http.RedirectHandler("https://hub.example/r/unlisted/rendezvous", http.StatusFound).ServeHTTP
		small, other := router{noDirect: true, mtu: 1200}, Config{Via: byUDP.Via, Secret: NewSecret()}
		problems := map[*site]diag.Kind{
			n.start("10.0.1.1", other):              NoOtherSite,
			n.startBehind(noUDP, "10.0.2.1", byUDP): rendezvous.ErrUDPTimeout,
			n.startBehind(router{failEvery: 1}, "10.0.3.1",
				byUDP): rendezvous.ErrSendFailed,
			n.startBehind(small, "10.0.4.1", byUDP):                                      RelayTimeout,
			n.startBehind(small, "10.0.5.1", byUDP):                                      RelayTimeout,
			n.start("10.0.6.1", Config{Via: []string{"http://10.9.9.9:1/r/unlisted"}}):   rendezvous.ErrUnreachable,
			n.start("10.0.7.1", web("10.9.9.1", http.NotFound)):                          rendezvous.ErrNotOffered,
			n.start("10.0.8.1", web("10.9.9.2", redirect)):                               rendezvous.ErrRedirected,
			n.start("10.0.9.1", web("10.9.9.3", says(`{"format":3}`))):                   rendezvous.ErrVersionMismatch,
			n.start("10.0.10.1", web("10.9.9.4", says(`{"format":2,"udp_port":50100}`))): rendezvous.ErrInvalidUDPAddress,
			n.start("10.0.11.1", web("10.9.9.5", says(`{"format":2,"udp_port":1}`))):     rendezvous.ErrWebSocketRejected,
			n.start("10.0.12.1", web("10.9.9.6", forbid("address is banned"))):           rendezvous.ErrBanned,
			n.start("10.0.13.1", web("10.9.9.7", forbid("Site banned by proxy"))):        rendezvous.ErrHTTPStatus,
		}
		time.Sleep(50 * time.Second)
		for s, problem := range problems {
			s.assertNoLink()
			shown := s.Snapshot().Hubs[0].Cause
			if kindOf(shown) != problem || countFindings(s.log, problem) != 1 || s.log.Count("unlisted") > 0 {
				t.Errorf("want %q shown, and logged once; got %q", problem, shown)
			}
		}
	})
}

func TestLinkEndNamesBanAtHub(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newInternet(t)
		hub := n.hub(hubAddr)
		east := n.startBehind(router{noDirect: true}, "10.0.1.1", named("east", byURL))
		west := n.startBehind(router{noDirect: true}, "10.0.2.1", named("west", byURL))
		link := east.link()
		assertEcho(t, link, west.link(), time.Second)
		hub.banning.Store(true)
		assertEnd(t, link, MaxOutage+20*time.Second, ErrBanned)
		if end := link.End(); end.Subject != "west" || end.Fields["hub"] != east.Snapshot().Hubs[0].Name {
			t.Errorf("End returned %v", end)
		}
	})
}
