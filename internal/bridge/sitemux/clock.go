package sitemux

import "time"

// maxDrift is the most by which two clocks are taken to part: 200 µs in a second.
const maxDrift = 5000

// A clock is one bridge's time as it goes on the link: how long its mux has run.
// It never steps, and needs no agreement on the time of day.
type clock time.Duration

// A farClock follows the far bridge's clock from the stamps on its messages. The
// message that was quickest was delayed by the path alone, and so gives the
// difference between the clocks plus half of the best round trip.
type farClock struct {
	lag     clock // the least of arrival less stamp
	sampled clock // when; zero before the first message
	// roundTrip is the link's best when the quickest message came, by a path that may since have gone.
	roundTrip time.Duration
}

func (c *farClock) sample(stamp, now clock, link Link) {
	// An old sample gives way as fast as the clocks could have drifted.
	if aged := c.lag + (now-c.sampled)/maxDrift; c.sampled == 0 || now-stamp < aged {
		c.lag, c.roundTrip = now-stamp, link.BestRoundTrip()
	} else {
		c.lag = aged
	}
	c.sampled = now
}

// now is never zero, which stands for no time: the epoch lies well in the past.
func (x *Mux) now() clock { return x.clockAt(time.Now()) }

func (x *Mux) clockAt(t time.Time) clock {
	if t.IsZero() {
		return 0
	}
	return clock(t.Sub(x.epoch))
}

// localTime converts a time of the far bridge's.
func (s *stream) localTime(far clock) time.Time {
	if far == 0 {
		return time.Time{}
	}
	roundTrip := min(s.far.roundTrip, s.mux.link.BestRoundTrip()) // a new path may carry before it is measured
	return s.mux.epoch.Add(time.Duration(far+s.far.lag) - roundTrip/2)
}
