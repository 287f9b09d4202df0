package wlproto

import "github.com/partylinkd/partylinkd/wire/drops"

// Why a hub ends a connection.
const (
	ErrHubFull                drops.Reason = "hub_full"
	ErrBanned                 drops.Reason = "address_banned"
	ErrAddressConnectionLimit drops.Reason = "address_connection_limit"
	ErrMissingStartLine       drops.Reason = "missing_start_line"
	ErrBadKeychip             drops.Reason = "bad_keychip"
	ErrAddressInUse           drops.Reason = "address_in_use"
	ErrConnectionReplaced     drops.Reason = "connection_replaced"
	ErrClientIdleTimeout      drops.Reason = "client_idle_timeout"
	ErrClientStalled          drops.Reason = "client_stalled"
	ErrLineRateLimit          drops.Reason = "line_rate_limit"
	ErrBadProxyLine           drops.Reason = "bad_proxy_line"
)

// Why a hub discards a line, or rejects or ends a stream.
const (
	ErrCommandNotRelayed     drops.Reason = "command_not_relayed"
	ErrPortNotRelayed        drops.Reason = "port_not_relayed"
	ErrUnknownClient         drops.Reason = "unknown_client"
	ErrUnknownStream         drops.Reason = "unknown_stream"
	ErrStreamIDInUse         drops.Reason = "stream_id_in_use"
	ErrStreamLimit           drops.Reason = "stream_limit"
	ErrConnectRateLimit      drops.Reason = "connect_rate_limit"
	ErrUnjoinedFrameLimit    drops.Reason = "unjoined_frame_limit"
	ErrRoomFull              drops.Reason = "room_full"
	ErrRoomOfFour            drops.Reason = "room_of_four"
	ErrHostNotRecruiting     drops.Reason = "host_not_recruiting"
	ErrHubStopping           drops.Reason = "hub_stopping"
	ErrHostResponseTimeout   drops.Reason = "host_response_timeout"
	ErrSeatTaken             drops.Reason = "seat_taken"
	ErrGuestReconnected      drops.Reason = "guest_reconnected"
	ErrGuestClosed           drops.Reason = "guest_closed"
	ErrHostClosed            drops.Reason = "host_closed"
	ErrGuestDisconnected     drops.Reason = "guest_disconnected"
	ErrHostDisconnected      drops.Reason = "host_disconnected"
	ErrGuestBanned           drops.Reason = "guest_banned"
	ErrHostBanned            drops.Reason = "host_banned"
	ErrGuestHeartbeatTimeout drops.Reason = "guest_heartbeat_timeout"
	ErrHostHeartbeatTimeout  drops.Reason = "host_heartbeat_timeout"
	ErrSessionIdleTimeout    drops.Reason = "session_idle_timeout"
	ErrReceiverQueueFull     drops.Reason = "receiver_queue_full"
	ErrUnmaskableRoster      drops.Reason = "unmaskable_roster"
)

// Why a hub rejects an HTTP request.
const (
	ErrRequestRateLimit       drops.Reason = "request_rate_limit"
	ErrBadPostBody            drops.Reason = "bad_post_body"
	ErrRecruitKeychipMismatch drops.Reason = "recruit_keychip_mismatch"
	ErrRecruitWithoutRelay    drops.Reason = "recruit_without_relay_connection"
	ErrRecruitAddressMismatch drops.Reason = "recruit_address_mismatch"
	ErrRoomLimit              drops.Reason = "room_limit"
)

// reasonTexts has the text that represents each reason in a close line or an HTTP
// response. Mods show it to players and clients parse it, so it is part of the protocol.
var reasonTexts = map[drops.Reason]string{
	ErrHubFull:                "hub is full",
	ErrBanned:                 "address is banned",
	ErrAddressConnectionLimit: "too many connections from one address",
	ErrMissingStartLine:       "no start line",
	ErrBadKeychip:             "bad keychip",
	ErrAddressInUse:           "address is in use",
	ErrConnectionReplaced:     "replaced by a new connection",
	ErrClientIdleTimeout:      "silent for 20 s",
	ErrClientStalled:          "client stopped reading",
	ErrLineRateLimit:          "too many lines",
	ErrBadProxyLine:           "bad PROXY line",
	ErrCommandNotRelayed:      "command not relayed",
	ErrPortNotRelayed:         "only the Party port is relayed",
	ErrUnknownClient:          "no such client",
	ErrUnknownStream:          "no such stream",
	ErrStreamIDInUse:          "stream id is in use",
	ErrStreamLimit:            "too many streams",
	ErrConnectRateLimit:       "too many connects or datagrams",
	ErrUnjoinedFrameLimit:     "too many frames outside a party",
	ErrRoomFull:               "the room is full",
	ErrRoomOfFour:             "the room is for the mod that seats four cabs",
	ErrHostNotRecruiting:      "the host has stopped recruiting",
	ErrHubStopping:            "the hub is stopping",
	ErrHostResponseTimeout:    "the host did not answer",
	ErrSeatTaken:              "the seat went to another guest",
	ErrGuestReconnected:       "the guest connected again",
	ErrGuestClosed:            "the guest closed the session",
	ErrHostClosed:             "the host closed the session",
	ErrGuestDisconnected:      "the guest left the hub",
	ErrHostDisconnected:       "the host left the hub",
	ErrGuestBanned:            "the guest was banned from the hub",
	ErrHostBanned:             "the host was banned from the hub",
	ErrGuestHeartbeatTimeout:  "the guest fell silent",
	ErrHostHeartbeatTimeout:   "the host fell silent",
	ErrSessionIdleTimeout:     "the session was idle",
	ErrReceiverQueueFull:      "receiver's queue is full",
	ErrUnmaskableRoster:       "roster in an unknown layout without the ids of the recruit",
	ErrRequestRateLimit:       "too many requests",
	ErrBadPostBody:            "post too large or cut short",
	ErrRecruitKeychipMismatch: "recruit of another keychip",
	ErrRecruitWithoutRelay:    "recruit without a relay connection",
	ErrRecruitAddressMismatch: "recruit from another address than its relay connection",
	ErrRoomLimit:              "too many rooms",
	ErrBadLine:                "bad relay line",
	ErrLongLine:               "relay line too long",
}

// FormatReason returns the protocol's text for the reason or fault that err wraps. It
// is a constant, so it cannot break a line or quote a frame.
func FormatReason(err error) string {
	reason := drops.Reason(drops.ReasonOf(err))
	if text, ok := reasonTexts[reason]; ok {
		return text
	}
	return reason.Error()
}

// ParseReason returns the reason that [FormatReason] writes as text. It returns ""
// for a frame's fault and for any other server's text.
func ParseReason(text string) drops.Reason {
	for reason, candidate := range reasonTexts {
		if candidate == text {
			return reason
		}
	}
	return ""
}
