package conform

import (
	"fmt"
	"time"

	"github.com/partylinkd/partylinkd/wire"
)

var guestCases = []Case{
	{Name: "song", Section: sectionParty, run: testGuestSong,
		Rule: "A guest reports every state, delays its start by half the difference in round trips, " +
			"and reports its scores."},
	{Name: "slow-host", Section: sectionParty, run: testGuestSlowHost,
		Rule: "A guest waits for each of the host's orders, and reports on its own clock without waiting for scores."},
	{Name: "joined-frames", Section: sectionFrames, run: testGuestJoinedFrames,
		Rule: "One read may hold many frames, and a host may start while its guest is in Joined."},
	{Name: "split-frames", Section: sectionFrames, run: testGuestSplitFrames, Rule: splitRule},
	{Name: "partner-skips", Section: sectionGame, run: testGuestPartnerSkips,
		Rule: "A guest finds itself by its address, and plays on until every seat of both cabs has skipped."},
	{Name: "datagram", Section: sectionFrames, run: testGuestDatagram, needsSecondAddr: true,
		Rule: "A guest reads every whole frame of a datagram, and connects to the address inside the recruit."},
	{Name: "other-recruits", Section: sectionParty, run: testGuestOtherRecruits, needsSecondAddr: true,
		Rule: "A guest ignores recruits of other groups, event modes and versions, its own, " +
			"and those that have finished."},
	{Name: "ignored-frames", Section: sectionFrames, run: testGuestIgnoredFrames, Rule: ignoredRule},
	{Name: "rejections", Section: sectionParty, run: testGuestRejections,
		Rule: "A guest that is rejected, for any reason, reports Wait and closes."},
	{Name: "heartbeat", Section: sectionHeartbeats, run: testGuestHeartbeat, Rule: heartbeatRule},
	{Name: "kicked", Section: sectionParty, run: func(f *fixture) { testGuestLosesHost(f, false) },
		Rule: "A guest that is kicked, at any step, reports Disconnected and closes."},
	{Name: "host-dies", Section: sectionParty, run: func(f *fixture) { testGuestLosesHost(f, true) },
		Rule: "A guest does not wait for a host whose connection is reset, at any step."},
}

// recruitGuest opens the Party port, and recruits until the target asks to join.
func (f *fixture) recruitGuest() *scriptedHost {
	e := f.endpoints[0]
	return e.listen(wire.PartyPort).acceptGuest(f.newRecruit(e.addr, wire.LayoutNew), nil)
}

func testGuestSong(f *fixture) {
	h := f.recruitGuest()
	h.roundTrips = wire.RoundTrips{Longest: 3200 * time.Millisecond, Own: 1200 * time.Millisecond}
	h.leadSong()
}

func testGuestSlowHost(f *fixture) {
	h := f.recruitGuest()
	h.hold = holdDuration
	h.roundTrips = wire.RoundTrips{Longest: time.Second, Own: time.Second}
	h.leadSong()
}

func testGuestJoinedFrames(f *fixture) {
	h := f.recruitGuest()
	h.isHurried = true
	h.leadSong()
}

func testGuestSplitFrames(f *fixture) {
	h := f.recruitGuest()
	h.splitsFrames.Store(true)
	h.leadSong()
}

func testGuestPartnerSkips(f *fixture) {
	h := f.recruitGuest()
	h.skipsTrack, h.guestSlot = true, 0
	h.leadSong()
}

func testGuestOtherRecruits(f *fixture) {
	first, second := f.endpoints[0], f.endpoints[1]
	unexpected := second.listen(wire.PartyPort)
	other := f.newRecruit(second.addr, wire.LayoutNew)
	otherGroup, otherMode, own := other, other, f.newRecruit(f.Target, wire.LayoutNew)
	otherGroup.Group, otherMode.EventMode = wire.GroupOff, true
	requireIgnored := func() {
		if unexpected.hasConn() {
			f.fail("no connection for a recruit of another group, event mode or version, or for a FinishRecruit",
				"a connection to %v", second.addr)
		}
	}
	recruit := f.newRecruit(first.addr, wire.LayoutNew)
	f.cleanups = append(f.cleanups, func() { first.sendMessage(&wire.FinishRecruit{RecruitInfo: own}) })
	// Each of them precedes the valid recruit, whenever the target starts to listen.
	first.listen(wire.PartyPort).acceptGuest(recruit, func() {
		requireIgnored()
		second.sendMessage(&wire.FinishRecruit{RecruitInfo: other})
		second.sendMessage(&wire.StartRecruit{RecruitInfo: other}, changeROMVersion)
		second.sendMessage(&wire.StartRecruit{RecruitInfo: other}, changeDataVersion)
		second.sendMessage(&wire.StartRecruit{RecruitInfo: otherGroup})
		second.sendMessage(&wire.StartRecruit{RecruitInfo: otherMode})
		first.sendMessage(&wire.StartRecruit{RecruitInfo: own})
		first.sendMessage(&wire.StartRecruit{RecruitInfo: recruit})
	})
	requireIgnored()
}

// The recruit is in the old layout, and is the second frame of a datagram from another address.
// It names an address that has not sent yet, since a target may distrust a claim to a known cab's.
func testGuestDatagram(f *fixture) {
	e := f.endpoints[1]
	recruit := f.newRecruit(e.addr, wire.LayoutOld)
	frame := f.encode(&wire.StartRecruit{RecruitInfo: recruit}, addUnknownMember)
	fragment := outgoing{frame.data[:len(frame.data)/4], "(a trailing fragment)"}
	e.listen(wire.PartyPort).acceptGuest(recruit, func() {
		f.endpoints[0].sendDatagram(wire.PartyPort, f.encode(&wire.Hello{}), frame, fragment)
	}).admit()
}

func testGuestIgnoredFrames(f *fixture) {
	h := f.recruitGuest()
	h.send(h.newRoster())
	success := &wire.JoinResult{Result: wire.JoinSuccess}
	h.sendIgnoredFrames(success, h.matchProgress)
	h.sendFrames(f.encode(success, addUnknownMember))
	h.awaitState(wire.StateJoined)
}

func testGuestRejections(f *fixture) {
	e := f.endpoints[0]
	l := e.listen(wire.PartyPort)
	for result := wire.JoinFull; result <= wire.JoinDifferentEventMode; result++ {
		h := l.acceptGuest(f.newRecruit(e.addr, wire.LayoutNew), nil)
		h.finishRecruit(e)
		h.send(&wire.JoinResult{Result: result})
		h.requireExit(fmt.Sprint("JoinResult ", result), wire.StateWait)
		f.mayRestart = true
	}
}

func testGuestHeartbeat(f *fixture) {
	h := f.recruitGuest()
	h.admit()
	h.testHeartbeat(&wire.PartyMemberState{States: [...]wire.ClientStateID{wire.StateJoined, wire.StateJoined}})
}

// testGuestLosesHost has a host kick its guest, or die by a reset, in each state in turn.
// The guest shows that it has left by joining again, or by exiting.
func testGuestLosesHost(f *fixture, isReset bool) {
	e := f.endpoints[0]
	l := e.listen(wire.PartyPort)
	for _, state := range []wire.ClientStateID{
		wire.StateFinishSetting, wire.StateBeginPlay, wire.StateReady, wire.StatePlay, wire.StateNewsEnd,
	} {
		h := l.acceptGuest(f.newRecruit(e.addr, wire.LayoutNew), nil)
		h.exitState, h.exit = state, h.reset
		if !isReset {
			h.exit = func() {
				h.kick()
				h.requireExit("Kick", wire.StateDisconnected)
			}
		}
		h.leadSong()
		h.finishRecruit(e)
		f.mayRestart = true
	}
	if isReset {
		l.acceptGuest(f.newRecruit(e.addr, wire.LayoutNew), nil)
	}
}
