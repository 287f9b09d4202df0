package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/partylinkd/partylinkd/internal/test/testbed"
)

// A linkSite is an arcade: a cab and a bridge on one LAN, and a router that
// masquerades the bridge's way out, from
// random ports. All sites have the same private addresses.
type linkSite struct {
	cab, bridge, router *testbed.Host
	office              *testbed.Switch // between the bridge and the router
}

func newLinkSite(t *testing.T, internet *testbed.Switch, number int) linkSite {
	testbed.NeedProgram(t, "nft")
	cabinets, office := testbed.NewSwitch(t), testbed.NewSwitch(t)
	s := linkSite{
		cab: cabinets.NewHost("192.168.172.11/24"), bridge: cabinets.NewHost("192.168.172.50/24"),
		router: office.NewHost("192.168.1.1/24"), office: office,
	}
	office.Plug(s.bridge, "eth1", "192.168.1.20/24")
	s.bridge.IP("route add default via 192.168.1.1")
	internet.Plug(s.router, "wan", fmt.Sprintf("198.51.100.%d/24", number))
	s.router.Run("sh", "-c", "echo 1 > /proc/sys/net/ipv4/ip_forward")
	s.router.Run("nft", `table ip router {
		chain in { type nat hook prerouting priority dstnat; }
		chain out { type nat hook postrouting priority srcnat; oifname "wan" masquerade random; }
		chain own { type filter hook input priority filter; iifname "wan" ct state new drop; }
		chain through { type filter hook forward priority filter; }
	}`)
	return s
}

func (s linkSite) startBridge(secretFile string, args ...string) *testbed.Process {
	return s.bridge.Partylinkd(append([]string{"bridge", "--lan", "eth0", "--key-file", testbed.KeyFile(),
		"--secret-file", secretFile}, args...)...)
}

func newLinkSecret(t *testing.T, host *testbed.Host) string {
	path := filepath.Join(t.TempDir(), "link.secret")
	if err := os.WriteFile(path, []byte(host.Run(testbed.Binary(t), "secret")), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func playOverLink(t *testing.T, hostSite, guestSite linkSite) {
	t.Helper()
	cab := func(s linkSite, role, score string) testbed.Refcab {
		return s.cab.Refcab(role, "--addr", "192.168.172.11/24", "--key-file", testbed.KeyFile(), "--score", score,
			"--song-seconds", "4", "--timeout", "90",
			"--delivery", "server")
	}
	guest, host := cab(guestSite, "join", "900000"), cab(hostSite, "host", "1000000")
	for _, report := range []testbed.Report{guest.Finish(), host.Finish()} {
		if len(report.Songs) != 1 || report.ReportsLost != 0 {
			t.Fatalf("%d songs, and %d reports lost", len(report.Songs), report.ReportsLost)
		}
		if final := report.Songs[0].Final.Member; final[0].Achieves[0] != 1000000 || final[1].Achieves[0] != 900000 {
			t.Errorf("the final scores are %+v", final)
		}
	}
}

func TestLinkThroughRendezvous(t *testing.T) {
	t.Parallel()
	testbed.NeedRefcab(t)
	internet := testbed.NewSwitch(t)
	east, west, server := newLinkSite(t, internet, 1), newLinkSite(t, internet, 2), internet.NewHost("198.51.100.9/24")
	secret := newLinkSecret(t, server)
	hub := server.Partylinkd("hub", "--rendezvous", ":20102")
	eastBridge, westBridge := east.startBridge(secret, "--via", "198.51.100.9:20102"),
		west.startBridge(secret, "--via", "198.51.100.9:20102")
	eastBridge.Await("linked")
	westBridge.Await("linked")
	playOverLink(t, east, west)

	// The hub restarts, and one site's provider gives it another address.
	hub.Kill()
	east.router.IP("address flush dev wan")
	east.router.IP("address add 198.51.100.3/24 dev wan")
	server.Partylinkd("hub", "--rendezvous", ":20102").Await("rendezvous is open")
	playOverLink(t, west, east)
	for _, bridge := range []*testbed.Process{eastBridge, westBridge} {
		if linkCount := strings.Count(bridge.Stderr(), " linked "); linkCount != 1 {
			t.Errorf("%d links were made, expected 1", linkCount)
		}
	}
}

func TestLinkAtTwentyPercentLoss(t *testing.T) {
	t.Parallel()
	testbed.NeedRefcab(t)
	internet := testbed.NewSwitch(t)
	east, west := newLinkSite(t, internet, 1), newLinkSite(t, internet, 2)
	east.router.Run("nft", `add rule ip router in iifname "wan" udp dport 50200 dnat to 192.168.1.20`)
	east.router.Run("nft", "add rule ip router through numgen random mod 100 < 20 counter drop")
	secret := newLinkSecret(t, east.bridge)
	listener, dialler := east.startBridge(secret, "--listen", ":50200"),
		west.startBridge(secret, "--peer", "198.51.100.1:50200")
	listener.Await("linked")
	dialler.Await("linked")
	playOverLink(t, east, west)
	if rules := east.router.Run("nft", "list chain ip router through"); strings.Contains(rules, "packets 0 ") {
		t.Errorf("nothing was lost:\n%s", rules)
	}
}

// A drop in postrouting makes the send itself fail, with EPERM.
func TestLinkWhenTheSystemRefusesOneSendInFive(t *testing.T) {
	t.Parallel()
	testbed.NeedRefcab(t)
	for name, args := range map[string][2][]string{
		"direct": {{"--listen", ":50200"}, {"--peer", "198.51.100.1:50200"}},
		"via":    {{"--via", "198.51.100.9:20102"}, {"--via", "198.51.100.9:20102"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			internet := testbed.NewSwitch(t)
			east, west, server := newLinkSite(t, internet, 1), newLinkSite(t, internet, 2),
				internet.NewHost("198.51.100.9/24")
			east.router.Run("nft", `add rule ip router in iifname "wan" udp dport 50200 dnat to 192.168.1.20`)
			for host, way := range map[*testbed.Host]string{east.bridge: "eth1", west.bridge: "eth1", server: "eth0"} {
				host.Run("nft", `table ip refuse { chain out {
					type filter hook postrouting priority filter; oifname `+way+` numgen random mod 5 == 0 drop; }; }`)
			}
			secret := newLinkSecret(t, server)
			server.Partylinkd("hub", "--rendezvous", ":20102")
			bridges := []*testbed.Process{east.startBridge(secret, args[0]...), west.startBridge(secret, args[1]...)}
			for _, bridge := range bridges {
				bridge.Await("linked")
			}
			playOverLink(t, east, west)
			log := bridges[0].Stderr() + bridges[1].Stderr()
			if !strings.Contains(log, "operation not permitted") || strings.Contains(log, "link interrupted") {
				t.Error("want refused sends, and no interruption")
			}
		})
	}
}

func TestLinkOverIPv6NeedsTheSameSecret(t *testing.T) {
	t.Parallel()
	host := testbed.NewHost(t)
	if !strings.Contains(host.IP("address show dev lo"), "::1") {
		t.Skip("needs IPv6")
	}
	bridge := func(lan, secret string, args ...string) *testbed.Process {
		return host.Partylinkd(append([]string{"bridge", "--lan", lan, "--plain", "--secret-file", secret}, args...)...)
	}
	secret := newLinkSecret(t, host)
	listener, stranger := bridge("127.1.0.2/16", secret, "--listen", ":50200"),
		bridge("127.2.0.2/16", newLinkSecret(t, host), "--peer", "[::1]:50200")
	listener.Await("finding=link_secret_mismatch")
	stranger.Await("finding=link_secret_mismatch")
	friend := bridge("127.3.0.2/16", secret, "--peer", "[::1]:50200")
	friend.Await("linked")
	listener.Await("linked")
	friend.Stop()
	listener.Await("finding=link_remote_closed")
	if log := stranger.Stderr() + listener.Stderr(); strings.Contains(stranger.Stderr(), "linked") ||
		strings.Contains(log, "quic-go") {
		t.Error("the stranger was linked, or quic-go spoke for itself")
	}
}

func TestLinkReportsBanAtHub(t *testing.T) {
	t.Parallel()
	host := testbed.NewHost(t)
	banFile := filepath.Join(t.TempDir(), "bans.txt")
	if err := os.WriteFile(banFile, []byte("127.0.0.0/8\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	host.Partylinkd("hub", "--rendezvous", ":20102", "--ban-file", banFile)
	startLinkedBridge(host, newLinkSecret(t, host), "--via", "http://127.0.0.1:20100").Await("finding=rendezvous_banned")
}
