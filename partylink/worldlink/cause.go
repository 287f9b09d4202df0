package worldlink

import (
	"fmt"
	"net"
	"os"
	"time"

	"github.com/partylinkd/partylinkd/internal/transport"
	"github.com/partylinkd/partylinkd/internal/wlproto"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/drops"
)

// relayIdleTimeout spans two heartbeats, each of which a reachable relay answers.
const relayIdleTimeout = heartbeatInterval * 5 / 2

// errRelayIdle is the error of a read that timed out while the relay was idle too. A session
// times out before relayTimeout, and would otherwise attribute the outage to the remote cab.
var errRelayIdle net.Error = timeoutError{fmt.Errorf("%w: %w: %w",
	os.ErrDeadlineExceeded, transport.ErrSilent, record.Cause{Code: record.LinkLost, Detail: string(ErrOffline)})}

// A timeoutError is a [net.Error] that reports a timeout.
type timeoutError struct{ error }

func (e timeoutError) Unwrap() error { return e.error }
func (timeoutError) Timeout() bool   { return true }
func (timeoutError) Temporary() bool { return true }

// isRelayIdle reports whether the relay has sent nothing for relayIdleTimeout.
func (c *Client) isRelayIdle() bool {
	lastLineAt := c.lastLineAt.Load()
	return lastLineAt != nil && time.Since(*lastLineAt) > relayIdleTimeout
}

// newCloseError returns the error of a stream that ended for reason. It wraps a
// [record.Cause], and is nil if the partner merely closed the stream.
func (s *stream) newCloseError(reason drops.Reason) error {
	cause := record.HubCause(reason)
	switch {
	case reason == "", cause.Code == record.ConnectionClosed:
		return nil
	case reason == ErrOffline:
		cause = record.Cause{Code: record.LinkLost, Detail: string(reason)}
	case reason == wlproto.ErrBanned && s.local.Port == wire.PartyPort:
		cause = record.HubCause(wlproto.ErrHostBanned)
	case reason == wlproto.ErrBanned:
		cause = record.HubCause(wlproto.ErrGuestBanned)
	}
	return fmt.Errorf("%w: %w", transport.ErrPeerClosed, cause)
}
