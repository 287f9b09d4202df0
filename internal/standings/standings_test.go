package standings_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/partylinkd/partylinkd/internal/standings"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire"
)

type scores = map[string]wire.Achievement

func newParty(results scores) *record.Party {
	party := &record.Party{Final: true}
	for name, achievement := range results {
		party.Members = append(party.Members,
			record.Member{Virtual: name == "BOT", Players: []record.Player{{Name: name, Achievement: achievement}}})
	}
	return party
}

func TestTableCountsPeopleOnly(t *testing.T) {
	unfinished := newParty(scores{"A": 9, "B": 1})
	unfinished.Final = false
	var table, opponents standings.Table
	for _, party := range []*record.Party{
		newParty(scores{"Ａ": 2, "B": 1}),
		newParty(scores{"A": 5, "B": 5, "C": 1}),
		newParty(scores{"A": 1, "B": 2, "C": 3, "BOT": 9}),
		newParty(scores{"A": 2, "BOT": 1}),
		unfinished,
	} {
		table.Add(party)
		opponents.AddOpponents(party, "a")
	}
	expected := []standings.Row{
		{Player: "A", Parties: 3, Wins: 1, Losses: 1, Draws: 1},
		{Player: "C", Parties: 2, Wins: 1, Losses: 1},
		{Player: "B", Parties: 3, Losses: 2, Draws: 1},
	}
	if diff := cmp.Diff(expected, table.Rows()); diff != "" {
		t.Error("standings:", diff)
	}
	expected = []standings.Row{
		{Player: "B", Parties: 3, Wins: 1, Losses: 1, Draws: 1}, {Player: "C", Parties: 2, Wins: 1, Losses: 1},
	}
	if diff := cmp.Diff(expected, opponents.Rows()); diff != "" {
		t.Error("opponents:", diff)
	}
}

func TestTableKeepsCountingKnownNamesAtLimit(t *testing.T) {
	table := standings.Table{Limit: 2}
	table.Add(newParty(scores{"A": 2, "B": 1}))
	table.Add(newParty(scores{"A": 2, "C": 1}))
	if rows := table.Rows(); len(rows) != 2 || rows[0].Wins != 2 {
		t.Errorf("rows are %+v", rows)
	}
}
