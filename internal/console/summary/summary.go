// Package summary reports on histories: their parties, the standings, each player's
// best by chart, and what went wrong how often.
package summary

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/partylinkd/partylinkd/internal/standings"
	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire"
)

// A Best is one person's highest result on one chart.
type Best struct {
	Name        string           `json:"name"`
	Music       int32            `json:"music"`
	Title       string           `json:"title,omitempty"`
	Difficulty  wire.Difficulty  `json:"difficulty"`
	Achievement wire.Achievement `json:"achievement"`
	FullCombo   wire.FullCombo   `json:"full_combo"`
	At          time.Time        `json:"time,omitzero"`
	Plays       int              `json:"plays"`
	// Trend has each play that was not skipped, oldest first. It is set only with [Filter.Player].
	Trend []Play `json:"trend,omitempty"`
}

// A Play is one result on a chart.
type Play struct {
	At          time.Time        `json:"time,omitzero"`
	Achievement wire.Achievement `json:"achievement"`
}

// A Failure is one way in which parties ended without a result.
type Failure struct {
	Outcome record.Outcome `json:"outcome"`
	Reason  string         `json:"reason"`
	Count   int            `json:"count"`
}

// A report has the sorted totals of the parties that a [Filter] admits. No slice is nil.
type report struct {
	standings []standings.Row
	// opponents has the wins and losses of [Filter.Player] against the player of each row.
	opponents []standings.Row
	bests     []*Best
	failures  []Failure
}

type bestKey struct {
	name       string
	music      int32
	difficulty wire.Difficulty
}

type totals struct {
	filter               Filter
	standings, opponents standings.Table
	bests                map[bestKey]*Best
	failureCounts        map[Failure]int // by outcome and reason
}

// buildReport passes each party that filter admits to visit, and adds them up.
func buildReport(parties iter.Seq[record.Party], filter Filter, visit func(*record.Party)) report {
	t := totals{filter: filter, bests: make(map[bestKey]*Best), failureCounts: make(map[Failure]int)}
	for party := range filter.apply(parties) {
		visit(&party)
		t.addParty(&party)
	}
	rows := slices.DeleteFunc(t.standings.Rows(), func(row standings.Row) bool { return !filter.admitsName(row.Player) })
	return report{standings: rows, opponents: t.opponents.Rows(), bests: t.listBests(), failures: t.listFailures()}
}

func (t *totals) addParty(party *record.Party) {
	if !party.Final {
		if party.Outcome != record.Finished { // a capture may lack the result of one that did
			t.failureCounts[Failure{Outcome: party.Outcome, Reason: party.Reason}]++
		}
		return
	}
	t.standings.Add(party)
	if t.filter.Player != "" {
		t.opponents.AddOpponents(party, t.filter.Player)
	}
	for member, player := range party.Players() {
		if !member.Virtual && t.filter.admitsName(player.Name) {
			t.addPlay(party, player)
		}
	}
}

func (t *totals) addPlay(party *record.Party, player *record.Player) {
	key := bestKey{text.FoldName(player.Name), party.Music, player.Difficulty}
	best := t.bests[key]
	if best == nil {
		best = &Best{Name: key.name, Music: key.music, Difficulty: key.difficulty}
		t.bests[key] = best
	}
	best.Plays, best.Title = best.Plays+1, cmp.Or(party.Title, best.Title)
	if best.Plays == 1 || player.Achievement > best.Achievement {
		best.Achievement, best.FullCombo, best.At = player.Achievement, player.FullCombo, timeOf(party)
	}
	if t.filter.Player != "" && !player.Skipped {
		best.Trend = append(best.Trend, Play{timeOf(party), player.Achievement})
	}
}

func (t *totals) listBests() []*Best {
	bests := slices.AppendSeq([]*Best{}, maps.Values(t.bests))
	slices.SortFunc(bests, func(a, b *Best) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), cmp.Compare(a.Music, b.Music),
			cmp.Compare(a.Difficulty, b.Difficulty))
	})
	for _, best := range bests {
		slices.SortStableFunc(best.Trend, func(a, b Play) int { return a.At.Compare(b.At) })
	}
	return bests
}

func (t *totals) listFailures() []Failure {
	failures := []Failure{}
	for failure, count := range t.failureCounts {
		failure.Count = count
		failures = append(failures, failure)
	}
	slices.SortFunc(failures, func(a, b Failure) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Outcome, b.Outcome))
	})
	return failures
}

// timeOf returns when a party's song started, or else when the party began. It is
// zero if unknown. A stored party without times may have a start early in year 1.
func timeOf(party *record.Party) time.Time {
	if party.Started.UTC().Year() == 1 {
		return party.Began
	}
	return party.Started
}

// formatTime returns at in the local time zone, or "" if it is zero.
func formatTime(at time.Time, layout string) string {
	if at.IsZero() {
		return ""
	}
	return at.Local().Format(layout)
}
