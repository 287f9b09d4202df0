package cab

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"time"
	"unicode/utf8"

	"golang.org/x/text/width"

	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire"
)

// The defaults of a [Bot].
const (
	DefaultName  = "VIRTUAL"
	DefaultSkill = 0.9
)

// MaxRating is the highest rating that a cabinet has digits for.
const MaxRating = 99999

// A Bot is a simulated player. It knows no charts, so by default it picks its
// partner's difficulty, plays as many notes, and scores a little less. In a song of
// its own length it makes its notes up. The same Bot always plays the same way.
type Bot struct {
	// Name has up to eight characters, and is shown in full width as in the game.
	Name   string
	Rating int32
	// Skill is at most 1, which never misses. Zero means [DefaultSkill].
	Skill float64
	Seed  uint64
	// Target, if set, is the score to end at. Skill then decides only the misses.
	Target Target
	// Pace, if set, has earlier runs. A Target that is not relative advances as they did.
	Pace *Runs
	// Difficulty, if set, is the chart to play. Since a song may lack Re:Master,
	// that means Master unless the partner has picked it.
	Difficulty *wire.Difficulty
}

// Validate reports what a cabinet could not show.
func (b Bot) Validate() error {
	switch {
	case utf8.RuneCountInString(b.Name) > wire.MaxNameLength || text.Clean(b.Name) != b.Name:
		return fmt.Errorf("name %q must be at most %d printable characters", b.Name, wire.MaxNameLength)
	case b.Rating < 0 || b.Rating > MaxRating:
		return fmt.Errorf("rating %d must be 0 to %d", b.Rating, MaxRating)
	case !(b.Skill >= 0 && b.Skill <= 1):
		return fmt.Errorf("skill %v must be above 0 and at most 1", b.Skill)
	case b.Difficulty != nil && (*b.Difficulty < wire.DifficultyBasic || *b.Difficulty > wire.DifficultyReMaster):
		return fmt.Errorf("difficulty %v must be Basic to Re:Master", *b.Difficulty)
	}
	return b.Target.validate()
}

// Seat implements [Player]. Alone it picks Basic, which every song has.
func (b Bot) Seat(partner wire.Seat) wire.Seat {
	name := width.Widen.String(cmp.Or(b.Name, DefaultName))
	seat := wire.Seat{UserID: wire.GuestUserID, Name: name, Icon: record.VirtualIcon, Rating: b.Rating}
	if partner.Entry {
		seat.Difficulty = max(partner.Difficulty, wire.DifficultyBasic)
	}
	if b.Difficulty != nil {
		seat.Difficulty = min(*b.Difficulty, max(seat.Difficulty, wire.DifficultyMaster))
	}
	return seat
}

// Play implements [Player].
func (b Bot) Play(m Moment) wire.Score {
	const (
		maxMadeUp     = 4    // notes in one interval
		worstMissRate = 0.05 // of a note, at no skill
		worstLoss     = 0.1  // of the achievement, at no skill
	)
	errorRate := 1 - cmp.Or(b.Skill, DefaultSkill)
	if !b.Target.Relative && b.Target.Achievement >= 100*percent {
		errorRate = 0 // misses would belie that score
	}
	score := m.Previous.Idle()
	random, notes := b.random(m.Song, m.Clock), m.Notes
	if !m.Following {
		notes = min(1+int(random.Uint64()%maxMadeUp), notes)
	}
	for range notes {
		if score.Combo++; fraction(&random) < errorRate*worstMissRate {
			score.Combo, score.Miss, score.MissCount = 0, true, score.MissCount+1
		}
	}

	random = b.random(m.Song, 0)
	variation := fraction(&random)
	if b.Target != (Target{}) {
		score.Achievement = b.Target.achievement(m, variation, b.Pace)
	} else {
		possible := m.Progress * float64(wire.MaxAchievement)
		if m.Following {
			// Progress stays as a floor, or two followers would both stay at zero.
			possible = max(possible, float64(m.Partner.Achievement))
		}
		accuracy := 1 - errorRate*worstLoss*(0.5+variation)
		score.Achievement = max(score.Achievement, wire.Achievement(possible*accuracy))
	}

	if m.Last && score.MissCount == 0 {
		score.FullCombo = wire.FullComboFC
		if errorRate == 0 && score.Achievement >= wire.MaxAchievement {
			score.FullCombo = wire.FullComboAPPlus
		}
	}
	return score
}

// random returns the random numbers of one moment, which leaves a Bot without state.
func (b Bot) random(song int, clock time.Duration) (random rand.PCG) {
	random.Seed(b.Seed, uint64(song)<<44^uint64(clock))
	return random
}

func fraction(random *rand.PCG) float64 { return float64(random.Uint64()>>11) / (1 << 53) }
