package tunnel

import (
	"github.com/partylinkd/partylinkd/wire/diag"
)

// The codes for the end of a link. [Link.Err] wraps one, and it is the kind of [Link.End].
const (
	ErrClosed        diag.Kind = "link_closed"           // graceful close by this site
	ErrRemoteClosed  diag.Kind = "link_remote_closed"    // graceful close by the remote site
	ErrRestarted     diag.Kind = "link_remote_restarted" // a successor of the remote instance has linked
	ErrRemoteAborted diag.Kind = "link_remote_aborted"   // the remote site ended the link after an error
	ErrOutage        diag.Kind = "link_timeout"          // there was no path for MaxOutage
	ErrBanned        diag.Kind = "link_banned_at_hub"    // as ErrOutage, and the last path's hub bans this site
	ErrBacklog       diag.Kind = "link_backlog_limit"    // more than MaxBacklog bytes were unacknowledged
	ErrProtocol      diag.Kind = "link_protocol_error"   // the remote site sent an invalid record
)
