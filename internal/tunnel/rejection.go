package tunnel

import (
	"errors"
	"net"
	"net/netip"

	"github.com/quic-go/quic-go"

	"github.com/partylinkd/partylinkd/wire/diag"
	"github.com/partylinkd/partylinkd/wire/drops"
)

const (
	dropSecret     drops.Reason = "link_secret_mismatch"
	dropVersion    drops.Reason = "link_version_mismatch"
	dropSelf       drops.Reason = "link_to_self"
	dropSites      drops.Reason = "site_limit"
	dropHandshakes drops.Reason = "handshake_limit"
	dropIncomplete drops.Reason = "handshake_incomplete"
	dropProtocol   drops.Reason = "bad_link_record"
	dropNotSent    drops.Reason = "link_send_failed"
)

// A rejection is a handshake failure that a retry does not resolve. Both endpoints report it.
var (
	errSecret  = diag.Wrap(SecretMismatch, dropSecret, nil)
	errVersion = diag.Wrap(VersionMismatch, dropVersion, diag.Fields{"protocol": protocol})
	errSelf    = diag.Wrap(DialledSelf, dropSelf, nil)
	errSites   = diag.Wrap(SiteLimit, dropSites, diag.Fields{"limit": MaxSites})
)

var errIncomplete = diag.Wrap(HandshakeIncomplete, dropIncomplete, diag.Fields{"min_mtu": minMTU})

// reportHandshakeFailure counts err, and logs it once for each remote address.
// remote is invalid for a relayed handshake.
func (e *Endpoint) reportHandshakeFailure(remote netip.Addr, err error) {
	subject := ""
	if remote.IsValid() {
		subject = remote.String()
	}
	e.drops.AddQuietly(err)
	e.rejections.RaiseFor(toDiagnostic(err, subject), diagnosticTTL)
}

// Rejections returns the recent failures of inbound and relayed handshakes. They
// belong to no [Site], because the remote identity is unknown.
func (e *Endpoint) Rejections() []*diag.Diagnostic { return e.rejections.List() }

// findRelayedRejection returns a recent failure of a relayed handshake, or nil.
func (e *Endpoint) findRelayedRejection() error {
	for _, rejection := range e.Rejections() {
		if rejection.Subject == "" {
			return rejection
		}
	}
	return nil
}

// clearHandshakeFailures removes the failures that a completed handshake with remote disproves.
func (e *Endpoint) clearHandshakeFailures(remote netip.Addr) {
	for _, kind := range []diag.Kind{SecretMismatch, VersionMismatch, HandshakeIncomplete} {
		e.rejections.Clear(kind, remote.String())
	}
}

// Why a connection is closed.
const (
	codeRetry   quic.ApplicationErrorCode = iota // the link goes on
	codeClosed                                   // the link has closed gracefully
	codeAborted                                  // the link has ended after an error
	codeSelf
	codeSites
	codeRedundantPath // the link goes on, and has no need of this path
)

// The rejections that the end of a connection can mean. QUIC carries a TLS alert as
// 0x100 more than its number (RFC 9001, section 4.8).
var (
	rejectionOfAlert = map[quic.TransportErrorCode]error{
		0x100 + 42:  errSecret,  // bad certificate
		0x100 + 51:  errSecret,  // bad signature
		0x100 + 116: errSecret,  // certificate required
		0x100 + 120: errVersion, // no application protocol
	}
	rejectionOfCode = map[quic.ApplicationErrorCode]error{codeSelf: errSelf, codeSites: errSites}
	linkErrorOfCode = map[quic.ApplicationErrorCode]error{codeClosed: ErrRemoteClosed, codeAborted: ErrRemoteAborted}
)

// findRejection returns the rejection that ended a connection, by either end, or nil.
func findRejection(err error) error {
	if failed, ok := errors.AsType[*quic.TransportError](err); ok {
		return rejectionOfAlert[failed.ErrorCode]
	}
	if closed, ok := errors.AsType[*quic.ApplicationError](err); ok {
		return rejectionOfCode[closed.ErrorCode]
	}
	return nil
}

func isRedundantPath(err error) bool {
	closed, ok := errors.AsType[*quic.ApplicationError](err)
	return err == errRedundantPath || ok && closed.ErrorCode == codeRedundantPath
}

func isTimeout(err error) bool {
	failed, ok := errors.AsType[net.Error](err)
	return ok && failed.Timeout()
}

// findLinkError returns why the end of a connection also ends its link, or nil.
func findLinkError(err error) error {
	if errors.Is(err, ErrProtocol) || errors.Is(err, ErrRemoteClosed) || errors.Is(err, ErrRemoteAborted) {
		return err
	}
	if closed, ok := errors.AsType[*quic.ApplicationError](err); ok && closed.Remote {
		return linkErrorOfCode[closed.ErrorCode]
	}
	return nil
}

// closeCode returns the code for the remote site, given why a path ended, and why
// its link did, if it has.
func closeCode(cause, linkErr error) quic.ApplicationErrorCode {
	switch {
	case errors.Is(cause, errStaleLinkID):
		return codeAborted
	case linkErr == ErrClosed, linkErr == ErrRemoteClosed:
		return codeClosed
	case linkErr != nil:
		return codeAborted
	case cause == errRedundantPath:
		return codeRedundantPath
	}
	return codeRetry
}
