package rendezvous

import "github.com/partylinkd/partylinkd/wire/diag"

// Why a [Client] is not registered. errors.Is matches [State.Problem] against these.
const (
	ErrStarting          diag.Kind = "rendezvous_starting"
	ErrGroupFull         diag.Kind = "rendezvous_group_full"
	ErrFull              diag.Kind = "rendezvous_full"
	ErrBanned            diag.Kind = "rendezvous_banned"
	ErrUDPTimeout        diag.Kind = "rendezvous_udp_timeout"
	ErrSendFailed        diag.Kind = "rendezvous_send_failed"
	ErrNotOffered        diag.Kind = "rendezvous_not_offered"
	ErrVersionMismatch   diag.Kind = "rendezvous_version_mismatch"
	ErrUnreachable       diag.Kind = "rendezvous_unreachable"
	ErrRedirected        diag.Kind = "rendezvous_redirected"
	ErrHTTPStatus        diag.Kind = "rendezvous_http_status"
	ErrInvalidUDPAddress diag.Kind = "rendezvous_invalid_udp_address"
	ErrWebSocketFailed   diag.Kind = "rendezvous_websocket_failed"
	ErrWebSocketRejected diag.Kind = "rendezvous_websocket_rejected"
	ErrWebSocketLost     diag.Kind = "rendezvous_websocket_lost"
)

// The kinds of error that [ParseHub] and [New] return.
const (
	ErrInvalidURL   diag.Kind = "rendezvous_invalid_url"
	ErrListenFailed diag.Kind = "rendezvous_listen_failed"
)
