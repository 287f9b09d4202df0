package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/internal/test/testbed"
)

// setSNATAddress changes the router's public address. Unlike masquerading, SNAT keeps
// the connection tracking entries of the previous address.
func (s linkSite) setSNATAddress(address string) {
	s.router.IP("address flush dev wan")
	s.router.IP("address add %s/24 dev wan", address)
	s.router.Run("nft", `flush chain ip router out; add rule ip router out oifname "wan" snat to `+address)
	// The neighbours' ARP caches would still deliver to the previous address.
	s.router.Run("nft", `table ip isp { chain in { type filter hook prerouting priority raw; }; }
		flush chain ip isp in; add rule ip isp in iifname "wan" ip daddr != `+address+` drop`)
}

func TestLinkRecoversFromStaleNATEntry(t *testing.T) {
	t.Parallel()
	byPeer, byHub := []string{"--peer", "198.51.100.9"}, []string{"--via", "198.51.100.9"}
	for name, args := range map[string][]string{
		"peer":               byPeer,
		"via":                byHub,
		"peer and listening": append([]string{"--listen", ":50200"}, byPeer...),
		"via and listening":  append([]string{"--listen", ":50200"}, byHub...),
	} {
		t.Run(name, func(t *testing.T) {
			w := newLinkWorld(t)
			site := newLinkSite(t, w.internet, 1)
			site.setSNATAddress("198.51.100.1")
			w.startHub()
			startLinkedBridge(w.server, w.secret, "--listen", ":50200", "--via", "198.51.100.9")
			bridge := site.startBridge(w.secret, args...)
			bridge.Await(directPath)

			site.setSNATAddress("198.51.100.3")
			changedAt := time.Now()
			bridge.Await("link resumed")
			if outage := time.Since(changedAt); outage > 30*time.Second {
				t.Errorf("the link resumed after %v, expected at most 30 s", outage)
			}
			logBeforeOutage, _, _ := strings.Cut(bridge.Stderr(), "link interrupted")
			bridge.AwaitCount(directPath, strings.Count(logBeforeOutage, directPath)+1)
			bridge.Stop()
		})
	}
}

// The hub is reached by WebSocket, so only the direct path has a stale entry.
func TestDirectPathRecoversFromStaleNATEntry(t *testing.T) {
	w := newLinkWorld(t)
	east, west := newLinkSite(t, w.internet, 1), w.portKeepingSite(2)
	east.setSNATAddress("198.51.100.1")
	east.blockUDPToPort(20102)
	w.startHub()
	east.startBridge(w.secret, "--via", linkHubURL)
	bridge := west.startBridge(w.secret, "--via", linkHubURL)
	bridge.Await(directPath + "198.51.100.1:")

	east.setSNATAddress("198.51.100.3")
	changedAt := time.Now()
	bridge.Await(directPath + "198.51.100.3:")
	if outage := time.Since(changedAt); outage > 30*time.Second {
		t.Errorf("the direct path returned after %v, expected at most 30 s", outage)
	}
}

// The router tracked the dialler's packets before it had a rule to forward them.
func TestListenerIsReachedAfterLatePortForward(t *testing.T) {
	w := newLinkWorld(t)
	site := newLinkSite(t, w.internet, 1)
	site.router.Run("nft", "flush chain ip router own")
	site.startBridge(w.secret, "--listen", ":50200")
	dialler := startLinkedBridge(w.server, w.secret, "--peer", "198.51.100.1")
	dialler.Await("finding=peer_timeout")
	site.router.Run("nft", `add rule ip router in iifname "wan" udp dport 50200 dnat to 192.168.1.20`)
	dialler.Await(directPath)
}

func TestClientsConnectWithSlowDNS(t *testing.T) {
	t.Parallel()
	for _, deadCount := range []int{1, 2} {
		t.Run(fmt.Sprintf("%d dead name servers", deadCount), func(t *testing.T) {
			w := newLinkWorld(t)
			w.startNameServer("hub.example=198.51.100.9")
			w.startHub()
			startLinkedBridge(w.server, w.secret, "--listen", ":50200", "--via", linkHubURL)
			env := clientEnvironment{resolvConf: strings.Repeat(deadNameServer, deadCount) + liveNameServer}
			cab := w.startCabIn(env, w.internet.NewHost("198.51.100.1/24"), namedHubURL)
			for _, bridge := range []*testbed.Process{
				w.startBridgeIn(env, w.internet.NewHost("198.51.100.2/24"), "--via", namedHubURL),
				w.startBridgeIn(env, w.internet.NewHost("198.51.100.3/24"), "--via", "hub.example"),
				w.startBridgeIn(env, w.internet.NewHost("198.51.100.4/24"), "--peer", "hub.example"),
			} {
				bridge.Await(" linked ")
			}
			cab.Await(worldLinkReady)
		})
	}
}

func TestLinkBecomesDirectWhenIPv6Appears(t *testing.T) {
	w := newLinkWorld(t)
	east, west := newLinkSite(t, w.internet, 1), newLinkSite(t, w.internet, 2)
	w.routeIPv6(east, 1)
	w.routeIPv6(west, 2)
	west.enableIPv6(2)
	w.startHub()
	east.startBridge(w.secret, "--via", "198.51.100.9")
	bridge := west.startBridge(w.secret, "--via", "198.51.100.9")
	bridge.Await("bridging")
	bridge.Await(" linked ")
	east.enableIPv6(1)
	bridge.Await(directPath + "[2001:db8:1::20]:")
}

func TestDirectPathFollowsNewIPv6Prefix(t *testing.T) {
	w := newLinkWorld(t)
	east, west := newLinkSite(t, w.internet, 1), newLinkSite(t, w.internet, 2)
	for i, site := range []linkSite{east, west} {
		w.routeIPv6(site, i+1)
		site.enableIPv6(i + 1)
	}
	w.startHub()
	east.startBridge(w.secret, "--via", "198.51.100.9")
	bridge := west.startBridge(w.secret, "--via", "198.51.100.9")
	bridge.Await(directPath + "[2001:db8:1::20]:")

	east.router.IP("address add 2001:db8:7::1/64 dev eth0 nodad")
	east.bridge.IP("address add 2001:db8:7::20/64 dev eth1 nodad")
	east.bridge.IP("route replace default via 2001:db8:7::1")
	east.bridge.IP("address delete 2001:db8:1::20/64 dev eth1")
	bridge.Await(directPath + "[2001:db8:7::20]:")
}

func TestSiteRegisteredByIPv6OffersIPv4Address(t *testing.T) {
	w := newLinkWorld(t)
	dualStack, ipv4Only := w.portKeepingSite(1), w.portKeepingSite(2)
	w.routeIPv6(dualStack, 1)
	dualStack.enableIPv6(1)
	w.server.IP("address add 2001:db8::9/64 dev eth0 nodad")
	w.server.IP("route add 2001:db8:1::/64 via 2001:db8::1")
	w.startNameServer("hub.example=198.51.100.9", "hub.example=2001:db8::9")
	w.startHub()
	// An outage of IPv4 leaves the site on IPv6, as a restart of the hub may.
	dualStack.blockUDPToPort(20102)
	bridge := w.startBridgeIn(clientEnvironment{resolvConf: liveNameServer}, dualStack.bridge, "--via", "hub.example")
	bridge.Await("joined the rendezvous")
	dualStack.router.Run("nft", "flush chain ip router through")
	ipv4Only.startBridge(w.secret, "--via", "198.51.100.9").Await(directPath + "198.51.100.1:")
}

func (s linkSite) blockUDPToPort(port int) {
	s.router.Run("nft", fmt.Sprintf("add rule ip router through udp dport %d drop", port))
}
