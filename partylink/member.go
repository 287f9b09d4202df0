package partylink

import (
	"net/netip"
	"time"

	"github.com/partylinkd/partylinkd/internal/transport"
	"github.com/partylinkd/partylinkd/wire"
)

// A Member is the host's side of one connected cab. Its goroutine reads and
// decodes, so a cab that is slow or sends nonsense holds up nobody else.
type Member struct {
	session memberSession

	// Owned by the host's goroutine.
	mecha     wire.MechaInfo
	layout    wire.Layout
	state     wire.ClientStateID
	since     time.Time // of its connection, then of its join, then of its last report
	measured  bool
	roundTrip time.Duration
}

// A MemberSnapshot describes a [Member] that has joined.
type MemberSnapshot struct {
	Mecha     wire.MechaInfo     `json:"mecha"`
	Peer      netip.Addr         `json:"peer,omitzero"` // zero for the host's own client
	State     wire.ClientStateID `json:"state"`
	RoundTrip time.Duration      `json:"round_trip_ns"` // once measured
}

// A memberEvent is a member's message, or with err the end of its session.
type memberEvent struct {
	from    *Member
	message wire.Message
	at      time.Time
	err     error
	// unknownSeats marks a RequestJoin whose cab expects a roster that we cannot write.
	unknownSeats bool
}

// hasUnknownSeats reports whether the MechaInfo of a RequestJoin has more than
// any known build's. Its place in the binary roster cannot be guessed.
func hasUnknownSeats(request wire.Frame) bool {
	if request.Command != wire.CmdRequestJoin {
		return false
	}
	for deviation := range request.Deviations() { // the session has checked the frame
		if deviation.Parent == "MechaInfo" && deviation.Kind != wire.MissingMember {
			return true
		}
	}
	return false
}

// run passes the cab's messages to the host until the session ends.
func (m *Member) run(session *transport.Session, inbox chan<- memberEvent) {
	defer session.Wait()
	for {
		r, err := session.Receive()
		inbox <- memberEvent{m, r.Message, r.At, err, hasUnknownSeats(r.Frame)}
		if err != nil {
			return
		}
	}
}

// report takes in a state that the cab reports, given the host's latest order.
// It forgives a state left out, but not running ahead of the orders or going back.
func (m *Member) report(state, ordered wire.ClientStateID) error {
	if state > WaitingState(ordered) || state < m.state && !Allowed(m.state, state, ByClient) {
		return &OrderError{From: m.state, To: state, By: ByClient}
	}
	m.state = state
	return nil
}
