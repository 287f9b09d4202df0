package cab

import (
	"github.com/partylinkd/partylinkd/partylink"
	"github.com/partylinkd/partylinkd/wire"
)

// maxNotes is far more than a chart has in one report. It bounds the work that a
// partner can ask for.
const maxNotes = 1000

// A partner is what a game has seen of the other cab in one song.
type partner struct {
	// seat is its first player, whose difficulty and notes the cab follows.
	seat  wire.Seat
	notes int // that player's so far, or fewer
	best  wire.Score

	hasAccount, skipped, finished bool
	// settled is set once a merge after its finish has left its scores as they were.
	settled bool

	scores  [2]wire.Score
	history [10]wire.ChainLink
}

func (o *partner) observe(p *partylink.Party) {
	member, ok := p.Partner()
	if !ok {
		*o = partner{}
		return
	}
	seats, ranked := &p.Members[member].Seats, &p.Scores.Members[member].Seats
	scores, first := [2]wire.Score{ranked[0].Score, ranked[1].Score}, 0
	if !seats[0].Entry {
		first = 1
	}
	// The host repeats a report until the next one comes, and only a change
	// tells them apart. A note that is hit changes the achievement.
	if scores[first] != o.scores[first] {
		o.notes += min(notesIn(scores[first], o.scores[first]), maxNotes)
	}
	if o.best = scores[0]; scores[1].Achievement > scores[0].Achievement {
		o.best = scores[1]
	}
	o.seat, o.hasAccount = seats[first], hasAccount(seats)
	o.skipped, o.finished = skipped(p, member), p.States[member] == wire.StateFinishPlay
	if p.Scores.History != o.history {
		o.settled = o.finished && scores == o.scores
	}
	o.scores, o.history = scores, p.Scores.History
}

// notesAt returns how many notes a chart of the song surely has so far. Each
// step down in difficulty is taken to halve them.
func (o *partner) notesAt(difficulty wire.Difficulty) int {
	return o.notes >> max(o.seat.Difficulty-difficulty, 0)
}

func hasAccount(seats *[2]wire.Seat) bool {
	return seats[0].UserID.IsReal() || seats[1].UserID.IsReal()
}

// notesIn returns how many notes a report proves. A miss hides those before it.
func notesIn(report, before wire.Score) int {
	return int(report.Combo) + int(max(report.MissCount-before.MissCount, 0))
}

// skipped reports whether all players of a cab have skipped the track.
func skipped(p *partylink.Party, member int) bool {
	seats, scores := &p.Members[member].Seats, &p.Scores.Members[member].Seats
	return (seats[0].Entry || seats[1].Entry) &&
		(!seats[0].Entry || scores[0].GameOver) && (!seats[1].Entry || scores[1].GameOver)
}
