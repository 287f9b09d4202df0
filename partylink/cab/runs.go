package cab

import (
	"iter"
	"sync"
	"time"

	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire"
)

// Runs holds each person's best run on each chart. A run counts if a person played
// it to the end, and all of it was recorded. The zero value is empty. Runs is safe
// for concurrent use, and must not be copied once in use.
type Runs struct {
	mu           sync.Mutex
	personalBest map[playerChart]*record.Player
	chartBest    map[chart]*record.Player
}

type chart struct {
	music      int32
	difficulty wire.Difficulty
}

type playerChart struct {
	chart
	nameKey string
}

func newPlayerChart(music int32, player *record.Player) playerChart {
	return playerChart{chart{music, player.Difficulty}, text.NameKey(player.Name)}
}

// An Improvement is a result above its player's earlier best on the chart.
type Improvement struct {
	record.Standing
	Gain wire.Achievement
}

// Add stores each run of party that is its player's best on the chart.
func (r *Runs) Add(party record.Party) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.personalBest == nil {
		r.personalBest, r.chartBest = make(map[playerChart]*record.Player), make(map[chart]*record.Player)
	}
	for player := range selectCompleteRuns(&party) {
		key := newPlayerChart(party.Music, player)
		if !exceeds(player, r.personalBest[key]) || player.Reports.Check() != nil {
			continue
		}
		run := new(*player)
		r.personalBest[key] = run
		if exceeds(run, r.chartBest[key.chart]) {
			r.chartBest[key.chart] = run
		}
	}
}

// FindImprovements compares party with the stored runs, so it must precede [Runs.Add].
// A player's first run on a chart is no improvement.
func (r *Runs) FindImprovements(party record.Party) []Improvement {
	r.mu.Lock()
	defer r.mu.Unlock()
	var improvements []Improvement
	for player := range selectCompleteRuns(&party) {
		previous := r.personalBest[newPlayerChart(party.Music, player)]
		if previous != nil && exceeds(player, previous) {
			improvements = append(improvements, Improvement{player.Standing, player.Achievement - previous.Achievement})
		}
	}
	return improvements
}

// Charts returns for how many pairs of song and difficulty there is a run.
func (r *Runs) Charts() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.chartBest)
}

// findBest returns the best run on key of the player name, or of any player if name is
// empty. It returns nil if there is none.
func (r *Runs) findBest(key chart, name string) *record.Player {
	r.mu.Lock()
	defer r.mu.Unlock()
	if name == "" {
		return r.chartBest[key]
	}
	return r.personalBest[playerChart{key, text.NameKey(name)}]
}

// estimateProgress returns the fraction of its final achievement that the best run on key had
// at clock. If key has no run it uses another difficulty, whose song is as long. r may be nil.
func (r *Runs) estimateProgress(key chart, clock time.Duration) (progress float64, found bool) {
	if r == nil {
		return 0, false
	}
	run := r.findBest(key, "")
	for difficulty := wire.DifficultyReMaster; run == nil && difficulty >= wire.DifficultyBasic; difficulty-- {
		run = r.findBest(chart{key.music, difficulty}, "")
	}
	if run == nil {
		return 0, false
	}
	for score := range run.Reports.All() {
		clock -= wire.ReportInterval
		if clock < 0 {
			break
		}
		progress = float64(score.Achievement) / float64(run.Achievement)
	}
	return progress, true
}

// selectCompleteRuns yields the people of party who played the whole song and have reports.
func selectCompleteRuns(party *record.Party) iter.Seq[*record.Player] {
	return func(yield func(*record.Player) bool) {
		if !party.Final || party.Partial {
			return
		}
		for member, player := range party.Players() {
			if member.Virtual || player.Skipped || player.Reports == "" || player.Achievement <= 0 {
				continue
			}
			if !yield(player) {
				return
			}
		}
	}
}

// exceeds reports whether run is better than best, which may be nil.
func exceeds(run, best *record.Player) bool { return best == nil || run.Achievement > best.Achievement }
