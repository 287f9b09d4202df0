package conform

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/partylink"
	"github.com/partylinkd/partylinkd/wire"
)

// newRecruit returns a recruit of the cab at addr, with new start ticks.
func (f *fixture) newRecruit(addr netip.Addr, layout wire.Layout) wire.RecruitInfo {
	f.lastTicks = max(f.lastTicks+1, wire.TicksAt(time.Now()))
	return wire.RecruitInfo{
		Mecha: newMecha(addr, f.Music, 1, layout), Layout: layout, Music: f.Music,
		JoinNumber: 1, StartTicks: f.lastTicks,
	}
}

// A scriptedHost plays the host of a target that joins.
type scriptedHost struct {
	*session
	recruit wire.RecruitInfo
	request *wire.RequestJoin
	state   wire.ClientStateID // the guest's
	// isListed is set until the recruit's FinishRecruit.
	isListed bool
	// guestSlot is the guest's index in the roster.
	guestSlot int
	// hold is how long the host delays each order while the guest must wait.
	hold time.Duration
	// isHurried starts the song in the write that admits the guest.
	isHurried bool
	// skipsTrack has the host's player skip at once.
	skipsTrack bool
	roundTrips wire.RoundTrips
	// The host calls exit, and its song ends, when the guest has reported exitState.
	exitState wire.ClientStateID
	exit      func()
}

// acceptGuest repeats announce, or else the recruit, until the target asks to join.
func (l *listener) acceptGuest(recruit wire.RecruitInfo, announce func()) *scriptedHost {
	f := l.endpoint.f
	f.prompt("Join the recruit of ＣＯＮＦＯＲＭ, finish the settings, and play for as long as the party lasts.")
	h := &scriptedHost{recruit: recruit, isListed: true, guestSlot: guestSlot}
	f.cleanups = append(f.cleanups, func() {
		h.finishRecruit(l.endpoint)
		if h.session != nil {
			h.kick()
		}
	})
	if announce == nil {
		announce = func() { l.endpoint.sendMessage(&wire.StartRecruit{RecruitInfo: recruit}) }
	}
	h.session = l.accept(announce)
	h.request = awaitMessage[*wire.RequestJoin](h.stream, responseTimeout)
	if state := findLatest[*wire.ClientState](h.stream); state != nil {
		h.state = state.State
	}
	requireEqual(f, "ClientState before RequestJoin", wire.StateRequest, h.state)
	f.validateMecha("RequestJoin", h.request.Mecha, recruit.Music)
	requireEqual(f, "RequestJoin GroupID", recruit.Group, h.request.Group)
	requireEqual(f, "RequestJoin EventModeID", recruit.EventMode, h.request.EventMode)
	return h
}

func (h *scriptedHost) finishRecruit(e *endpoint) {
	if h.isListed {
		h.isListed = false
		e.sendMessage(&wire.FinishRecruit{RecruitInfo: h.recruit})
	}
}

func (h *scriptedHost) kick() {
	h.send(&wire.Kick{RecruitInfo: wire.BlankRecruitInfo(h.recruit.Layout)})
}

// guestMecha returns the guest's latest description of itself.
func (h *scriptedHost) guestMecha() wire.MechaInfo {
	if update := findLatest[*wire.UpdateMechaInfo](h.stream); update != nil {
		h.f.validateMecha("UpdateMechaInfo", update.Mecha, h.recruit.Music)
		return update.Mecha
	}
	return h.request.Mecha
}

func (h *scriptedHost) newRoster() *wire.PartyMemberInfo {
	roster := &wire.PartyMemberInfo{Layout: h.request.Layout}
	roster.Members[h.guestSlot] = h.guestMecha()
	roster.Members[1-h.guestSlot] = newMecha(h.endpoint.addr, h.recruit.Music, 1, roster.Layout)
	return roster
}

// matchProgress matches what a guest sends only at a step of its own.
func (h *scriptedHost) matchProgress(message wire.Message) bool {
	if m, ok := message.(*wire.ClientState); ok {
		return m.State != h.state
	}
	return matchCommand(wire.CmdRequestJoin, wire.CmdResponseMeasure,
		wire.CmdClientPlayInfo, wire.CmdFinishNews)(message)
}

// awaitProgress requires that the guest's next step is a message of the expected command.
func (h *scriptedHost) awaitProgress(expected wire.Command, description string, timeout time.Duration) event {
	e := h.await(description, timeout, h.matchProgress)
	if e.message.Command() != expected {
		h.f.fail(description, "%s", text.Describe(e.message))
	}
	return e
}

// awaitState requires that the guest's next step is to report expected, and publishes that.
// Until a guest has seen ToReady, it may move between Joined and FinishSetting.
func (h *scriptedHost) awaitState(expected wire.ClientStateID) (reportedAt time.Time) {
	for deadline := time.Now().Add(h.f.Timeout); ; {
		e := h.awaitProgress(wire.CmdClientState, fmt.Sprint("ClientState ", expected), time.Until(deadline))
		h.state = e.message.(*wire.ClientState).State
		isInSettings := h.state == wire.StateJoined || h.state == wire.StateFinishSetting
		if expected != wire.StateToReady || !isInSettings {
			requireEqual(h.f, "ClientState", expected, h.state)
			h.publishState()
			return e.at
		}
	}
}

func (h *scriptedHost) publishState() {
	if !h.state.HasLeft() && !h.splitsFrames.Load() {
		h.send(&wire.PartyMemberState{States: [...]wire.ClientStateID{h.state, h.state}})
	}
}

// waitOrExit validates that the guest waits for the host, and reports whether the host is still there.
func (h *scriptedHost) waitOrExit() bool {
	h.forbid(fmt.Sprintf("a guest that stays in %v until the host's next step", h.state), h.hold, h.matchProgress)
	if h.state == h.exitState {
		h.exit()
		return false
	}
	return true
}

// admit takes the guest from Request to Joined.
func (h *scriptedHost) admit() {
	h.send(h.newRoster())
	h.waitOrExit()
	h.send(&wire.JoinResult{Result: wire.JoinSuccess})
	h.awaitState(wire.StateJoined)
}

// leadSong takes the guest from Request to the end of a song, unless the host exits.
func (h *scriptedHost) leadSong() {
	if !h.startSong() || !h.loadSong() {
		return
	}
	f := h.f
	orderedAt := h.send(&wire.StartPlay{RoundTrips: h.roundTrips})
	h.awaitState(wire.StateSync)
	playAt := h.awaitState(wire.StatePlay)
	if !h.splitsFrames.Load() {
		f.requireDelay("ClientState Play, at half of MaxMeasure less MyMeasure,",
			h.roundTrips.Wait(), playAt.Sub(orderedAt))
	}
	if h.exitState == wire.StatePlay {
		h.exit()
		return
	}
	final := h.mergeSong(orderedAt.Add(h.roundTrips.Wait() + wire.LeadIn))
	h.send(final)
	h.waitOrExit()
	h.send(&wire.StartClientState{State: wire.StateNews})
	h.awaitState(wire.StateNews)
	news := h.awaitProgress(wire.CmdFinishNews, "FinishNews", f.Timeout).message.(*wire.FinishNews)
	f.requireTargetAddr("FinishNews IpAddress", news.Addr)
	h.awaitState(wire.StateNewsEnd)
	if !h.waitOrExit() {
		return
	}
	h.send(final, &wire.StartClientState{State: wire.StateResult})
	h.awaitState(wire.StateResult)
	h.awaitState(wire.StateWait)
	h.awaitClose("the guest's close of the session after Wait", responseTimeout)
}

// startSong goes from Request to the order ToReady.
func (h *scriptedHost) startSong() bool {
	order := &wire.StartClientState{State: wire.StateToReady}
	if h.isHurried {
		h.finishRecruit(h.endpoint)
		h.send(h.newRoster(), &wire.JoinResult{Result: wire.JoinSuccess}, order)
		h.awaitState(wire.StateJoined)
		return true
	}
	h.admit()
	h.awaitState(wire.StateFinishSetting)
	if h.state == h.exitState {
		h.exit()
		return false
	}
	h.finishRecruit(h.endpoint)
	h.forbid("a guest that waits for the order ToReady", h.hold,
		matchMessage(func(m *wire.ClientState) bool { return m.State > wire.StateFinishSetting }))
	h.send(order)
	return true
}

// loadSong goes from the order ToReady to the guest's ResponseMeasure.
func (h *scriptedHost) loadSong() bool {
	h.awaitState(wire.StateToReady)
	h.awaitState(wire.StateBeginPlay)
	if !h.waitOrExit() {
		return false
	}
	h.send(h.newRoster(), &wire.StartClientState{State: wire.StateAllBeginPlay})
	h.awaitState(wire.StateAllBeginPlay)
	h.awaitState(wire.StateReady)
	if !h.waitOrExit() {
		return false
	}
	requestedAt := h.send(&wire.RequestMeasure{})
	response := h.awaitProgress(wire.CmdResponseMeasure, "ResponseMeasure", responseTimeout)
	if !h.splitsFrames.Load() {
		h.f.requireDelay("ResponseMeasure", 0, response.at.Sub(requestedAt))
	}
	return h.waitOrExit()
}

// mergeSong merges the guest's reports until it reports FinishPlay, and returns the final
// scores. The song's clock starts at clockStart, or later. A slow host sends no rounds.
func (h *scriptedHost) mergeSong(clockStart time.Time) *wire.PartyPlayInfo {
	f := h.f
	var merge partylink.Merge
	roster := h.newRoster()
	merge.Begin([...]netip.Addr{roster.Members[0].Addr, roster.Members[1].Addr})
	var reports []event
	for time.Since(clockStart) < partylink.MaxSongLength {
		index := h.peek("ClientPlayInfo, or ClientState FinishPlay", responseTimeout, h.matchProgress)
		events, _ := h.snapshot()
		report, ok := events[index].message.(*wire.ClientPlayInfo)
		if !ok {
			break
		}
		h.cursor, reports = index+1, append(reports, events[index])
		score := wire.Score{Achievement: min(wire.Achievement(len(reports))*1000, wire.MaxAchievement), Combo: 1}
		if h.skipsTrack {
			score = wire.Score{GameOver: true}
		}
		merge.Add(h.guestSlot, *report)
		seats := [2]wire.SeatReport{{Valid: true, Score: score}}
		merge.Add(1-h.guestSlot, wire.ClientPlayInfo{Count: report.Count, Seats: seats})
		merge.Round()
		if h.hold == 0 {
			h.send(new(merge.Info()))
		}
		if len(reports) == hostSongReports { // for a guest that plays until its partner finishes
			var states wire.PartyMemberState
			states.States[h.guestSlot], states.States[1-h.guestSlot] = wire.StatePlay, wire.StateFinishPlay
			h.send(&states)
		}
	}
	h.awaitState(wire.StateFinishPlay)
	last := f.validateReports(reports, listEntries(roster.Members[h.guestSlot]))
	if h.skipsTrack && last.Count < minSongReports && !last.Seats[0].GameOver && !last.Seats[1].GameOver {
		f.fail("a guest that plays on after its partner has skipped",
			"FinishPlay after the report of count %d", last.Count)
	}
	if !h.splitsFrames.Load() {
		f.validateReportClock(reports, clockStart)
	}
	return new(merge.Final())
}

const (
	// hostSongReports is the length of the song of the suite's host.
	hostSongReports = 12
	// minSongReports is the length of the shortest song that the suite supports.
	minSongReports = 8
)

// validateReports validates each report against the previous one, and returns the last.
func (f *fixture) validateReports(reports []event, entries [2]bool) *wire.ClientPlayInfo {
	if len(reports) == 0 {
		f.fail("ClientPlayInfo every 250ms in Play", "none before FinishPlay")
	}
	previous := &wire.ClientPlayInfo{}
	for index, e := range reports {
		report := e.message.(*wire.ClientPlayInfo)
		f.requireTargetAddr("ClientPlayInfo address", report.Addr)
		isRepeatedLast := index > 0 && index == len(reports)-1 && report.Count == previous.Count
		if report.Count <= previous.Count && !isRepeatedLast {
			f.fail(fmt.Sprint("ClientPlayInfo with a count above ", previous.Count), "%s", text.Describe(report))
		}
		for i, seat := range &report.Seats {
			requireEqual(f, fmt.Sprintf("ClientPlayInfo valid flag of seat %d, as in Entrys", i),
				entries[i], seat.Valid)
			if rule := findBrokenScoreRule(previous.Seats[i].Score, seat.Score); seat.Valid && rule != "" {
				f.fail(rule, "%+v after %+v", seat.Score, previous.Seats[i].Score)
			}
		}
		previous = report
	}
	return previous
}

func findBrokenScoreRule(previous, current wire.Score) string {
	switch {
	case current.Achievement < previous.Achievement:
		return "an achievement that is a running total"
	case current.MissCount < previous.MissCount:
		return "a miss count that is a running total"
	case current.Miss != (current.MissCount > previous.MissCount):
		return "a miss flag exactly in the reports whose miss count has risen"
	case previous.GameOver && !current.GameOver:
		return "a game over flag that stays set"
	}
	return ""
}

// validateReportClock validates that counts follow the song's clock. No report may be early.
// Load delays some, so in each half of the song only the most punctual one must be on time.
func (f *fixture) validateReportClock(reports []event, clockStart time.Time) {
	var delays []time.Duration
	var count int32
	for _, e := range reports {
		count = e.message.(*wire.ClientPlayInfo).Count
		delays = append(delays, e.at.Sub(clockStart)-time.Duration(count)*wire.ReportInterval)
	}
	const expected = "each report when the song's clock, which starts 1s into Play, is at its count times 250ms"
	middle := len(delays) / 2
	if earliest := slices.Min(delays); earliest < -earlyTolerance {
		f.fail(expected, "a report %v early", -earliest.Round(time.Millisecond))
	}
	latest := max(slices.Min(delays[:middle+1]), slices.Min(delays[middle:]))
	if latest > wire.ReportInterval-earlyTolerance+2*f.lag() {
		f.failTiming(expected, "reports that are %v late", latest.Round(time.Millisecond))
	}
	if 3*len(reports) < 2*int(count) {
		f.failTiming("ClientPlayInfo every 250ms", "%d reports for %d intervals", len(reports), count)
	}
}

// requireExit validates that the guest leaves after cause, for which a cabinet reports state.
func (h *scriptedHost) requireExit(cause string, state wire.ClientStateID) {
	f := h.f
	isRunningAhead := matchMessage(func(m *wire.ClientState) bool {
		return !m.State.HasLeft() && m.State > partylink.WaitingState(h.state) ||
			h.state == wire.StateRequest && m.State == wire.StateJoined
	})
	f.waitUntil(responseTimeout, func() bool { return h.isClosed() || h.find(h.cursor, isRunningAhead) >= 0 })
	h.forbid("a guest that leaves after "+cause, 0, isRunningAhead)
	h.awaitClose("the guest's close of the session after "+cause, 0)
	if h.find(h.cursor, matchMessage(func(m *wire.ClientState) bool { return m.State == state })) < 0 {
		f.warn("the guest closed without reporting %v, so a cabinet notices up to 6 s late", state)
	}
	h.close()
}
