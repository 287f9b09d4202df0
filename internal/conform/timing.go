package conform

import (
	"fmt"
	"slices"
	"time"

	"github.com/partylinkd/partylinkd/internal/task"
)

const (
	// responseTimeout limits the wait for a frame that needs no player.
	responseTimeout = 5 * time.Second
	// holdDuration is how long the suite watches for a frame that must not come.
	holdDuration = 600 * time.Millisecond
	// earlyTolerance covers clocks of different rates and a poll at 60 Hz.
	earlyTolerance = 60 * time.Millisecond
	// lateTolerance is how late a timer may fire on an idle machine.
	lateTolerance = 300 * time.Millisecond
	// lagInterval is the time between two samples of the scheduling delay.
	lagInterval = 20 * time.Millisecond
	// severeLag is a scheduling delay that can explain any failure.
	severeLag = time.Second
)

// measureLag records the longest scheduling delay of this process. It estimates that of a
// target on the same machine, and bounds the error of the suite's timestamps.
func (f *fixture) measureLag() {
	for {
		start := time.Now()
		if !task.Sleep(f.ctx, lagInterval) {
			return
		}
		f.maxLag.Store(max(f.maxLag.Load(), int64(time.Since(start)-lagInterval)))
	}
}

func (f *fixture) lag() time.Duration { return time.Duration(f.maxLag.Load()) }

// tolerance returns how late a frame may be under the load measured so far.
func (f *fixture) tolerance() time.Duration { return lateTolerance + 2*f.lag() }

// requireDelay validates a delay that was measured from before the suite sent its cause.
// Load can only lengthen such a delay.
func (f *fixture) requireDelay(name string, expected, actual time.Duration) {
	if actual < expected-earlyTolerance || actual > expected+f.tolerance() {
		f.failTiming(fmt.Sprintf("%s after %v", name, expected), "after %v", actual.Round(time.Millisecond))
	}
}

func listIntervals(events []event) (intervals []time.Duration) {
	for i, e := range events[1:] {
		intervals = append(intervals, e.at.Sub(events[i].at).Round(time.Millisecond))
	}
	return intervals
}

// hasInterval reports whether events have the expected period. One interval near the
// expected one suffices, since load changes the intervals unevenly.
func (f *fixture) hasInterval(expected time.Duration, events []event) bool {
	intervals := listIntervals(events)
	return len(intervals) > 0 &&
		slices.Min(intervals) <= expected+f.tolerance() && slices.Max(intervals) >= expected-f.tolerance()
}

// requireInterval fails the case unless two or more events have the expected period.
func (f *fixture) requireInterval(expected time.Duration, events []event) {
	if !f.hasInterval(expected, events) {
		f.failTiming(fmt.Sprintf("%v every %v", events[0].message.Command(), expected),
			"intervals of %v", listIntervals(events))
	}
}
