package check

import (
	"net/netip"

	"github.com/partylinkd/partylinkd/wire"
)

// A chart may get denser for a while, so a rising combo alone proves nothing. A running
// total never falls without a miss. These are the rises between two misses that identify it.
const (
	minRisesInWholeSong   = 6
	minRisesInPartialSong = 32
)

// A reportCheck validates the sequence of each cab's reports in one song. The host's
// own reports are visible only in its scores.
type reportCheck struct {
	guest, host comboCheck
	// lastReport locates the guest's latest report, and has no body.
	lastReport Frame
	count      int32 // of that report, or zero after a gap
	isRepeated bool  // the report before it had the same count
}

func (c *reportCheck) gap() {
	c.count, c.isRepeated = 0, false
	for i := range c.guest {
		c.guest[i].hasPrevious, c.host[i].hasPrevious = false, false
	}
}

func (c *reportCheck) addReport(f *Frame, info *wire.ClientPlayInfo, report func(Finding)) {
	switch {
	case info.Count < c.count:
		report(f.Finding(WrongCount, "count %d follows count %d", info.Count, c.count))
	case info.Count > c.count && c.isRepeated:
		report(f.Finding(WrongCount, "count %d was sent twice, and only the last report may repeat one", c.count))
	}
	c.isRepeated = info.Count == c.count && c.count > 0
	c.count = info.Count
	c.lastReport = Frame{At: f.At, From: f.From, Number: f.Number, Command: f.Command}
	for i := range info.Seats {
		c.guest[i].add(info.Seats[i].Score)
	}
	c.guest.check(f, minRisesInPartialSong, report)
}

func (c *reportCheck) finishGuest(report func(Finding)) {
	c.guest.check(&c.lastReport, minRisesInWholeSong, report)
}

func (c *reportCheck) addScores(f *Frame, info *wire.PartyPlayInfo, guest netip.Addr, report func(Finding)) {
	host := &info.Members[0]
	if host.Addr == guest {
		host = &info.Members[1]
	} else if info.Members[1].Addr != guest {
		return
	}
	for i := range host.Seats {
		c.host[i].add(host.Seats[i].Score)
	}
	minRises := minRisesInPartialSong
	if info.CalcStatus == wire.CalcFinal {
		minRises = minRisesInWholeSong
	}
	c.host.check(f, minRises, report)
}

// A comboCheck follows the combos of one cab's seats.
type comboCheck [2]comboTrend

func (c *comboCheck) check(f *Frame, minRises int, report func(Finding)) {
	for i := range c {
		if trend := &c[i]; !trend.isSettled && trend.maxRises >= minRises {
			trend.isSettled = true
			report(f.Finding(CumulativeCombo, "the combo rises %d times and never falls, "+
				"expected the notes since the previous report", trend.maxRises))
		}
	}
}

type comboTrend struct {
	previous        wire.Score
	hasPrevious     bool
	rises, maxRises int  // since the last miss or gap, and the maximum of that
	isSettled       bool // the combo has fallen without a miss, or has been reported
}

func (t *comboTrend) add(score wire.Score) {
	switch {
	case !t.hasPrevious || score.Miss || score.MissCount != t.previous.MissCount || score.GameOver:
		t.rises = 0
	case score.Combo > t.previous.Combo:
		t.rises++
		t.maxRises = max(t.maxRises, t.rises)
	case score.Combo < t.previous.Combo:
		t.isSettled = true
	}
	t.previous, t.hasPrevious = score, true
}
