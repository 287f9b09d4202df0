// Package control has the token that authorizes changes through a status page, and
// prints the page's address with it.
package control

import "github.com/partylinkd/partylinkd/wire/diag"

// InvalidTokenFile is the kind of error that [LoadToken] returns for a file with other content.
const InvalidTokenFile diag.Kind = "invalid_control_token_file"

// The kinds of error with which a control request is rejected.
const (
	Disabled       diag.Kind = "control_disabled"
	Unauthorized   diag.Kind = "control_unauthorized"
	CrossOrigin    diag.Kind = "control_cross_origin"
	InvalidRequest diag.Kind = "control_request_invalid"
)
