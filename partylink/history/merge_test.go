package history_test

import (
	"iter"
	"slices"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/partylink/history"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire"
)

// newRecord returns a two-minute party of ALICE and BOB, as site recorded it.
func newRecord(site string, began time.Duration, alice, bob wire.Achievement) record.Party {
	start := time.Date(2026, 3, 14, 20, 0, 0, 0, time.UTC).Add(began)
	return record.Party{
		Began: start, Ended: start.Add(2 * time.Minute), Music: 834, Outcome: record.Finished, Final: true,
		Members: []record.Member{
			{Site: site, Players: []record.Player{{Name: "ALICE", Achievement: alice}}},
			{Site: site, Players: []record.Player{{Name: "BOB", Achievement: bob}}},
		},
	}
}

func mergeAll(files [][]record.Party) []record.Party {
	var histories []iter.Seq[record.Party]
	for _, file := range files {
		histories = append(histories, slices.Values(file))
	}
	return slices.Collect(history.Merge(histories...))
}

func TestMergeCountsEachPartyOnce(t *testing.T) {
	round := func(site string, began time.Duration) record.Party { return newRecord(site, began, 1010000, 990000) }
	exact := func(site string, began time.Duration) record.Party { return newRecord(site, began, 1001234, 987654) }
	broken := func(site string, began time.Duration) record.Party {
		party := newRecord(site, began, wire.Achievement(len(site)), 0)
		party.Outcome, party.Final = record.Broken, false
		return party
	}
	undated := func(party record.Party) record.Party {
		party.Began, party.Ended = time.Time{}, time.Time{}
		return party
	}
	const second, minute, hour = time.Second, time.Minute, time.Hour
	for name, c := range map[string]struct {
		files                        [][]record.Party
		expectedCount, expectedFinal int
	}{
		"two sites":           {[][]record.Party{{round("a", 0)}, {round("b", second)}}, 1, 1},
		"two sites and a hub": {[][]record.Party{{round("a", 0)}, {round("b", -second)}, {round("hub", 0)}}, 1, 1},
		"decoded twice":       {[][]record.Party{{round("a", 0), broken("a", hour), round("a", 0), broken("a", hour)}}, 2, 1},
		"copy of a file":      {[][]record.Party{{exact("a", 0)}, {exact("a", 0)}}, 1, 1},
		"shared file":         {[][]record.Party{{round("a", 0), round("b", second)}}, 1, 1},
		"rematch at both sites": {
			[][]record.Party{{round("a", 0), round("a", 3*minute)}, {round("b", minute), round("b", 4*minute)}}, 2, 2},
		"rematch at one site":           {[][]record.Party{{exact("a", 0)}, {exact("b", second), exact("b", hour)}}, 2, 2},
		"simultaneous parties on a hub": {[][]record.Party{{round("hub", 0), round("hub", second)}}, 2, 2},
		"round scores on another day":   {[][]record.Party{{round("a", 0)}, {round("a", 24*hour)}}, 2, 2},
		"wrong time zone":               {[][]record.Party{{exact("a", 0)}, {exact("b", 9*hour)}}, 1, 1},
		"other scores":                  {[][]record.Party{{round("a", 0)}, {exact("b", 0)}}, 2, 2},
		"broken at both sites":          {[][]record.Party{{broken("a", 0)}, {broken("bb", second)}}, 1, 0},
		"result at one site":            {[][]record.Party{{broken("a", 0)}, {round("b", second)}}, 1, 1},
		"retry after a failure":         {[][]record.Party{{broken("a", 0), round("a", 5*second)}}, 2, 1},
		"no times": {
			[][]record.Party{{undated(exact("a", 0)), undated(exact("a", 0)), undated(broken("a", 0)), undated(broken("a", 0))}}, 3, 1},
	} {
		merged := mergeAll(c.files)
		finalCount := len(slices.DeleteFunc(slices.Clone(merged), func(p record.Party) bool { return !p.Final }))
		if len(merged) != c.expectedCount || finalCount != c.expectedFinal {
			t.Errorf("%s: %d parties and %d results, expected %d and %d",
				name, len(merged), finalCount, c.expectedCount, c.expectedFinal)
		}
	}
}

func TestMergeOrdersLongHistoriesByTime(t *testing.T) {
	files := make([][]record.Party, 2)
	for i := range 5000 {
		began, score := time.Duration(i)*3*time.Minute, wire.Achievement(i)
		if i%3 != 0 {
			files[0] = append(files[0], newRecord("a", began, score, 0))
		}
		if i%3 != 1 {
			files[1] = append(files[1], newRecord("b", began+time.Second, score, 0))
		}
	}
	merged := mergeAll(files)
	if len(merged) != 5000 {
		t.Fatalf("%d parties, expected 5000", len(merged))
	}
	for i, party := range merged {
		if actual := party.Members[0].Players[0].Achievement; actual != wire.Achievement(i) {
			t.Fatalf("party %d is at index %d", actual, i)
		}
	}
}
