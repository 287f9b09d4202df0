package decode

import (
	"github.com/partylinkd/partylinkd/internal/wlproto"
	"github.com/partylinkd/partylinkd/partylink/record"
)

// Why a session ends, where neither endpoint closes it.
var (
	captureEnds            = record.Cause{Code: record.CaptureEnded}
	fallsSilent            = record.Cause{Code: record.IdleTimeout}
	guestReconnected       = record.Cause{Code: record.Reconnected, Role: record.Guest}
	hostUnreachable        = record.Cause{Code: record.Unreachable, Role: record.Host}
	hostRejectedConnection = record.Cause{Code: record.Unreachable, Role: record.Host, Detail: "connection_refused"}
)

// closeCause returns the cause for a close or a reset that was sent in direction.
func closeCause(direction int) record.Cause {
	if direction == toHost {
		return record.Cause{Code: record.ConnectionClosed, Role: record.Guest}
	}
	return record.Cause{Code: record.ConnectionClosed, Role: record.Host}
}

// relayCloseCause returns the cause for a close line, in which a hub gives its reason.
func relayCloseCause(line wlproto.Line, direction int) record.Cause {
	if len(line.Data) == 0 {
		return closeCause(direction)
	}
	return record.HubCause(wlproto.ParseReason(string(line.Data)))
}
