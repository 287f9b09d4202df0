package summary_test

import (
	"encoding/csv"
	"encoding/json"
	"io"
	"iter"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/partylinkd/partylinkd/internal/console/summary"
	"github.com/partylinkd/partylinkd/internal/standings"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire"
)

func day(n int) time.Time { return time.Date(2026, 3, n, 20, 0, 0, 0, time.Local) }

func cab(name string, achievement wire.Achievement) record.Member {
	standing := record.Standing{Name: name, Difficulty: wire.DifficultyMaster, Rank: 1, Achievement: achievement}
	return record.Member{Virtual: name == "BOT", Players: []record.Player{{Standing: standing}}}
}

func played(n int, music int32, title string, cabs ...record.Member) record.Party {
	return record.Party{Started: day(n), Music: music, Title: title, Outcome: record.Finished, Final: true,
		Members: cabs}
}

func failed(n int, outcome record.Outcome, reason string, cabs ...record.Member) record.Party {
	return record.Party{Began: day(n), Music: 7, Outcome: outcome, Reason: reason, Members: cabs}
}

var week = []record.Party{
	played(1, 834, "夜の Drive", cab("ＡＬＩＣＥ", 990000), cab("まい", 1005000)),
	played(2, 834, "夜の Drive", cab("ＡＬＩＣＥ", 1001234), cab("BOT", 980000)),
	played(3, 834, "", cab("ＡＬＩＣＥ", 970000), cab("まい", 1005000)),
	failed(4, record.NeverJoined, "no answer"),
	failed(5, record.Broken, "silence", cab("ＡＬＩＣＥ", 1010000)),
	failed(6, record.Broken, "silence", cab("まい", 0)),
}

type writeFunc func(io.Writer, iter.Seq[record.Party], summary.Filter) error

func output(t *testing.T, write writeFunc, filter summary.Filter, parties ...record.Party) string {
	t.Helper()
	var out strings.Builder
	if err := write(&out, slices.Values(parties), filter); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestTables(t *testing.T) {
	want := `Parties (6)
TIME              SONG            OUTCOME       PLAYERS
2026-03-01 20:00  834 夜の Drive  finished      ALICE Master 99.0000%, まい Master 100.5000%
2026-03-02 20:00  834 夜の Drive  finished      ALICE Master 100.1234%, BOT (virtual) Master 98.0000%
2026-03-03 20:00  834             finished      ALICE Master 97.0000%, まい Master 100.5000%
2026-03-04 20:00  7               never joined  ?
2026-03-05 20:00  7               broken        ALICE
2026-03-06 20:00  7               broken        まい

Standings
PLAYER  PARTIES  WINS  LOSSES  DRAWS
まい    2        2     0       0
ALICE   2        0     2       0

Best results
PLAYER  SONG            DIFFICULTY  BEST       PLAYS  SET ON
ALICE   834 夜の Drive  Master      100.1234%  3      2026-03-02 20:00
まい    834 夜の Drive  Master      100.5000%  2      2026-03-01 20:00

What went wrong
TIMES  OUTCOME       REASON
2      broken        silence
1      never joined  no answer
`
	if diff := cmp.Diff(want, output(t, summary.WriteTables, summary.Filter{}, week...)); diff != "" {
		t.Error(diff)
	}
}

func TestPlayerFilterAddsOpponentsAndTrend(t *testing.T) {
	var actual struct {
		Standings, Opponents []standings.Row
		Bests                []summary.Best
	}
	filter := summary.Filter{Player: "alice"}
	if err := json.Unmarshal([]byte(output(t, summary.WriteJSON, filter, week[2], week[0], week[1])), &actual); err != nil {
		t.Fatal(err)
	}
	diff := cmp.Diff([]standings.Row{{Player: "ALICE", Parties: 2, Losses: 2}}, actual.Standings) +
		cmp.Diff([]standings.Row{{Player: "まい", Parties: 2, Losses: 2}}, actual.Opponents) +
		cmp.Diff([]summary.Play{
			{At: day(1), Achievement: 990000}, {At: day(2), Achievement: 1001234}, {At: day(3), Achievement: 970000},
		}, actual.Bests[0].Trend)
	if diff != "" {
		t.Error(diff)
	}
	const expectedRow = "834 夜の Drive  Master      -2.0000%     99.0000%, 100.1234%, 97.0000%\n"
	if tables := output(t, summary.WriteTables, filter, week...); !strings.Contains(tables, expectedRow) {
		t.Errorf("expected %q in:\n%s", expectedRow, tables)
	}
}

func TestStoredStartInYearOneIsNotShown(t *testing.T) {
	party := played(1, 8, "", cab("A", 500000))
	party.Began, party.Started = time.Time{}, time.Time{}.Add(3*time.Second)
	for _, write := range []writeFunc{summary.WriteTables, summary.WriteCSV} {
		out := output(t, write, summary.Filter{}, party)
		if strings.Contains(out, "0001-") || strings.Contains(out, "0000-") || !strings.Contains(out, "finished") {
			t.Errorf("wrote %q", out)
		}
	}
}

func TestALongTitleKeepsTheColumnsInLine(t *testing.T) {
	out := output(t, summary.WriteTables, summary.Filter{}, played(1, 8, strings.Repeat("夜", 30)), played(1, 9, "x"))
	for _, song := range []string{"8 " + strings.Repeat("夜", 18) + "… ", "9 x" + strings.Repeat(" ", 37)} {
		if !strings.Contains(out, "  "+song+"  finished") {
			t.Errorf("want %q in:\n%s", song, out)
		}
	}
}

func TestAFinishedPartyWhoseResultWasMissedIsNoFailureAndNoBest(t *testing.T) {
	out := output(t, summary.WriteTables, summary.Filter{}, failed(1, record.Finished, "", cab("A", 500000)))
	if !strings.HasSuffix(out, "finished  A\n") {
		t.Errorf("got:\n%s", out)
	}
}

func TestFilters(t *testing.T) {
	for filter, want := range map[summary.Filter][3]int{
		{}:                         {6, 2, 2},
		{Since: day(3)}:            {4, 2, 2},
		{Player: " alice"}:         {4, 1, 1},
		{Player: "ALI"}:            {0, 0, 0},
		{Music: "834"}:             {3, 2, 0},
		{Music: "drive"}:           {2, 2, 0},
		{Music: "7", Player: "まい"}: {1, 0, 1},
	} {
		var got struct{ Parties, Bests, Failures []any }
		out := output(t, summary.WriteJSON, filter, week...)
		if err := json.Unmarshal([]byte(out), &got); err != nil || got.Bests == nil || got.Failures == nil {
			t.Fatalf("%v in %s", err, out)
		}
		if counts := [3]int{len(got.Parties), len(got.Bests), len(got.Failures)}; counts != want {
			t.Errorf("%+v gives %v parties, bests and failures; want %v", filter, counts, want)
		}
	}
}

func TestANameStaysTextInASpreadsheet(t *testing.T) {
	for name, want := range map[string]string{
		"ＡＬＩＣＥ": "ALICE", "まい": "まい", `a,"b"`: `a,"b"`, "MARY": "MARY", "": "",
		"＝１＋１": "'=1+1", "+1": "'+1", "-1": "'-1", "@A1": "'@A1", " =1": "' =1", "\t=1": "'\ufffd=1", "A;=1": "A；=1",
		"００７": "'007", "1/2": "'1/2", "TRUE": "'TRUE", "MAR 1": "'MAR 1",
	} {
		out := output(t, summary.WriteCSV, summary.Filter{}, played(1, 834, name, cab(name, 1005000)), week[3], week[4])
		rows, err := csv.NewReader(strings.NewReader(strings.TrimPrefix(out, "\ufeff"))).ReadAll()
		if err != nil || len(rows) != 4 {
			t.Fatalf("%v in %s", err, out)
		}
		if rows[1][7] != want || rows[1][11] != "100.5000" || rows[3][11] != "" {
			t.Errorf("%q gives %q; want %q in it", name, rows[1:], want)
		}
	}
}

func TestTextFromOthersCannotActOnATerminal(t *testing.T) {
	const words = "A\x1b[2J\u009b\u202e\rB"
	for _, write := range []writeFunc{summary.WriteTables, summary.WriteJSON, summary.WriteCSV} {
		out := output(t, write, summary.Filter{}, played(1, 1, words, cab(words, 1)), failed(2, words, words))
		if strings.ContainsAny(out, "\x1b\u009b\u202e\r") {
			t.Errorf("wrote %q", out)
		}
	}
}

func TestParseSince(t *testing.T) {
	zone := time.FixedZone("", 9*3600)
	at := func(day, hour int) time.Time { return time.Date(2026, 3, day, hour, 0, 0, 0, zone) }
	for words, want := range map[string]time.Time{
		"2026-03-04": at(4, 0), " 2026/3/4 ": at(4, 0), "2026-03-04 20:00": at(4, 20),
		"2026-03-04T11:00:00Z": at(4, 20),
		"Today":                at(14, 0), "yesterday": at(13, 0), "7d": at(7, 21), "3h": at(14, 18),
		"03/04/2026": {}, "7": {}, "-3h": {}, "": {},
	} {
		if got, err := summary.ParseSince(words, at(14, 21)); !got.Equal(want) || (err != nil) != want.IsZero() {
			t.Errorf("%q gives %v, %v; want %v", words, got, err, want)
		}
	}
}
