package explain

import (
	"github.com/partylinkd/partylinkd/internal/invite"
)

const copyInviteAgain = "Copy all of it again, from \"partyinvite\" to the end."

// inviteSection words the errors about invites.
var inviteSection = section{
	invite.ErrMissing: {"That holds no invite.", `An invite is one long line that starts with "partyinvite1-".`},
	invite.ErrBareSecret: {
		"That is a link's secret, which has no addresses, and not an invite.",
		"Ask its sender for the line that `partylinkd invite` prints.",
	},
	invite.ErrMultiple:  {"That holds more than one invite.", "Keep only the one to use."},
	invite.ErrVersion:   {"The invite is from a later release of partylinkd.", "Upgrade this one."},
	invite.ErrTruncated: {"The invite is incomplete.", copyInviteAgain},
	invite.ErrCorrupt:   {"The invite is damaged: its checksum does not match.", copyInviteAgain},
	invite.ErrNoAddress: {
		"The invite has no address at which to reach the group.",
		"Make it with --via and a hub, or with --peer and the public address of a site that listens.",
	},
	invite.ErrBadAddress: {
		"An invite cannot hold that address{{with .game_port}}, because cabinets use port {{.}}{{end}}." +
			"{{with .err}} {{.}}.{{end}}", "",
	},
	invite.ErrTooLarge: {
		"The invite would have {{.size_bytes}} bytes, and the limit is {{.limit_bytes}}.",
		"Give fewer or shorter addresses.",
	},
}
