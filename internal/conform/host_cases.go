package conform

import (
	"time"

	"github.com/partylinkd/partylinkd/partylink/check"
	"github.com/partylinkd/partylinkd/wire"
)

// The sections of docs/protocol.md.
const (
	sectionFrames     = "frames"
	sectionHeartbeats = "heartbeats"
	sectionParty      = "party"
	sectionScores     = "scores"
	sectionGame       = "what-the-game-does-with-it"
	sectionHarm       = "what-harms-a-cabinet"
	sectionBoot       = "setting-deliverychecker-and-advertise"
)

const (
	heartbeatRule = "A session has a HeartBeatRequest every 3 s, answers each one, and ends 6 s after the peer's last."
	ignoredRule   = "A cab ignores frames of other versions, commands that it has no use for, and unknown JSON members."
	splitRule     = "TCP carries frames back to back, so a read may end anywhere in a frame."
)

var hostCases = []Case{
	{Name: "song", Section: sectionParty, run: testHostSong,
		Rule: "A host leads its guest through every state, sends FinishRecruit once, and merges a full chain."},
	{Name: "rejections", Section: sectionParty, run: testHostRejections,
		Rule: "A host rejects another group, event mode or song, in that order, and ignores frames of other versions."},
	{Name: "full-party", Section: sectionParty, run: testHostFullParty, needsSecondAddr: true,
		Rule: "A host answers Full to a third cab, and NoRecruit once it has started, before any other test."},
	{Name: "stray-connection", Section: sectionHarm, run: testHostStrayConnection, needsSecondAddr: true,
		Rule: "A connection that never joins is no member. If it dies during play, a host kicks everyone or plays on."},
	{Name: "slow-guest", Section: sectionParty, run: testHostSlowGuest,
		Rule: "A host waits for the exact state at each step, measures the round trip, and queues 32 reports."},
	{Name: "joined-frames", Section: sectionFrames, run: testHostJoinedFrames,
		Rule: "One read may hold many frames. A host waits for its own player too, and ranks ties alike."},
	{Name: "split-frames", Section: sectionFrames, run: testHostSplitFrames, Rule: splitRule},
	{Name: "merge", Section: sectionScores, run: testHostMerge,
		Rule: "Rounds use the lowest count, a miss resets the chain, a skip takes a cab out, " +
			"and the history carries on."},
	{Name: "recruit", Section: sectionParty, run: testHostRecruit,
		Rule: "A host broadcasts its recruit every 5 s and on each join or leave, and admits a cab that reconnects."},
	{Name: "heartbeat", Section: sectionHeartbeats, run: testHostHeartbeat, Rule: heartbeatRule},
	{Name: "guest-leaves", Section: sectionParty, run: func(f *fixture) { testHostLosesGuest(f, false) },
		Rule: "A host does not wait for a guest that has reported Wait and closed, at any step."},
	{Name: "guest-dies", Section: sectionParty, run: func(f *fixture) { testHostLosesGuest(f, true) },
		Rule: "A host does not wait for a guest whose connection is reset, at any step."},
}

// initialScores returns the scores before the target's first song, or nil if they are unknown.
func (f *fixture) initialScores() *wire.PartyPlayInfo {
	if f.Start == nil {
		return nil
	}
	return &wire.PartyPlayInfo{}
}

// playWithHost joins the target's next recruit and plays c. configure may be nil.
func (f *fixture) playWithHost(
	c chart, previous *wire.PartyPlayInfo, configure func(*scriptedGuest),
) *wire.PartyPlayInfo {
	g := f.endpoints[0].newGuest(f.awaitRecruit(), c.seatCount)
	if configure != nil {
		configure(g)
	}
	g.join()
	return g.playSong(c, previous)
}

func testHostSong(f *fixture) {
	c := chart{seatCount: 1, counts: listCounts(12), fullCombos: [2]wire.FullCombo{wire.FullComboAP}}
	f.playWithHost(c, f.initialScores(), func(g *scriptedGuest) { g.isPaced = true })
}

func testHostSlowGuest(f *fixture) {
	c := chart{seatCount: 2, counts: listCounts(check.QueueRoom - 1), edit: func(index int, seats *[2]wire.SeatReport) {
		seats[1].Miss = index%9 == 2
		seats[0].Miss = index == 11
	}}
	f.playWithHost(c, f.initialScores(), func(g *scriptedGuest) { g.hold = holdDuration })
}

// Three seats with a full combo make no full chain.
func testHostJoinedFrames(f *fixture) {
	c := chart{
		seatCount: 2, counts: listCounts(20), fullCombos: [2]wire.FullCombo{wire.FullComboFC, wire.FullComboAPPlus},
	}
	f.playWithHost(c, f.initialScores(), func(g *scriptedGuest) { g.isHurried = true })
}

// The guest finishes first, without a full combo, and its empty seat has values that must not count.
func testHostSplitFrames(f *fixture) {
	c := chart{seatCount: 1, counts: listCounts(4), edit: func(_ int, seats *[2]wire.SeatReport) { seats[1].Combo = 3 }}
	f.playWithHost(c, f.initialScores(), func(g *scriptedGuest) { g.splitsFrames.Store(true) })
}

// In both songs the guest has one full combo, so only the miss or the skip prevents a full chain.
func testHostMerge(f *fixture) {
	misses := chart{
		seatCount: 2, counts: []int32{1, 2, 3, 7, 8, 9, 11, 12, 13, 14, 14},
		fullCombos: [2]wire.FullCombo{1: wire.FullComboFC},
		edit: func(index int, seats *[2]wire.SeatReport) {
			seats[0].Miss = index == 1 || index == 4 || index == 5 || index == 9
			seats[1].Achievement -= wire.Achievement(index % 2)
		},
	}
	skip := chart{
		seatCount: 2, counts: listCounts(10), fullCombos: [2]wire.FullCombo{wire.FullComboFC},
		edit: func(index int, seats *[2]wire.SeatReport) {
			if index >= 4 {
				seats[1].Score = wire.Score{Achievement: wire.MaxAchievement / 2, GameOver: true}
			}
		},
	}
	scores := f.playWithHost(misses, f.initialScores(), nil)
	if f.awaitNextParty() {
		scores = f.initialScores()
	}
	f.playWithHost(skip, scores, nil)
}

// awaitNextParty waits until the target recruits again or exits, and reports whether it exited.
func (f *fixture) awaitNextParty() (hasExited bool) {
	f.prompt("Let the party end, then recruit again.")
	match := matchCommand(wire.CmdStartRecruit)
	isRecruiting := func() bool { return f.datagrams.find(f.datagrams.cursor, match) >= 0 }
	if !f.waitUntil(f.Timeout, func() bool { return isRecruiting() || f.hasTargetExited() }) {
		f.fail("the end of the party: a new recruit, or the exit of the implementation", "neither within %v", f.Timeout)
	}
	if !isRecruiting() {
		f.mayRestart = true
		return true
	}
	finished := findLatest[*wire.FinishRecruit](f.datagrams)
	f.datagrams.forbid("new _startTimeTicks for a new recruit", 0,
		matchMessage(func(m *wire.StartRecruit) bool { return m.StartTicks == finished.StartTicks }))
	return false
}

func testHostRejections(f *fixture) {
	recruit := f.awaitRecruit()
	for _, test := range []struct {
		group, eventMode, music bool // which of them differ
		expected                wire.JoinResultID
	}{
		{music: true, expected: wire.JoinDifferentMusic},
		{eventMode: true, expected: wire.JoinDifferentEventMode},
		{group: true, expected: wire.JoinDifferentGroup},
		{eventMode: true, music: true, expected: wire.JoinDifferentEventMode},
		{group: true, eventMode: true, music: true, expected: wire.JoinDifferentGroup},
	} {
		g := f.endpoints[0].newGuest(recruit, 1)
		request := g.newRequest()
		request.EventMode = request.EventMode != test.eventMode
		if test.group {
			request.Group = wire.GroupOff
		}
		if test.music {
			request.Mecha.Music++
		}
		g.requireRejection(request, test.expected)
		g.leave()
	}
	f.datagrams.forbid("a recruit that counts no rejected cab", holdDuration/2,
		matchMessage(func(m *wire.StartRecruit) bool { return m.Full() }))
	g := f.endpoints[0].newGuest(recruit, 1)
	g.sendIgnoredFrames(g.newRequest(), matchCommand(wire.CmdJoinResult, wire.CmdPartyMemberInfo))
	g.join(addUnknownMember)
}

func testHostFullParty(f *fixture) {
	recruit := f.awaitRecruit()
	g := f.endpoints[0].newGuest(recruit, 1)
	g.join()
	requireThirdCabRejected := func(expected wire.JoinResultID) {
		third := f.endpoints[1].newGuest(recruit, 1)
		request := third.newRequest()
		third.requireRejection(request, expected)
		request.Group, request.EventMode, request.Mecha.Music = wire.GroupOff, !request.EventMode, recruit.Music+1
		third.requireRejection(request, expected)
		third.leave()
	}
	f.sleep(holdDuration / 2)
	g.requireNotStarted()
	requireThirdCabRejected(wire.JoinFull)
	g.send(g.newRequest())
	g.awaitJoinResult(wire.JoinFull) // which is tested before AlreadyJoined
	g.updateDifficulty(wire.DifficultyAdvanced)
	g.startSong()
	g.enter(wire.StateToReady)
	requireThirdCabRejected(wire.JoinNoRecruit)
	g.enter(wire.StateBeginPlay)
	g.awaitOrder(&wire.StartClientState{State: wire.StateAllBeginPlay}, wire.StateBeginPlay)
	g.validateRoster("the order AllBeginPlay")
}

func testHostStrayConnection(f *fixture) {
	g := f.endpoints[0].newGuest(f.awaitRecruit(), 1)
	g.join()
	stray := f.endpoints[1].dial(wire.PartyPort)
	stray.requireAlive()
	c := chart{seatCount: 1, counts: listCounts(2)}
	g.exitState, g.exit = wire.StatePlay, func() {
		stray.forbid("no order for a connection that has not joined", 0, matchOrder)
		stray.reset()
		g.send(&c.buildReports(g.mecha.Addr)[0])
		g.await("Kick, or PartyPlayInfo", f.Timeout, matchCommand(wire.CmdKick, wire.CmdPartyPlayInfo))
	}
	g.playSong(c, nil)
}

func testHostRecruit(f *fixture) {
	recruit := f.awaitRecruit()
	f.sleep(holdDuration)               // the host's own player may cause further broadcasts at first
	f.endpoints[0].newGuest(recruit, 1) // a connection that has not joined, which JoinNumber must not count
	f.datagrams.discard()
	earlier := f.datagrams.filter(matchCommand(wire.CmdStartRecruit))
	repeats := earlier[len(earlier)-1:]
	// A broadcast for a change need not restart the timer, so only the second interval must be right.
	for len(repeats) < 3 && !f.hasInterval(wire.RecruitInterval, repeats) {
		e := f.datagrams.await("StartRecruit every 5s", 2*wire.RecruitInterval, matchCommand(wire.CmdStartRecruit))
		repeat := e.message.(*wire.StartRecruit)
		requireEqual(f, "_startTimeTicks of one recruit", recruit.StartTicks, repeat.StartTicks)
		requireEqual(f, "JoinNumber without a guest", 1, repeat.JoinNumber)
		repeats = append(repeats, e)
	}
	f.requireInterval(wire.RecruitInterval, repeats[len(repeats)-2:])

	join := func() *scriptedGuest {
		g := f.endpoints[0].newGuest(recruit, 1)
		g.join()
		f.sleep(holdDuration / 2)
		g.requireNotStarted()
		f.datagrams.discard()
		return g
	}
	replaced := join()
	g := join()
	replaced.awaitClose("the close of a session whose address has joined again", responseTimeout)
	g.reset()
	f.awaitPromptRecruit(recruit, 1, time.Now())
	join().leave()
	f.awaitJoinNumber(1, wire.HeartbeatTimeout+responseTimeout) // a cabinet does not notice a FIN
	join()
	finishes := f.datagrams.filter(matchCommand(wire.CmdFinishRecruit))
	requireEqual(f, "FinishRecruit count while recruiting", 0, len(finishes))
}

func testHostHeartbeat(f *fixture) {
	g := f.endpoints[0].newGuest(f.awaitRecruit(), 1)
	g.join()
	f.datagrams.discard()
	g.testHeartbeat(&wire.UpdateMechaInfo{Mecha: g.mecha, Layout: g.recruit.Layout})
	if len(g.filter(matchCommand(wire.CmdStartClientState))) == 0 {
		f.awaitJoinNumber(1, responseTimeout)
	}
}

// testHostLosesGuest has a guest leave, or die by a reset, in each state of a song in turn.
func testHostLosesGuest(f *fixture, isReset bool) {
	for _, state := range []wire.ClientStateID{
		wire.StateToReady, wire.StateAllBeginPlay, wire.StateReady, wire.StatePlay, wire.StateNews,
	} {
		f.playWithHost(chart{seatCount: 1, counts: listCounts(2)}, nil, func(g *scriptedGuest) {
			g.exitState, g.exit = state, g.leave
			if isReset {
				g.exit = g.reset
			}
		})
		f.awaitNextParty()
	}
}
