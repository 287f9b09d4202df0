package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/internal/test/testbed"
)

func newProxyEnvironment(proxyURL string) clientEnvironment {
	return clientEnvironment{variables: []string{"HTTP_PROXY=" + proxyURL}}
}

// newProxiedHost returns a host that can send only TCP to ports 8888 to 8890.
func (w linkWorld) newProxiedHost(number int) *testbed.Host {
	testbed.NeedProgram(w.t, "nft")
	host := w.internet.NewHost(fmt.Sprintf("198.51.100.%d/24", number))
	host.Run("nft", `table ip egress { chain out { type filter hook output priority filter;
		tcp dport 8888-8890 accept; oifname "eth0" reject; }; }`)
	return host
}

func TestClientsConnectThroughTinyproxy(t *testing.T) {
	w := newLinkWorld(t)
	testbed.NeedRefcab(t)
	w.startHub()
	stock := newProxyEnvironment("http://" + w.startTinyproxy(8888, ""))
	withPassword := newProxyEnvironment("http://user:secret@" + w.startTinyproxy(8889, "BasicAuth user secret"))
	w.startBridgeIn(stock, w.newProxiedHost(1), "--via", linkHubURL)
	bridge := w.startBridgeIn(withPassword, w.newProxiedHost(2), "--via", linkHubURL)
	host := w.server.Refcab("host", "--worldlink", worldLinkURL)
	cab := w.startCabIn(withPassword, w.newProxiedHost(3), linkHubURL)
	bridge.Await(`path="websocket ` + linkHubURL)
	wantWorldLinkSong(t, host, "", "")
	cab.Succeed()
}

// A stock Squid has this policy.
func TestLinkThroughProxyThatAllowsOnlyPort443(t *testing.T) {
	w := newLinkWorld(t)
	w.startHub()
	w.startHub("--lobby", ":443", "--relay", ":20111", "--rendezvous", ":20112")
	startLinkedBridge(w.server, w.secret, "--via", linkHubURL, "--via", "http://198.51.100.9:443")
	env := newProxyEnvironment("http://" + w.startTinyproxy(8888, "ConnectPort 443"))
	byUDP := w.startBridgeIn(env, w.internet.NewHost("198.51.100.1/24"), "--via", linkHubURL)
	byPort443 := w.startBridgeIn(env, w.newProxiedHost(2), "--via", "http://198.51.100.9:443")
	byUDP.Await(" linked ")
	byPort443.Await(" linked ")
}

// An obstacle is a network on which the hub at url cannot be reached.
type obstacle struct {
	url string
	env clientEnvironment
	// kind is the expected diagnostic, and detail a value that its text must have.
	kind, detail string
}

// checkObstacles runs a bridge and a WorldLink cab behind each of obstacles.
func (w linkWorld) checkObstacles(obstacles []obstacle) {
	var bridges, cabs []*testbed.Process
	for index, o := range obstacles {
		host := w.internet.NewHost(fmt.Sprintf("198.51.100.%d/24", 100+index))
		bridges = append(bridges, w.startBridgeIn(o.env, host, "--via", o.url))
		cabs = append(cabs, w.startCabIn(o.env, host, o.url))
	}
	for index, o := range obstacles {
		bridges[index].Await("finding=" + o.kind)
		cabs[index].Await(strings.ReplaceAll(o.kind, "_", " "))
		for _, process := range []*testbed.Process{bridges[index], cabs[index]} {
			process.Kill()
			log := process.Stderr()
			if !strings.Contains(log, o.detail) || strings.Contains(log, "<no value>") || strings.Contains(log, "private") {
				w.t.Errorf("%s: expected %q, and no missing or private value, in:\n%s", o.kind, o.detail, log)
			}
		}
	}
}

func TestProxyFailuresAreIdentified(t *testing.T) {
	w := newLinkWorld(t)
	withPassword, restricted := w.startTinyproxy(8888, "BasicAuth user secret"), w.startTinyproxy(8889, "ConnectPort 443")
	w.checkObstacles([]obstacle{
		{linkHubURL, newProxyEnvironment(withPassword), "proxy_auth_required", withPassword},
		{linkHubURL, newProxyEnvironment("http://user:private@" + withPassword), "proxy_auth_required", withPassword},
		{linkHubURL, newProxyEnvironment(restricted), "proxy_rejected", "ConnectPort 20100"},
		{"http://198.51.100.9:443", newProxyEnvironment(restricted), "proxy_upstream_failed", restricted},
		{linkHubURL, newProxyEnvironment("198.51.100.9:1"), "proxy_unreachable", "NO_PROXY=198.51.100.9"},
	})
}

func TestInterceptionIsIdentified(t *testing.T) {
	w := newLinkWorld(t)
	w.startNameServer("hub.example=198.51.100.9", "blocked.example=0.0.0.0")
	env, port := clientEnvironment{resolvConf: liveNameServer}, 8000
	serve := func(scheme, status, location, certificate string) (url string) {
		port++
		w.startPython(webServerScript, strconv.Itoa(port), status, location, certificate)
		return fmt.Sprintf("%s://hub.example:%d/r/private", scheme, port)
	}
	serveTLS := func(name string, age time.Duration) (url string) {
		return serve("https", "200", "", writeCertificate(t, name, time.Now().Add(-age)))
	}
	const day = 24 * time.Hour
	noDNS := clientEnvironment{resolvConf: deadNameServer + "options timeout:1 attempts:1\n"}
	w.checkObstacles([]obstacle{
		{serve("http", "302", "http://portal.example/login?next=PATH", ""), env, "captive_portal", "http://portal.example"},
		{serve("http", "200", "", ""), env, "captive_portal", ""},
		{serve("http", "511", "", ""), env, "captive_portal", ""},
		{serve("https", "200", "", ""), env, "tls_not_offered", "hub.example"},
		{serveTLS("hub.example", day), env, "tls_untrusted_issuer", "Test Filter"},
		{serveTLS("portal.example", day), env, "tls_name_mismatch", "portal.example"},
		{serveTLS("hub.example", -day), env, "clock_behind", "timedatectl"},
		{serveTLS("hub.example", 3*day), env, "tls_certificate_expired", "timedatectl"},
		{"http://203.0.113.1:20100", env, "no_route", "203.0.113.1"},
		{"http://blocked.example:20100", env, "dns_blocked", "blocked.example"},
		{"http://mistyped.example:20100", env, "resolve_failed", "mistyped.example"},
		{namedHubURL, noDNS, "dns_unavailable", "hub.example"},
	})
}

func TestWildcardDNSIsIdentified(t *testing.T) {
	w := newLinkWorld(t)
	w.startNameServer("*=198.51.100.9")
	env := clientEnvironment{resolvConf: liveNameServer}
	byPeer := w.startBridgeIn(env, w.internet.NewHost("198.51.100.1/24"), "--peer", "arcade.example")
	byUDP := w.startBridgeIn(env, w.internet.NewHost("198.51.100.2/24"), "--via", "hub.example")
	w.checkObstacles([]obstacle{{namedHubURL, env, "dns_wildcard", "198.51.100.9"}})
	byPeer.Await("finding=dns_wildcard")
	byUDP.Await("finding=dns_wildcard")
}

func TestRedirectKeepsPath(t *testing.T) {
	w := newLinkWorld(t)
	w.startHub()
	testbed.NeedProgram(t, "curl")
	w.startPython(webServerScript, "80", "301", linkHubURL+"PATH", "")
	client := w.internet.NewHost("198.51.100.1/24")
	bridge := w.startBridgeIn(clientEnvironment{}, client, "--via", "http://198.51.100.9/games/r/private")
	// The redirecting server rejects a POST, so the hub lists only a recruit sent to the new URL.
	w.startIn(clientEnvironment{}, client, testbed.Binary(t), "cab", "--worldlink", "http://198.51.100.9:80",
		"--role", "host", "--music", "834")
	w.server.Start("sh", "-c", "while curl -s --noproxy '*' $0/recruit/list; do sleep 0.5; done", worldLinkURL).Await("834")
	bridge.Await(`"` + linkHubURL + `/games"`)
}
