package explain

import "github.com/partylinkd/partylinkd/wire/survey"

// Template fragments that several entries of surveySection share.
const (
	cabList      = "{{hosts .cabs $.local}}"
	valueAtCabs  = "{{.value}} at " + cabList
	runCommands  = "{{with .commands}}Run {{range $i, $command := .}}{{if $i}}, then {{end}}`{{.}}`{{end}}.{{end}}"
	useAddress   = runCommands + "{{if .commands}} {{end}}Use --lan {{.address}}."
	useInterface = runCommands + "{{if .commands}} {{end}}Use --lan {{.other_interface}}."
	unmuteAdvice = "{{if .lacks_recipients}}Add --child ADDRESS with the cabinet's address, or start a recruit on it." +
		"{{else if .stand_in}}Switch it on, and it will answer the stand-in; if it has booted already, start a " +
		"recruit on it.{{else}}Switch the parent on, start a recruit on a cab, add --stand-in with --child ADDRESS, " +
		"or give --rom-version and --data-version to start without.{{end}}"
)

// newConflictEntry words two hosts that hold a boot role, at once or one after the other.
func newConflictEntry(role, fix string) entry {
	return entry{
		"{{if .takeovers}}A second machine has taken over as " + role + ": " +
			repeatTemplate("takeovers", "{{.previous}} was not heard again after {{.successor}} began") +
			".{{else}}Only one machine may be " + role + ", and " + cabList + " each claim to be.{{end}}",
		"{{if .takeovers}}If the one that fell silent is a partylinkd stand-in, it gave way on purpose and all is " +
			"well. If it is a cabinet, it has heard a rival: take the role from one of the two, and restart both." +
			"{{else}}" + fix + "{{end}}",
	}
}

// newMismatchEntry words a difference between cabs. For cabs that have gone silent, it
// adds when they were last heard and how to check them again.
func newMismatchEntry(problem, fix string) entry {
	const idleTime = "{{if .idle_minutes}}{{.idle_minutes}} min{{else}}under a minute{{end}}"
	return entry{
		problem + "{{if .idle_cabs}} This may have been corrected since, because " +
			repeatTemplate("idle_cabs", "{{.cab}} was last heard "+idleTime+" ago") + ".{{end}}",
		"{{if .idle_cabs}}To check again, start a recruit on each silent cab. {{end}}" + fix,
	}
}

// newMissingRoleEntry words a boot role that no host holds.
func newMissingRoleEntry(role, dependant, assignment string) entry {
	return entry{
		"No " + role + " was heard, so a cabinet set to " + dependant + " cannot finish booting.",
		"{{with .yielded_to}}The stand-in has left that role to {{.}}. Switch that on, or if it " +
			"has the role no more, add --retake.{{else}}Set one cabinet to be " + assignment + ", or add " +
			"--stand-in to the partylinkd command on this LAN, with --child ADDRESS for each silent cabinet. " +
			"It then needs --key-file or --plain.{{end}}",
	}
}

// surveySection words what a survey detects about a LAN, its cabs and the local interface.
var surveySection = section{
	survey.Silence: {
		"No cab was heard.",
		"Check that this is the adapter cabled to the cabinets, that it has their subnet and netmask, and that no " +
			"firewall blocks UDP 50100 to 50103, or TCP 50100 and 50101. As root on Linux, `partylinkd scan` " +
			"tells which. A child cabinet sends nothing until it recruits.",
	},
	survey.WrongKey: newMismatchEntry(
		"The key does not open the frames of "+cabList+".",
		"Check the key file against the game that this cab runs. Cabs with different keys cannot share a LAN.",
	),
	survey.MixedFraming: newMismatchEntry(
		"Plain and encrypted frames are mixed: "+repeatTemplate("groups", valueAtCabs)+".",
		"Use one framing on the whole LAN: stock cabinets encrypt (--key-file), and games with the WorldLink mod "+
			"do not (--plain). Then restart the games, because a frame that a cab cannot decrypt jams its port.",
	),
	survey.AddressTwice: {
		"One address is in use twice: " + repeatTemplate("conflicts",
			"{{if .cabs}}{{.address}} is claimed by "+cabList+"{{else}}two machines send from "+
				"{{.address}}{{end}}") + ".",
		"Give each cab its own address. Every game on a PC announces 192.168.172.11 until its segatools.ini says " +
			"otherwise.",
	},
	survey.AddressSwapped: {
		"An announced address has its bytes in the wrong order: " +
			repeatTemplate("mismatches", "{{.source}} announces {{.announced}}") + ".",
		"Correct the program that sends it. An address is a number whose top byte is the first octet, and a binary " +
			"body stores that number little-endian.",
	},
	survey.AddressNotSource: {
		"An announced address is not the sender's: " +
			repeatTemplate("mismatches", "{{.source}} announces {{.announced}}") + ".",
		"Cabs answer to the announced address. Give the PC that address, make the game announce the real one, or " +
			"run `partylinkd bridge` on this LAN.",
	},
	survey.TwoDeliveryServers: newConflictEntry("the delivery server",
		"Keep one as the server, set the others to client, and restart them all: a server that has heard a rival "+
			"stays in error."),
	survey.TwoSettingHosts: newConflictEntry("the setting host",
		"Keep one as the parent and set the others to child. One announcement from a rival stops a parent with "+
			"error 3201, booting or running."),
	survey.NoDeliveryServer: newMissingRoleEntry("delivery server", "client", "the delivery server"),
	survey.NoSettingHost:    newMissingRoleEntry("setting host", "child", "the parent, with its group ON"),
	survey.ROMVersionsDiffer: newMismatchEntry(
		"ROM versions differ, so these cabs ignore each other: "+repeatTemplate("groups", valueAtCabs)+".",
		"Install the same game version on every cab. For partylinkd, correct --rom-version, or leave out the "+
			"version flags.",
	),
	survey.DataVersionsDiffer: newMismatchEntry(
		"Data versions differ, so these cabs ignore each other: "+repeatTemplate("groups", valueAtCabs)+".",
		"Install the same data updates on every cab, until all show the same letter after the version. For "+
			"partylinkd, correct --data-version, or leave out the version flags.",
	),
	survey.SealedDiffer: newMismatchEntry(
		"The encrypted recruits of these cabs begin differently, so their versions or keys differ: "+
			repeatTemplate("groups", cabList)+".",
		"Compare the version on each cab's screen, the letter included. With --key-file, this report shows the "+
			"versions.",
	),
	survey.EventModesDiffer: newMismatchEntry(
		"Event modes differ, so these cabs do not see each other's recruits: "+
			repeatTemplate("groups", "{{if .value}}on{{else}}off{{end}} at "+cabList)+".",
		"Set event mode on the parent and restart its children, which take it from there. For partylinkd, see "+
			"--event-mode.",
	),
	survey.GroupsDiffer: newMismatchEntry(
		"Groups differ, so these cabs ignore each other: "+repeatTemplate("groups", valueAtCabs)+".",
		"Set the link group to ON on every cab.",
	),

	survey.OtherSubnet: {
		"{{if .arp_host}}{{.arp_host}} is on the cable of {{.interface}}, in another subnet. It " +
			"may be a cabinet that waits for a parent.{{else}}The cab {{.cab}} is on the cable of " +
			"{{.interface}}, in {{.subnet}}, where this program has no address.{{end}}",
		useAddress,
	},
	survey.NetmaskDiffers: {
		"The netmask of {{.interface}} ({{.prefix}}) is not that of the cab {{.cab}} (/{{.cab_prefix_length}}), so " +
			"neither hears the other's broadcasts.",
		useAddress,
	},
	survey.ReversePathFilter: {
		"Strict reverse-path filtering drops all that cabs send to {{.interface}}, because the route to {{.subnet}} " +
			"leads through {{.route_interface}}.",
		runCommands,
	},
	survey.ARPOnOtherInterface: {
		"Both {{.interface}} and {{.other_interface}} are on the cabs' LAN, and both answer ARP for {{.prefix.Addr}}. " +
			"A cab that sends to {{.other_interface}} does not reach this program.",
		runCommands + " Put those settings in a file in /etc/sysctl.d to keep them after a restart. Or disconnect " +
			"{{.other_interface}}. A cab may take a minute to notice.",
	},
	survey.AddressConflict: {
		"Another machine ({{.hardware_address}}), such as a cabinet or a clone of this one, has this one's " +
			"address {{.prefix.Addr}}. Cabs may send to that machine.",
		"Give one of them another address. " + useAddress,
	},
	survey.CabsOnOtherInterface: {
		"The cab {{.cab}} is heard on {{.other_interface}}, and none on {{.interface}}.",
		useInterface,
	},
	survey.InterfaceIsPort: {
		"{{.interface}} is a port of {{.other_interface}}, which receives its traffic.", useInterface,
	},
	survey.CabAddressIsLocal: {
		"{{.other_interface}} on this machine has the address of the cab {{.cab}}, so the cab's packets are dropped.",
		runCommands + " Then give {{.other_interface}} another address in the program that manages it, such as Docker.",
	},
	survey.CabUnreachable: {
		"The broadcasts of {{.cab}} arrive on {{.interface}}, but it does not answer ARP there.",
		"On Wi-Fi, turn off client isolation at the access point, or use a cable. Otherwise give --lan the " +
			"adapter that is cabled to the cabs; `partylinkd scan` lists them.",
	},
	survey.Firewall: {
		"A firewall on this machine drops {{if .tcp_port}}connections from {{.cab}} to TCP {{.tcp_port}}{{else}}" +
			"broadcasts of the cab {{.cab}}{{end}}. The link needs UDP 50100 to 50103, and TCP 50100 and 50101.",
		runCommands,
	},
	survey.NoChildAnswered: {
		"No child has answered in {{if .versions}}{{.versions}}{{else if .delivery_server}}the versions of the " +
			"delivery server {{.delivery_server}}, beside which no others are tried{{else}}any of the likely " +
			"versions, and the others are still being tried{{end}}.",
		"All is well if the cabinet is off, is still starting or has booted already. If it hangs at its network " +
			"check, look at the key or --plain{{if .versions}}, and the version flags; without those, --stand-in " +
			"finds the versions by itself{{else if .delivery_server}}, and give --rom-version and --data-version as " +
			"its screen shows them{{end}}. It must be in this subnet, and the firewall must let TCP 50101 in. After " +
			"a wrong key the cabinet needs a restart.",
	},
	survey.NoChildNamed: {
		"The stand-in knows no cabinet to serve, so it sends nothing.",
		"Add --child ADDRESS for each cabinet that hangs at its network check; `partylinkd scan` prints the " +
			"address. With a wrong key, that cabinet needs a restart.{{with .earlier_children}} If the cabinets " +
			"are the same as last time, add{{range .}} --child {{.}}{{end}}.{{end}}",
	},
	survey.ChildUnreachable: {
		"No host responds at {{range $i, $child := .children}}{{if $i}} or {{end}}{{$child}}{{end}}, " +
			"so the stand-in announces nothing.",
		"Switch the cabinet on and check its cable. If it is on, run `partylinkd scan` and correct --child.",
	},

	survey.WaitingForListenTime: {"Listening to the LAN before sending anything.", ""},
	survey.WaitingForVersions: {
		"Waiting to learn the versions from a cab, and a child cabinet is silent.",
		unmuteAdvice + "{{if .delivery_server}} The delivery server {{.delivery_server}} has " +
			"{{.delivery_versions}}.{{end}}",
	},
	survey.WaitingForVerification: {
		"Waiting for a cab to show that it has our framing and key, since any other would jam it.", unmuteAdvice,
	},
	survey.MutedByFraming: {
		"Staying silent{{if not .verified}} until a cab is heard in our framing and key{{end}}, because " +
			"{{if .cabs}}frames in another framing or key came from {{list .cabs}}, and ours could jam a port there" +
			"{{else if .earlier_cab}}{{.earlier_cab}} spoke another earlier" +
			"{{else}}a neighbour spoke another framing or key{{end}}.",
		`{{with .framing}}{{if eq . "plain"}}They are plain, so use --plain.{{else if eq . "no_key"}}They are ` +
			"encrypted, so use --key-file.{{else}}They are under another key, so check --key-file.{{end}}{{end}}" +
			"{{if .earlier_cab}}Check --key-file or --plain. If that cab has been changed or removed, start a " +
			"recruit{{with .state_file}}, or delete {{.}} and restart{{end}}.{{end}}",
	},
	survey.StateNotSaved: {
		"After a restart this LAN will have to prove its key again: {{.err}}.",
		"Set STATE_DIRECTORY to a writable folder.",
	},
	survey.VersionsRecalled: {
		"Using the versions that this LAN had last time: {{.versions}}.", "After an update, recruit on a cab once.",
	},
}
