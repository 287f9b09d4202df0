package relay

import (
	"context"
	"errors"

	"github.com/partylinkd/partylinkd/internal/transport"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/drops"
)

// errRemoteClosed ends a session that the other endpoint closed.
var errRemoteClosed = errors.New("session closed by the remote endpoint")

// A remoteFrameError is an error in handling a frame from the other endpoint.
type remoteFrameError struct{ error }

func (e remoteFrameError) Unwrap() error { return e.error }

// RejectionCause returns the cause for a join request that gets answer.
func RejectionCause(answer wire.JoinResultID) record.Cause {
	return record.Cause{Code: record.JoinRejected, Role: record.Host, Detail: answer.String()}
}

// isOrdinary reports whether err ends a session without counting as a drop.
func isOrdinary(err error) bool {
	cause, _ := errors.AsType[record.Cause](err)
	return cause.Code == record.JoinRejected || errors.Is(err, errRemoteClosed) || errors.Is(err, transport.ErrPeerClosed)
}

// classifyEnd returns the outcome and the cause for err, which ended the session.
func (e *end) classifyEnd(ctx context.Context, err error) (record.Outcome, record.Cause) {
	local, remote := e.role, e.role.Partner()
	_, isRemoteFrame := errors.AsType[remoteFrameError](err)
	_, hasCause := errors.AsType[record.Cause](err)
	switch {
	case err == errRemoteClosed && e.remoteCause.Code == "":
		return record.Broken, record.Cause{Code: record.RelayClosed, Role: remote}
	case err == errRemoteClosed:
		return record.Broken, record.SessionCause(e.remoteCause, remote)
	case ctx.Err() != nil:
		return record.Unfinished, record.Cause{Code: record.BridgeStopped, Role: local}
	case hasCause:
	case errors.Is(err, errUnreachable):
		return record.Broken, record.Cause{Code: record.Unreachable, Role: record.Host}
	case errors.Is(err, errStalledStart):
		return record.Broken, record.Cause{Code: record.LinkStalled}
	case errors.Is(err, errNoRequest), errors.Is(err, errNoAnswer), errors.Is(err, errAddressClash),
		errors.Is(err, errOtherBuild):
		return record.Broken, record.Cause{Code: record.RelayClosed, Detail: drops.ReasonOf(err)}
	case isRemoteFrame:
		return record.Broken, record.SessionCause(err, remote)
	}
	return record.Broken, record.SessionCause(err, local)
}
