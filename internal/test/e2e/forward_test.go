package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/partylinkd/partylinkd/internal/test/testbed"
)

// A forwardingHome is a machine behind a NAT router that runs miniupnpd.
type forwardingHome struct {
	t               *testing.T
	machine, router *testbed.Host
	lan             *testbed.Switch
}

func newForwardingHome(t *testing.T, internet *testbed.Switch, outside string) forwardingHome {
	testbed.NeedProgram(t, "nft")
	testbed.NeedProgram(t, "miniupnpd")
	h := forwardingHome{t: t, lan: testbed.NewSwitch(t)}
	h.machine, h.router = h.newMachine("192.168.1.20/24"), h.lan.NewHost("192.168.1.1/24")
	internet.Plug(h.router, "wan", outside+"/24")
	h.router.Run("sh", "-c", "echo 1 > /proc/sys/net/ipv4/ip_forward")
	h.router.Run("nft", `table inet filter {
		chain miniupnpd { }
		chain prerouting_miniupnpd { }
		chain postrouting_miniupnpd { }
		chain in { type nat hook prerouting priority dstnat; jump prerouting_miniupnpd; }
		chain out { type nat hook postrouting priority srcnat; oifname "wan" masquerade; }
		chain closed { type filter hook input priority filter; iifname "wan" drop; }
	}`)
	return h
}

func (h forwardingHome) newMachine(prefix string) *testbed.Host {
	machine := h.lan.NewHost(prefix)
	machine.IP("route add default via 192.168.1.1")
	return machine
}

// declaredAddr is what the router says that its outside address is, because
// miniupnpd forwards nothing for one from a documentation range. It is never dialled.
const declaredAddr = "192.0.1.1"

// startDaemon runs miniupnpd with one protocol, "upnp" or "natpmp", and further settings.
func (h forwardingHome) startDaemon(protocol string, settings ...string) *testbed.Process {
	dir := h.t.TempDir()
	config := strings.Join(append(settings,
		"ext_ifname=wan", "listening_ip=eth0", "ipv6_disable=yes", "secure_mode=yes",
		"uuid=00000000-0000-4000-8000-000000000001",
		map[string]string{"upnp": "enable_natpmp=no", "natpmp": "enable_natpmp=yes\nenable_upnp=no"}[protocol],
	), "\n") + "\n"
	if err := os.WriteFile(filepath.Join(dir, "conf"), []byte(config), 0o600); err != nil {
		h.t.Fatal(err)
	}
	daemon := h.router.Start("miniupnpd", "-d", "-f", filepath.Join(dir, "conf"), "-P", filepath.Join(dir, "pid"))
	daemon.Await(map[string]string{"upnp": "HTTP listening", "natpmp": "Listening for NAT-PMP"}[protocol])
	return daemon
}

func (h forwardingHome) forwards() string {
	return h.router.Run("nft", "list chain inet filter prerouting_miniupnpd")
}

func startLinkedBridge(host *testbed.Host, secret string, args ...string) *testbed.Process {
	return host.Partylinkd(append([]string{"bridge", "--lan", "127.0.0.2/8", "--plain", "--secret-file", secret},
		args...)...)
}

func TestForwardPort(t *testing.T) {
	t.Parallel()
	for _, protocol := range []string{"upnp", "natpmp"} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			internet := testbed.NewSwitch(t)
			home, far := newForwardingHome(t, internet, "198.51.100.1"), internet.NewHost("198.51.100.2/24")
			secret := newLinkSecret(t, far)
			home.startDaemon(protocol, "ext_ip="+declaredAddr)
			first := startLinkedBridge(home.machine, secret, "--listen", ":50200", "--forward-port")
			first.Await("--peer " + declaredAddr + ":50200")
			startLinkedBridge(far, secret, "--peer", "198.51.100.1:50200").Await("linked")

			// A second machine in the same home gets another port.
			second := startLinkedBridge(home.newMachine("192.168.1.21/24"), secret, "--listen", ":50200",
				"--forward-port")
			second.Await("--peer " + declaredAddr + ":50201")
			second.Stop()
			if rules := home.forwards(); strings.Contains(rules, "192.168.1.21") ||
				!strings.Contains(rules, "192.168.1.20") {
				t.Errorf("the second bridge did not release its own forward alone:\n%s", rules)
			}
			first.Stop()
			if rules := home.forwards(); strings.Contains(rules, "dnat") {
				t.Errorf("a forward outlasted its bridge:\n%s", rules)
			}
		})
		t.Run(protocol+" behind a carrier's NAT", func(t *testing.T) {
			t.Parallel()
			home := newForwardingHome(t, testbed.NewSwitch(t), "100.64.0.7")
			home.startDaemon(protocol)
			bridge := startLinkedBridge(home.machine, newLinkSecret(t, home.machine), "--listen", ":50200",
				"--forward-port")
			bridge.Await("finding=forward_")
			bridge.Stop()
			// Some versions of miniupnpd do not report an outside address that is not public.
			kind := regexp.MustCompile(`finding=(forward_\w+)`).FindStringSubmatch(bridge.Stderr())[1]
			if kind != "forward_carrier_nat" && kind != "forward_no_public_address" {
				t.Errorf("the outcome is %s, expected one without a public address", kind)
			}
		})
	}
}
