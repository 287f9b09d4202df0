package explain

import (
	"github.com/partylinkd/partylinkd/internal/bridge"
	"github.com/partylinkd/partylinkd/internal/bridge/borrow"
	"github.com/partylinkd/partylinkd/internal/bridge/opaque"
	"github.com/partylinkd/partylinkd/internal/bridge/relay"
	"github.com/partylinkd/partylinkd/internal/bridge/translate"
)

const (
	hostWithheld = "Recruits of {{.host}} at {{.from}} are not shown on {{.lan}}, "
	orTranslate  = "or use --key-file or --plain at every site, which works with any addresses."
	setStateDir  = "Set STATE_DIRECTORY to a writable directory."
)

// bridgeSection words the diagnostics about a bridge's configuration, recruits and sessions.
var bridgeSection = section{
	bridge.LANCount:      {"A bridge takes 1 to {{.limit}} --lan, not {{.count}}.", ""},
	bridge.BorrowLimit:   {"A bridge takes up to {{.limit}} --borrow, not {{.count}}.", ""},
	bridge.LANRequired:   {"--worldlink and --stand-in are for cabs, and this bridge has none.", "Add --lan."},
	bridge.FramingChoice: {"A bridge needs one framing.", "Give exactly one of --key-file, --plain and --opaque."},
	bridge.OpaqueRequired: {
		"--borrow is for --opaque: with --key-file or --plain the bridge needs no far cab's address.", "Leave it out.",
	},
	bridge.FramingRequired: {
		`{{if eq .feature "gateway"}}--worldlink{{else if eq .feature "mix_versions"}}--mix-versions` +
			`{{else if eq .feature "stand_in"}}--stand-in{{else}}--rom-version{{end}}` +
			" has to make frames, which --opaque cannot.",
		"Leave it out, or use --key-file or --plain.",
	},
	bridge.InvalidPseudonymKey: {"{{.path}} {{.err}}.", "Delete it to get a new key, and new pseudonyms."},
	bridge.SitesIncompatible: {
		"Nothing crosses to {{.subject}}, which {{if .remote_mode}}is {{.remote_mode}} while this site is " +
			"{{.local_mode}}{{else}}speaks link protocol {{.remote_protocol}} while this site speaks " +
			"{{.local_protocol}}{{end}}.",
		"{{if .remote_mode}}Use --opaque at both sites, or --key-file or --plain at both." +
			"{{else}}Run the same release of partylinkd at both sites.{{end}}",
	},
	relay.Surprise: {
		"A cab sent something new: {{range $i, $f := .findings}}{{if $i}}; {{end}}" +
			"in {{$f.Command}}, {{$f.Detail}}{{end}}",
		"It was passed on, and nothing needs doing. To help describe that build, " +
			"use --record and share what `partylinkd decode --report` prints.",
	},

	translate.SiteVersions: {
		"{{if .err}}A recruit from {{.from}} is not shown on {{.lan}}, whose version may not take {{.err}}." +
			"{{else}}Cabs of different versions cannot play: {{.from}} has {{.remote_versions}}, " +
			"and {{.lan}} has {{.local_versions}}.{{end}}",
		"{{if .err}}Use the same versions.{{else}}Bring them to the same versions, or run the bridges with " +
			"--mix-versions, which needs --key-file or --plain. If a cab has just been updated, recruit on it once.{{end}}",
	},
	translate.UnknownVersions: {
		"Recruits cannot be restamped for {{.subject}}, whose cabs have not shown their versions.",
		"Give --rom-version and --data-version, as the cabinet's test menu shows them.",
	},
	translate.UnknownSong: {
		"{{if .lan}}A recruit from {{.from}} is not shown on {{.lan}}, where no cab is known to have song {{.music}}." +
			"{{else}}{{.from}} has recruits for songs that no cab here is known to have, so they are not shown.{{end}}",
		"A recruit for a song that it lacks can crash a game: recruit for the song here once, " +
			"or list its id in --music-file.",
	},
	translate.RecruitNotStored: {
		"A recruit may stay listed for a minute if this bridge is killed: {{.err}}.", setStateDir,
	},

	opaque.OtherFraming: {
		hostWithheld + "whose cabs use another framing.",
		"An opaque bridge never mixes plain with encrypted. Give each site its own, with --key-file or --plain.",
	},
	opaque.NeedsLocalRecruit: {
		hostWithheld + "whose cabs may have another key.",
		"Recruit once on a cab here, and cancel: the bridge then has a recruit to compare with, and remembers it.",
	},
	opaque.OtherKeyOrVersions: {
		hostWithheld + "whose cabs have another key or other versions.",
		"Give both sites' games the same key and versions, or each bridge its own --key-file. " +
			"If a cab here has just been updated, recruit on it once.",
	},
	opaque.NeedsRoute: {
		"Guests on {{.lan}} connect to {{.host}} at {{.from}} by themselves, since it is in another subnet.",
		"If they fail to join, make the two subnets route TCP port 50100 to each other, " + orTranslate,
	},
	opaque.NeedsBorrow: {
		hostWithheld + "where guests would look for that address in vain.",
		"If no machine here has it, add --borrow {{.host}}; otherwise renumber one of the two, " + orTranslate,
	},
	opaque.CannotBorrow: {
		"{{if .err}}The bridge cannot borrow {{.host}} on {{.lan}}: {{.err}}.{{else}}" + hostWithheld +
			`{{if eq .conflict "local_host"}}since one machine cannot both hold an address and reach it.` +
			"{{else}}where that is the bridge's own address.{{end}}{{end}}",
		"{{if .err}}The far host needs an address that no machine here has: renumber one of the two, " + orTranslate +
			`{{else if eq .conflict "local_host"}}` +
			"Give the LANs different subnets that route to each other, " + orTranslate +
			"{{else}}Move the bridge to another address and add --borrow {{.host}}{{end}}",
	},
	opaque.VerificationNotStored: {"After a restart a cab here will have to recruit again: {{.err}}.", setStateDir},

	borrow.LocalAddress: {"{{.address}} is this machine's own address.", "Give --borrow that of a far cab."},
	borrow.PermissionDenied: {
		"--borrow needs CAP_NET_ADMIN to add an address and CAP_NET_RAW to check it by ARP ({{.err}}).",
		"Run `sudo setcap cap_net_admin,cap_net_raw+ep` on this program, or grant both in its service.",
	},
	borrow.CheckFailed: {"--borrow on {{.interface}}: {{.err}}.", ""},
	borrow.Unsupported: {
		"--borrow works only on Linux.", "Run the bridge there, or use --key-file or --plain at every site.",
	},
}
