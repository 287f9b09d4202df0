package record

import (
	"errors"
	"net"
	"strings"

	"github.com/partylinkd/partylinkd/internal/transport"
	"github.com/partylinkd/partylinkd/internal/wlproto"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/drops"
)

// A Code identifies why a party ended without a result. It is stable across
// releases. A later release may add codes.
type Code string

// The codes for what the member in [Cause.Role] did.
const (
	MemberLeft       Code = "member_left"       // it reported that it was leaving
	HostKicked       Code = "host_kicked"       // the host removed the guest, or canceled the party
	JoinRejected     Code = "join_rejected"     // Detail is the host's [wire.JoinResultID]
	ConnectionClosed Code = "connection_closed" // it closed or reset its connection, as a killed game does
	NoHeartbeat      Code = "no_heartbeat"      // it stopped responding, as a cab without power does
	Stuck            Code = "stuck"             // it stayed in State for Seconds
	ProtocolError    Code = "protocol_error"    // Detail identifies what it did wrong
	Unreachable      Code = "unreachable"       // the host did not accept a connection
	Reconnected      Code = "reconnected"       // the guest replaced its connection
	CabStopped       Code = "cab_stopped"       // the virtual cab was stopped
)

// The codes for what happened between the members. [Cause.Role], if set, is the
// member that was disconnected by it.
const (
	LinkLost      Code = "link_lost"      // a link between sites, or a connection to a hub, ended
	LinkStalled   Code = "link_stalled"   // the start of the song was delayed past the limit
	Banned        Code = "banned"         // a hub banned the member
	BridgeBanned  Code = "bridge_banned"  // a hub that carried the link banned the member's bridge
	BridgeStopped Code = "bridge_stopped" // the member's bridge stopped, or lost its LAN
	HubStopped    Code = "hub_stopped"
	RelayClosed   Code = "relay_closed" // a bridge or a hub ended the session; Detail may identify why
	IdleTimeout   Code = "idle_timeout" // neither member sent anything
	CaptureEnded  Code = "capture_ended"
)

// A Role identifies one of a party's two members.
type Role string

// The roles.
const (
	Host  Role = "host"
	Guest Role = "guest"
)

// Partner returns the other member's role.
func (r Role) Partner() Role {
	if r == Host {
		return Guest
	}
	return Host
}

// Index returns the member's index in a roster.
func (r Role) Index() int {
	if r == Host {
		return 0
	}
	return 1
}

// A Stage says how far a session had come, where no state was observed.
type Stage string

// The stages. The estimates come from the sizes of frames that were not decrypted.
const (
	NoJoinRequest  Stage = "no_join_request"
	NoJoinResponse Stage = "no_join_response"
	NotCaptured    Stage = "not_captured" // the party may have ended in a gap of the capture

	EstimatedNoSong      Stage = "estimated_no_song"
	EstimatedJoinRequest Stage = "estimated_join_request"
	EstimatedKick        Stage = "estimated_kick"
	EstimatedPartialSong Stage = "estimated_partial_song" // of [Cause.Seconds]
	EstimatedWholeSong   Stage = "estimated_whole_song"   // of [Cause.Seconds]
)

// A Cause is why a party ended without a result: a code, and the member that it
// concerns. It is comparable, and holds no addresses or user ids. It is also an
// error, so that a network can report it from a connection.
type Cause struct {
	Code Code `json:"code"`

	// Role is empty if the code concerns neither member in particular.
	Role Role `json:"role,omitempty"`
	// Player is the name in the member's first occupied seat.
	Player string `json:"player,omitempty"`
	// Site is set by a bridge, as [Member.Site] is.
	Site string `json:"site,omitempty"`
	// State is the member's last state, or the guest's if Role is empty.
	State wire.ClientStateID `json:"state,omitzero"`

	// Detail is an identifier that refines Code, such as a drop reason.
	Detail  string  `json:"detail,omitempty"`
	Stage   Stage   `json:"stage,omitempty"`
	Seconds float64 `json:"seconds,omitzero"`
}

// Error lists the identifiers of c, as in "no_heartbeat role=guest state=Play".
func (c Cause) Error() string {
	parts := []string{string(c.Code)}
	addField := func(name, value string) {
		if value != "" {
			parts = append(parts, name+"="+value)
		}
	}
	addField("role", string(c.Role))
	if c.State != wire.StateFirst {
		addField("state", c.State.String())
	}
	addField("detail", c.Detail)
	addField("stage", string(c.Stage))
	return strings.Join(parts, " ")
}

// PlayerName returns the [Cause.Player] of a member.
func PlayerName(member wire.MechaInfo) string {
	for _, seat := range member.Seats {
		if seat.Entry {
			return strings.ToValidUTF8(seat.Name, "\uFFFD")
		}
	}
	return ""
}

// SessionCause classifies err, which ended a session with the member in the role
// peer. If err wraps a [Cause], that is the result, with peer as the default role
// of a [LinkLost] and its partner as that of a [BridgeBanned].
func SessionCause(err error, peer Role) Cause {
	if cause, ok := errors.AsType[Cause](err); ok {
		if cause.Code == LinkLost && cause.Role == "" {
			cause.Role = peer
		}
		if cause.Code == BridgeBanned && cause.Role == "" {
			cause.Role = peer.Partner()
		}
		return cause
	}
	netErr, isNetErr := errors.AsType[net.Error](err)
	_, isReason := errors.AsType[drops.Reason](err)
	_, isFault := errors.AsType[wire.Fault](err)
	switch {
	case errors.Is(err, transport.ErrSilent), errors.Is(err, transport.ErrSlowPeer), isNetErr && netErr.Timeout():
		return Cause{Code: NoHeartbeat, Role: peer}
	case (isReason || isFault) && !errors.Is(err, transport.ErrPeerClosed):
		return Cause{Code: ProtocolError, Role: peer, Detail: drops.ReasonOf(err)}
	}
	return Cause{Code: ConnectionClosed, Role: peer}
}

// hubCauses maps the reasons for which a hub closes a stream.
var hubCauses = map[drops.Reason]Cause{
	wlproto.ErrGuestClosed:           {Code: ConnectionClosed, Role: Guest},
	wlproto.ErrHostClosed:            {Code: ConnectionClosed, Role: Host},
	wlproto.ErrGuestDisconnected:     {Code: ConnectionClosed, Role: Guest},
	wlproto.ErrHostDisconnected:      {Code: ConnectionClosed, Role: Host},
	wlproto.ErrGuestHeartbeatTimeout: {Code: NoHeartbeat, Role: Guest},
	wlproto.ErrHostHeartbeatTimeout:  {Code: NoHeartbeat, Role: Host},
	wlproto.ErrGuestBanned:           {Code: Banned, Role: Guest},
	wlproto.ErrHostBanned:            {Code: Banned, Role: Host},
	wlproto.ErrGuestReconnected:      {Code: Reconnected, Role: Guest},
	wlproto.ErrHostResponseTimeout:   {Code: Unreachable, Role: Host},
	wlproto.ErrSessionIdleTimeout:    {Code: IdleTimeout},
	wlproto.ErrHubStopping:           {Code: HubStopped},
}

// HubCause classifies the reason for which a WorldLink hub closed a stream.
func HubCause(reason drops.Reason) Cause {
	if cause, ok := hubCauses[reason]; ok {
		return cause
	}
	return Cause{Code: RelayClosed, Detail: string(reason)}
}
