package adapter

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
)

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// Quote returns text as one word of a command line.
func Quote(text string) string {
	switch {
	case runtime.GOOS == "windows" && strings.ContainsAny(text, " &()';,"):
		return `"` + text + `"`
	case runtime.GOOS == "windows" || plainWord.MatchString(text):
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// AsRoot returns a command that needs root, as the user's shell takes it.
func AsRoot(command string) string {
	if runtime.GOOS == "windows" || os.Geteuid() == 0 && os.Getenv("SUDO_USER") == "" {
		return command
	}
	return "sudo " + command
}

func netmask(p netip.Prefix) string { return net.IP(net.CIDRMask(p.Bits(), 32)).String() }

func addAddress(name string, p netip.Prefix) []string {
	switch name = Quote(name); runtime.GOOS {
	case "windows":
		return []string{ // without the first, a fixed address would switch DHCP off
			fmt.Sprintf("netsh interface ipv4 set interface %s dhcpstaticipcoexistence=enabled", name),
			fmt.Sprintf("netsh interface ipv4 add address %s %v %s", name, p.Addr(), netmask(p)),
		}
	case "linux":
		return []string{AsRoot(fmt.Sprintf("ip address add %v dev %s", p, name))}
	}
	return []string{AsRoot(fmt.Sprintf("ifconfig %s alias %v netmask %s", name, p.Addr(), netmask(p)))}
}

func removeAddress(name string, p netip.Prefix) string {
	switch name = Quote(name); runtime.GOOS {
	case "windows":
		return fmt.Sprintf("netsh interface ipv4 delete address %s %v", name, p.Addr())
	case "linux":
		return AsRoot(fmt.Sprintf("ip address del %v dev %s", p, name))
	}
	return AsRoot(fmt.Sprintf("ifconfig %s -alias %v", name, p.Addr()))
}

// restrictARP returns the Linux commands that stop the interface otherName from using
// the addresses of the interface name in ARP.
func restrictARP(name, otherName string) []string {
	prefix := "net/ipv4/conf/" + otherName
	return []string{
		AsRoot("sysctl -w " + Quote(prefix+"/arp_ignore=1") + " " + Quote(prefix+"/arp_announce=2")),
		AsRoot("ip neigh flush dev " + Quote(name)),
	}
}

// SwitchOn returns the command that switches an adapter on.
func SwitchOn(name string) string {
	switch name = Quote(name); runtime.GOOS {
	case "windows":
		return fmt.Sprintf("netsh interface set interface %s admin=enabled", name)
	case "linux":
		return AsRoot(fmt.Sprintf("ip link set %s up", name))
	}
	return AsRoot(fmt.Sprintf("ifconfig %s up", name))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// KeepAddress says how an added address outlasts a restart of the machine: in
// words, and in the lines that those refer to. Shared is for an adapter that has
// other addresses to keep.
func KeepAddress(name string, p netip.Prefix, shared bool) (how string, lines []string) {
	const keep = "To keep the address after a restart, "
	switch {
	case runtime.GOOS == "windows":
		return "Type that as an administrator. Windows keeps the address after a restart.", nil
	case runtime.GOOS != "linux":
		return keep + "enter it in the system's network settings.", nil
	case exists("/run/NetworkManager") && shared:
		current := fmt.Sprintf(`"$(nmcli -g GENERAL.CONNECTION device show %s)"`, Quote(name))
		return keep + "type:", []string{AsRoot(fmt.Sprint("nmcli connection modify ", current, " +ipv4.addresses ", p))}
	case exists("/run/NetworkManager"):
		const add = "nmcli connection add type ethernet con-name cabinets ifname %s " +
			"connection.autoconnect-priority 1 ipv4.method manual ipv4.addresses %v"
		return keep + "type:", []string{AsRoot(fmt.Sprintf(add, Quote(name), p))}
	case exists("/run/dhcpcd") && !shared:
		return keep + "add to /etc/dhcpcd.conf:", []string{"interface " + name, fmt.Sprint("static ip_address=", p)}
	case exists("/run/systemd/netif/state") && shared:
		return keep + "add under [Network] in the adapter's file in /etc/systemd/network:",
			[]string{fmt.Sprint("Address=", p)}
	case exists("/run/systemd/netif/state"):
		return keep + "write /etc/systemd/network/05-cabinets.network:",
			[]string{"[Match]", "Name=" + name, "[Network]", fmt.Sprint("Address=", p)}
	}
	return keep + "add to /etc/network/interfaces:",
		[]string{"auto " + name, "iface " + name + " inet static", fmt.Sprint("    address ", p)}
}

// inputChain finds, in the output of `nft list chains`, each table and each chain
// in it that filters incoming packets.
var inputChain = regexp.MustCompile(`table (\S+) (\S+) \{|chain (\S+) \{\s+type filter hook input`)

// openFirewall returns the commands that let the link in. Only on Linux can a
// firewall be found out.
func openFirewall(name string) (commands []string) {
	name = Quote(name)
	ufw, _ := os.ReadFile("/etc/ufw/ufw.conf")
	switch {
	case exists("/run/firewalld"):
		return []string{
			AsRoot("firewall-cmd --permanent --add-port=50100-50103/udp --add-port=50100-50101/tcp"),
			AsRoot("firewall-cmd --reload"),
		}
	case strings.Contains(string(ufw), "\nENABLED=yes"):
		return []string{
			AsRoot("ufw allow in on " + name + " to any port 50100:50103 proto udp"),
			AsRoot("ufw allow in on " + name + " to any port 50100:50101 proto tcp"),
		}
	}
	iptables := []string{
		AsRoot("iptables -I INPUT -i " + name + " -p udp --dport 50100:50103 -j ACCEPT"),
		AsRoot("iptables -I INPUT -i " + name + " -p tcp --dport 50100:50101 -j ACCEPT"),
	}
	// A packet must pass every chain, so each needs the rule.
	listing, _ := exec.Command("nft", "list", "chains").Output()
	var family, table string
	for _, match := range inputChain.FindAllStringSubmatch(string(listing), -1) {
		switch chain := match[3]; {
		case chain == "":
			family, table = match[1], match[2]
		case family == "ip" && table == "filter" && chain == "INPUT": // it belongs to iptables
			commands = append(commands, iptables...)
		case family == "ip" || family == "inet":
			rule := fmt.Sprintf("nft insert rule %s %s %s iifname %s ", family, Quote(table), Quote(chain), name)
			commands = append(commands,
				AsRoot(rule+"udp dport 50100-50103 accept"), AsRoot(rule+"tcp dport 50100-50101 accept"))
		}
	}
	if commands == nil {
		return iptables
	}
	return commands
}
