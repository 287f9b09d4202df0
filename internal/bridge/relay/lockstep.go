package relay

import (
	"math"
	"time"

	"github.com/partylinkd/partylinkd/wire"
)

// grace is how late a report may be before a filler takes its place. The host's
// queue of 32 reports would last eight times as long.
const grace = time.Second

// A lockstep keeps a host merging while its guest's reports are held up.
//
// The host merges only when every member has a report queued, and loses its own
// once 32 are waiting. So each overdue report is replaced by a filler that adds
// nothing, and the real ones, when they come, are folded into one.
type lockstep struct {
	playing bool
	// needsSample holds fillers back until a real report has shown its layout.
	needsSample bool
	// zero is when report 0 would have arrived. It is a guess until measured.
	zero     time.Time
	measured bool
	// last is the latest report that the host was given.
	last     wire.ClientPlayInfo
	isFiller bool
	// late folds the reports whose turn a filler took.
	late *wire.ClientPlayInfo
}

// startLockstep begins a song for a guest that is sent StartPlay now.
func startLockstep(now time.Time, trips wire.RoundTrips, guest wire.MechaInfo) lockstep {
	l := lockstep{playing: true, zero: now.Add(min(max(trips.Longest, 0), MeasureLimit) + wire.LeadIn)}
	l.last.Addr = guest.Addr
	for i, seat := range guest.Seats {
		l.last.Seats[i].Valid = seat.Entry
	}
	return l
}

// report takes a real report, and returns what to give the host: r itself, a
// fold that ends in r, or nil for now.
func (l *lockstep) report(now time.Time, r *wire.ClientPlayInfo) *wire.ClientPlayInfo {
	if !l.playing {
		return r
	}
	zero := now.Add(-time.Duration(r.Count) * wire.ReportInterval)
	if zero.Before(l.zero) || !l.measured && !l.isFiller {
		l.zero = zero
	}
	l.measured = true
	if l.late != nil {
		folded := *r
		for i := range folded.Seats {
			folded.Seats[i].Score = l.late.Seats[i].Then(r.Seats[i].Score)
		}
		r = &folded
	}
	if l.isFiller && r.Count <= l.last.Count {
		l.late = r
		return nil
	}
	l.last, l.isFiller, l.late = *r, false, nil
	return r
}

// due returns when to call fill, or zero for never.
func (l *lockstep) due() time.Time {
	if !l.playing || l.needsSample && !l.measured || l.last.Count == math.MaxInt32 {
		return time.Time{}
	}
	return l.zero.Add(time.Duration(l.last.Count+1)*wire.ReportInterval + grace)
}

// fill returns the next report in the guest's place.
func (l *lockstep) fill() *wire.ClientPlayInfo {
	next := l.last
	next.Count++
	for i := range next.Seats {
		next.Seats[i].Score = next.Seats[i].Idle()
	}
	if l.late != nil {
		next.Seats = l.late.Seats
	}
	l.last, l.isFiller, l.late = next, true, nil
	return &next
}

// finish ends the song, and returns the report that the host still lacks, if any.
func (l *lockstep) finish() *wire.ClientPlayInfo {
	late := l.late
	if late != nil {
		late.Count = l.last.Count
	}
	*l = lockstep{}
	return late
}
