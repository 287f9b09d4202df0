package cab

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/width"

	"github.com/partylinkd/partylinkd/wire"
)

const percent = 10_000 // in units of [wire.Achievement]

// A Target is the score at which a [Bot] ends a song. The zero value is none.
type Target struct {
	Achievement wire.Achievement
	// Relative makes Achievement a margin over the partner's score, or if negative
	// under it. The result stays within what the chart allows.
	Relative bool
}

var targetSyntax = regexp.MustCompile(`^([+-]?)(\d{1,3}(?:\.\d{0,4})?|\.\d{1,4}) ?%?$`)

// UnmarshalText reads a percentage such as 99.5, or a margin such as +0.2 or -1.
func (t *Target) UnmarshalText(text []byte) error {
	match := targetSyntax.FindStringSubmatch(strings.TrimSpace(width.Fold.String(string(text))))
	if match == nil {
		return fmt.Errorf("%q is neither a score such as 99.5 nor a margin such as +0.2 or -1, "+
			"with up to four decimals", text)
	}
	value, _ := strconv.ParseFloat(match[1]+match[2], 64) // the syntax is checked
	*t = Target{wire.Achievement(math.Round(value * percent)), match[1] != ""}
	if *t == (Target{}) {
		return fmt.Errorf("%q is no score to play for: write +0 to draw with the partner", text)
	}
	return t.validate()
}

func (t Target) validate() error {
	if t.Achievement > wire.MaxAchievement || t.Achievement < -wire.MaxAchievement || t.Achievement < 0 && !t.Relative {
		return fmt.Errorf("a target of %v is out of reach: a song gives 0 to %v", t.Achievement, wire.MaxAchievement)
	}
	return nil
}

// final returns the score to end at, given the partner's.
func (t Target) final(partner wire.Achievement) wire.Achievement {
	if !t.Relative {
		return t.Achievement
	}
	most := wire.MaxAchievement
	if partner > most {
		most = wire.MaxUtageAchievement
	}
	return min(max(partner+t.Achievement, 0), most)
}

// achievement returns the score at one moment. It starts level with the partner,
// swings ahead and behind, and moves to the target as the song goes on. Phase,
// from 0 to 1, varies the swings.
//
// The length of a song is unknown until it ends, so an earlier run in pace, or else the
// partner's score, stands for its progress. The last report makes up what is then left.
func (t Target) achievement(m Moment, phase float64, pace *Runs) wire.Achievement {
	const (
		full    = 100 * percent
		swing   = 1.5 * percent
		swings  = 2.5
		settled = 0.75              // of the song, after which the score is never above the target
		usual   = 100 * time.Second // few songs are shorter
	)
	if m.Last {
		return t.final(m.Partner.Achievement)
	}
	// The partner's score is one report old.
	level := float64(m.Partner.Achievement)
	if m.Clock > wire.ReportInterval {
		level *= float64(m.Clock) / float64(m.Clock-wire.ReportInterval)
	}
	gap := float64(t.Achievement)
	if !t.Relative {
		gap -= full
		runProgress, hasRun := pace.estimateProgress(chart{m.Music, m.Difficulty}, m.Clock)
		switch {
		case m.Following && hasRun:
			level = runProgress * full
		case !m.Following || level < m.Progress*full:
			level = m.Progress * full
		}
	}
	progress := level / full
	if t.Relative {
		// A weak partner's score lags, and a lead that lasted to the end would have
		// to be given back. The further behind it must end, the sooner it falls behind.
		haste := 1 + max(-gap, 0)/(10*percent)
		progress = max(progress, haste*float64(m.Clock)/float64(usual))
	}
	progress = min(progress, 1)
	score := level + gap*progress*progress
	if progress < settled {
		score += swing * math.Sin(2*math.Pi*(swings*progress+phase)) * math.Sin(math.Pi*progress/settled)
	}
	most := t.final(m.Partner.Achievement)
	if t.Relative && progress < settled {
		most = wire.MaxAchievement
	}
	return max(m.Previous.Achievement, wire.Achievement(min(score, float64(most))))
}
