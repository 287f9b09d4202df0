package e2e

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/internal/test/testbed"
)

const (
	namedHubURL    = "http://hub.example:20100"
	worldLinkReady = "connected to the WorldLink server"
	// liveNameServer is the server of a [linkWorld]. Nothing responds at deadNameServer.
	liveNameServer, deadNameServer = "nameserver 198.51.100.9\n", "nameserver 198.51.100.53\n"
)

// nameServerScript serves the records NAME=ADDRESS in its arguments. The name * matches any.
const nameServerScript = `
import ipaddress, socket, struct, sys
records = [(name, ipaddress.ip_address(a).packed) for name, a in (arg.split("=") for arg in sys.argv[1:])]
server = socket.socket(type=socket.SOCK_DGRAM)
server.bind(("198.51.100.9", 53))
print("ready", flush=True)
while True:
    query, client = server.recvfrom(1500)
    labels, offset = [], 12
    while query[offset]:
        labels.append(query[offset + 1:offset + 1 + query[offset]].decode())
        offset += 1 + query[offset]
    record_type = query[offset + 2]
    addresses = [a for name, a in records if name in ("*", ".".join(labels))]
    answers = [struct.pack("!HHHIH", 0xC00C, record_type, 1, 0, len(a)) + a
               for a in addresses if len(a) == {1: 4, 28: 16}.get(record_type)]
    header = query[:2] + struct.pack("!5H", 0x8180 if addresses else 0x8183, 1, len(answers), 0, 0)
    server.sendto(header + query[12:offset + 5] + b"".join(answers), client)
`

// webServerScript gives one response to every request. Its arguments are the port,
// the status, the Location header, and a certificate file or "".
const webServerScript = `
import http.server, socketserver, ssl, sys
port, status, location, certificate = sys.argv[1:]
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        is_page = self.path.startswith("/login")
        self.send_response(200 if is_page else int(status))
        self.send_header("Location", location.replace("PATH", self.path))
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(b"<html>Sign in</html>")
server = socketserver.ThreadingTCPServer(("", int(port)), Handler)
if certificate:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    server.socket = context.wrap_socket(server.socket, server_side=True)
print("ready", flush=True)
server.serve_forever()
`

func (w linkWorld) startPython(script string, args ...string) {
	testbed.NeedProgram(w.t, "python3")
	w.server.Start(append([]string{"python3", "-c", script}, args...)...).Await("ready")
}

// startNameServer serves records, and makes deadNameServer discard queries without an ICMP error.
func (w linkWorld) startNameServer(records ...string) {
	testbed.NeedProgram(w.t, "nft")
	w.server.IP("address add 198.51.100.53/24 dev eth0")
	w.server.Run("nft", "table ip dns { chain in { type filter hook input priority 0; ip daddr 198.51.100.53 drop; }; }")
	w.startPython(nameServerScript, records...)
}

func writeTempFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// A clientEnvironment is the resolv.conf and the environment variables of a process.
type clientEnvironment struct {
	resolvConf string
	variables  []string
}

// startIn starts a program on host, with no proxy other than env's.
func (w linkWorld) startIn(env clientEnvironment, host *testbed.Host, args ...string) *testbed.Process {
	return host.Start(slices.Concat(
		[]string{"unshare", "--mount", "sh", "-c", `mount --bind "$0" /etc/resolv.conf && exec env "$@"`},
		[]string{writeTempFile(w.t, env.resolvConf)},
		[]string{"HTTP_PROXY=", "http_proxy=", "HTTPS_PROXY=", "https_proxy=", "NO_PROXY=", "no_proxy="},
		env.variables, args)...)
}

// startBridgeIn starts a bridge whose LAN is on host's loopback interface.
func (w linkWorld) startBridgeIn(env clientEnvironment, host *testbed.Host, args ...string) *testbed.Process {
	bridge := []string{testbed.Binary(w.t), "bridge", "--lan", "127.0.0.2/8", "--plain", "--secret-file", w.secret}
	return w.startIn(env, host, append(bridge, args...)...)
}

// startCabIn starts a virtual cab that plays one song through a WorldLink server.
func (w linkWorld) startCabIn(env clientEnvironment, host *testbed.Host, url string) *testbed.Process {
	return w.startIn(env, host, testbed.Binary(w.t), "cab", "--json", "--worldlink", url,
		"--role", "join", "--partner", "any", "--join-after", "0s", "--songs", "1")
}

// startTinyproxy starts a proxy at 198.51.100.9 with extra lines of configuration, and returns HOST:PORT.
func (w linkWorld) startTinyproxy(port int, extraConfig string) string {
	testbed.NeedProgram(w.t, "tinyproxy")
	config := writeTempFile(w.t, fmt.Sprintf("Port %d\nListen 198.51.100.9\nTimeout 600\n%s\n", port, extraConfig))
	w.server.Start("stdbuf", "-oL", "tinyproxy", "-d", "-c", config).Await("Accepting connections")
	return fmt.Sprintf("198.51.100.9:%d", port)
}

// writeCertificate writes a self-signed certificate, valid for two days from notBefore, and its key.
func writeCertificate(t *testing.T, name string, notBefore time.Time) (path string) {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Test Filter"}, DNSNames: []string{name},
		NotBefore: notBefore, NotAfter: notBefore.Add(48 * time.Hour),
	}
	certificate := test.Must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	return writeTempFile(t, string(slices.Concat(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: test.Must(x509.MarshalPKCS8PrivateKey(key))}))))
}

// routeIPv6 gives the router of site number an IPv6 prefix and a stateful firewall.
func (w linkWorld) routeIPv6(s linkSite, number int) {
	s.router.Run("sh", "-c", "echo 1 > /proc/sys/net/ipv6/conf/all/forwarding")
	s.router.Run("nft", `table ip6 router { chain through {
		type filter hook forward priority filter; iifname "wan" ct state new drop; }; }`)
	s.router.IP("address add 2001:db8::%d/64 dev wan nodad", number)
	s.router.IP("address add 2001:db8:%d::1/64 dev eth0 nodad", number)
	s.router.IP("route add default via 2001:db8::%d", 3-number)
}

// enableIPv6 gives the bridge of site number an IPv6 address and route.
func (s linkSite) enableIPv6(number int) {
	s.bridge.IP("address add 2001:db8:%d::20/64 dev eth1 nodad", number)
	s.bridge.IP("route add default via 2001:db8:%d::1", number)
}
