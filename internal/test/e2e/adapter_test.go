package e2e

import (
	"strings"
	"testing"

	"github.com/partylinkd/partylinkd/internal/test/testbed"
)

const dropIncoming = "add table inet f; add chain inet f in { type filter hook input priority 0; policy drop; }"

// besideAParent returns a machine whose eth0 has the given addresses, on a LAN
// with a parent that hosts one song.
func besideAParent(t *testing.T, prefixes ...string) (*testbed.Host, testbed.Refcab) {
	t.Parallel()
	lan := testbed.NewSwitch(t)
	return lan.NewHost(prefixes...), newBridgedCab(lan, stockCab).play("host", "--delivery", "server", "--setting",
		"host")
}

func startJoiner(machine *testbed.Host, lan string) *testbed.Process {
	return machine.Partylinkd("cab", "--lan", lan, "--key-file", testbed.KeyFile(), "--role", "join", "--join-after",
		"0s", "--json")
}

// A cab that is running names the cause, and plays once the scan's fix is typed.
func TestEachFaultOfAnAdapterIsNamedAndItsFixWorks(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		address, setUp    string
		cabSays, scanSays string
	}{
		"no address":           {"", "", "no_ipv4_address", "in 192.168.172.0/24"},
		"only a 169.254 one":   {"169.254.3.4/16", "", "link_local_address_only", "in 192.168.172.0/24"},
		"no broadcast address": {"10.8.0.2/32", "", "no_broadcast_address", "in 192.168.172.0/24"},
		"another subnet":       {"10.0.0.5/24", "", "other_subnet", "in 192.168.172.0/24"},
		"a wider netmask":      {bridgeOnLAN + "/16", "", "netmask_differs", "The netmask of eth0"},
		"a narrower netmask":   {bridgeOnLAN + "/25", "", "netmask_differs", "The netmask of eth0"},
		"a firewall": {bridgeOnLAN + "/24",
			"nft '" + dropIncoming + "; add rule inet f in ct state established accept'", `"finding":"firewall"`,
			"A firewall"},
		"a route that covers the subnet": {
			bridgeOnLAN + "/24",
			"ip link add vpn0 up type veth peer name vpn1; ip link set vpn1 up; " +
				"ip route add 192.168.172.0/25 dev vpn0; " +
				"echo 1 >/proc/sys/net/ipv4/conf/all/rp_filter; echo 1 >/proc/sys/net/ipv4/conf/eth0/rp_filter",
			"reverse_path_filter", "Strict reverse-path filtering",
		},
	} {
		t.Run(name, func(t *testing.T) {
			testbed.NeedProgram(t, "nft")
			testbed.NeedProgram(t, "sysctl")
			machine, parent := besideAParent(t, strings.Fields(c.address)...)
			machine.Run("sh", "-ec", c.setUp)
			cab := startJoiner(machine, "eth0")
			report := scanText(machine, "--for", "5s")
			cab.Await(c.cabSays)
			if !strings.Contains(strings.Join(strings.Fields(report), " "), c.scanSays) {
				t.Fatalf("the scan does not say %q:\n%s", c.scanSays, report)
			}
			typeFixes(t, machine, report)
			parent.Finish()
		})
	}
}

func TestALANFlagWithAnotherNetmaskIsNamed(t *testing.T) {
	t.Parallel()
	cab := startJoiner(testbed.NewSwitch(t).NewHost(bridgeOnLAN+"/16"), bridgeOnLAN+"/24")
	cab.Await("interface_netmask_mismatch")
	if strings.Contains(cab.Stderr(), ".255") {
		t.Error("it speaks of the broadcast address")
	}
}

func TestAFirewallThatDropsOnlyTCPIsNamed(t *testing.T) {
	t.Parallel()
	lan := testbed.NewSwitch(t)
	machine, guest := lan.NewHost(bridgeOnLAN+"/24"), newBridgedCab(lan, stockCab)
	machine.Run(testbed.NeedProgram(t, "nft"), dropIncoming+"; add rule inet f in udp dport 50100-50103 accept")
	cab := machine.Partylinkd("cab", "--lan", "eth0", "--key-file", testbed.KeyFile(), "--role", "host", "--music", "1",
		"--json")
	refused := guest.play("join", "--setting", "host")
	cab.Await(`"tcp_port":50100`)
	refused.Kill()
	machine.Run("nft", "insert rule inet f in iifname eth0 tcp dport 50100-50101 accept")
	cab.Await("nft insert rule inet f in iifname eth0 tcp dport 50100-50101 accept")
	guest.play("join").Finish()
}

func TestAnAdapterIsUsedWhereCabsAreHeardAndStaysThere(t *testing.T) {
	machine, parent := besideAParent(t, "169.254.3.4/16", "10.0.0.5/24", bridgeOnLAN+"/24")
	cab := startJoiner(machine, "eth0")
	cab.Await("learned the versions")
	attached := strings.Count(cab.Stderr(), "attached to the LAN")
	machine.IP("address del 10.0.0.5/24 dev eth0")
	machine.IP("address add 172.16.0.5/24 dev eth0 scope link") // which the kernel lists first
	parent.Finish()
	if log := cab.Stderr(); strings.Count(log, "attached to the LAN") != attached || strings.Contains(log, `"level":"warn"`) {
		t.Error("it moved again, or warned")
	}
}

func TestAnAdapterWithNoBroadcastAddressStopsNoOtherLAN(t *testing.T) {
	t.Parallel()
	left, right := testbed.NewSwitch(t), testbed.NewSwitch(t)
	machine := left.NewHost(bridgeOnLAN + "/24")
	right.Plug(machine, "eth1", "10.2.2.50/24")
	testbed.NewSwitch(t).Plug(machine, "vpn0", "10.8.0.2/32")
	bridge := machine.Partylinkd(strings.Fields("bridge --lan vpn0 --lan eth0 --lan eth1 --key-file " +
		testbed.KeyFile())...)
	bridge.Await("finding=waiting_for_lan")
	startBridgedSong(newBridgedCab(left, stockCab), newBridgedCab(right, "10.2.2.11")).finish(t)
}
