package e2e

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/internal/test/testbed"
)

const (
	linkHubURL = "http://198.51.100.9:20100"
	directPath = `path="direct `
)

// A linkWorld is an internet with a server on it, and a secret.
type linkWorld struct {
	t        *testing.T
	internet *testbed.Switch
	server   *testbed.Host
	secret   string
}

func newLinkWorld(t *testing.T) linkWorld {
	t.Parallel()
	internet := testbed.NewSwitch(t)
	server := internet.NewHost("198.51.100.9/24")
	return linkWorld{t, internet, server, newLinkSecret(t, server)}
}

func (w linkWorld) startHub(args ...string) *testbed.Process {
	hub := w.server.Partylinkd(append([]string{"hub", "--rendezvous", ":20102"}, args...)...)
	hub.Await("rendezvous is open")
	return hub
}

// portKeepingSite has the NAT of most homes.
func (w linkWorld) portKeepingSite(number int) linkSite {
	s := newLinkSite(w.t, w.internet, number)
	s.router.Run("nft", `flush chain ip router out; add rule ip router out oifname "wan" masquerade`)
	return s
}

func (s linkSite) blockUDP() { s.router.Run("nft", "add rule ip router through meta l4proto udp drop") }

func wantNoWarning(t *testing.T, bridges ...*testbed.Process) {
	t.Helper()
	for _, bridge := range bridges {
		if strings.Contains(bridge.Stderr(), "WRN") {
			t.Error("a healthy link reads as a fault")
		}
	}
}

func TestThreeHomesPlayEachOther(t *testing.T) {
	w := newLinkWorld(t)
	testbed.NeedRefcab(t)
	hub := w.startHub()
	anna, bert, dorm := w.portKeepingSite(1), w.portKeepingSite(2), w.portKeepingSite(3)
	dorm.blockUDP()
	var bridges []*testbed.Process
	for i, s := range []linkSite{anna, bert, dorm} {
		name := []string{"anna", "bert", "寮"}[i]
		bridges = append(bridges, s.startBridge(w.secret, "--via", linkHubURL, "--site-name", name))
	}
	for _, bridge := range bridges {
		bridge.AwaitCount("linked", 2)
	}
	bridges[0].Await("寮")
	bridges[0].Await(directPath)
	playOverLink(t, dorm, anna)
	playOverLink(t, bert, dorm)
	wantNoWarning(t, bridges...)

	hub.Kill()
	playOverLink(t, anna, bert)
}

func TestLinkFindsADirectPath(t *testing.T) {
	for name, c := range map[string]struct {
		prepare func(w linkWorld, east, west *linkSite) (eastFlags []string)
		want    string
	}{
		"by IPv6": {func(w linkWorld, east, west *linkSite) []string {
			for i, s := range []*linkSite{east, west} {
				if !strings.Contains(s.router.IP("address show dev lo"), "::1") {
					w.t.Skip("needs IPv6")
				}
				w.routeIPv6(*s, i+1)
				s.enableIPv6(i + 1)
			}
			return nil
		}, "[2001:db8:1::20]:"},
		"inside one home": {func(_ linkWorld, east, west *linkSite) []string {
			west.bridge.IP("link delete eth1")
			east.office.Plug(west.bridge, "eth1", "192.168.1.21/24")
			west.bridge.IP("route add default via 192.168.1.1")
			return nil
		}, "192.168.1.20:"},
		"to a forwarded port": {func(_ linkWorld, east, _ *linkSite) []string {
			east.router.Run("nft", `add rule ip router in iifname "wan" udp dport 50200 dnat to 192.168.1.20`)
			return []string{"--listen", ":50200"}
		}, "198.51.100.1:50200"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newLinkWorld(t)
			east, west := newLinkSite(t, w.internet, 1), newLinkSite(t, w.internet, 2)
			flags := c.prepare(w, &east, &west)
			w.startHub()
			east.startBridge(w.secret, append(flags, "--via", "198.51.100.9")...)
			west.startBridge(w.secret, "--via", "198.51.100.9").Await(directPath + c.want)
		})
	}
}

// A NAT lets in no answer from another address than the one that was dialled.
func TestLinkAnswersFromASecondAddress(t *testing.T) {
	w := newLinkWorld(t)
	w.server.IP("address add 198.51.100.10/24 dev eth0")
	w.startHub()
	w.server.Partylinkd("bridge", "--lan", "127.0.0.2/8", "--plain", "--secret-file", w.secret, "--listen", ":50200")
	dialler := newLinkSite(t, w.internet, 1).startBridge(w.secret, "--peer", "198.51.100.10", "--via", "198.51.100.10")
	dialler.Await("linked")
	dialler.Await("joined the rendezvous")
}

func TestLinkAtAnMTUOf1200(t *testing.T) {
	for name, c := range map[string]struct{ rule, want string }{
		"with no ICMP":      {"icmp type destination-unreachable drop", "linked"},
		"with no fragments": {"ip frag-off & 0x3fff != 0 drop", "finding=peer_mtu_too_small"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newLinkWorld(t)
			site := newLinkSite(t, w.internet, 1)
			site.router.IP("link set wan mtu 1200")
			w.server.IP("link set eth0 mtu 1200")
			for _, host := range []*testbed.Host{site.bridge, w.server} {
				host.Run("nft", "table ip early { chain in { type filter hook prerouting priority -500; "+c.rule+"; }; }")
			}
			w.server.Partylinkd("bridge", "--lan", "127.0.0.2/8", "--plain", "--secret-file", w.secret, "--listen",
				":50200")
			site.startBridge(w.secret, "--peer", "198.51.100.9").Await(c.want)
		})
	}
}

// connectProxy is the kind of proxy that is a network's only way out. It knows
// where the hub is, so the sites never look that name up.
const connectProxy = `
import socket, socketserver, threading
class Tunnel(socketserver.BaseRequestHandler):
    def handle(self):
        assert self.request.recv(4096).startswith(b"CONNECT example.com:443 ")
        far = socket.create_connection(("198.51.100.9", 443))
        self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        threading.Thread(target=copy, args=(far, self.request)).start()
        copy(self.request, far)
def copy(source, sink):
    while data := source.recv(4096):
        sink.sendall(data)
server = socketserver.ThreadingTCPServer(("192.168.1.1", 3128), Tunnel)
print("ready", flush=True)
server.serve_forever()
`

func TestLinkThroughHTTPSProxies(t *testing.T) {
	w := newLinkWorld(t)
	testbed.NeedProgram(t, "haproxy")
	testbed.NeedProgram(t, "python3")
	// The certificate of package httptest, which is for 127.0.0.1 and example.com.
	web := httptest.NewTLSServer(nil)
	web.Close()
	key := test.Must(x509.MarshalPKCS8PrivateKey(web.TLS.Certificates[0].PrivateKey))
	certificate, config := filepath.Join(t.TempDir(), "site.pem"), filepath.Join(t.TempDir(), "haproxy.cfg")
	for path, content := range map[string][]byte{
		certificate: slices.Concat(
			pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw}),
			pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
		config: fmt.Appendf(nil, "listen web\n mode http\n option forwardfor\n timeout connect 5s\n timeout client 1m\n"+
			" timeout server 1m\n bind :443 ssl crt %s alpn h2,http/1.1\n server hub 127.0.0.1:20100\n", certificate),
	} {
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	w.startHub("--lobby", "127.0.0.1:20100", "--relay-host", "198.51.100.9", "--trusted-proxy", "127.0.0.1")
	w.server.Start("haproxy", "-db", "-f", config)

	var bridges []*testbed.Process
	for _, s := range []linkSite{newLinkSite(t, w.internet, 1), newLinkSite(t, w.internet, 2)} {
		s.router.Run("nft", "add rule ip router through drop")
		s.router.Start("python3", "-c", connectProxy).Await("ready")
		bridges = append(bridges, s.bridge.Start("env", "HTTPS_PROXY=http://192.168.1.1:3128", "https_proxy=",
			"NO_PROXY=",
			"no_proxy=", "SSL_CERT_FILE="+certificate, testbed.Binary(t), "bridge", "--lan", "eth0", "--plain",
			"--secret-file", w.secret, "--via", "https://example.com/r/friends"))
	}
	for _, bridge := range bridges {
		bridge.Await(`path="websocket https://example.com"`)
	}
}
