package cab

import (
	"cmp"
	"time"

	"github.com/partylinkd/partylinkd/partylink"
	"github.com/partylinkd/partylinkd/wire"
)

// FollowLimit ends a song whose partner does not.
const FollowLimit = 5 * time.Minute

// settleLimit is how long the cab plays on to learn a finished partner's score.
const settleLimit = 2 * time.Second

// screenTimes is how long the cab shows each screen that a person would see.
var screenTimes = map[wire.ClientStateID]time.Duration{
	wire.StateJoined:       300 * time.Millisecond,
	wire.StateToReady:      100 * time.Millisecond,
	wire.StateAllBeginPlay: 400 * time.Millisecond,
	wire.StateNews:         400 * time.Millisecond,
	wire.StateResult:       300 * time.Millisecond,
}

// A game seats a cab's players for one song. It implements [partylink.Game].
type game struct {
	players []Player
	length  time.Duration // zero follows the partner
	song    int
	observe func(partylink.Party)

	seats  [2]wire.Seat
	scores [2]wire.Score
	notes  [2]int // played so far
	began  bool

	partner      partner
	partnerEnded time.Duration // on our clock, or zero
}

func (g *game) Observe(p partylink.Party) {
	g.partner.observe(&p)
	g.observe(p)
}

func (g *game) Delay(from wire.ClientStateID) time.Duration { return screenTimes[from] }

func (g *game) Seats(p partylink.Party) [2]wire.Seat {
	g.partner.observe(&p)
	empty := wire.Seat{UserID: wire.GuestUserID, Name: "ＧＵＥＳＴ", Icon: 1, Difficulty: wire.DifficultyNone}
	g.seats = [2]wire.Seat{empty, empty}
	for i, player := range g.players {
		g.seats[i] = player.Seat(g.partner.seat)
		g.seats[i].Entry = true
	}
	return g.seats
}

func (g *game) Report(p partylink.Party, clock time.Duration) partylink.Report {
	g.partner.observe(&p)
	length, following := cmp.Or(g.length, FollowLimit), g.length == 0
	// The lockstep holds the partner's last score back until we report again,
	// so the song ends at least one interval after we hear of its end.
	playedThrough := g.partnerEnded > 0 && (g.partner.settled || clock >= g.partnerEnded+settleLimit)
	if g.partner.finished && g.partnerEnded == 0 {
		g.partnerEnded = clock
	}
	moment := Moment{
		Song: g.song, Music: p.Music, Clock: clock, Progress: min(float64(clock)/float64(length), 1),
		Following: following, First: !g.began, Last: clock >= length || following && playedThrough,
		Partner: g.partner.best,
	}
	if g.began = true; g.partner.skipped {
		return g.skip(moment.Last || skipped(&p, 0) && skipped(&p, 1))
	}
	// The chain and the badge for two full combos go into a player's account.
	// Players with ids of their own stand for people, in a test, and play as told.
	logged := g.partner.hasAccount && !hasAccount(&g.seats)
	for i, player := range g.players {
		moment.Difficulty, moment.Previous, moment.Notes = g.seats[i].Difficulty, g.scores[i], maxNotes
		if following || logged {
			moment.Notes = min(max(g.partner.notesAt(moment.Difficulty)-g.notes[i], 0), maxNotes)
		}
		score := player.Play(moment)
		if logged {
			score.Combo = min(score.Combo, int32(moment.Notes))
		}
		if (following || logged) && !playedThrough {
			score.FullCombo = wire.FullComboNone
		}
		g.notes[i] += notesIn(score, g.scores[i])
		g.scores[i] = score
	}
	return partylink.Report{Scores: g.scores, Last: moment.Last}
}

// skip gives the track up. A cabinet ends a song early only when all players
// have, and reports until it hears that they have.
func (g *game) skip(last bool) partylink.Report {
	for i := range g.players {
		g.scores[i] = g.scores[i].Idle()
		g.scores[i].GameOver, g.scores[i].FullCombo = true, wire.FullComboNone
	}
	return partylink.Report{Scores: g.scores, Last: last}
}
