package cab

import (
	"cmp"
	"slices"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/wire"
)

// AnyRival as [Replay.Rival] selects the best run of any person.
const AnyRival = "any"

// A Replay is a [Player] that plays back its partner's best run on the song and
// difficulty, report by report to its exact final score. [Runs.Add] supplies the runs,
// at any time. It takes one seat of one cab, and must not be copied or changed once in use.
type Replay struct {
	Runs
	// Bot gives the seat its name and difficulty, and plays a song that has no run.
	Bot Bot
	// Rival, if set, replaces the partner as the person whose runs count. It is a
	// name in any letter case or width, or [AnyRival].
	Rival string
	// Log receives one line at the start of each song, which names the run.
	Log zerolog.Logger

	// Owned by Seat and Play.
	partnerName string
	run         []wire.Score // nil if the bot plays
	usedCount   int          // reports of run
	pending     wire.Score   // the run so far, with the notes that are not yet reported
}

// Validate is [Bot.Validate].
func (r *Replay) Validate() error { return r.Bot.Validate() }

// Seat implements [Player]. The seat never has the person's name, since it goes
// into the partner's play log.
func (r *Replay) Seat(partner wire.Seat) wire.Seat {
	r.partnerName = partner.Name
	return r.Bot.Seat(partner)
}

// Play implements [Player].
func (r *Replay) Play(m Moment) wire.Score {
	if m.First {
		r.selectRun(chart{m.Music, m.Difficulty})
	}
	if r.run == nil {
		return r.Bot.Play(m)
	}
	reportCount := min(int(m.Clock/wire.ReportInterval), len(r.run))
	if m.Last {
		reportCount = len(r.run)
	}
	for ; r.usedCount < reportCount; r.usedCount++ {
		r.pending = r.pending.Then(r.run[r.usedCount])
	}
	// Notes wait until the partner has played as many.
	score := r.pending
	score.Combo = min(score.Combo, int32(m.Notes))
	r.pending.Combo, r.pending.Miss = r.pending.Combo-score.Combo, false
	return score
}

func (r *Replay) selectRun(key chart) {
	name := cmp.Or(r.Rival, r.partnerName)
	if r.Rival == AnyRival {
		name = ""
	}
	r.run, r.usedCount, r.pending = nil, 0, wire.Score{}
	line := r.Log.Info().Int32("music", key.music).Stringer("difficulty", key.difficulty)
	best := r.findBest(key, name)
	if best == nil {
		line.Str("player", text.FoldName(name)).Msg("no run to replay on this song and difficulty: playing as usual")
		return
	}
	r.run = slices.Collect(best.Reports.All())
	line.Str("player", best.Name).Stringer("achievement", best.Achievement).Msg("replaying the best run")
}

// sameName compares players' names as a person would.
func sameName(a, b string) bool {
	return text.NameKey(a) == text.NameKey(b)
}
