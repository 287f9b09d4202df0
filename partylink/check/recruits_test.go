package check_test

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/partylink/check"
	"github.com/partylinkd/partylinkd/wire"
)

// A script feeds messages to a session and to the recruits of its LAN.
type script struct {
	session  *check.Session
	recruits check.Recruits
	now      time.Time
	rules    []check.Rule

	recruit wire.RecruitInfo
	request wire.RequestJoin
}

func newScript() *script {
	s := &script{now: time.Unix(1, 0)}
	s.recruit = wire.RecruitInfo{Mecha: wire.MechaInfo{Joined: true, Addr: hostAddr, Music: 834}, Music: 834, StartTicks: 7}
	s.request.Mecha = wire.MechaInfo{Joined: true, Addr: guestAddr, Music: 834}
	s.session = check.NewSession(s.now, hostAddr, guestAddr, func(f check.Finding) {
		if f.Kind == check.Violation {
			s.rules = append(s.rules, f.Rule)
		}
	})
	s.session.Recruits = &s.recruits
	return s
}

func (s *script) newFrame(message wire.Message) check.Frame {
	return check.Frame{Frame: test.Must(wire.NewFrame(versions, message)), At: s.now, From: hostAddr}
}

func (s *script) send(messages ...wire.Message) {
	for _, message := range messages {
		switch frame := s.newFrame(message); {
		case frame.Command.Travels(wire.Broadcast):
			s.recruits.Add(frame, message)
		case frame.Command.Travels(wire.ToHost):
			s.session.FromGuest(frame)
		default:
			s.session.FromHost(frame)
		}
	}
}

func (s *script) join() {
	s.send(&wire.StartRecruit{RecruitInfo: s.recruit}, &wire.ClientState{State: wire.StateRequest}, &s.request,
		&wire.PartyMemberInfo{Members: [2]wire.MechaInfo{s.recruit.Mecha, s.request.Mecha}},
		&wire.JoinResult{Result: wire.JoinSuccess}, &wire.ClientState{State: wire.StateJoined})
}

func (s *script) startParty() {
	s.join()
	s.send(&wire.StartClientState{State: wire.StateToReady})
}

// sendCombos plays a song in which the guest reports the combos. A negative one is a miss.
func (s *script) sendCombos(combos ...int32) {
	s.session.Gap()
	for i, combo := range combos {
		seat := wire.SeatReport{Valid: true, Combo: max(combo, 0), Miss: combo < 0}
		s.send(&wire.ClientPlayInfo{Count: int32(i + 1), Seats: [2]wire.SeatReport{seat}})
	}
	s.send(&wire.ClientState{State: wire.StateFinishPlay})
}

// ignoreFragmentedRequest has the host send a heartbeat, and no response.
func (s *script) ignoreFragmentedRequest(modifyHeartbeat func(*check.Frame)) {
	request, heartbeat := s.newFrame(&s.request), s.newFrame(&wire.HeartBeatRequest{})
	request.Fragmented = true
	modifyHeartbeat(&heartbeat)
	s.session.FromGuest(request)
	s.session.FromHost(heartbeat)
}

func TestSessionRulesReportOnlyWhatFramesProve(t *testing.T) {
	for name, tc := range map[string]struct {
		expected check.Rule
		run      func(*script)
	}{
		"valid join":       {"", (*script).join},
		"other group":      {check.WrongJoin, func(s *script) { s.request.Group = wire.GroupOff; s.join() }},
		"other event mode": {check.WrongJoin, func(s *script) { s.request.EventMode = true; s.join() }},
		"other song":       {check.WrongJoin, func(s *script) { s.request.Mecha.Music++; s.join() }},
		"outdated recruit": {"", func(s *script) { s.recruit.Music++; s.join() }},
		"second Success": {check.WrongJoin, func(s *script) {
			s.join()
			s.send(&s.request, &wire.JoinResult{Result: wire.JoinSuccess})
		}},

		"no FinishRecruit":           {check.MissingFinishRecruit, (*script).startParty},
		"no FinishRecruit and a gap": {"", func(s *script) { s.startParty(); s.session.Gap() }},
		"FinishRecruit after ToReady": {"", func(s *script) {
			s.startParty()
			s.send(&wire.FinishRecruit{RecruitInfo: s.recruit})
		}},
		"lobby server within its delay": {"", func(s *script) { s.recruits.MaxDelay = 10 * time.Second; s.startParty() }},

		"report with a swapped configured address": {check.SwappedAddress, func(s *script) {
			s.request.Mecha.Addr = netip.MustParseAddr("192.168.172.11")
			s.join()
			s.send(&wire.ClientPlayInfo{Addr: netip.MustParseAddr("11.172.168.192")})
		}},
		"guest at the reverse of its host's address": {"", func(s *script) {
			s.request.Mecha.Addr = netip.MustParseAddr("1.0.0.10")
			s.join()
		}},

		"running total":              {check.CumulativeCombo, func(s *script) { s.sendCombos(1, 2, -1, 1, 2, 4, 4, 5, 7, 9) }},
		"chart that gets denser":     {"", func(s *script) { s.sendCombos(1, 2, 3, 4, 5, 6, 7, 8, 9, 0) }},
		"constant combo with misses": {"", func(s *script) { s.sendCombos(slices.Repeat([]int32{-1, 2, 2}, 20)...) }},

		"fragmented request ignored": {check.LostFrame, func(s *script) { s.ignoreFragmentedRequest(func(*check.Frame) {}) }},
		"fragmented request not received": {"", func(s *script) {
			s.ignoreFragmentedRequest(func(f *check.Frame) { f.Unacknowledged = true })
		}},
		"fragmented request of another version": {"", func(s *script) {
			s.ignoreFragmentedRequest(func(f *check.Frame) { f.Versions.Data++ })
		}},
	} {
		s := newScript()
		tc.run(s)
		s.session.End(s.now.Add(5 * time.Second))
		if len(s.rules) > 1 || append(s.rules, "")[0] != tc.expected {
			t.Errorf("%s: violations are %v, expected %q", name, s.rules, tc.expected)
		}
	}
}
