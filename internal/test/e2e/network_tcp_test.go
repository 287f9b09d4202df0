package e2e

import (
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/internal/test/testbed"
)

func TestTCPClientsRecoverFromStaleNATEntry(t *testing.T) {
	w := newLinkWorld(t)
	site := newLinkSite(t, w.internet, 1)
	site.setSNATAddress("198.51.100.1")
	site.blockUDPToPort(20102)
	w.startHub()
	cab := w.startCabIn(clientEnvironment{}, site.bridge, linkHubURL)
	bridge := w.startBridgeIn(clientEnvironment{}, site.bridge, "--via", linkHubURL)
	cab.Await(worldLinkReady)
	bridge.Await("joined the rendezvous")

	site.setSNATAddress("198.51.100.3")
	w.server.IP("neighbour flush dev eth0") // or the previous address would still reach the router
	changedAt := time.Now()
	cab.AwaitCount(worldLinkReady, 2)
	bridge.AwaitCount("joined the rendezvous", 2)
	if outage := time.Since(changedAt); outage > 30*time.Second {
		t.Errorf("the clients reconnected after %v, expected at most 30 s", outage)
	}
}

// With more than 16 cabs, sim chooses its source addresses for a local server.
func TestLargeSimUsesProxyWithUnescapedPassword(t *testing.T) {
	w := newLinkWorld(t)
	w.startHub("--no-rate-limits")
	env := newProxyEnvironment("http://user:p@ss/word@" + w.startTinyproxy(8888, ""))
	w.startIn(env, w.newProxiedHost(1), testbed.Binary(t), "sim", "--worldlink", linkHubURL,
		"--cabs", "18", "--song-length", "1s").Succeed()
}

func TestLocalCausesAreIdentified(t *testing.T) {
	w := newLinkWorld(t)
	w.startNameServer("proxy.example=198.51.100.9")
	w.startPython(webServerScript, "8443", "200", "", writeCertificate(t, "proxy.example", time.Now().Add(-time.Hour)))
	behindTLSProxy := newProxyEnvironment("https://user:private#1@proxy.example:8443")
	behindTLSProxy.resolvConf = liveNameServer
	host := w.internet.NewHost("198.51.100.1/24")
	host.IP("route add prohibit 203.0.113.0/24")
	bridge := w.startBridgeIn(clientEnvironment{}, host, "--via", "http://203.0.113.1")
	cab := w.startCabIn(clientEnvironment{}, host, linkHubURL)

	w.checkObstacles([]obstacle{{linkHubURL, behindTLSProxy, "tls_untrusted_issuer", "proxy.example"}})
	bridge.Await("finding=connect_forbidden")
	cab.Await("lobby unreachable")
}
