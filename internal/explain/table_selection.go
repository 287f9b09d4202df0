package explain

import (
	"github.com/partylinkd/partylinkd/internal/bridge"
	"github.com/partylinkd/partylinkd/internal/bridge/translate"
	"github.com/partylinkd/partylinkd/internal/status/control"
)

var selectionSection = section{
	bridge.PlayWithLimit: {"A bridge takes up to {{.limit}} --play-with, not {{.count}}.", ""},
	bridge.PlayWithUnsupported: {
		"{{if .opaque}}--play-with has to know which site a recruit is from, which --opaque does not." +
			"{{else}}--play-with limits whom the cabs here play with, and this bridge has no --lan.{{end}}",
		"{{if .opaque}}Use --key-file or --plain, or give the sites that play together a secret of their own." +
			"{{else}}Give it at the sites that have the cabs.{{end}}",
	},
	translate.SiteNotListed: {
		"Recruits from {{.subject}} are not shown: --play-with names only {{list .play_with}}.",
		"To play with that site, add its name to --play-with.",
	},

	bridge.SelectionUnsupported: {
		"An opaque bridge cannot read or withdraw a recruit, so it offers no choice.", "Use --key-file or --plain.",
	},
	translate.RecruitNotFound: {"That recruit has ended, or never existed.", "Choose another."},
	translate.RecruitNotSelectable: {
		"{{if .full}}That recruit has no free seat.{{else}}That recruit cannot be shown to the cabs here.{{end}}",
		"Choose another.",
	},
	translate.LANNotFound: {"This bridge has no LAN named {{.subject}}.", "Use a name from lans in /api/status."},

	control.InvalidTokenFile: {
		"{{.path}} does not hold a control token: {{.err}}.",
		"Name a file that does not exist, and the bridge makes one.",
	},
	control.Disabled: {"This page is read-only.", "Start the bridge with --control-token-file."},
	control.Unauthorized: {
		"The control token is missing or wrong.",
		"Open the address that the bridge prints when it starts on a terminal.",
	},
	control.CrossOrigin:    {"The request came from another web site.", "Use the bridge's own page."},
	control.InvalidRequest: {"The request is not valid: {{.err}}.", `Send JSON such as {"id": "ID"}.`},
}
