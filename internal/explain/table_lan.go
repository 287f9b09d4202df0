package explain

import (
	"github.com/partylinkd/partylinkd/internal/bridge"
	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/wire/claim"
	"github.com/partylinkd/partylinkd/wire/lan"
)

const runScan = "`partylinkd scan`, as root on Linux, finds the cabs' subnet and says which address to add."

// lanSection words the diagnostics about attaching to a LAN and taking a boot role there.
var lanSection = section{
	lan.Waiting: {"Waiting for the LAN: {{.err}}.", ""},
	lan.ErrInterfaceDown: {
		"LAN {{.lan}} is not up; this machine has {{.interfaces}}.",
		"Check its cable and that the other end is on, or correct --lan. `partylinkd scan` finds the cabs' adapter.",
	},
	lan.ErrAddressNotFound: {
		"No adapter has the address {{.lan}}. This machine has {{.interfaces}}.",
		"Add it, or correct --lan. " + runScan,
	},
	lan.ErrAddressNotAssigned: {
		"{{.interface}} does not have the address {{.address}}.", "Add it to that interface.",
	},
	lan.ErrNoIPv4Address: {"{{.interface}} has no IPv4 address.", runScan},
	lan.ErrNetmaskMismatch: {
		"The netmask of {{.interface}} ({{.prefix}}) is not that of --lan {{.lan}}.",
		"Give the adapter the cabs' netmask, as in {{.expected_prefix}}, or correct --lan.",
	},
	lan.ErrNoBroadcast: {
		"{{.interface}} ({{.prefix}}) has no broadcast address, which cabs need to find each other.",
		"Use the adapter that is cabled to them, with their netmask.",
	},
	lan.ErrLinkLocalOnly: {
		"{{.interface}} has only {{.prefix}}, which a machine gives itself for want of a real address, and no cab " +
			"has been heard there.",
		runScan,
	},
	lan.ErrCabSubnetLost: {"{{.interface}} has no address any more in {{.subnet}}, where the cabs are.", "Add one."},
	lan.ErrAmbiguous: {
		"LAN {{.prefix}} is on both {{.interface}} and {{.other_interface}}.",
		"Choose one, like {{.prefix}}%{{.other_interface}}.",
	},
	lan.ErrPortInUse: {
		"{{.protocol}} {{.address}} is taken ({{.err}}).",
		"Stop the program that has it; if that is the game or another partylinkd, give this machine a second " +
			"address on the LAN and use that one.",
	},
	lan.ErrPortShared: {
		"Port {{.port}} is taken: another program, such as the game, has it on every address, and would lose its " +
			"traffic at {{.address}}.",
		"Add a free address of that subnet in an administrator's PowerShell, which turns DHCP off, and use that " +
			"one: New-NetIPAddress -InterfaceIndex {{.interface_index}} -IPAddress ADDRESS -PrefixLength " +
			"{{.prefix_length}} -SkipAsSource $true",
	},
	lan.ErrPortForbidden: {
		"No permission to open {{.protocol}} {{.address}} ({{.err}}).",
		`{{if eq .os "windows"}}Another program holds the port exclusively, or Hyper-V has reserved it; see ` +
			"`netsh interface ipv4 show excludedportrange protocol=udp`." +
			`{{else if eq .os "linux"}}` +
			"Before Linux 5.7, tying a socket to an interface needs CAP_NET_RAW; grant it with " +
			"`sudo setcap cap_net_raw+ep` on this program.{{end}}",
	},
	lan.ErrLocalNetworkDenied: {
		"macOS does not let this program send to the LAN, or the cab is off ({{.err}}).",
		"Allow this program, or the terminal that runs it, in System Settings under Privacy & Security, Local Network.",
	},
	lan.ErrSendForbidden: {
		"A firewall on this machine drops what this program sends to the LAN ({{.err}}).",
		"Allow outgoing UDP and TCP to the cabs' subnet. If a VPN has a kill switch, turn on its access to the " +
			"local network.",
	},

	claim.RoleTaken: {
		"{{.holder}} is already the {{.role}} of this LAN, and a second one would put it in error.",
		"Take the role from that machine, or use --stand-in, which supplies only what the LAN lacks.",
	},
	claim.RoleDuplicated: {
		"{{.holder}} is a duplicate {{.role}}: stopped announcing.",
		"Take the role from one of the two machines, and restart the other.",
	},
	claim.RoleYieldedEarlier: {
		"The stand-in has yielded: another machine was the {{.role}} last time ({{.holder}}), and " +
			"may still be booting.",
		"If it has that role no more, add --retake.",
	},

	cab.ErrMusicRequired: {
		"A host needs the id of a song that the other cab has: one that it lacks can crash a game.",
		"Give it with --music N.",
	},
	cab.ErrMusicNotInCatalog: {
		"The music file lacks song {{.music}}, and a recruit for a song that a cab lacks can crash it.",
		"Host one of the file's songs.",
	},
	bridge.LANFailed: {"Cannot use this LAN; trying again while the others carry on: {{.err}}.", ""},
	bridge.LANVersionsPending: {
		"No cab has shown its versions yet, so far recruits keep their own, and --mix-versions and --worldlink wait.",
		"Give --rom-version and --data-version to start those now.",
	},
	"worldlink_down": {
		"The WorldLink server cannot be reached: {{.err}}.",
		"Check that it is running, and that --worldlink has its lobby's URL. This program keeps trying.",
	},
}
