package cab

import (
	"time"

	"github.com/partylinkd/partylinkd/wire"
)

// A Player sits in one of a cab's two seats. [Bot] and [Replay] are built in.
// The methods are called from one goroutine and must not block.
type Player interface {
	// Seat describes the player, given the partner's seat. That has no Entry
	// while the cab is alone.
	Seat(partner wire.Seat) wire.Seat
	// Play returns the score of one report interval.
	Play(Moment) wire.Score
}

// A Moment is one report interval of a song.
type Moment struct {
	// Song counts the songs that the cab finished before this one.
	Song int
	// Music and Difficulty name the player's chart.
	Music      int32
	Difficulty wire.Difficulty
	Clock      time.Duration
	// Progress runs from 0 to 1. While Following it is only a guess.
	Progress float64
	// Following is set if the song ends when the partner's does.
	Following   bool
	First, Last bool
	// Previous is the player's own last score, and Partner the best that the
	// host has reported for the other cab.
	Previous, Partner wire.Score
	// Notes is how many notes the player may play now. While Following, or beside
	// a player with an account, these are the notes that the partner has played
	// and the player has not. The cab then reports a full combo only once the partner
	// has finished, and beside an account it cuts a longer combo.
	Notes int
}
