// Package standings counts each person's wins and losses over a series of parties.
package standings

import (
	"cmp"
	"slices"
	"strings"

	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire"
)

// A Row is one person's record. Parties is the sum of the other three counts.
type Row struct {
	Player  string `json:"player"`
	Parties int    `json:"parties"`
	Wins    int    `json:"wins"`
	Losses  int    `json:"losses"`
	Draws   int    `json:"draws"`
}

// A Table has a row for each name. The zero value is empty.
type Table struct {
	// Limit, if positive, is the capacity. Further names are not counted.
	Limit int

	rows map[string]*Row
}

// A result is one person's achievement in one party.
type result struct {
	name        string
	achievement wire.Achievement
}

// listResults returns the results of the named people in party. It returns nil for a
// party without a result.
func listResults(party *record.Party) (results []result) {
	for member, player := range party.Players() {
		if party.Final && !member.Virtual && player.Name != "" {
			results = append(results, result{text.FoldName(player.Name), player.Achievement})
		}
	}
	return results
}

// Add counts a party of at least two people. The highest achievement wins, a
// shared highest one is a draw, and every other one loses.
func (t *Table) Add(party *record.Party) {
	results := listResults(party)
	if len(results) < 2 {
		return
	}
	slices.SortFunc(results, func(a, b result) int { return cmp.Compare(b.achievement, a.achievement) })
	t.count(results[0].name, results[0].achievement, results[1].achievement)
	for _, r := range results[1:] {
		t.count(r.name, r.achievement, results[0].achievement)
	}
}

// AddOpponents counts the result of the person playerName against each other person in
// party, in the row of that opponent. Case and width of playerName do not matter.
func (t *Table) AddOpponents(party *record.Party, playerName string) {
	isPlayer := func(r result) bool { return text.NameKey(r.name) == text.NameKey(playerName) }
	results := listResults(party)
	index := slices.IndexFunc(results, isPlayer)
	if index < 0 {
		return
	}
	for _, opponent := range results {
		if !isPlayer(opponent) {
			t.count(opponent.name, results[index].achievement, opponent.achievement)
		}
	}
}

func (t *Table) count(name string, achievement, opposing wire.Achievement) {
	if t.rows == nil {
		t.rows = make(map[string]*Row)
	}
	row := t.rows[name]
	if row == nil {
		if t.Limit > 0 && len(t.rows) >= t.Limit {
			return
		}
		row = &Row{Player: name}
		t.rows[name] = row
	}
	row.Parties++
	switch {
	case achievement > opposing:
		row.Wins++
	case achievement < opposing:
		row.Losses++
	default:
		row.Draws++
	}
}

// Rows returns a copy of the rows, by most wins, then fewest losses, then name. It is never nil.
func (t *Table) Rows() []Row {
	rows := make([]Row, 0, len(t.rows))
	for _, row := range t.rows {
		rows = append(rows, *row)
	}
	slices.SortFunc(rows, func(a, b Row) int {
		return cmp.Or(cmp.Compare(b.Wins, a.Wins), cmp.Compare(a.Losses, b.Losses), strings.Compare(a.Player, b.Player))
	})
	return rows
}
