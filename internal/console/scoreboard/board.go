package scoreboard

import (
	"fmt"
	"strings"

	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/partylink"
	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/wire"
)

const barWidth = 20

// board draws a party, a player to a line. The score comes early, since a narrow
// terminal cuts the rest off.
func board(p *partylink.Party, title string) []string {
	lines := []string{fmt.Sprintf("  %s   chain %d   best %d", song(p.Music, title), p.Scores.Chain, p.Scores.MaxChain)}
	for _, r := range cab.ResultOf(p).Players {
		filled := int(min(r.Achievement, wire.MaxAchievement) * barWidth / wire.MaxAchievement)
		note := fmt.Sprintf("%d missed", r.Misses)
		if r.Skipped {
			note = "skipped"
		} else if r.FullCombo != wire.FullComboNone {
			note = r.FullCombo.String()
		}
		lines = append(lines, fmt.Sprintf("  #%d %s %9v %s%s %-9v  %s", r.Rank, text.Pad(r.Name, 2*wire.MaxNameLength),
			r.Achievement, strings.Repeat("█", filled), strings.Repeat("░", barWidth-filled), r.Difficulty, note))
	}
	return lines
}
