package record

import (
	"fmt"
	"iter"
	"strconv"
	"strings"

	"github.com/partylinkd/partylinkd/wire"
)

// Reports are one player's scores through a song, one for each
// [wire.ReportInterval]. They are kept as text, because a song has hundreds and
// most readers pass over them.
//
// Spaces separate the reports. Each is up to five numbers with commas between
// them: the change of the achievement, the notes hit, and the changes of the
// miss count, of the full combo grade and of the track skip (0 or 1). Zeros at
// its end are left out, so "1675,3 1102,1,1 0" is a clean interval, one with a
// miss, and a rest.
type Reports string

const reportFields = 5

// ReportsOf returns the reports with the given scores.
func ReportsOf(scores []wire.Score) Reports {
	var w reportWriter
	for _, score := range scores {
		w.add(score)
	}
	return Reports(w.text)
}

// Len returns the number of reports.
func (r Reports) Len() int {
	if r == "" {
		return 0
	}
	return strings.Count(string(r), " ") + 1
}

// All yields the scores in order. It stops at the first that [Reports.Check] refuses.
func (r Reports) All() iter.Seq[wire.Score] {
	return func(yield func(wire.Score) bool) { r.walk(yield) }
}

// Check reports whether text from outside is well formed, with every score in range.
func (r Reports) Check() error { return r.walk(func(wire.Score) bool { return true }) }

func (r Reports) walk(yield func(wire.Score) bool) error {
	if r == "" {
		return nil
	}
	var score wire.Score
	number := 0
	for report := range strings.SplitSeq(string(r), " ") {
		number++
		var ok bool
		if score, ok = follow(score, report); !ok {
			return fmt.Errorf("report %d is malformed or out of range", number)
		}
		if !yield(score) {
			break
		}
	}
	return nil
}

// follow returns the score that one report makes of the one before.
func follow(before wire.Score, report string) (score wire.Score, ok bool) {
	var change [reportFields]int32
	i := 0
	for field := range strings.SplitSeq(report, ",") {
		n, err := strconv.ParseInt(field, 10, 32)
		if err != nil || i == reportFields {
			return score, false
		}
		change[i] = int32(n)
		i++
	}
	skipped := bit(before.GameOver) + change[4]
	score = wire.Score{
		Achievement: before.Achievement + wire.Achievement(change[0]), Combo: change[1],
		MissCount: before.MissCount + change[2], Miss: change[2] > 0,
		FullCombo: before.FullCombo + wire.FullCombo(change[3]), GameOver: skipped == 1,
	}
	return score, (skipped == 0 || skipped == 1) && inRange(score)
}

func inRange(score wire.Score) bool {
	return score.Combo >= 0 && score.MissCount >= 0 &&
		score.Achievement >= 0 && score.Achievement <= wire.MaxUtageAchievement &&
		score.FullCombo >= wire.FullComboNone && score.FullCombo <= wire.FullComboAPPlus
}

func bit(b bool) int32 {
	if b {
		return 1
	}
	return 0
}

type reportWriter struct {
	text   []byte
	last   wire.Score // as written
	merged wire.Score // as the latest merge had it
}

func (w *reportWriter) add(score wire.Score) {
	change := [reportFields]int32{
		int32(score.Achievement - w.last.Achievement), score.Combo, score.MissCount - w.last.MissCount,
		int32(score.FullCombo - w.last.FullCombo), bit(score.GameOver) - bit(w.last.GameOver),
	}
	fields := change[:]
	for len(fields) > 1 && fields[len(fields)-1] == 0 {
		fields = fields[:len(fields)-1]
	}
	for i, n := range fields {
		if i > 0 {
			w.text = append(w.text, ',')
		} else if len(w.text) > 0 {
			w.text = append(w.text, ' ')
		}
		w.text = strconv.AppendInt(w.text, int64(n), 10)
	}
	w.last = score
}

// endingIn returns the reports so far, with one more if their totals are not those of score.
func (w reportWriter) endingIn(score wire.Score) Reports {
	if w.last.Idle() != score.Idle() {
		w.text = w.text[:len(w.text):len(w.text)] // the original keeps its spare room
		w.add(score.Idle())
	}
	return Reports(w.text)
}
