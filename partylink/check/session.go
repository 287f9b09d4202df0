package check

import (
	"net/netip"
	"time"

	"github.com/partylinkd/partylinkd/partylink"
	"github.com/partylinkd/partylinkd/wire"
)

// maxFindings is how many different findings one session reports.
const maxFindings = 64

// unknownState stands for a state or an order that may have been missed.
const unknownState wire.ClientStateID = -1

// A Session judges one TCP connection, to the Party port or the Setting port.
// Give it each frame once, in the order in which they were seen at one place.
// It reports each [Finding.Key] once for each end.
//
// Its rules allow for frames that cross on the way, so they hold wherever that
// place is.
type Session struct {
	// Recruits has the broadcasts of the session's LAN. If it is nil, [MissingFinishRecruit]
	// is not checked, and [WrongJoin] only for the song. Set it before the first frame.
	Recruits *Recruits

	host, guest end
	report      func(Finding)
	reported    Set

	mecha    wire.MechaInfo // the guest's, once it has asked to join
	layout   wire.Layout
	state    wire.ClientStateID // the last that the guest reported
	ordered  wire.ClientStateID // the last that the host led it to
	measures int                // requests that are not yet answered
	roster   *Frame             // the latest, while the join is not answered
	members  *wire.PartyMemberInfo
	merge    mergeCheck
	// rosterIsStale is set if a gap may have hidden a roster that is newer than members.
	rosterIsStale bool
	hadGap        bool
	request       *wire.RequestJoin
	recruit       *recruit        // the one that request is for, if known
	startOrder    *Frame          // the order for ToReady, if recruit was listed then
	update        *wire.MechaInfo // the guest's latest, if the host has it before it orders AllBeginPlay
	reports       reportCheck
	over          bool // the guest is out of the party, and only bodies are judged
}

type end struct {
	addr      netip.Addr
	heartbeat time.Time     // its latest, or zero after a gap
	versions  wire.Versions // of its latest frame
	pending   pendingRequest
}

// NewSession starts to judge a connection that was made at the given time.
func NewSession(at time.Time, host, guest netip.Addr, report func(Finding)) *Session {
	s := &Session{host: end{addr: host, heartbeat: at}, guest: end{addr: guest, heartbeat: at}}
	s.ordered = wire.StateRequest
	s.reported.Limit = maxFindings
	s.report = func(f Finding) {
		withoutBody := f // a session retains no frames
		withoutBody.Body = nil
		isNew := s.reported.Add(withoutBody)
		if isNew {
			report(f)
		}
	}
	return s
}

// Gap says that frames may have been missed, as they have when the session is
// first seen under way. Nothing that they could explain is reported.
func (s *Session) Gap() {
	s.state, s.ordered, s.measures = unknownState, unknownState, 1
	s.host.heartbeat, s.guest.heartbeat = time.Time{}, time.Time{}
	s.host.pending, s.guest.pending = pendingRequest{}, pendingRequest{}
	s.roster, s.rosterIsStale, s.hadGap = nil, true, true
	s.merge.gap()
	s.reports.gap()
}

// End says that one end has closed or reset the connection, or that no more of it will be seen.
func (s *Session) End(at time.Time) {
	// An end that times out closes at the very limit.
	s.checkHeartbeats(&Frame{At: at}, wire.HeartbeatTimeout-1)
	s.checkResponses(at)
	s.checkRecruitFinished(at)
	s.over = true
}

// Backlog returns the most reports of the guest that waited for the host's merge
// at one time, and whether the merge passed over any.
func (s *Session) Backlog() (longest int, lost bool) { return s.merge.longestBacklog, s.merge.lost }

// FromHost judges the host's next frame. Its results are those of [Body].
func (s *Session) FromHost(f Frame) (wire.Reading, error) {
	reading, err := s.read(&f, &s.host, &s.guest)
	if !s.over && err == nil {
		s.hostSent(&f, reading.Message)
	}
	return reading, err
}

// FromGuest judges the guest's next frame. Its results are those of [Body].
func (s *Session) FromGuest(f Frame) (wire.Reading, error) {
	reading, err := s.read(&f, &s.guest, &s.host)
	if !s.over && err == nil {
		s.guestSent(&f, reading.Message)
	}
	return reading, err
}

func (s *Session) read(f *Frame, sender, receiver *end) (wire.Reading, error) {
	f.From, f.Layout = sender.addr, s.layout
	sender.versions = f.Versions
	s.checkHeartbeats(f, wire.HeartbeatTimeout)
	if f.Command == wire.CmdHeartBeatRequest {
		sender.heartbeat = f.At
	}
	if f.Command == wire.CmdPartyMemberInfo && s.layout == wire.LayoutOld && !fits(f, wire.LayoutOld) &&
		fits(f, wire.LayoutNew) {
		s.report(f.Finding(WrongLayout, "it has UserType, and the guest's build does not"))
		f.Layout = wire.LayoutNew
	}
	reading, err := Body(*f, s.report)
	if err != nil { // what it was meant to say is as unknown as a missed frame
		s.Gap()
		return reading, err
	}
	s.trackRequest(f, reading.Message, sender, receiver)
	if sender == &s.host || s.mecha.Addr != sender.addr { // Body has compared with the sender's address
		checkByteOrder(f, reading.Message, s.mecha.Addr, s.report)
	}
	return reading, nil
}

func fits(f *Frame, layout wire.Layout) bool {
	reading, _ := f.Inspect(layout)
	return reading.Message != nil
}

func (s *Session) checkHeartbeats(now *Frame, limit time.Duration) {
	for _, e := range [...]*end{&s.host, &s.guest} {
		if e.heartbeat.IsZero() {
			e.heartbeat = now.At
		} else if silence := now.At.Sub(e.heartbeat); silence > limit && !s.over {
			missing := Frame{At: now.At, From: e.addr, Number: now.Number, Command: wire.CmdHeartBeatRequest}
			s.report(missing.Finding(MissedHeartbeat, "none was sent for %.1f s", silence.Seconds()))
			e.heartbeat = now.At
		}
	}
}

func (s *Session) hostSent(f *Frame, message wire.Message) {
	if f.Command.Known() && !f.Command.Travels(wire.ToGuest) {
		s.report(f.Finding(Command, "a host does not send it in a session"))
		return
	}
	switch m := message.(type) {
	case nil:
		if f.Command == wire.CmdPartyMemberInfo {
			s.roster, s.members = &Frame{}, nil
		} else if f.Command == wire.CmdPartyPlayInfo {
			s.merge.gap()
		}
	case *wire.JoinResult:
		s.answered(f, m.Result)
	case *wire.PartyMemberInfo:
		s.members, s.rosterIsStale = m, false
		if s.ordered == wire.StateRequest {
			s.roster = &Frame{Frame: f.Clone(), At: f.At, From: f.From, Number: f.Number}
		} else {
			s.checkRoster(f)
		}
	case *wire.StartClientState:
		switch m.State {
		case wire.StateToReady, wire.StateAllBeginPlay, wire.StateNews, wire.StateResult:
			s.order(f, m.State)
		default:
			s.report(f.Finding(Sequence, "a host does not order %v", m.State))
			s.ordered = unknownState
		}
	case *wire.RequestMeasure:
		s.measures++
	case *wire.StartPlay:
		s.order(f, wire.StateSync)
		s.merge.begin()
		s.reports = reportCheck{}
	case *wire.PartyPlayInfo:
		if finding := s.merge.scored(f, m, s.mecha.Addr, s.members); finding != nil {
			s.report(*finding)
		}
		s.checkScoreAddrs(f, m)
		s.reports.addScores(f, m, s.mecha.Addr, s.report)
	case *wire.Kick:
		s.over = true
	}
}

func (s *Session) answered(f *Frame, result wire.JoinResultID) {
	if s.ordered > wire.StateRequest {
		if result == wire.JoinSuccess {
			s.report(f.Finding(WrongJoin, "the guest has joined already, expected AlreadyJoined or Full"))
		}
		return
	}
	if s.over = result != wire.JoinSuccess; s.over {
		return
	}
	s.checkJoin(f)
	if s.roster != nil {
		s.checkRoster(s.roster)
	} else if s.ordered != unknownState {
		s.report(f.Finding(Sequence, "no PartyMemberInfo came before it"))
	}
	s.ordered, s.roster = wire.StateJoined, nil
}

func (s *Session) order(f *Frame, state wire.ClientStateID) {
	if state == wire.StateToReady {
		s.expectFinishRecruit(f)
	}
	// A host's player may start before the guest has reported Joined.
	rushed := state == wire.StateToReady && s.state < wire.StateJoined && s.ordered != wire.StateRequest
	switch {
	case s.state == unknownState || rushed || partylink.Allowed(s.state, state, partylink.ByHost):
	case s.state < state:
		s.report(f.Finding(EarlyOrder, "%v is ordered while the guest is in %v", state, s.state))
	default:
		s.report(f.Finding(Sequence, "%v is ordered when the guest has reached %v", state, s.state))
	}
	if state == wire.StateAllBeginPlay && s.state == wire.StateBeginPlay {
		s.checkCharts(f)
	}
	if state == wire.StateNews && s.merge.lacksFinal() {
		s.report(f.Finding(WrongMerge, "News is ordered with no final PartyPlayInfo before it"))
	}
	s.ordered = state
}

func (s *Session) guestSent(f *Frame, message wire.Message) {
	if f.Command.Known() && !f.Command.Travels(wire.ToHost) {
		s.report(f.Finding(Command, "a guest does not send it in a session"))
		return
	}
	switch m := message.(type) {
	case nil:
		if f.Command == wire.CmdClientPlayInfo {
			s.merge.gap()
		}
	case *wire.RequestJoin:
		s.mecha, s.layout, s.request = m.Mecha, m.Layout, m
		if s.ordered <= wire.StateRequest {
			s.update = &m.Mecha
			s.recruit = s.Recruits.findByHost(s.host.addr, f.At)
		}
	case *wire.UpdateMechaInfo:
		s.update = &m.Mecha
		if s.state >= wire.StateBeginPlay { // it may cross the host's last roster
			s.update = nil
		}
	case *wire.ClientState:
		if m.State == wire.StateFinishPlay {
			s.reports.finishGuest(s.report)
		}
		s.enter(f, m.State)
	case *wire.ResponseMeasure:
		if s.measures == 0 {
			s.report(f.Finding(SurplusMeasure, "no RequestMeasure is waiting for it"))
		}
		s.measures = max(s.measures-1, 0)
	case *wire.ClientPlayInfo:
		if s.state != unknownState && s.state != wire.StatePlay {
			s.report(f.Finding(Sequence, "it is sent in %v", s.state))
		}
		s.merge.hasOtherVersions = s.merge.hasOtherVersions || f.Versions != s.host.versions
		s.merge.reported(m)
		s.reports.addReport(f, m, s.report)
	}
}

func (s *Session) enter(f *Frame, state wire.ClientStateID) {
	furthest := partylink.WaitingState(s.ordered)
	switch allowed := func(by partylink.Mover) bool { return partylink.Allowed(s.state, state, by) }; {
	case state.HasLeft():
		s.over = true
	case s.ordered != unknownState && state > furthest:
		s.report(f.Finding(RanAhead, "%v is reported while the host waits for %v", state, furthest))
		s.ordered = unknownState // or each state that follows would be reported too
	case s.state == unknownState || state == s.state || state <= wire.StateRequest && state > s.state:
	case !allowed(partylink.ByClient) && !allowed(partylink.ByHost):
		s.report(f.Finding(Sequence, "%v is reported after %v", state, s.state))
	}
	s.state = state
}
