package tunnel

import (
	"errors"
	"time"

	"github.com/partylinkd/partylinkd/wire/diag"
)

// The kinds of error that [New] and [LoadSecret] return.
const (
	PeerLimit         diag.Kind = "link_peer_limit"
	HubLimit          diag.Kind = "link_hub_limit"
	InvalidName       diag.Kind = "link_invalid_site_name"
	InvalidPeer       diag.Kind = "link_invalid_peer"
	InvalidHub        diag.Kind = "link_invalid_hub"
	ListenFailed      diag.Kind = "link_listen_failed"
	SecretUnreadable  diag.Kind = "secret_file_unreadable"
	InvalidSecretFile diag.Kind = "secret_file_invalid"
)

// The kinds of handshake failure. Each is also counted as a drop, under the same identifier.
const (
	SecretMismatch      diag.Kind = "link_secret_mismatch"
	VersionMismatch     diag.Kind = "link_version_mismatch"
	DialledSelf         diag.Kind = "link_to_self"
	SiteLimit           diag.Kind = "site_limit"
	HandshakeIncomplete diag.Kind = "handshake_incomplete"
)

// The kinds of diagnostic about a peer or a hub that yields no link.
const (
	PeerSendFailed diag.Kind = "peer_send_failed"
	DialFailed     diag.Kind = "link_dial_failed"
	PeerMTU        diag.Kind = "peer_mtu_too_small"
	PeerTimeout    diag.Kind = "peer_timeout"
	NoOtherSite    diag.Kind = "rendezvous_no_other_site"
	RelayTimeout   diag.Kind = "rendezvous_handshake_timeout"
)

// SiteIDNotStored means that the site ID could not be written to [Config.StateDir].
const SiteIDNotStored diag.Kind = "site_id_not_stored"

const (
	// failureGracePeriod is how long a failure lasts before it is logged. Sites that
	// start together need that long to link.
	failureGracePeriod = 4 * time.Second
	// diagnosticTTL exceeds every retry interval, so a lasting failure is logged
	// once, even if it alternates with another.
	diagnosticTTL = time.Minute
)

// A failureReporter raises the failures of one peer or hub after failureGracePeriod.
type failureReporter struct {
	diagnostics  *diag.Set
	failingSince time.Time
}

// report takes the current failure, or nil after a success.
func (r *failureReporter) report(failure *diag.Diagnostic) {
	switch {
	case failure == nil:
		r.failingSince = time.Time{}
		r.diagnostics.Replace(nil)
	case r.failingSince.IsZero():
		r.failingSince = time.Now()
	case time.Since(r.failingSince) >= failureGracePeriod:
		r.diagnostics.RaiseFor(failure, diagnosticTTL)
	}
}

// toDiagnostic returns a new diagnostic for err, which must not be nil.
func toDiagnostic(err error, subject string) *diag.Diagnostic {
	result := diag.Diagnostic{Kind: DialFailed, Err: err}
	if d, ok := errors.AsType[*diag.Diagnostic](err); ok {
		result = *d
	} else if kind, ok := errors.AsType[diag.Kind](err); ok {
		result = diag.Diagnostic{Kind: kind}
	}
	result.Subject = subject
	return &result
}
