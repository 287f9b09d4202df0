package summary

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/csv"
	"io"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/partylink/record"
)

// WriteJSON writes the summary as one object, with the members "parties", "standings",
// "bests" and "failures", and with filter.Player also "opponents". It holds one party at a time.
func WriteJSON(w io.Writer, parties iter.Seq[record.Party], filter Filter) (err error) {
	out := bufio.NewWriter(w)
	var encoded bytes.Buffer
	write := func(before string, value any) {
		encoded.Reset()
		err = cmp.Or(err, text.WriteJSON(&encoded, value))
		out.WriteString(before)
		out.Write(bytes.TrimSpace(encoded.Bytes()))
	}
	out.WriteString(`{"parties":[`)
	separator := "\n"
	totals := buildReport(parties, filter, func(p *record.Party) {
		write(separator, p)
		separator = ",\n"
	})
	write("],\n\"standings\":", totals.standings)
	if filter.Player != "" {
		write(",\n\"opponents\":", totals.opponents)
	}
	write(",\n\"bests\":", totals.bests)
	write(",\n\"failures\":", totals.failures)
	out.WriteString("}\n")
	return cmp.Or(err, out.Flush())
}

// WriteCSV writes a row for each player of each party, with times in the local zone.
func WriteCSV(w io.Writer, parties iter.Seq[record.Party], filter Filter) error {
	buffered := bufio.NewWriter(w)
	buffered.WriteString("\ufeff") // without which Excel does not read UTF-8
	out := csv.NewWriter(buffered)
	out.Write([]string{
		"party", "time", "music", "title", "outcome", "reason",
		"site", "player", "virtual", "difficulty", "rank", "achievement", "misses", "full_combo", "skipped",
	})
	number := 0
	for p := range filter.apply(parties) {
		number++
		row := []string{
			strconv.Itoa(number), formatTime(timeOf(&p), time.DateTime), strconv.Itoa(int(p.Music)),
			text.EscapeCell(p.Title), text.EscapeCell(outcome(&p)), text.EscapeCell(p.Reason),
		}
		seated := false
		for member, player := range p.Players() {
			seated = true
			cells := append(row, text.EscapeCell(member.Site), text.EscapeCell(text.FoldName(player.Name)),
				strconv.FormatBool(member.Virtual), player.Difficulty.String())
			out.Write(append(cells, resultCells(&p, player)...))
		}
		if !seated {
			out.Write(append(row, make([]string, 9)...))
		}
	}
	out.Flush()
	return cmp.Or(out.Error(), buffered.Flush())
}

// resultCells are empty without a result, so that no average counts half a song.
func resultCells(p *record.Party, player *record.Player) []string {
	if !p.Final {
		return make([]string, 5)
	}
	return []string{
		strconv.Itoa(player.Rank), strings.TrimSuffix(player.Achievement.String(), "%"),
		strconv.Itoa(int(player.Misses)), player.FullCombo.String(), strconv.FormatBool(player.Skipped),
	}
}
