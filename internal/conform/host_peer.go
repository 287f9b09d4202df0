package conform

import (
	"fmt"
	"slices"
	"time"

	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/partylink"
	"github.com/partylinkd/partylinkd/wire"
)

// awaitRecruit returns the target's next recruit that has a free slot.
func (f *fixture) awaitRecruit() wire.RecruitInfo {
	f.prompt("Recruit for a song. Start it when the guest has finished its settings, and not before.")
	recruit := f.awaitJoinNumber(1, f.Timeout)
	f.mayRestart = false
	f.validateMecha("StartRecruit", recruit.Mecha, recruit.Music)
	requireEqual(f, "StartRecruit GroupID", wire.GroupOn, recruit.Group)
	const ticksPerDay = wire.Ticks(24 * time.Hour / 100)
	if age := wire.TicksAt(time.Now()) - recruit.StartTicks; max(age, -age) > 2*ticksPerDay {
		f.warn("_startTimeTicks is %d, expected the local time in 100 ns since the year 1", recruit.StartTicks)
	}
	return recruit
}

func (f *fixture) awaitJoinNumber(cabCount int32, timeout time.Duration) wire.RecruitInfo {
	match := matchMessage(func(m *wire.StartRecruit) bool { return m.JoinNumber == cabCount })
	e := f.datagrams.await(fmt.Sprint("StartRecruit with JoinNumber ", cabCount), timeout, match)
	return e.message.(*wire.StartRecruit).RecruitInfo
}

// awaitPromptRecruit validates that a change at changedAt is broadcast before the next interval.
func (f *fixture) awaitPromptRecruit(recruit wire.RecruitInfo, cabCount int32, changedAt time.Time) {
	latest := f.awaitJoinNumber(cabCount, wire.RecruitInterval+responseTimeout)
	requireEqual(f, "_startTimeTicks of one recruit", recruit.StartTicks, latest.StartTicks)
	if delay := time.Since(changedAt); delay > time.Second+f.tolerance() {
		f.failTiming("StartRecruit as soon as a member joins or leaves", "after %v", delay.Round(time.Millisecond))
	}
}

// A scriptedGuest plays the guest of a target that hosts.
type scriptedGuest struct {
	*session
	recruit wire.RecruitInfo
	mecha   wire.MechaInfo
	slot    int // in the roster
	// hold is how long the guest stays in each state while the host must wait.
	hold time.Duration
	// isHurried sends a step's frames in one write, and isPaced sends reports in real time.
	isHurried, isPaced bool
	// The guest calls exit, and its song ends, when it has reported exitState.
	exitState wire.ClientStateID
	exit      func()
}

func (e *endpoint) newGuest(recruit wire.RecruitInfo, seatCount int) *scriptedGuest {
	g := &scriptedGuest{
		session: e.dial(wire.PartyPort), recruit: recruit,
		mecha: newMecha(e.addr, recruit.Music, seatCount, recruit.Layout),
	}
	g.layout.Store(uint32(recruit.Layout))
	e.f.cleanups = append(e.f.cleanups, g.leave)
	return g
}

func (g *scriptedGuest) leave() {
	g.send(&wire.ClientState{State: wire.StateWait})
	g.close()
}

func (g *scriptedGuest) newRequest() *wire.RequestJoin {
	return &wire.RequestJoin{Mecha: g.mecha, Layout: g.recruit.Layout, EventMode: g.recruit.EventMode}
}

func (g *scriptedGuest) awaitJoinResult(expected wire.JoinResultID) {
	requireEqual(g.f, "JoinResult", expected, awaitMessage[*wire.JoinResult](g.stream, responseTimeout).Result)
}

// requireRejection sends request, which the host must reject without admitting the guest.
func (g *scriptedGuest) requireRejection(request *wire.RequestJoin, expected wire.JoinResultID) {
	g.send(&wire.ClientState{State: wire.StateRequest}, request)
	g.awaitJoinResult(expected)
	if findLatest[*wire.PartyMemberInfo](g.stream) != nil {
		g.f.fail("no PartyMemberInfo for a cab that is rejected", "PartyMemberInfo before JoinResult %v", expected)
	}
}

func (g *scriptedGuest) join(edits ...func(*wire.Frame)) {
	f := g.f
	f.datagrams.discard()
	requestedAt := g.sendFrames(f.encode(&wire.ClientState{State: wire.StateRequest}),
		f.encode(g.newRequest(), edits...))
	g.awaitJoinResult(wire.JoinSuccess)
	g.validateRoster("JoinResult")
	if !g.isHurried && g.exit == nil {
		f.awaitPromptRecruit(g.recruit, 2, requestedAt)
		g.enter(wire.StateJoined)
	} else {
		g.send(&wire.ClientState{State: wire.StateJoined})
	}
}

// validateRoster validates the last roster before the consumed message called next.
func (g *scriptedGuest) validateRoster(next string) {
	f, roster := g.f, findLatest[*wire.PartyMemberInfo](g.stream)
	if roster == nil {
		f.fail("PartyMemberInfo before "+next, "%s came first", next)
	}
	g.slot = slices.IndexFunc(roster.Members[:], func(m wire.MechaInfo) bool { return m.Addr == g.mecha.Addr })
	if g.slot < 0 {
		f.fail(fmt.Sprint("PartyMemberInfo with the guest's address ", g.mecha.Addr), "%s", text.Describe(roster))
	}
	requireEqual(f, "the guest's slot, in order of connection", 1, g.slot)
	requireEqual(f, "the guest in PartyMemberInfo", g.mecha, roster.Members[g.slot])
	f.validateMecha("the host in PartyMemberInfo:", roster.Members[0], g.recruit.Music)
}

// enter reports a state after the given messages, and waits for the host to publish it.
func (g *scriptedGuest) enter(state wire.ClientStateID, before ...wire.Message) {
	g.send(append(before, &wire.ClientState{State: state})...)
	if !g.isHurried {
		g.peek(fmt.Sprint("PartyMemberState with the guest in ", state), responseTimeout, g.matchState(state))
	}
}

func (g *scriptedGuest) matchState(state wire.ClientStateID) matcher {
	return matchMessage(func(m *wire.PartyMemberState) bool { return m.States[g.slot] == state })
}

var matchOrder = matchCommand(wire.CmdStartClientState, wire.CmdRequestMeasure, wire.CmdStartPlay, wire.CmdKick)

// stay keeps the guest in state, in which the host must not order anything.
func (g *scriptedGuest) stay(state wire.ClientStateID) {
	if g.hold > 0 { // the host's own player is no reason to wait from here on
		g.awaitHostState(partylink.WaitingState(state))
	}
	g.forbid(fmt.Sprint("no order while the guest is in ", state), g.hold, matchOrder)
}

// awaitHostState returns when a PartyMemberState first showed the host in state or a later one.
func (g *scriptedGuest) awaitHostState(state wire.ClientStateID) time.Time {
	match := matchMessage(func(m *wire.PartyMemberState) bool { return m.States[0] >= state })
	g.peek(fmt.Sprint("PartyMemberState with the host in ", state), g.f.Timeout, match)
	return g.filter(match)[0].at
}

// awaitOrder requires that the host's next order is expected, and that it has waited for
// both members to be in exactly the state required, if that is not zero.
func (g *scriptedGuest) awaitOrder(expected wire.Message, required wire.ClientStateID) wire.Message {
	description := expected.Command().String()
	order, isStateOrder := expected.(*wire.StartClientState)
	if isStateOrder {
		description = text.Describe(order)
	}
	actual := g.await(description, g.f.Timeout, matchOrder).message
	if actual.Command() != expected.Command() || isStateOrder && *order != *actual.(*wire.StartClientState) {
		g.f.fail(description, "%s", text.Describe(actual))
	}
	if required != 0 {
		var states [wire.MaxMembers]wire.ClientStateID
		if latest := findLatest[*wire.PartyMemberState](g.stream); latest != nil {
			states = latest.States
		}
		requireEqual(g.f, "PartyMemberState before "+description, [...]wire.ClientStateID{required, required}, states)
	}
	return actual
}

// requireNotStarted skips a case that needs more time in recruiting than the host's player gave.
func (g *scriptedGuest) requireNotStarted() {
	if len(g.filter(matchCommand(wire.CmdStartClientState))) > 0 {
		g.f.skip("the host started before the guest had finished its settings")
	}
}

// startSong takes a joined guest to ToReady.
func (g *scriptedGuest) startSong() {
	f := g.f
	if g.find(g.cursor, matchOrder) < 0 {
		g.send(&wire.ClientState{State: wire.StateFinishSetting})
	}
	g.awaitOrder(&wire.StartClientState{State: wire.StateToReady}, 0)
	finish := awaitMessage[*wire.FinishRecruit](f.datagrams, responseTimeout)
	f.requireTargetAddr("FinishRecruit IpAddress", finish.Mecha.Addr)
	requireEqual(f, "FinishRecruit _startTimeTicks", g.recruit.StartTicks, finish.StartTicks)
	requireEqual(f, "FinishRecruit GroupID", g.recruit.Group, finish.Group)
	requireEqual(f, "FinishRecruit EventModeID", g.recruit.EventMode, finish.EventMode)
}

// enterOrExit enters an ordered state, and reports whether the guest is still in the party.
func (g *scriptedGuest) enterOrExit(state wire.ClientStateID) bool {
	g.enter(state)
	if state == g.exitState {
		g.exit()
		return false
	}
	return true
}

// playSong takes a joined guest through a song. It returns the final scores, or nil
// if the guest exited. previous has those of the target's last song, if they are known.
func (g *scriptedGuest) playSong(c chart, previous *wire.PartyPlayInfo) *wire.PartyPlayInfo {
	f := g.f
	g.startSong()
	if !g.loadSong() {
		return nil
	}
	startedAt := g.measure()
	if !g.enterOrExit(wire.StatePlay) {
		return nil
	}
	reports := c.buildReports(g.mecha.Addr)
	g.sendReports(reports, startedAt)
	final := g.awaitScores(reports, previous)

	if !g.enterOrExit(wire.StateNews) {
		return nil
	}
	g.stay(wire.StateNews)
	entries := listEntries(g.mecha)
	newsIndex := g.cursor
	g.enter(wire.StateNewsEnd, &wire.FinishNews{Addr: g.mecha.Addr, Valid: entries, GaugeClears: entries})
	g.awaitOrder(&wire.StartClientState{State: wire.StateResult}, wire.StateNewsEnd)
	if index := g.find(newsIndex, matchCommand(wire.CmdPartyPlayInfo)); index < 0 || index >= g.cursor {
		f.fail("PartyPlayInfo between the orders News and Result", "none")
	}
	g.send(&wire.ClientState{State: wire.StateResult})
	f.datagrams.forbid("no further broadcast of a recruit after its FinishRecruit", 0, g.matchRecruit())
	g.awaitClose("the host's close of the session after Result", f.Timeout)
	g.forbid("no order after Result", 0, matchOrder)
	g.close()
	return final
}

// matchRecruit matches broadcasts of the guest's recruit while it is full or finished.
func (g *scriptedGuest) matchRecruit() matcher {
	return func(message wire.Message) bool {
		switch m := message.(type) {
		case *wire.StartRecruit:
			return m.StartTicks == g.recruit.StartTicks
		case *wire.FinishRecruit:
			return m.StartTicks == g.recruit.StartTicks
		}
		return false
	}
}

// loadSong goes from ToReady to the host's RequestMeasure.
func (g *scriptedGuest) loadSong() bool {
	if !g.enterOrExit(wire.StateToReady) {
		return false
	}
	if g.hold > 0 { // as a guest whose timer ran out does
		g.updateDifficulty(wire.DifficultyExpert)
	}
	g.stay(wire.StateToReady)
	events, _ := g.snapshot()
	g.enter(wire.StateBeginPlay)
	g.awaitOrder(&wire.StartClientState{State: wire.StateAllBeginPlay}, wire.StateBeginPlay)
	if index := g.find(len(events), matchCommand(wire.CmdPartyMemberInfo)); index < 0 || index >= g.cursor {
		g.f.fail("PartyMemberInfo between BeginPlay and the order AllBeginPlay", "none")
	}
	g.validateRoster("the order AllBeginPlay")
	if !g.enterOrExit(wire.StateAllBeginPlay) {
		return false
	}
	g.stay(wire.StateAllBeginPlay)
	return g.enterOrExit(wire.StateReady)
}

func (g *scriptedGuest) updateDifficulty(difficulty wire.Difficulty) {
	g.mecha.Seats[0].Difficulty = difficulty
	g.send(&wire.UpdateMechaInfo{Mecha: g.mecha, Layout: g.recruit.Layout})
	g.peek("PartyMemberInfo with the seats of UpdateMechaInfo", responseTimeout,
		matchMessage(func(m *wire.PartyMemberInfo) bool { return m.Members[g.slot] == g.mecha }))
}

// measure goes from Ready to the end of Sync, and returns that time.
func (g *scriptedGuest) measure() time.Time {
	f := g.f
	g.awaitOrder(&wire.RequestMeasure{}, wire.StateReady)
	requestedAt := g.filter(matchCommand(wire.CmdRequestMeasure))[0].at
	g.forbid("no order before the guest's ResponseMeasure", 2*g.hold, matchOrder)
	respondedAt := g.send(&wire.ResponseMeasure{})
	start := g.awaitOrder(&wire.StartPlay{}, wire.StateReady).(*wire.StartPlay)
	shortest, longest := respondedAt.Sub(requestedAt)-earlyTolerance, time.Since(requestedAt)+f.tolerance()
	if start.Own < shortest || start.Own > start.Longest || start.Longest > longest {
		f.failTiming(fmt.Sprintf("StartPlay with MyMeasure and MaxMeasure in that order between %d and %d microseconds",
			max(shortest, 0).Microseconds(), longest.Microseconds()),
			"MyMeasure %d, MaxMeasure %d", start.Own.Microseconds(), start.Longest.Microseconds())
	}
	g.enter(wire.StateSync)
	f.sleep(start.Wait())
	startedAt := time.Now()
	if g.hold > 0 { // the host's own round trip is next to nothing
		delay := g.awaitHostState(wire.StatePlay).Sub(respondedAt)
		if expected := start.Longest / 2; delay < expected-f.tolerance() || delay > expected+f.tolerance() {
			f.failTiming(fmt.Sprintf("the host in Play %v after StartPlay", expected), "after %v", delay)
		}
	}
	return startedAt
}

// sendReports goes from Play to FinishPlay.
func (g *scriptedGuest) sendReports(reports []wire.ClientPlayInfo, startedAt time.Time) {
	if g.hold > 0 {
		g.forbid("no round before the guest's first report", wire.LeadIn+wire.ReportInterval+g.hold,
			matchCommand(wire.CmdPartyPlayInfo))
	}
	var pending []wire.Message
	for _, report := range reports {
		pending = append(pending, &report)
		if g.isPaced {
			g.f.sleep(time.Until(startedAt.Add(wire.LeadIn + time.Duration(report.Count)*wire.ReportInterval)))
			g.send(pending...)
			pending = nil
		}
	}
	if g.hold > 0 {
		g.send(pending...)
		pending = nil
		last := reports[len(reports)-1].Seats[0].Achievement
		g.peek("PartyPlayInfo with the guest's last report", g.f.Timeout,
			matchMessage(func(m *wire.PartyPlayInfo) bool { return m.Members[g.slot].Seats[0].Achievement == last }))
		g.forbid("no order while the guest is in Play", g.hold, matchOrder)
	}
	g.enter(wire.StateFinishPlay, pending...)
}

// awaitScores validates every round up to the order News, and returns the final scores.
func (g *scriptedGuest) awaitScores(reports []wire.ClientPlayInfo, previous *wire.PartyPlayInfo) *wire.PartyPlayInfo {
	roster := findLatest[*wire.PartyMemberInfo](g.stream)
	v := newMergeValidator(g.f, roster, reports, previous)
	for deadline := time.Now().Add(partylink.MaxSongLength); time.Now().Before(deadline); {
		index := g.peek("PartyPlayInfo, or the order News", g.f.Timeout, func(m wire.Message) bool {
			return m.Command() == wire.CmdPartyPlayInfo || matchOrder(m)
		})
		events, _ := g.snapshot()
		scores, ok := events[index].message.(*wire.PartyPlayInfo)
		if !ok {
			break
		}
		g.cursor = index + 1
		v.validate(scores)
	}
	g.awaitOrder(&wire.StartClientState{State: wire.StateNews}, wire.StateFinishPlay)
	return v.finish()
}
