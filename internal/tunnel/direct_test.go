package tunnel

import (
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func TestPathsOfEachKindOfSite(t *testing.T) {
	const all = "direct relay websocket"
	noHub := router{stateful: true, noHub: true}
	for name, c := range map[string]struct {
		east, west           router
		eastPaths, westPaths string
	}{
		"open":                {router{}, router{}, all, all},
		"two NATs":            {nat, nat, all, all},
		"two bare Linux NATs": {router{takesEarly: true}, router{takesEarly: true}, all, all},
		"one side finds":      {router{}, router{stateful: true, noProbeRequests: true}, all, all},
		"no direct path":      {nat, relayOnly, "relay websocket", "relay websocket"},
		"one has no UDP":      {nat, noUDP, "relay websocket", "websocket websocket"},
		"sends are refused":   {router{failEvery: 1}, noUDP, "websocket", "websocket"},
		"neither has UDP":     {noUDP, noUDP, "websocket", "websocket"},
		"the hub has no UDP":  {noHub, noHub, "direct websocket", "direct websocket"},
		"a small MTU":         {router{mtu: 1200}, nat, "websocket", "websocket"},
	} {
		t.Run(name, func(t *testing.T) {
			withMeeting(t, byURL, c.east, c.west, func(t *testing.T, m meeting) {
				time.Sleep(2 * time.Second)
				if strings.HasPrefix(c.eastPaths, "direct") && !m.east.Snapshot().Sites[0].Address.IsValid() {
					t.Error("no direct path within 2 s")
				}
				time.Sleep(time.Minute)
				m.east.assertPaths(c.eastPaths)
				m.west.assertPaths(c.westPaths)
				assertEcho(t, m.a, m.b, 3*oneWay)
				log := m.east.log.String() + m.west.log.String()
				if strings.Contains(log, "warn") || strings.Contains(log, "lost") {
					t.Error("a healthy start reads as a fault")
				}
			})
		})
	}
}

func TestNoSinglePathMatters(t *testing.T) {
	for name, c := range map[string]struct {
		fault func(meeting)
		worst time.Duration
		left  string
	}{
		"the direct path dies": {func(m meeting) { m.east.setRouter(relayOnly) }, 2 * oneWay, "relay websocket"},
		"the hub dies":         {func(m meeting) { m.hub.kill() }, oneWay, "direct"},
		"UDP dies":             {func(m meeting) { m.east.setRouter(noUDP) }, 2 * oneWay, "websocket websocket"},
	} {
		t.Run(name, func(t *testing.T) {
			withMeeting(t, byURL, nat, nat, func(t *testing.T, m meeting) {
				time.Sleep(30 * time.Second) // so that the other paths are standing by
				if worst := m.worstDelay(t, 20*time.Second, func() { c.fault(m) }); worst > c.worst+time.Millisecond {
					t.Errorf("a message took %v", worst)
				}
				m.east.assertPaths(c.left)
				if m.east.log.Count("interrupted") > 0 {
					t.Error("the link was interrupted")
				}
			})
		})
	}
}

func TestDirectPathReturnsWithoutTheHub(t *testing.T) {
	withMeeting(t, byURL, nat, nat, func(t *testing.T, m meeting) {
		time.Sleep(2 * time.Second)
		m.hub.kill()
		time.Sleep(2 * time.Minute)
		m.east.setRouter(noUDP)
		time.Sleep(5 * time.Second)
		m.east.setRouter(nat)
		assertEcho(t, m.a, m.b, 3*time.Second)
		m.east.assertPaths("direct")
	})
}

func TestDirectPathRecoversFromStaleStateWhileHubResponds(t *testing.T) {
	withMeeting(t, byURL, nat, nat, func(t *testing.T, m meeting) {
		time.Sleep(time.Minute)
		makeStale := func() { m.east.setRouter(router{stateful: true, stalePort: m.east.outgoing.Addr().Port()}) }
		if worst := m.worstDelay(t, 15*time.Second, makeStale); worst > 2*oneWay+time.Millisecond {
			t.Errorf("a message took %v", worst)
		}
		m.east.assertPaths("direct relay websocket")
		time.Sleep(time.Minute)
		m.east.assertPaths("direct relay websocket")
		if socketCount := m.east.countSockets() + m.west.countSockets(); socketCount > 4 {
			t.Errorf("%d sockets are open, expected at most 2 at each site", socketCount)
		}
	})
}

func TestRelayedLinkKeepsOneAlternatePort(t *testing.T) {
	withMeeting(t, byUDP, relayOnly, relayOnly, func(t *testing.T, m meeting) {
		time.Sleep(20 * time.Minute)
		if socketCount := m.east.countSockets(); socketCount != 2 {
			t.Errorf("%d sockets are open, expected 2", socketCount)
		}
		m.west.stop()
		time.Sleep(time.Second)
		if socketCount := m.east.countSockets(); socketCount != 1 {
			t.Errorf("%d sockets are open after the link has ended, expected 1", socketCount)
		}
	})
}

func TestIdleLinkWithThreePaths(t *testing.T) {
	withMeeting(t, byURL, nat, nat, func(t *testing.T, m meeting) {
		time.Sleep(10 * time.Second)
		const seconds = 100
		sent, relayed := m.east.packetsSent(), m.hub.Snapshot().RelayedPackets
		time.Sleep(seconds * time.Second)
		// A ping, an ack and a join; and a tenth of the standby pings and QUIC keepalives.
		sent, relayed = m.east.packetsSent()-sent, m.hub.Snapshot().RelayedPackets-relayed
		if sent > 3.8*seconds || relayed > 1.4*seconds {
			t.Errorf("%d packets sent and %d relayed in %d idle seconds", sent, relayed, seconds)
		}
		expected := []Path{
			{Kind: Direct, Address: m.west.outgoing.Addr().String(), Milliseconds: 40, Answering: true},
			{Kind: Relay, Address: hubURL, Milliseconds: 80, Answering: true},
			{Kind: WebSocket, Address: hubURL, Milliseconds: 80, Answering: true},
		}
		ignoreCopies := cmpopts.IgnoreFields(Path{}, "Copies")
		near := cmp.Comparer(func(a, b float64) bool { return max(a-b, b-a) < 2 })
		if diff := cmp.Diff(expected, m.east.Snapshot().Sites[0].Paths, near, ignoreCopies); diff != "" ||
			m.a.BestRoundTrip() != 2*oneWay {
			t.Errorf("the best round trip is %v, and the paths differ:\n%s", m.a.BestRoundTrip(), diff)
		}
	})
}

func TestProbesAreFewAndGoOnlyWhereTheSiteSaid(t *testing.T) {
	config := byUDP
	config.LocalAddrs = func() []netip.Addr {
		return []netip.Addr{netip.MustParseAddr("192.168.172.11"), netip.MustParseAddr("203.0.113.7")}
	}
	withMeeting(t, config, relayOnly, relayOnly, func(t *testing.T, m meeting) {
		time.Sleep(5 * time.Minute)
		localAddress := netip.AddrPortFrom(netip.MustParseAddr("203.0.113.7"), m.west.outgoing.Addr().Port())
		probeCount := m.east.packetsSent(append(m.west.listOpenedAddresses(), localAddress)...)
		otherCount := m.east.packetsSent() - probeCount - m.east.packetsSent(m.hub.Addr())
		if probeCount < 40 || probeCount > 300 || otherCount > 0 {
			t.Errorf("%d probes in five minutes, and %d packets to other addresses", probeCount, otherCount)
		}
	})
}

func TestAlternatePortIsNeverAGamePort(t *testing.T) {
	public := []netip.AddrPort{netip.MustParseAddrPort("198.51.100.2:2")}
	actual := selectCandidates(peerInfo{}, peerInfo{Public: public, AlternatePort: 50100})
	if !slices.Equal(actual, public) {
		t.Errorf("the candidates are %v, expected %v", actual, public)
	}
}

func TestCandidates(t *testing.T) {
	addrs := func(list string) (all []netip.AddrPort) {
		for word := range strings.FieldsSeq(list) {
			all = append(all, netip.MustParseAddrPort(word))
		}
		return all
	}
	for name, c := range map[string]struct{ localInfo, public, local, expected string }{
		"another home": {"198.51.100.1:1", "198.51.100.2:2", "192.168.1.9:2 [2001:db8::9]:2",
			"198.51.100.2:2 [2001:db8::9]:2"},
		"one home":      {"198.51.100.1:1", "198.51.100.1:2", "192.168.1.9:2", "198.51.100.1:2 192.168.1.9:2"},
		"a cab's ports": {"198.51.100.1:1", "198.51.100.1:50100", "192.168.172.11:50100 192.168.172.11:50103", ""},
		"no machine":    {"198.51.100.1:1", "255.255.255.255:2 224.0.0.1:2 0.0.0.0:2 198.51.100.2:0", "[ff02::1]:2", ""},
		"our loopback":  {"198.51.100.1:1", "127.0.0.1:2", "[::ffff:127.0.0.1]:2 169.254.0.1:2", ""},
		"one machine":   {"127.0.0.1:1", "127.0.0.1:2", "", "127.0.0.1:2"},
	} {
		got := selectCandidates(peerInfo{Public: addrs(c.localInfo)}, peerInfo{Public: addrs(c.public), Local: addrs(c.local)})
		if !slices.Equal(got, addrs(c.expected)) {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
