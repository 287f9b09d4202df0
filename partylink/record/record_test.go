package record_test

import (
	"encoding/json"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire"
)

var (
	noon  = time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)
	host  = cabAt("10.0.0.1", "Ace")
	guest = cabAt("10.0.0.2", "Bee")

	join    = &wire.RequestJoin{Mecha: guest}
	roster  = &wire.PartyMemberInfo{Members: [2]wire.MechaInfo{host, guest}}
	welcome = &wire.JoinResult{Result: wire.JoinSuccess}
	result  = &wire.StartClientState{State: wire.StateResult}
)

func cabAt(addr, name string) wire.MechaInfo {
	return wire.MechaInfo{Joined: true, Addr: netip.MustParseAddr(addr), Music: 834, Seats: [2]wire.Seat{
		{Entry: true, UserID: 10420007, Name: name, Difficulty: wire.DifficultyMaster, Rating: 14021},
	}}
}

func merged(packet int32, ofHost, ofGuest wire.Score) *wire.PartyPlayInfo {
	info := &wire.PartyPlayInfo{History: [10]wire.ChainLink{{Packet: packet}}}
	for i, score := range []wire.Score{ofHost, ofGuest} {
		info.Members[i].Addr = roster.Members[i].Addr
		info.Members[i].Seats[0] = wire.RankedScore{Rank: uint8(i + 1), Score: score}
	}
	return info
}

func frameOf(t testing.TB, m wire.Message) wire.Frame {
	frame, err := wire.NewFrame(wire.Versions{}, m)
	if err != nil {
		t.Fatal(err)
	}
	return frame
}

// track gives a tracker one frame a second.
func track(t testing.TB, messages ...wire.Message) *record.Tracker {
	var tracker record.Tracker
	for i, m := range messages {
		tracker.AddFrame(noon.Add(time.Duration(i)*time.Second), frameOf(t, m))
	}
	return &tracker
}

func TestAWholeParty(t *testing.T) {
	first, missed := wire.Score{Achievement: 500, Combo: 3},
		wire.Score{Achievement: 700, Combo: 1, MissCount: 1, Miss: true}
	last := wire.Score{Achievement: 900, Combo: 2, FullCombo: wire.FullComboAP}
	final := merged(44, last, missed)
	final.CalcStatus, final.MaxChain = wire.CalcFinal, 6
	got := track(t, join, roster, welcome, &wire.StartPlay{},
		merged(41, first, first),
		merged(42, first, missed), // the host had no report for this round
		merged(44, last, missed),  // one round was not passed on
		final, final, result, &wire.ClientState{State: wire.StateWait},
	).Party()

	want := record.Party{
		Began: noon, Started: noon.Add(4 * time.Second), Ended: noon.Add(9 * time.Second),
		Music: 834, Outcome: record.Finished, Final: true, MaxChain: 6,
		Members: []record.Member{
			{Addr: host.Addr, Players: []record.Player{{
				Rating: 14021, Reports: "500,3 0 0 400,2,0,3",
				Name: "Ace", Difficulty: wire.DifficultyMaster,
				Rank: 1, Achievement: 900, FullCombo: wire.FullComboAP,
			}}},
			{Addr: guest.Addr, Players: []record.Player{{
				Rating: 14021, Reports: "500,3 200,1,1 0 0",
				Name: "Bee", Difficulty: wire.DifficultyMaster,
				Rank: 2, Achievement: 700, Misses: 1,
			}}},
		},
	}
	addresses := cmpopts.EquateComparable(netip.Addr{})
	if diff := cmp.Diff(want, got, addresses); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	line, _ := json.Marshal(got)
	var read record.Party
	if err := json.Unmarshal(line, &read); err != nil || !cmp.Equal(got, read, addresses) ||
		strings.Contains(string(line), "10420007") {
		t.Errorf("%v: %s", err, line)
	}
}

func TestOutcomes(t *testing.T) {
	enters := func(state wire.ClientStateID) wire.Message { return &wire.ClientState{State: state} }
	stuck := &wire.PartyMemberState{States: [2]wire.ClientStateID{wire.StateReady, wire.StateBeginPlay}}
	for _, test := range []struct {
		messages []wire.Message
		outcome  record.Outcome
		cause    record.Cause // without the player
	}{
		{nil, record.NeverJoined, record.Cause{Code: record.NoHeartbeat, Role: record.Host, Stage: record.NoJoinRequest}},
		{[]wire.Message{join}, record.NeverJoined,
			record.Cause{Code: record.NoHeartbeat, Role: record.Host, Stage: record.NoJoinResponse}},
		{[]wire.Message{join, &wire.JoinResult{Result: wire.JoinFull}, enters(wire.StateWait)}, record.Refused,
			record.Cause{Code: record.JoinRejected, Role: record.Host, Detail: "Full"}},
		{[]wire.Message{join, welcome, enters(wire.StateJoined), enters(wire.StateWait)}, record.Left,
			record.Cause{Code: record.MemberLeft, Role: record.Guest, State: wire.StateJoined}},
		{[]wire.Message{join, welcome, enters(wire.StatePlay), &wire.Kick{}, enters(wire.StateDisconnected)},
			record.Kicked, record.Cause{Code: record.HostKicked, Role: record.Host, State: wire.StatePlay}},
		{[]wire.Message{join, welcome, enters(wire.StateBeginPlay), stuck}, record.Broken,
			record.Cause{Code: record.NoHeartbeat, Role: record.Host, State: wire.StateReady}},
		{[]wire.Message{join, welcome, enters(wire.StateResult)}, record.Finished, record.Cause{}},
	} {
		tracker := track(t, test.messages...)
		tracker.Cut(noon, record.Broken, record.Cause{Code: record.NoHeartbeat, Role: record.Host})
		got := tracker.Party()
		got.Cause.Player = ""
		if got.Outcome != test.outcome || got.Cause != test.cause {
			t.Errorf("got %s: %v, expected %s: %v", got.Outcome, got.Cause, test.outcome, test.cause)
		}
	}
}

func TestTheCabsOwnWordsStandInForAnUnreadableRoster(t *testing.T) {
	tracker := track(t, &wire.StartRecruit{Mecha: host}, join)
	tracker.AddFrame(noon, wire.Frame{Command: wire.CmdPartyMemberInfo, Body: make([]byte, 300)})
	var names []string
	for _, player := range new(tracker.Party()).Players() {
		names = append(names, player.Name)
	}
	if !slices.Equal(names, []string{"Ace", "Bee"}) {
		t.Errorf("players: %q", names)
	}
}

func TestValuesOfAnUnknownBuildLeaveARecordThatReadsBack(t *testing.T) {
	odd := *roster
	odd.Members[0].Seats[0].Difficulty, odd.Members[0].Seats[0].Name = 10, "\xff"
	var tracker record.Tracker
	tracker.Add(noon, &odd)
	tracker.Add(noon, merged(1, wire.Score{Achievement: 5}, wire.Score{}))
	tracker.Add(noon, merged(2, wire.Score{FullCombo: 9}, wire.Score{}))
	line, _ := json.Marshal(tracker.Party())
	var read record.Party
	if err := json.Unmarshal(line, &read); err != nil || read.Members[0].Players[0].Reports != "5" {
		t.Errorf("%v: %s", err, line)
	}
}

func TestAnEndHiddenByAGapIsUnknown(t *testing.T) {
	for want, after := range map[record.Outcome][]wire.ClientStateID{
		record.Unknown: {wire.StateWait}, record.Left: {wire.StatePlay, wire.StateWait},
	} {
		tracker := track(t, join, welcome)
		tracker.Gap()
		for _, state := range after {
			tracker.Add(noon, &wire.ClientState{State: state})
		}
		if got := tracker.Party(); got.Outcome != want || !got.Partial {
			t.Errorf("%+v, want %s", got, want)
		}
	}
}

func TestAnEndlessSongIsBoundedAndEndsInItsLastScore(t *testing.T) {
	tracker := track(t, roster)
	const rounds = 10_000
	for i := range int32(rounds) {
		score := wire.Score{Achievement: wire.Achievement(i + 1)}
		tracker.Add(noon, merged(i+1, score, score))
	}
	reports := tracker.Party().Members[0].Players[0].Reports
	if scores := slices.Collect(reports.All()); len(scores) > rounds/2 || scores[len(scores)-1].Achievement != rounds {
		t.Errorf("%d reports, ending in %+v", len(scores), scores[len(scores)-1])
	}
}

func TestReportsKeepEveryScore(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		var scores []wire.Score
		var misses int32
		for range rapid.IntRange(0, 20).Draw(r, "length") {
			missed := rapid.Int32Range(0, 2).Draw(r, "missed")
			misses += missed
			scores = append(scores, wire.Score{
				Achievement: wire.Achievement(rapid.Int32Range(0, 2_020_000).Draw(r, "achievement")),
				Combo:       rapid.Int32Min(0).Draw(r, "combo"), MissCount: misses, Miss: missed > 0,
				GameOver:  rapid.Bool().Draw(r, "skipped"),
				FullCombo: wire.FullCombo(rapid.Int32Range(0, 4).Draw(r, "grade")),
			})
		}
		reports := record.ReportsOf(scores)
		if got := slices.Collect(reports.All()); !slices.Equal(got, scores) || reports.Len() != len(scores) ||
			reports.Check() != nil {
			r.Fatalf("%q gives %+v", reports, got)
		}
	})
}

func TestDamagedReportsAreRefused(t *testing.T) {
	for _, reports := range []record.Reports{"x", "1  2", "1,", "-1", "2020001", "1,-1", "0,0,0,5", "0,0,0,0,2",
		"0,0,0,0,0,0", "1 2147483647"} {
		if reports.Check() == nil {
			t.Errorf("%q passes", reports)
		}
	}
}

func BenchmarkAddFrame(b *testing.B) {
	var song []wire.Frame
	for i := range int32(600) {
		score := wire.Score{Achievement: wire.Achievement(1675 * i), Combo: 3}
		song = append(song, frameOf(b, merged(i+1, score, score)))
	}
	for name, skip := range map[string]bool{"reports": false, "no reports": true} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			var tracker record.Tracker
			for i := 0; b.Loop(); i = (i + 1) % len(song) {
				if i == 0 {
					tracker = record.Tracker{SkipReports: skip}
					tracker.Add(noon, roster)
				}
				tracker.AddFrame(noon, song[i])
			}
		})
	}
}
