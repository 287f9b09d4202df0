package conform

import (
	"fmt"
	"time"

	"github.com/partylinkd/partylinkd/delivery"
	"github.com/partylinkd/partylinkd/setting"
	"github.com/partylinkd/partylinkd/wire"
)

var parentCases = []Case{
	{Name: "settings", Section: sectionBoot, run: testParentSettings,
		Rule: "A parent answers each request once, with its group, valid data and a track index of 0 to 3."},
	{Name: "announcements", Section: sectionBoot, run: testParentAnnouncements,
		Rule: "A parent announces itself every 3 s, and as delivery server every 2 s. " +
			"Another group's host is no conflict."},
	{Name: "other-group", Section: sectionBoot, run: testParentOtherGroup,
		Rule: "A parent answers a child of another group with its own group, and then shuts its sending side."},
	{Name: "two-children", Section: sectionBoot, run: testParentTwoChildren, needsSecondAddr: true,
		Rule: "A parent serves each child on its own session, whatever becomes of another."},
	{Name: "joined-frames", Section: sectionFrames, run: testParentJoinedFrames,
		Rule: "One read may hold many frames."},
	{Name: "split-frames", Section: sectionFrames, run: testParentSplitFrames, Rule: splitRule},
	{Name: "ignored-frames", Section: sectionFrames, run: testParentIgnoredFrames, Rule: ignoredRule},
	{Name: "heartbeat", Section: sectionHeartbeats, run: testParentHeartbeat, Rule: heartbeatRule},
	{Name: "advertise", Section: sectionBoot, run: testParentAdvertise, Rule: advertiseRule},
}

var childCases = []Case{
	{Name: "settings", Section: sectionBoot, run: testChildSettings,
		Rule: "A child accepts a delivery server of any version, asks its parent, and stays on that one connection."},
	{Name: "other-parents", Section: sectionBoot, run: testChildOtherParents, needsSecondAddr: true,
		Rule: "A child ignores the setting hosts of other groups and versions."},
	{Name: "datagram", Section: sectionFrames, run: testChildDatagram, needsSecondAddr: true,
		Rule: "A child reads every whole frame of a datagram, and connects to the address inside the announcement."},
	{Name: "joined-frames", Section: sectionFrames, run: testChildJoinedFrames, Rule: "One read may hold many frames."},
	{Name: "split-frames", Section: sectionFrames, run: testChildSplitFrames, Rule: splitRule},
	{Name: "ignored-frames", Section: sectionFrames, run: testChildIgnoredFrames, Rule: ignoredRule},
	{Name: "heartbeat", Section: sectionHeartbeats, run: testChildHeartbeat, Rule: heartbeatRule},
	{Name: "parent-dies", Section: sectionBoot, run: testChildParentDies,
		Rule: "A child whose connection fails before the answer starts over in 5 s."},
	{Name: "advertise", Section: sectionBoot, run: testChildAdvertise, Rule: advertiseRule},
}

// awaitParent returns once the target has announced itself as setting host.
func (f *fixture) awaitParent() {
	f.prompt("Run as the parent and the delivery server.")
	announcement := awaitMessage[*wire.SettingHostAddress](f.datagrams, f.Timeout)
	f.requireTargetAddr("SettingHostAddress address", announcement.Addr)
	requireEqual(f, "SettingHostAddress group", wire.GroupOn, announcement.Group)
}

func (f *fixture) connectToParent() *session {
	f.awaitParent()
	return f.endpoints[0].dial(wire.SettingPort)
}

var matchSettingResponse = matchCommand(wire.CmdSettingResponse)

func (s *session) awaitSettings() wire.SettingData {
	response := awaitMessage[*wire.SettingResponse](s.stream, responseTimeout)
	requireEqual(s.f, "SettingResponse _group", wire.GroupOn, response.Group)
	requireEqual(s.f, "SettingResponse _valid", true, response.Data.Valid)
	if response.Data.MemberNumber != 0 {
		s.f.warn("SettingResponse has _memberNumber %d, expected 0", response.Data.MemberNumber)
	}
	return response.Data
}

func (s *session) requestSettings() wire.SettingData {
	s.send(&wire.SettingRequest{})
	return s.awaitSettings()
}

func testParentSettings(f *fixture) {
	s := f.connectToParent()
	s.forbid("no SettingResponse before a request", holdDuration, matchSettingResponse)
	first := s.requestSettings()
	s.requireAlive()
	s.forbid("one SettingResponse for one request", holdDuration, matchSettingResponse)
	requireEqual(f, "the second SettingResponse", first, s.requestSettings())
	s.reset()
	requireEqual(f, "the SettingResponse on a new session", first,
		f.endpoints[0].dial(wire.SettingPort).requestSettings())
}

// The suite never announces a conflicting server, since that stops a cabinet with error 3201.
func testParentAnnouncements(f *fixture) {
	const sampleCount = 3
	f.awaitParent()
	e := f.endpoints[0]
	e.sendMessage(&wire.SettingHostAddress{Addr: e.addr, Group: wire.GroupOff})
	start := f.datagrams.cursor
	for _, service := range []struct {
		command  wire.Command
		interval time.Duration
	}{{wire.CmdSettingHostAddress, setting.AnnounceInterval}, {wire.CmdAdvocateDelivery, delivery.AnnounceInterval}} {
		f.datagrams.cursor = start
		var samples []event
		for range sampleCount {
			expected := fmt.Sprintf("%v every %v", service.command, service.interval)
			sample := f.datagrams.await(expected, service.interval+responseTimeout, matchCommand(service.command))
			switch m := sample.message.(type) {
			case *wire.SettingHostAddress:
				requireEqual(f, "SettingHostAddress", wire.SettingHostAddress{Addr: f.Target}, *m)
			case *wire.AdvocateDelivery:
				f.requireTargetAddr("AdvocateDelivery address", m.Addr)
			}
			samples = append(samples, sample)
		}
		f.requireInterval(service.interval, samples)
	}
	e.dial(wire.SettingPort).requestSettings()
	f.datagrams.discard()
	f.datagrams.await("SettingHostAddress while a child is connected", setting.AnnounceInterval+responseTimeout,
		matchCommand(wire.CmdSettingHostAddress))
	f.datagrams.await("AdvocateDelivery after the fourth, for a client that boots later",
		delivery.AnnounceInterval+responseTimeout, matchCommand(wire.CmdAdvocateDelivery))
}

func testParentOtherGroup(f *fixture) {
	s := f.connectToParent()
	s.send(&wire.SettingRequest{Group: wire.GroupOff})
	s.awaitSettings()
	if !f.waitUntil(time.Second+f.tolerance(), s.isClosed) {
		f.warn("the parent did not shut its sending side after it answered another group")
	}
	s.close()
	f.endpoints[0].dial(wire.SettingPort).requestSettings()
}

func testParentTwoChildren(f *fixture) {
	first, second := f.connectToParent(), f.endpoints[1].dial(wire.SettingPort)
	second.requestSettings()
	first.forbid("no SettingResponse for another child's request", holdDuration, matchSettingResponse)
	first.requestSettings()
	second.requestSettings()
	first.reset()
	f.sleep(holdDuration)
	second.requestSettings()
}

func testParentJoinedFrames(f *fixture) {
	s := f.connectToParent()
	s.send(&wire.HeartBeatRequest{}, &wire.SettingRequest{}, &wire.SettingRequest{})
	s.peek("HeartBeatResponse", responseTimeout, matchCommand(wire.CmdHeartBeatResponse))
	s.awaitSettings()
	s.awaitSettings()
}

func testParentSplitFrames(f *fixture) {
	s := f.connectToParent()
	s.splitsFrames.Store(true)
	s.requestSettings()
	s.send(&wire.HeartBeatRequest{}, &wire.SettingRequest{})
	s.awaitSettings()
}

func testParentIgnoredFrames(f *fixture) {
	s := f.connectToParent()
	s.sendIgnoredFrames(&wire.SettingRequest{}, matchSettingResponse)
	s.sendFrames(f.encode(&wire.SettingRequest{}, addUnknownMember))
	s.awaitSettings()
}

func testParentHeartbeat(f *fixture) {
	s := f.connectToParent()
	s.requestSettings()
	s.testHeartbeat(&wire.SettingRequest{})
}

func testParentAdvertise(f *fixture) {
	f.awaitParent()
	f.testAdvertise()
}

// newDefaultSettings returns a cabinet's defaults, since a child saves what it is sent.
func newDefaultSettings() *wire.SettingResponse {
	return &wire.SettingResponse{Data: wire.SettingData{Valid: true, EventTracks: 1}}
}

// announceParent announces the endpoint as delivery server and setting host.
func (e *endpoint) announceParent() {
	e.sendMessage(&wire.AdvocateDelivery{Addr: e.addr})
	e.sendMessage(&wire.SettingHostAddress{Addr: e.addr})
}

// acceptChild repeats announce until the target has connected and asked for its settings.
func (l *listener) acceptChild(announce func()) *session {
	f := l.endpoint.f
	f.prompt("Boot as a child and a delivery client. Restart if it has booted already.")
	s := l.accept(announce)
	request := awaitMessage[*wire.SettingRequest](s.stream, responseTimeout)
	requireEqual(f, "SettingRequest _group", wire.GroupOn, request.Group)
	return s
}

func (f *fixture) awaitChild() *session {
	e := f.endpoints[0]
	return e.listen(wire.SettingPort).acceptChild(e.announceParent)
}

func testChildSettings(f *fixture) {
	e := f.endpoints[0]
	announce := func() {
		e.sendMessage(&wire.AdvocateDelivery{Addr: e.addr}, changeROMVersion, changeDataVersion)
		e.sendMessage(&wire.SettingHostAddress{Addr: e.addr})
	}
	l := e.listen(wire.SettingPort)
	s := l.acceptChild(announce)
	f.sleep(holdDuration)
	settings := newDefaultSettings()
	s.send(settings)
	for range 2 * wire.HeartbeatTimeout / delivery.AnnounceInterval {
		announce()
		if f.waitUntil(delivery.AnnounceInterval, l.hasConn) {
			f.fail("a child that stays on one connection", "a second connection")
		}
		for s.find(s.cursor, matchCommand(wire.CmdSettingRequest)) >= 0 { // it may ask again
			awaitMessage[*wire.SettingRequest](s.stream, 0)
			s.send(settings)
		}
		s.requireAlive()
	}
}

func testChildOtherParents(f *fixture) {
	first, second := f.endpoints[0], f.endpoints[1]
	unexpected := second.listen(wire.SettingPort)
	requireIgnored := func() {
		if unexpected.hasConn() {
			f.fail("no connection to a setting host of another group or version", "a connection to %v", second.addr)
		}
	}
	first.listen(wire.SettingPort).acceptChild(func() {
		requireIgnored()
		second.sendMessage(&wire.SettingHostAddress{Addr: second.addr, Group: wire.GroupOff})
		second.sendMessage(&wire.SettingHostAddress{Addr: second.addr}, changeROMVersion)
		second.sendMessage(&wire.SettingHostAddress{Addr: second.addr}, changeDataVersion)
		first.announceParent()
	})
	requireIgnored()
}

func testChildDatagram(f *fixture) {
	e := f.endpoints[0]
	frame := f.encode(&wire.SettingHostAddress{Addr: e.addr})
	fragment := outgoing{frame.data[:len(frame.data)/2], "(a trailing fragment)"}
	e.listen(wire.SettingPort).acceptChild(func() {
		e.sendMessage(&wire.AdvocateDelivery{Addr: e.addr})
		f.endpoints[1].sendDatagram(wire.SettingPort, f.encode(&wire.Hello{}), frame, fragment)
	})
}

func testChildJoinedFrames(f *fixture) {
	s := f.awaitChild()
	s.suspendsHeartbeat.Store(true) // so that both responses are to this write
	s.send(&wire.HeartBeatRequest{}, newDefaultSettings(), &wire.HeartBeatRequest{})
	awaitMessage[*wire.HeartBeatResponse](s.stream, responseTimeout)
	awaitMessage[*wire.HeartBeatResponse](s.stream, responseTimeout)
}

func testChildSplitFrames(f *fixture) {
	s := f.awaitChild()
	s.splitsFrames.Store(true)
	s.send(newDefaultSettings())
	s.requireAlive()
}

func testChildIgnoredFrames(f *fixture) {
	s := f.awaitChild()
	s.suspendsHeartbeat.Store(true)
	s.sendIgnoredFrames(&wire.HeartBeatRequest{}, matchCommand(wire.CmdHeartBeatResponse))
	s.sendFrames(f.encode(newDefaultSettings(), addUnknownMember))
	s.requireAlive()
}

func testChildHeartbeat(f *fixture) {
	s := f.awaitChild()
	s.send(newDefaultSettings())
	s.testHeartbeat(newDefaultSettings())
}

func testChildParentDies(f *fixture) {
	e := f.endpoints[0]
	l := e.listen(wire.SettingPort)
	l.acceptChild(e.announceParent).reset()
	resetAt, instance := time.Now(), f.instance
	f.mayRestart = true
	l.acceptChild(e.announceParent)
	if delay := time.Since(resetAt); f.instance == instance && delay < setting.RetryDelay-f.tolerance() {
		f.warn("the child started over after %v, expected %v", delay.Round(time.Millisecond), setting.RetryDelay)
	}
}

func testChildAdvertise(f *fixture) {
	f.awaitChild().send(newDefaultSettings())
	f.testAdvertise()
}
