package summary

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/partylinkd/partylinkd/internal/standings"
	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire"
)

// maxColumn keeps one long title from pushing every row off the screen.
const maxColumn = 40

// maxTrendPlays is how many plays of a chart the table of trends lists.
const maxTrendPlays = 5

func formatMinutes(at time.Time) string { return cmp.Or(formatTime(at, "2006-01-02 15:04"), "unknown") }

// WriteTables writes the summary for people, with times in the local zone.
func WriteTables(w io.Writer, parties iter.Seq[record.Party], filter Filter) error {
	var listed table
	totals := buildReport(parties, filter, func(p *record.Party) {
		listed.add(formatMinutes(timeOf(p)), song(p.Music, p.Title), outcome(p), players(p))
	})
	out := bufio.NewWriter(w)
	if len(listed) == 0 {
		out.WriteString("No party was found.\n")
	}
	listed.write(out, fmt.Sprintf("Parties (%d)", len(listed)), "TIME", "SONG", "OUTCOME", "PLAYERS")
	tabulateStandings(totals.standings).write(out, "\nStandings", "PLAYER", "PARTIES", "WINS", "LOSSES", "DRAWS")
	tabulateStandings(totals.opponents).write(out, "\nAgainst each opponent",
		"OPPONENT", "PARTIES", "WINS", "LOSSES", "DRAWS")
	tabulateBests(totals.bests).write(out, "\nBest results", "PLAYER", "SONG", "DIFFICULTY", "BEST", "PLAYS", "SET ON")
	tabulateTrends(totals.bests).write(out, "\nTrend on each chart", "SONG", "DIFFICULTY", "SINCE FIRST", "LATEST PLAYS")
	tabulateFailures(totals.failures).write(out, "\nWhat went wrong", "TIMES", "OUTCOME", "REASON")
	return out.Flush()
}

func tabulateStandings(rows []standings.Row) (t table) {
	for _, r := range rows {
		t.add(r.Player, strconv.Itoa(r.Parties), strconv.Itoa(r.Wins), strconv.Itoa(r.Losses), strconv.Itoa(r.Draws))
	}
	return t
}

func tabulateBests(bests []*Best) (t table) {
	for _, b := range bests {
		fullCombo := ""
		if b.FullCombo != wire.FullComboNone {
			fullCombo = " " + b.FullCombo.String()
		}
		t.add(name(b.Name, false), song(b.Music, b.Title), b.Difficulty.String(),
			fmt.Sprintf("%9v%s", b.Achievement, fullCombo), strconv.Itoa(b.Plays), formatMinutes(b.At))
	}
	return t
}

// tabulateTrends leaves out charts that were played once.
func tabulateTrends(bests []*Best) (t table) {
	for _, b := range bests {
		if len(b.Trend) < 2 {
			continue
		}
		var latest []string
		for _, play := range b.Trend[max(len(b.Trend)-maxTrendPlays, 0):] {
			latest = append(latest, play.Achievement.String())
		}
		sign, change := "+", b.Trend[len(b.Trend)-1].Achievement-b.Trend[0].Achievement
		if change < 0 {
			sign, change = "-", -change
		}
		t.add(song(b.Music, b.Title), b.Difficulty.String(), sign+change.String(), strings.Join(latest, ", "))
	}
	return t
}

func tabulateFailures(failures []Failure) (t table) {
	for _, f := range failures {
		t.add(strconv.Itoa(f.Count), outcome(&record.Party{Outcome: f.Outcome}), f.Reason)
	}
	return t
}

func song(music int32, title string) string {
	if music == 0 {
		return "?"
	}
	return strings.TrimSpace(strconv.Itoa(int(music)) + " " + title)
}

func outcome(p *record.Party) string {
	if p.Final {
		return string(record.Finished)
	}
	return strings.ReplaceAll(string(p.Outcome), "_", " ")
}

func name(name string, virtual bool) string {
	name = cmp.Or(text.FoldName(name), "?")
	if virtual {
		return name + " (virtual)"
	}
	return name
}

func players(p *record.Party) string {
	var all []string
	for member, player := range p.Players() {
		entry := name(player.Name, member.Virtual)
		if p.Final {
			entry += " " + player.Difficulty.String() + " " + player.Achievement.String()
		}
		if player.Skipped {
			entry += " skipped"
		}
		all = append(all, entry)
	}
	return cmp.Or(strings.Join(all, ", "), "?")
}

// A table is the rows of one section, without the headings.
type table [][]string

func (t *table) add(cells ...string) { *t = append(*t, cells) }

func (t table) write(out *bufio.Writer, title string, headings ...string) {
	if len(t) > 0 {
		out.WriteString(title + "\n")
		text.Table{Rows: append(table{headings}, t...), MaxWidth: maxColumn}.Write(out)
	}
}
