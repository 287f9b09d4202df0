package cab

import (
	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/partylink"
	"github.com/partylinkd/partylinkd/partylink/record"
)

// A Result is the scores of a party, reduced to what all its cabs must agree on
// even across a bridge. It compares with go-cmp and no options.
type Result struct {
	Music     int32          `json:"music"`
	Players   []PlayerResult `json:"players"` // in order of member, then of seat
	MaxChain  int32          `json:"max_chain"`
	FullChain bool           `json:"full_chain"`
}

// A PlayerResult is one player's line of a [Result], with the name in ordinary
// width, as one types it.
type PlayerResult = record.Standing

// ResultOf returns the scores of a party as they stand.
func ResultOf(p *partylink.Party) Result {
	party := record.Of(p.Members, p.States, &p.Scores)
	result := Result{Music: p.Music, MaxChain: party.MaxChain, FullChain: party.FullChain}
	for _, player := range party.Players() {
		player.Name = text.FoldName(player.Name)
		result.Players = append(result.Players, player.Standing)
	}
	return result
}
