package opaque

import (
	"fmt"
	"net/netip"

	"github.com/partylinkd/partylinkd/wire/diag"
)

// The kinds of diagnostic about a remote host's recruits.
const (
	OtherFraming       diag.Kind = "other_framing"
	OtherKeyOrVersions diag.Kind = "other_key_or_versions"
	NeedsLocalRecruit  diag.Kind = "needs_local_recruit"
	NeedsRoute         diag.Kind = "needs_route"
	NeedsBorrow        diag.Kind = "needs_borrow"
	// CannotBorrow has either an underlying error, or a "conflict" field.
	CannotBorrow diag.Kind = "cannot_borrow"
)

// VerificationNotStored means that a local recruit's first blocks could not be
// written to the state directory.
const VerificationNotStored diag.Kind = "verification_not_stored"

// The values of the "conflict" field of [CannotBorrow].
const (
	conflictLocalHost     = "local_host"     // the host is on another LAN of this bridge
	conflictBridgeAddress = "bridge_address" // the host has one of the bridge's addresses
)

// raiseDiagnostic reports a problem of the host at addr on this LAN, until hostLifetime has passed.
func (p *Ports) raiseDiagnostic(kind diag.Kind, addr netip.Addr, err error, fields diag.Fields) {
	fields["host"], fields["lan"] = addr, p.Name()
	p.table.config.Diagnostics.RaiseFor(&diag.Diagnostic{
		Kind: kind, Subject: fmt.Sprintf("%v/%s", addr, p.Name()), Minor: kind == NeedsRoute, Fields: fields, Err: err,
	}, hostLifetime)
}
