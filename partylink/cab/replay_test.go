package cab_test

import (
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/partylink/cabtest"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire"
)

// runOf returns 20 uneven reports of three notes each, which end at final.
func runOf(final wire.Achievement) (scores []wire.Score) {
	for i := range wire.Achievement(20) {
		scores = append(scores, wire.Score{Achievement: final * (i + 1) * (i + 1) / 400, Combo: 3})
	}
	scores[19].FullCombo = wire.FullComboFCPlus
	return scores
}

func partyOf(name string, final wire.Achievement, edit func(*record.Party, *record.Player)) record.Party {
	player := record.Player{
		Name: name, Difficulty: wire.DifficultyMaster, Achievement: final,
		Reports: record.ReportsOf(runOf(final)),
	}
	party := record.Party{Music: cabtest.Music, Final: true,
		Members: []record.Member{{Players: []record.Player{player}}}}
	if edit != nil {
		edit(&party, &party.Members[0].Players[0])
	}
	return party
}

func replayOf(rival string) *cab.Replay {
	replay := &cab.Replay{Rival: rival}
	replay.Add(partyOf("ＡＬＩＣＥ", 900_001, nil))
	replay.Add(partyOf("ＢＯＢ", 950_002, nil))
	replay.Add(partyOf("ＡＬＩＣＥ", 800_003, nil))
	for _, disqualify := range []func(*record.Party, *record.Player){
		func(p *record.Party, _ *record.Player) { p.Music++ },
		func(p *record.Party, _ *record.Player) { p.Final = false },
		func(p *record.Party, _ *record.Player) { p.Partial = true },
		func(p *record.Party, _ *record.Player) { p.Members[0].Virtual = true },
		func(_ *record.Party, p *record.Player) { p.Difficulty = wire.DifficultyBasic },
		func(_ *record.Party, p *record.Player) { p.Skipped = true },
		func(_ *record.Party, p *record.Player) { p.Reports = "" },
		func(_ *record.Party, p *record.Player) { p.Reports += " x" },
	} {
		replay.Add(partyOf("ＡＬＩＣＥ", 1_000_000, disqualify))
	}
	return replay
}

func TestTheBestRunIsPlayedReportByReport(t *testing.T) {
	for rival, final := range map[string]wire.Achievement{cab.AnyRival: 950_002, "alice": 900_001} {
		onLAN(t, func(t *testing.T, lan *cabtest.LAN) {
			var r race
			host := lan.Host(cab.Config{SongLength: 5 * time.Second, Songs: 1, Players: []cab.Player{person{}},
				WrapGame: r.wrap})
			result := lan.Join(playing(0, replayOf(rival))).AwaitResult()
			host.AwaitExit()
			for i, want := range runOf(final) {
				if got := r.rounds[i][1].Achievement; got != want.Achievement {
					t.Errorf("report %d has %v; want %v", i+1, got, want.Achievement)
				}
			}
			// The run has three times the partner's notes.
			ours := result.Players[1]
			if ours.Name != cab.DefaultName || ours.Achievement != final || ours.FullCombo != wire.FullComboFCPlus ||
				result.MaxChain != 40 {
				t.Errorf("got %+v", result)
			}
		})
	}
}

func TestAReplayEndsWithItsPartner(t *testing.T) {
	for name, test := range map[string]struct {
		partner cab.Config
		want    cab.PlayerResult
	}{
		"a shorter song": {playing(2*time.Second, person{}),
			cab.PlayerResult{Achievement: 950_002, FullCombo: wire.FullComboFCPlus}},
		"a longer song": {playing(9*time.Second, person{}),
			cab.PlayerResult{Achievement: 950_002, FullCombo: wire.FullComboFCPlus}},
		"a skip": {playing(9*time.Second, person{skipAt: 6 * time.Second}),
			cab.PlayerResult{Achievement: 950_002, Skipped: true}},
	} {
		onLAN(t, func(t *testing.T, lan *cabtest.LAN) {
			lan.Host(test.partner)
			guest := lan.Join(playing(0, replayOf(cab.AnyRival)))
			for range 2 {
				got := guest.AwaitResult().Players[1]
				if got.Name, got.Difficulty, got.Rank = "", 0, 0; got != test.want {
					t.Errorf("%s: got %+v", name, got)
				}
			}
		})
	}
}

func TestWithNoRunTheBotPlaysAndSaysSo(t *testing.T) {
	onLAN(t, func(t *testing.T, lan *cabtest.LAN) {
		var log strings.Builder
		replay := replayOf("CAROL")
		replay.Bot, replay.Log = perfect, zerolog.New(&log)
		lan.Host(playing(2*time.Second, person{}))
		if got := lan.Join(playing(0, replay)).AwaitResult().Players[1]; got.Achievement != 1_000_000 {
			t.Errorf("got %+v", got)
		}
		if !strings.Contains(log.String(), "no run to replay") {
			t.Errorf("it said %q", &log)
		}
	})
}

func TestReplaySelectsPartnersOwnBestByDefault(t *testing.T) {
	replay := replayOf("")
	replay.Bot.Target.Achievement = 123_456
	for name, expected := range map[string]wire.Achievement{"ＡＬＩＣＥ": 900_001, "bob": 950_002, "CAROL": 123_456} {
		replay.Seat(wire.Seat{Entry: true, Name: name})
		score := replay.Play(cab.Moment{Music: cabtest.Music, Difficulty: wire.DifficultyMaster, First: true, Last: true})
		if score.Achievement != expected {
			t.Errorf("beside %s it ends at %v, expected %v", name, score.Achievement, expected)
		}
	}
}

func TestRunsFindImprovementsOnOwnBestOnly(t *testing.T) {
	for _, c := range []struct {
		name                      string
		achievement, expectedGain wire.Achievement
	}{{"alice", 910_001, 10_000}, {"ALICE", 900_001, 0}, {"BOB", 910_001, 0}, {"CAROL", 1_000_000, 0}} {
		improvements := replayOf("").FindImprovements(partyOf(c.name, c.achievement, nil))
		if (len(improvements) == 1) != (c.expectedGain > 0) || c.expectedGain > 0 && improvements[0].Gain != c.expectedGain {
			t.Errorf("%+v: improvements are %+v", c, improvements)
		}
	}
}

func TestTargetIsPacedByEarlierRun(t *testing.T) {
	const reportCount, target, partnerFinal = 480, 995_000, 900_000
	var run []wire.Score
	for i := range wire.Achievement(reportCount) {
		run = append(run, wire.Score{Achievement: partnerFinal * (i + 1) / reportCount, Combo: 2})
	}
	var runs cab.Runs
	runs.Add(partyOf("ALICE", partnerFinal, func(_ *record.Party, p *record.Player) { p.Reports = record.ReportsOf(run) }))
	for _, difficulty := range []wire.Difficulty{wire.DifficultyMaster, wire.DifficultyBasic} {
		bot := cab.Bot{Target: cab.Target{Achievement: target}, Pace: &runs}
		moment := cab.Moment{Music: cabtest.Music, Difficulty: difficulty, Following: true}
		for i, partner := range run {
			moment.Clock, moment.Partner, moment.Last = moment.Clock+wire.ReportInterval, partner, i == reportCount-1
			score := bot.Play(moment)
			if step := score.Achievement - moment.Previous.Achievement; step < 0 || step > 2*target/reportCount {
				t.Fatalf("%v: report %d changes the score by %v", difficulty, i+1, step)
			}
			moment.Previous = score
		}
		if moment.Previous.Achievement != target {
			t.Errorf("%v: it ends at %v", difficulty, moment.Previous.Achievement)
		}
	}
}
