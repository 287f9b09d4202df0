package config

import (
	"errors"
	"regexp"

	"github.com/partylinkd/partylinkd/internal/invite"
	"github.com/partylinkd/partylinkd/internal/status/control"
	"github.com/partylinkd/partylinkd/internal/tunnel"
)

// ErrCredential rejects text for which [ContainsCredential] is true. It does not quote the text.
var ErrCredential = errors.New("an invite, a link's secret or a control token is not accepted as an argument or " +
	"a setting, where others can see it. Save it in a file, and name that with --invite-file, --secret-file or " +
	"--control-token-file. `partylinkd setup` also lets you paste an invite")

// credentialPattern requires 24 base32 digits, so that it does not match a file named after a prefix.
var credentialPattern = regexp.MustCompile(`(?i)(` + tunnel.SecretPrefix + `|` + control.TokenPrefix + `)[a-z2-7]{24}`)

// ContainsCredential reports whether text contains an invite, a link's secret or a generated
// control token. As a path, a host or a name, it would reach logs, DNS servers or other sites.
func ContainsCredential(text string) bool {
	return invite.IsPresent(text) || credentialPattern.MatchString(text)
}
