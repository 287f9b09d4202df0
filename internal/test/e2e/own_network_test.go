package e2e

import (
	"encoding/json/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/partylinkd/partylinkd/internal/test/testbed"
	"github.com/partylinkd/partylinkd/wire/diag"
	"github.com/partylinkd/partylinkd/wire/lan"
	"github.com/partylinkd/partylinkd/wire/survey"
)

// hostDetails are the fields of a diagnostic about the host's network.
type hostDetails struct {
	OtherInterface string   `json:"other_interface"`
	Commands       []string `json:"commands"`
}

// awaitHostFinding returns the details of the first log line of that kind.
func awaitHostFinding(t *testing.T, cab *testbed.Process, kind diag.Kind) hostDetails {
	t.Helper()
	member := `"finding":"` + string(kind) + `"`
	cab.Await(member)
	if strings.Contains(cab.Stderr(), `"finding":"firewall"`) {
		t.Error("a firewall was blamed")
	}
	var line struct {
		Details hostDetails `json:"details"`
	}
	for text := range strings.Lines(cab.Stderr()) {
		if strings.Contains(text, member) && json.Unmarshal([]byte(text), &line) == nil {
			break
		}
	}
	return line.Details
}

// newLANWithServer returns a LAN on which an idle reference cab is the parent and the delivery server.
func newLANWithServer(t *testing.T) (*testbed.Switch, bridgedCab, testbed.Refcab) {
	t.Parallel()
	lan := testbed.NewSwitch(t)
	cabinet := newBridgedCab(lan, stockCab)
	return lan, cabinet, cabinet.play("idle", "--setting", "host", "--stay", "80")
}

func startHostingCab(machine *testbed.Host, prefix ...string) *testbed.Process {
	return machine.Start(append(prefix, "cab", "--lan", "eth0", "--key-file", testbed.KeyFile(), "--role", "host",
		"--music", "1", "--json")...)
}

// buildUnprivilegedCommand returns the command that runs the program without CAP_NET_RAW, as its service does.
func buildUnprivilegedCommand(t *testing.T) []string {
	setpriv := testbed.NeedProgram(t, "setpriv")
	return []string{setpriv, "--bounding-set=-net_raw", "--inh-caps=-net_raw", testbed.Binary(t)}
}

func TestSecondInterfaceThatRespondsToARPIsNamed(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		command       []string
		secondAddress string
	}{
		"with CAP_NET_RAW":              {[]string{testbed.Binary(t)}, "192.168.172.51/24"},
		"without it, in another subnet": {buildUnprivilegedCommand(t), "10.0.0.5/24"},
	} {
		t.Run(name, func(t *testing.T) {
			lan, cabinet, server := newLANWithServer(t)
			machine := lan.NewHost(bridgeOnLAN + "/24")
			cab := startHostingCab(machine, c.command...)
			cab.Await("attached to the LAN")
			lan.Plug(machine, "wlan0", c.secondAddress) // Wi-Fi associates after the service has started
			machine.Run("sysctl", "-w", "net.ipv4.conf.all.rp_filter=0", "net.ipv4.conf.wlan0.rp_filter=0")
			// The cable's response is lost, so the cabinet learns the other hardware address.
			machine.Run(testbed.NeedProgram(t, "nft"), `table arp slow { chain out { type filter hook output priority 0; `+
				`oifname "eth0" arp operation reply drop; }; }`)
			details := awaitHostFinding(t, cab, survey.ARPOnOtherInterface)
			if details.OtherInterface != "wlan0" {
				t.Fatalf("details are %+v", details)
			}
			server.Kill()
			machine.Run("sh", "-ec", strings.Join(details.Commands, "\n"))
			cabinet.IP("neigh flush dev eth0")
			if status := cabinet.Start("python3", "-c", connectToHost).Wait(); status == 0 {
				t.Error("wlan0 still responds to ARP")
			}
			machine.Run("nft", "delete table arp slow")
			cabinet.IP("neigh flush dev eth0")
			cabinet.play("join", "--setting", "host").Finish()
		})
	}
}

// connectToHost fails unless some interface responds to ARP for the cab's address.
const connectToHost = `import socket
try:
    socket.create_connection(("` + bridgeOnLAN + `", 9), 1)
except ConnectionRefusedError:
    pass`

func TestCloneWithTheSameAddressIsNamed(t *testing.T) {
	lan, cabinet, server := newLANWithServer(t)
	machine := lan.NewHost(bridgeOnLAN + "/24")
	lan.NewHost(bridgeOnLAN + "/24")
	details := awaitHostFinding(t, startHostingCab(machine, testbed.Binary(t)), survey.AddressConflict)
	machine.Run("sh", "-ec", strings.Join(details.Commands, "\n"))
	server.Kill()
	cabinet.play("join", "--setting", "host").Finish()
}

func TestScanOfHostWithTwoInterfaces(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		isSameLAN bool
		setting   string
		expected  []diag.Kind
	}{
		"both respond to ARP": {true, "rp_filter=2", []diag.Kind{survey.ARPOnOtherInterface}},
		"strict rp_filter":    {true, "rp_filter=1", nil},
		"arp_filter":          {true, "arp_filter=1", nil},
		"separate LANs":       {false, "rp_filter=2", nil},
	} {
		t.Run(name, func(t *testing.T) {
			lan, _, _ := newLANWithServer(t)
			machine, secondLAN := testbed.NewHost(t), lan
			if !c.isSameLAN {
				secondLAN = testbed.NewSwitch(t)
			}
			secondLAN.Plug(machine, "wlan0")
			machine.IP("address add 192.168.172.51/24 dev wlan0 metric 600")
			lan.Plug(machine, "eth0", bridgeOnLAN+"/24")
			machine.Run("sysctl", "-w", "net.ipv4.conf.wlan0.rp_filter=0", "net.ipv4.conf.eth0.rp_filter=0",
				"net.ipv4.conf.all."+c.setting)
			var report struct {
				Findings []struct {
					Kind diag.Kind `json:"kind"`
				} `json:"findings"`
				Others []any `json:"other_lans"`
			}
			output := scanText(machine, "--for", "6s", "--json")
			if err := json.Unmarshal([]byte(output), &report); err != nil {
				t.Fatal(err)
			}
			var kinds []diag.Kind
			for _, finding := range report.Findings {
				kinds = append(kinds, finding.Kind)
			}
			// Without the interface's name, the subnet that setup stores would be ambiguous.
			if !slices.Equal(kinds, c.expected) || len(report.Others) > 0 || !strings.Contains(output, "/24%eth0") {
				t.Errorf("expected findings %q on eth0 alone, got:\n%s", c.expected, output)
			}
		})
	}
}

func TestSetupFixesARPAndStoresUnambiguousSubnet(t *testing.T) {
	segment, cabinet, server := newLANWithServer(t)
	machine, configPath := segment.NewHost(bridgeOnLAN+"/24"), filepath.Join(t.TempDir(), "cab.toml")
	segment.Plug(machine, "wlan0", "192.168.172.51/24")
	machine.IP("route add default via 192.168.172.1 dev eth0")
	machine.Run("sysctl", "-w", "net.ipv4.conf.all.rp_filter=2")
	machine.Run(testbed.Binary(t), "setup", "--yes", "--practice", "--configure-network", "--for", "6s",
		"--key-file", testbed.KeyFile(), "--output", configPath)
	if value := machine.Run("sysctl", "-n", "net.ipv4.conf.wlan0.arp_ignore"); value != "1\n" {
		t.Errorf("arp_ignore of wlan0 is %q, expected 1", value)
	}
	server.Kill()
	machine.IP("address del %s/24 dev eth0", bridgeOnLAN)
	machine.IP("address add 192.168.172.60/24 dev eth0") // a new DHCP lease
	machine.Partylinkd("cab", "--config", configPath, "--join-after", "0s")
	cabinet.play("host", "--setting", "host").Finish()
}

// Each case is a host on which the cabinet's broadcasts do not reach a program on eth0.
func TestUndeliveredBroadcastsAreDiagnosedAndFixed(t *testing.T) {
	t.Parallel()
	privileged, unprivileged := []string{testbed.Binary(t)}, buildUnprivilegedCommand(t)
	const addEth0 = "ip address add " + bridgeOnLAN + "/24 dev eth0; "
	for kind, c := range map[diag.Kind]struct {
		command         []string
		setUp, fixedLAN string
	}{
		survey.AddressConflict: {privileged, "ip address add " + stockCab + "/24 dev eth0", "eth0"},
		survey.CabAddressIsLocal: {
			privileged, addEth0 + "ip link add docker0 up type bridge; " +
				"ip address add " + stockCab + "/16 dev docker0", "eth0",
		},
		survey.InterfaceIsPort: {
			unprivileged, addEth0 + "ip link add br0 up type bridge; ip link set eth0 master br0", "br0",
		},
		survey.CabsOnOtherInterface: {
			unprivileged, "ip link set eth0 down; ip link set eth0 name eth1 up; " +
				"ip link add eth0 up type veth peer name peer0; ip link set peer0 up; " + addEth0 +
				"sysctl -w net.ipv4.conf.all.rp_filter=0 net.ipv4.conf.eth1.rp_filter=0", "eth1",
		},
	} {
		t.Run(string(kind), func(t *testing.T) {
			lan, cabinet, server := newLANWithServer(t)
			machine := lan.NewHost()
			machine.Run("sh", "-ec", c.setUp)
			cab := startHostingCab(machine, c.command...)
			details := awaitHostFinding(t, cab, kind)
			cab.Kill()
			server.Kill()
			machine.Run("sh", "-ec", strings.Join(details.Commands, "\n"))
			startJoiner(machine, c.fixedLAN)
			cabinet.play("host", "--setting", "host").Finish()
		})
	}
}

func TestBlockedTransmissionIsNamed(t *testing.T) {
	t.Parallel()
	t.Run("outgoing firewall", func(t *testing.T) {
		segment, _, _ := newLANWithServer(t)
		machine := segment.NewHost(bridgeOnLAN + "/24")
		machine.Run(testbed.NeedProgram(t, "nft"),
			"table inet f { chain out { type filter hook output priority 0; policy drop; }; }")
		awaitHostFinding(t, startHostingCab(machine, testbed.Binary(t)), lan.ErrSendForbidden)
	})
	t.Run("client isolation", func(t *testing.T) {
		machine, _ := besideAParent(t, bridgeOnLAN+"/24")
		machine.Run(testbed.NeedProgram(t, "nft"),
			"table arp isolation { chain in { type filter hook input priority 0; policy drop; }; }")
		awaitHostFinding(t, startJoiner(machine, "eth0"), survey.CabUnreachable)
	})
}
