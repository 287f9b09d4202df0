package daemon

import (
	"cmp"

	"github.com/partylinkd/partylinkd/internal/config"
	"github.com/partylinkd/partylinkd/partylink/cab"
)

// PlayerOptions describe the players of a virtual cab.
type PlayerOptions struct {
	// First is the first player. The second differs only in name and seed.
	First      cab.Bot
	SecondName string
	// Seats is 1 or 2. Zero means 2 if SecondName is set, and 1 otherwise.
	Seats int
	// ReplayFile is a history whose runs the first player replays. ReplayPlayer is
	// [cab.Replay.Rival].
	ReplayFile, ReplayPlayer string
}

func (o PlayerOptions) validate() error {
	switch {
	case o.ReplayPlayer != "" && o.ReplayFile == "":
		return config.NewError("--replay-player has no effect without --replay FILE: add that, or leave it out",
			"replay-player")
	case o.Seats == 1 && o.SecondName != "":
		return config.NewError("--name2 names a second player, and --seats 1 has none: leave one of them out",
			"name2", "seats")
	}
	return nil
}

func (o PlayerOptions) newPlayers(first cab.Bot) []cab.Player {
	if o.Seats < 2 && o.SecondName == "" {
		return []cab.Player{first}
	}
	second := first
	second.Name, second.Seed = cmp.Or(o.SecondName, cab.DefaultName+"2"), ^first.Seed
	return []cab.Player{first, second}
}
