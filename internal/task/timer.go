package task

import (
	"context"
	"time"
)

// A Timer is a role's one timer, for the earliest of its deadlines. It fires by
// the instant that it is set to, and may fire sooner: most deadlines move on with
// every frame, and one needless check costs less than moving the timer each time.
type Timer struct {
	timer *time.Timer
	at    time.Time
}

// NewTimer returns a timer that is not set.
func NewTimer() *Timer {
	t := &Timer{timer: time.NewTimer(time.Hour)}
	t.Stop()
	return t
}

// C returns the channel on which the timer fires.
func (t *Timer) C() <-chan time.Time { return t.timer.C }

// Set makes the timer fire at the instant or before it. The zero time is never.
func (t *Timer) Set(at time.Time) {
	now := time.Now()
	if soonEnough := t.at.After(now) && !t.at.After(at); at.IsZero() || soonEnough {
		return
	}
	t.at = at
	t.timer.Reset(at.Sub(now))
}

// Stop keeps the timer from firing until it is set again.
func (t *Timer) Stop() {
	t.timer.Stop()
	t.at = time.Time{}
}

// Earliest returns the earlier instant, where the zero time is never.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// Expired reports whether an instant has come, where the zero time is never.
func Expired(at, now time.Time) bool { return !at.IsZero() && !now.Before(at) }

// Sleep reports whether d passed before ctx ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// Every calls f once in each interval, until ctx ends.
func Every(ctx context.Context, interval time.Duration, f func()) {
	for tick := time.Tick(interval); ; f() {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
	}
}
