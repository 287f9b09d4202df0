package tunnel

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/quic-go/quic-go"
	"go.uber.org/goleak"

	"github.com/partylinkd/partylinkd/internal/netaddr"
	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/internal/tunnel/rendezvous"
	"github.com/partylinkd/partylinkd/wire/diag"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestOnSystemSockets(t *testing.T) {
	secret := NewSecret()
	listener, err := New(Config{Secret: secret, Listen: "127.0.0.1:0"})
	if err != nil {
		t.Fatal(err)
	}
	test.Run(t, listener.Run)
	if _, err := New(Config{Secret: secret, Listen: listener.Addr().String()}); !errors.Is(err, netaddr.BindFailed) {
		t.Errorf("on a taken port: got %v", err)
	}
	dialler, err := New(Config{Secret: secret, Peers: []string{listener.Addr().String()}})
	if err != nil {
		t.Fatal(err)
	}
	test.Run(t, dialler.Run)
	assertEcho(t, within(t, time.Minute, listener.Links()), within(t, time.Minute, dialler.Links()), time.Minute)
}

func TestBadConfig(t *testing.T) {
	n := newInternet(t)
	node := n.MustAdd("10.0.0.1/24")
	peers := strings.Fields(strings.Repeat(listenerAddr+" ", MaxSites+1))
	for expected, config := range map[error]Config{
		errNoSecret:              {Listen: ":1"},
		PeerLimit:                {Secret: n.secret, Peers: peers},
		netaddr.InvalidAddress:   {Secret: n.secret, Listen: ":1", Peers: []string{"50200"}},
		netaddr.NotDialable:      {Secret: n.secret, Listen: ":1", Via: []string{":1"}},
		HubLimit:                 {Secret: n.secret, Via: peers[:MaxHubs+1]},
		rendezvous.ErrInvalidURL: {Secret: n.secret, Via: []string{"udp://hub.example"}},
		InvalidName:              {Secret: n.secret, Listen: ":1", Name: "east\nwest"},
	} {
		config.ListenUDP = node.ListenUDP
		if _, err := New(config); !errors.Is(err, expected) {
			t.Errorf("got %v, expected %v", err, expected)
		}
	}
	e, err := New(Config{Secret: n.secret, Listen: ":1", Peers: peers[:MaxSites], ListenUDP: node.ListenUDP})
	if err != nil {
		t.Fatalf("after failures that must have freed the port: %v", err)
	}
	defer e.Close()
	shown, _ := json.Marshal(e.Snapshot())
	const expected = `{"listen":"10.0.0.1:1","sites":[{"name":"10.0.0.1:50200","state":"connecting",` +
		`"reconnects":0,"backlog_bytes":0,"round_trips":[]}]}`
	if string(shown) != expected {
		t.Errorf("got %s", shown)
	}
}

// assertRejection checks that a minute of trying makes no link, and one warning for each role.
func assertRejection(t *testing.T, rejection *diag.Diagnostic, dialler *site, others ...*site) {
	t.Helper()
	time.Sleep(time.Minute)
	for _, s := range append(others, dialler) {
		s.assertNoLink()
		if n := countFindings(s.log, rejection.Kind); n < 1 || n > 2 || s.counter.Counts()[string(rejection.Kind)] < 2 {
			t.Errorf("%d warnings in a minute at %v", n, s.node.Addr())
		}
	}
	if got := dialler.Snapshot().Sites[0]; got.State != Connecting || kindOf(got.Cause) != rejection.Kind {
		t.Errorf("the dialler shows %+v", got)
	}
}

func TestWrongSecret(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newInternet(t)
		listener := n.listener()
		assertRejection(t, errSecret, n.start("10.0.1.1", Config{Secret: NewSecret(), Peers: []string{listenerAddr}}),
			listener)
	})
}

func TestDiallingItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		assertRejection(t, errSelf, newInternet(t).start("10.0.0.1",
			Config{Listen: ":50200", Peers: []string{listenerAddr}}))
	})
}

// caller returns a bare QUIC client, for what an Endpoint would never do.
func (n *internet) newQUICClient(addr string) *quic.Transport {
	socket, _ := n.MustAdd(addr + "/24").ListenUDP(0)
	transport := &quic.Transport{Conn: socket}
	n.t.Cleanup(func() { transport.Close() })
	return transport
}

var listenerUDP = net.UDPAddrFromAddrPort(netip.MustParseAddrPort(listenerAddr))

// A reset made with the listener's key would end the listener's connection of
// that id (RFC 9000, section 21.11), so no other socket may hand one out.
func TestOnlyTheListenerMakesItsResets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newInternet(t)
		listener, dialler := n.listener(), n.dialler()
		assertEcho(t, listener.link(), dialler.link(), time.Second)
		socket, _ := n.MustAdd("10.0.2.1/24").ListenUDP(0)
		defer socket.Close()
		hasResponse := func(by *site) bool {
			socket.WriteTo(append([]byte{0x40}, make([]byte, 99)...), by.sockets[0].LocalAddr())
			socket.SetReadDeadline(time.Now().Add(time.Second))
			_, _, err := socket.ReadFrom(make([]byte, 1500))
			return err == nil
		}
		if !hasResponse(listener) || hasResponse(dialler) {
			t.Error("a packet of no connection must draw a reset from the listener alone")
		}
	})
}

func TestListenerChecksForItself(t *testing.T) {
	for _, fault := range []string{"wrong key", "no certificate", "copied certificate", "other protocol"} {
		t.Run(fault, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				n := newInternet(t)
				listener := n.listener()
				config, _ := newTLS(NewSecret(), identity{ID: newID[InstanceID]()})
				config.VerifyConnection = nil
				switch fault {
				case "no certificate":
					config.Certificates = nil
				case "copied certificate":
					right, _ := newTLS(n.secret, identity{ID: newID[InstanceID]()})
					config.Certificates[0].Certificate = right.Certificates[0].Certificate
				case "other protocol":
					config.NextProtos = []string{"partylinkd/1"}
				}
				if conn, err := n.newQUICClient("10.0.1.1").Dial(t.Context(), listenerUDP, config, quicConfig()); err == nil {
					if _, err := conn.AcceptUniStream(t.Context()); err == nil {
						t.Error("the listener said hello")
					}
				}
				time.Sleep(time.Second)
				if drops := listener.counter.Counts(); len(drops) != 1 {
					t.Errorf("counted as %v", drops)
				}
			})
		})
	}
}

func TestHandshakeLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newInternet(t)
		listener, eager := n.listener(), n.newQUICClient("10.0.5.1")
		config, _ := newTLS(NewSecret(), identity{ID: newID[InstanceID]()})
		const allowed = unverifiedBurst + 2*verifiedRatePerAddress
		var tries sync.WaitGroup
		for range allowed + 10 {
			time.Sleep(time.Millisecond)
			tries.Go(func() { eager.Dial(t.Context(), listenerUDP, config, quicConfig()) })
		}
		assertEcho(t, n.dialler().link(), listener.link(), time.Second)
		tries.Wait()
		if drops := listener.counter.Counts(); drops[string(dropHandshakes)] != 10 ||
			drops[string(dropSecret)] != allowed {
			t.Errorf("counted %v", drops)
		}
	})
}

func TestSiteLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newInternet(t)
		listener := n.listener()
		var last *site
		for i := range MaxSites {
			last = n.start(fmt.Sprint("10.0.2.", i+1), Config{Peers: []string{listenerAddr}})
			assertEcho(t, listener.link(), last.link(), time.Second)
		}
		extra := n.dialler()
		assertRejection(t, errSites, extra, listener)
		last.stop()
		assertEcho(t, listener.link(), extra.link(), time.Second)
	})
}

func TestSitesThatDialEachOtherGetOneLink(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newInternet(t)
		east := n.start("10.0.0.1", Config{Listen: ":50200", Peers: []string{"10.0.1.1:50200"}})
		west := n.start("10.0.1.1", Config{Listen: ":50200", Peers: []string{listenerAddr}})
		a, b := east.link(), west.link()
		there, back := play(t, a, b, 80, 2000, reportInterval), play(t, b, a, 80, 100, reportInterval)
		time.Sleep(5 * time.Second)
		n.Partition(east.node)
		time.AfterFunc(5*time.Second, n.Heal)
		there()
		back()
		for _, s := range []*site{east, west} {
			s.assertNoLink()
			if len(s.Snapshot().Sites) != 1 {
				t.Errorf("shown: %+v", s.Snapshot().Sites)
			}
		}
	})
}

func TestOneSiteByManyNames(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newInternet(t)
		config := Config{Lookup: func(context.Context, string, string) ([]netip.Addr, error) {
			return []netip.Addr{netip.MustParseAddr("10.0.0.0"), netip.MustParseAddr("10.0.0.1")},
				nil // the first is dead
		}}
		for i := range MaxSites {
			config.Peers = append(config.Peers, fmt.Sprintf("name%d.example:50200", i))
		}
		listener, dialler := n.listener(), n.start("10.0.1.1", config)
		play(t, listener.link(), dialler.link(), 40, 100, reportInterval)()
		if sites := dialler.Snapshot().Sites; len(sites) != 1 || sites[0].Reconnects > 0 {
			t.Errorf("shown: %+v", sites)
		}
	})
}

func TestStarTopologyListsIndirectSites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newInternet(t)
		spoke := Config{Peers: []string{"10.0.0.1"}}
		centre := n.start("10.0.0.1", Config{Name: "centre", Listen: "50200"})
		east, west := n.start("10.0.1.1", named("東 <b>", spoke)), n.start("10.0.2.1", named("west", spoke))
		toCentre, toSpoke := west.link(), centre.link()
		time.Sleep(time.Second)
		sites := west.Snapshot().Sites
		if len(sites) != 1 || sites[0].Name != "centre" || !slices.Equal(sites[0].Others, []string{"東 <b>"}) {
			t.Errorf("shown: %+v", sites)
		}
		if !toCentre.Reaches(east.ID()) || toSpoke.Reaches(east.ID()) || toSpoke.Reaches(west.ID()) {
			t.Error("only the centre reaches the other sites")
		}
		within(t, time.Millisecond, toCentre.Changed())
		east.stop()
		if within(t, time.Second, toCentre.Changed()); toCentre.Reaches(east.ID()) {
			t.Error("a site that has stopped is still on")
		}
	})
}

func TestAStoppedSiteStaysListed(t *testing.T) {
	for cause, end := range map[error]func(*site){ErrOutage: (*site).kill, ErrRemoteClosed: func(s *site) { s.stop() }} {
		synctest.Test(t, func(t *testing.T) {
			n := newInternet(t)
			config := Config{Name: "east", Peers: []string{listenerAddr}}
			listener, east := n.listener(), n.start("10.0.1.1", config)
			listener.link()
			time.Sleep(time.Minute)
			stopped := time.Now()
			end(east)
			time.Sleep(time.Hour)
			s := listener.Snapshot()
			if len(s.Sites) != 1 || s.Listen.String() != listenerAddr {
				t.Fatalf("shown: %+v", s)
			}
			if got := s.Sites[0]; got.Name != "east" || got.State != Down || kindOf(got.End) != cause ||
				got.End.Subject != "east" || got.End.Fields["site_id"] != got.SiteID ||
				countFindings(listener.log, got.End.Kind) != 1 ||

				got.Since.Sub(stopped).Abs() > 4*time.Second {
				t.Errorf("shown: %+v", got)
			}
			n.start("10.0.2.1", config)
			listener.link()
			if sites := listener.Snapshot().Sites; len(sites) != 1 || sites[0].State != Connected {
				t.Errorf("once it is back: %+v", sites)
			}
		})
	}
}

func TestSitesThatStartTogetherDoNotWarn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newInternet(t)
		dialler := n.dialler()
		time.Sleep(3 * time.Second)
		listener := n.listener()
		assertEcho(t, listener.link(), dialler.link(), time.Second)
		if dialler.log.Count("warn")+listener.log.Count("warn") > 0 {
			t.Error("a healthy start reads as a fault")
		}
	})
}

func TestDialTimeoutIsClassified(t *testing.T) {
	for name, c := range map[string]struct {
		listener, dialler         router
		diallerKind, listenerKind diag.Kind
	}{
		"no UDP here":      {router{}, noUDP, PeerTimeout, ""},
		"a small MTU":      {router{mtu: 1200}, router{}, PeerMTU, ""},
		"answers are lost": {router{failEvery: 1}, router{}, PeerTimeout, HandshakeIncomplete},
	} {
		synctest.Test(t, func(t *testing.T) {
			n := newInternet(t)
			listener := n.startBehind(c.listener, "10.0.0.1", Config{Listen: ":50200"})
			dialler := n.startBehind(c.dialler, "10.0.1.1", Config{Peers: []string{listenerAddr}})
			time.Sleep(20 * time.Second)
			if countFindings(dialler.log, c.diallerKind) != 1 ||
				c.listenerKind != "" && countFindings(listener.log, c.listenerKind) != 1 {
				t.Errorf("%s: want %q from the dialler, and %q from the listener", name, c.diallerKind, c.listenerKind)
			}
		})
	}
}

func TestSitesBehindOneAddress(t *testing.T) {
	withPair(t, func(t *testing.T, p pair) {
		twin, err := New(Config{Secret: p.secret, Peers: []string{listenerAddr}, ListenUDP: p.dialler.node.ListenUDP})
		if err != nil {
			t.Fatal(err)
		}
		test.Run(t, twin.Run)
		assertEcho(t, p.listener.link(), within(t, time.Second, twin.Links()), time.Second)
		time.Sleep(5 * time.Second)
		p.Partition(p.dialler.node)
		time.AfterFunc(10*time.Second, p.Heal)
		assertEcho(t, p.a, p.b, 12*time.Second)
	})
}
