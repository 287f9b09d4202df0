package record

import (
	"cmp"
	"strings"
	"time"

	"github.com/partylinkd/partylinkd/wire"
)

// maxReports bounds a party's memory. It is 17 minutes of a song.
const maxReports = 4096

// A Tracker builds the [Party] of one session between a guest and a host. It
// has no sockets, timers or locks, and its zero value is ready for use.
//
// The reports come from the host's merge, since no one else shows those of both cabs.
type Tracker struct {
	// SkipReports leaves the players' reports out, which are all that grows.
	SkipReports bool

	party   Party // without what the fields below hold
	members [wire.MaxMembers]wire.MechaInfo
	states  [wire.MaxMembers]wire.ClientStateID
	scores  wire.PartyPlayInfo
	layout  wire.Layout
	guest   wire.ClientStateID // the last state that it reported in the party

	asked, answered, hasRoster bool
	// unsure says that the party may have ended in a gap: nothing since shows it under way.
	unsure bool

	reports *[wire.MaxMembers][2]reportWriter
	rounds  int
	packet  int32 // of the latest round
}

// Wants reports whether a tracker has any use for a command.
func Wants(command wire.Command) bool {
	switch command {
	case wire.CmdStartRecruit, wire.CmdRequestJoin, wire.CmdJoinResult, wire.CmdUpdateMechaInfo, wire.CmdKick,
		wire.CmdClientState, wire.CmdStartClientState, wire.CmdStartPlay,
		wire.CmdPartyMemberInfo, wire.CmdPartyMemberState, wire.CmdPartyPlayInfo:
		return true
	}
	return false
}

// AddFrame is [Tracker.Add] for a frame. It passes over one that does not decode.
func (t *Tracker) AddFrame(at time.Time, frame wire.Frame) {
	if !Wants(frame.Command) || t.Over() {
		return
	}
	if frame.Command != wire.CmdPartyPlayInfo {
		// Decode might take a roster in an unknown layout for a longer known one.
		if reading, err := frame.Inspect(t.layout); err == nil && reading.Message != nil {
			t.Add(at, reading.Message)
		}
		return
	}
	before := t.scores
	if frame.DecodeInto(&t.scores) != nil { // in place, so that nothing is allocated
		t.scores = before
		return
	}
	t.begin(at)
	t.scored(at)
}

// Add takes the next message of the session, from either end, and keeps no
// pointer to it. The host's StartRecruit may come first: it names the host's
// players where the roster is in a layout that cannot be read. A nil message
// only marks the session's beginning.
func (t *Tracker) Add(at time.Time, message wire.Message) {
	if t.Over() {
		return
	}
	t.begin(at)
	switch m := message.(type) {
	case *wire.StartRecruit:
		t.introduce(0, m.Mecha)
	case *wire.RequestJoin:
		t.asked, t.layout = true, m.Layout
		t.introduce(1, m.Mecha)
	case *wire.UpdateMechaInfo:
		t.introduce(1, m.Mecha)
	case *wire.JoinResult:
		t.answered = true
		if m.Result != wire.JoinSuccess {
			t.End(at, Refused, Cause{Code: JoinRejected, Role: Host, Detail: m.Result.String()})
		}
	case *wire.PartyMemberInfo:
		t.members, t.hasRoster = m.Members, true
	case *wire.PartyMemberState:
		t.states = m.States
	case *wire.StartPlay:
		t.party.Started = at.Add(m.Wait() + wire.LeadIn)
	case *wire.PartyPlayInfo:
		for _, member := range &m.Members {
			if !inRange(member.Seats[0].Score) || !inRange(member.Seats[1].Score) {
				return // a relay carries such scores, but a record of them could not be read back
			}
		}
		t.scores = *m
		t.scored(at)
	case *wire.Kick:
		t.End(at, Kicked, Cause{Code: HostKicked, Role: Host})
	case *wire.StartClientState:
		if m.State == wire.StateResult {
			t.End(at, Finished, Cause{})
		}
	case *wire.ClientState:
		t.enter(at, m.State)
	}
}

// Observe takes the host's latest roster, states and scores, for a caller that
// has those and not the messages. It must be told of each change of the scores.
func (t *Tracker) Observe(
	at time.Time,
	members [wire.MaxMembers]wire.MechaInfo, states [wire.MaxMembers]wire.ClientStateID, scores *wire.PartyPlayInfo,
) {
	if t.Over() {
		return
	}
	t.begin(at)
	t.members, t.states, t.scores, t.hasRoster = members, states, *scores, true
	t.scored(at)
}

// Gap says that some of the session was missed.
func (t *Tracker) Gap() { t.party.Partial, t.unsure = true, true }

// Layout returns the layout in which the guest asked to join.
func (t *Tracker) Layout() wire.Layout { return t.layout }

func (t *Tracker) begin(at time.Time) {
	if t.party.Began.IsZero() {
		t.party.Began = at
	}
}

// introduce lets a cab's own word stand in for the roster.
func (t *Tracker) introduce(member int, mecha wire.MechaInfo) {
	if !t.hasRoster {
		mecha.Joined = true
		t.members[member] = mecha
	}
}

func (t *Tracker) enter(at time.Time, state wire.ClientStateID) {
	switch {
	case state == wire.StateResult:
		t.End(at, Finished, Cause{})
	case state.HasLeft() && (t.unsure || t.party.Partial && state == wire.StateDisconnected):
		t.End(at, Unknown, Cause{Code: MemberLeft, Role: Guest, Stage: NotCaptured})
	case state.HasLeft():
		t.End(at, Left, Cause{Code: MemberLeft, Role: Guest})
	default:
		t.guest, t.unsure = state, false
	}
}

// scored adds the round that t.scores brings, if it is a new one.
func (t *Tracker) scored(at time.Time) {
	packet := t.scores.Round()
	if packet <= t.packet {
		return
	}
	missed := 0
	if t.packet > 0 { // the numbers carry on from the host's last song
		missed = int(packet - t.packet - 1)
	} else if t.party.Started.IsZero() {
		t.party.Started = at.Add(-wire.ReportInterval)
	}
	t.packet, t.guest, t.unsure = packet, max(t.guest, wire.StatePlay), false
	if t.SkipReports || missed >= maxReports-t.rounds {
		return
	}
	if t.reports == nil {
		t.reports = new([wire.MaxMembers][2]reportWriter)
	}
	t.rounds += missed + 1
	for i := range t.reports {
		for j := range t.reports[i] {
			if !t.hasRoster || t.members[i].Seats[j].Entry {
				t.reports[i][j].addRound(missed, t.scores.Members[i].Seats[j].Score)
			}
		}
	}
}

func (w *reportWriter) addRound(missed int, score wire.Score) {
	// A merge repeats the report of a member that had none for the round, notes and all.
	if score == w.merged {
		score = score.Idle()
	} else {
		w.merged = score
	}
	for range missed {
		w.add(w.last.Idle())
	}
	w.add(score)
}

// End sets the outcome and its cause, whose Player and State default to those last
// seen. The first outcome stands, since what follows a rejection or a kick is its effect.
func (t *Tracker) End(at time.Time, outcome Outcome, cause Cause) {
	if t.Over() {
		return
	}
	t.begin(at)
	t.party.Ended, t.party.Outcome = at, outcome
	if cause.Code == "" {
		return
	}
	state := cmp.Or(t.guest, t.states[1])
	if cause.Role == Host {
		state = cmp.Or(t.states[0], t.guest)
	}
	cause.State = cmp.Or(cause.State, state)
	if cause.Role != "" {
		cause.Player = cmp.Or(cause.Player, PlayerName(t.members[cause.Role.Index()]))
	}
	t.party.Cause, t.party.Reason = cause, cause.Error()
}

// Cut is [Tracker.End] for a session that ended, or ceased to be observed, before
// its messages settled the party. The outcome is [Broken] or [Unfinished]. Cut
// makes it [Refused] or [NeverJoined] if that is certain, or [Unknown] after a gap.
func (t *Tracker) Cut(at time.Time, outcome Outcome, cause Cause) {
	unjoined := !t.party.Partial && !t.answered && !t.hasRoster
	switch {
	case t.unsure:
		outcome, cause.Stage = Unknown, NotCaptured
	case unjoined && cause.Code == JoinRejected:
		outcome = Refused
	case unjoined && !t.asked:
		outcome, cause.Stage = NeverJoined, NoJoinRequest
	case unjoined:
		outcome, cause.Stage = NeverJoined, NoJoinResponse
	}
	t.End(at, outcome, cause)
}

// Over reports whether the party has an outcome.
func (t *Tracker) Over() bool { return t.party.Outcome != "" }

// Party returns the party as it stands. It shares no memory with the tracker.
func (t *Tracker) Party() Party {
	p := t.party
	p.Music = cmp.Or(t.members[0].Music, t.members[1].Music)
	p.Chain, p.MaxChain, p.FullChain = t.scores.Chain, t.scores.MaxChain, t.scores.FullChain
	p.Final = t.scores.CalcStatus == wire.CalcFinal
	p.Members = make([]Member, 0, wire.MaxMembers)
	for i := range t.members {
		// Without a roster the host keeps its place, even if nothing is known of it.
		known := t.members[i].Joined || !t.hasRoster && (t.members[1].Joined || t.scores.Members[i].Addr.IsValid())
		if known {
			p.Members = append(p.Members, t.member(i))
		}
	}
	return p
}

func (t *Tracker) member(i int) Member {
	mecha, scores := &t.members[i], &t.scores.Members[i]
	member := Member{Addr: cmp.Or(mecha.Addr, scores.Addr), State: t.states[i], Players: []Player{}}
	for j, seat := range mecha.Seats {
		score := scores.Seats[j]
		if !mecha.Joined {
			seat = wire.Seat{Entry: score.Achievement > 0, Difficulty: wire.DifficultyNone}
		}
		if !seat.Entry {
			continue
		}
		member.Virtual = member.Virtual || seat.Icon == VirtualIcon
		if seat.Difficulty < wire.DifficultyNone || seat.Difficulty > wire.DifficultyReMaster {
			seat.Difficulty = wire.DifficultyNone
		}
		seat.Name = strings.ToValidUTF8(seat.Name, "\uFFFD")
		player := Player{
			Name: seat.Name, Difficulty: seat.Difficulty, Rank: int(score.Rank), Achievement: score.Achievement,
			Misses: score.MissCount, FullCombo: score.FullCombo, Skipped: score.GameOver, Rating: seat.Rating,
		}
		if t.reports != nil {
			player.Reports = t.reports[i][j].endingIn(score.Score)
		}
		member.Players = append(member.Players, player)
	}
	return member
}
