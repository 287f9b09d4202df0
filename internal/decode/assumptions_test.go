package decode

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/wire"
)

func TestVerdicts(t *testing.T) {
	const userType, layouts, achievement, repeat, versions, queue = 0, 1, 2, 3, 4, 5
	from := netip.AddrPortFrom(visitor.Addr, wire.PartyPort)
	hear := func(v *evidence, seconds int64, m wire.Message) {
		e := &Event{At: time.Unix(seconds, 0), From: from, Versions: plain.Versions, Command: m.Command(), Message: m}
		v.addFrame(e)
		v.addDatagram(e, &surveyedLAN{})
		v.addSessionFrame(e, wire.LayoutNew)
	}
	recruits := func(seconds ...int64) func(*evidence) {
		return func(v *evidence) {
			for _, at := range seconds {
				hear(v, at, &wire.StartRecruit{Layout: wire.LayoutNew, StartTicks: 7})
			}
		}
	}
	scores := func(a wire.Achievement) func(*evidence) {
		return func(v *evidence) {
			hear(v, 0, &wire.ClientPlayInfo{Seats: [2]wire.SeatReport{{Achievement: a}}})
		}
	}
	has := func(rom, data wire.Version, own bool) func(*evidence) {
		return func(v *evidence) { v.addFrame(&Event{Versions: wire.Versions{ROM: rom, Data: data}, own: own}) }
	}
	swapped := func(v *evidence) {
		given, listed := visitor, visitor
		given.Seats[0].UserType, listed.Seats[0].Class = 3, 3
		hear(v, 0, &wire.RequestJoin{Mecha: given})
		hear(v, 0, &wire.PartyMemberInfo{Members: [2]wire.MechaInfo{listed}})
	}
	for i, tc := range []struct {
		assumption int
		see        func(*evidence)
		want       Verdict
	}{
		{userType, swapped, Contradicted}, {layouts, swapped, NotSeen},
		{achievement, scores(1_010_000), NotSeen}, {achievement, scores(1_010_001), Confirmed},
		{achievement, scores(2_020_001), Contradicted},
		{repeat, recruits(1, 2, 12), NotSeen}, {repeat, recruits(1, 6, 40), Confirmed},
		{repeat, recruits(1, 40), Contradicted},
		{versions, has(1_057_000, 1_055_026, false), Confirmed},
		{versions, has(1_057_000, 1_056_000, false), Contradicted},
		{versions, has(1_055_001, 1_055_000, false), Contradicted}, {versions, has(1, 2, true), NotSeen},
		{queue, func(v *evidence) { v.addBacklog(5, true) }, NotSeen},
		{queue, func(v *evidence) { v.addBacklog(50, true) }, Confirmed},
		{queue, func(v *evidence) { v.addBacklog(50, false) }, Contradicted},
	} {
		var v evidence
		tc.see(&v)
		if got := v.sum().Assumptions[tc.assumption]; got.Verdict != tc.want {
			t.Errorf("case %d: %+v, want %s", i, got, tc.want)
		}
	}
}

func TestEqualNumbersDoNotShowWhereUserTypeIs(t *testing.T) {
	for userType, want := range []string{"no seat has values", "agrees with the cabs' JSON"} {
		cab := visitor
		cab.Seats[0].UserType = int32(userType)
		roster := &wire.PartyMemberInfo{Members: [2]wire.MechaInfo{cab}}
		session := script{fromGuest(&wire.RequestJoin{Mecha: cab}), fromHost(roster)}
		// Another application's name makes the frames count as a game's.
		file := strings.Replace(string(recordSession(t, session.play)), "partylinkd", "some other", 1)
		got := decode(t, []byte(file), Options{}).Evidence.Assumptions[0]
		if !strings.Contains(got.Evidence, want) {
			t.Errorf("%+v", got)
		}
	}
}
