package check

import (
	"time"

	"github.com/partylinkd/partylinkd/partylink"
	"github.com/partylinkd/partylinkd/wire"
)

// responseTimeout is how long a running endpoint may take to respond. A cabinet takes one video frame.
const responseTimeout = time.Second

// A pendingRequest is a fragmented frame to which an endpoint has yet to respond. Whole
// frames are not tracked, since a bridge may respond late while its link is down.
type pendingRequest struct {
	request, response wire.Command // zero if none is pending
	number            int64
	versions          wire.Versions
	// runningAt is when the endpoint first sent a HeartBeatRequest after receiving the request.
	runningAt time.Time
}

// trackRequest records f as a response of sender, and as a request to receiver.
func (s *Session) trackRequest(f *Frame, message wire.Message, sender, receiver *end) {
	switch pending := &sender.pending; {
	case pending.request == 0:
	case f.Command == pending.response || f.Versions != pending.versions: // a cabinet drops other versions
		*pending = pendingRequest{}
	case f.Command == wire.CmdHeartBeatRequest && !f.Unacknowledged && pending.runningAt.IsZero():
		pending.runningAt = f.At
	}
	s.checkResponses(f.At)
	if !f.Fragmented || receiver.pending.request != 0 {
		return
	}
	direction := wire.ToHost
	if receiver == &s.guest {
		direction = wire.ToGuest
	}
	if response := s.expectedResponse(message); response != 0 && f.Command.Travels(direction) {
		receiver.pending = pendingRequest{request: f.Command, response: response, number: f.Number, versions: f.Versions}
	}
}

// expectedResponse returns the command with which a cabinet responds to message now, or zero.
func (s *Session) expectedResponse(message wire.Message) wire.Command {
	switch m := message.(type) {
	case *wire.HeartBeatRequest:
		return wire.CmdHeartBeatResponse
	case *wire.SettingRequest:
		return wire.CmdSettingResponse
	case *wire.RequestJoin:
		return wire.CmdJoinResult
	case *wire.RequestMeasure:
		return wire.CmdResponseMeasure
	case *wire.ClientState:
		if s.ordered >= wire.StateJoined && m.State != s.state && m.State < wire.StateResult {
			return wire.CmdPartyMemberState
		}
	case *wire.JoinResult:
		if s.state == wire.StateRequest {
			return wire.CmdClientState
		}
	case *wire.StartPlay:
		if s.state == wire.StateReady {
			return wire.CmdClientState
		}
	case *wire.StartClientState:
		if s.state != unknownState && partylink.Allowed(s.state, m.State, partylink.ByHost) {
			return wire.CmdClientState
		}
	}
	return 0
}

// checkResponses reports each endpoint that has run for responseTimeout without responding.
func (s *Session) checkResponses(now time.Time) {
	for _, e := range [...]*end{&s.host, &s.guest} {
		pending := &e.pending
		if s.over || pending.runningAt.IsZero() || now.Sub(pending.runningAt) <= responseTimeout {
			continue
		}
		missing := Frame{At: now, From: e.addr, Number: pending.number, Command: pending.response}
		s.report(missing.Finding(LostFrame, "none was sent for a %v that arrived in several TCP segments: "+
			"keep a partial frame for the next read", pending.request))
		*pending = pendingRequest{}
	}
}
