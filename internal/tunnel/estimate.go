package tunnel

import (
	"math/bits"
	"slices"
	"time"
)

// Loss rates are measured over this many packets. The short window detects the onset
// of loss, and the long one a low rate.
const shortLossWindow, longLossWindow = 16, 512

// A lossHistory records which of the last longLossWindow packets were lost.
type lossHistory struct {
	lost  [longLossWindow / 64]uint64 // bit 0 of lost[0] is the latest packet
	count int                         // of recorded packets, up to longLossWindow
}

func (h *lossHistory) record(isLost bool) {
	var carry uint64
	if isLost {
		carry = 1
	}
	for i, word := range h.lost {
		h.lost[i], carry = word<<1|carry, word>>63
	}
	h.count = min(h.count+1, longLossWindow)
}

// markReceived corrects the record of a reordered packet. The latest packet has age 0.
func (h *lossHistory) markReceived(age int) { h.lost[age/64] &^= 1 << (age % 64) }

// rate returns the lost fraction of the last packetCount packets.
func (h *lossHistory) rate(packetCount int) float64 {
	lostCount := 0
	for i, word := range h.lost {
		lostCount += bits.OnesCount64(word & (1<<max(0, packetCount-64*i) - 1))
	}
	return float64(lostCount) / float64(max(1, min(packetCount, h.count)))
}

const (
	// The periods of the two minimum RTTs. The short one follows a new route sooner, and
	// the long one does not follow a standing queue.
	shortMinRTTPeriod, longMinRTTPeriod = 3 * time.Second, 2 * time.Minute
	// minReorderTimeout is how long a packet may arrive after a later one on a path without jitter.
	minReorderTimeout = 30 * time.Millisecond
	// minRetransmitMargin covers timer granularity and scheduling at both sites.
	minRetransmitMargin  = 5 * time.Millisecond
	maxRetransmitTimeout = time.Second
)

// A windowedMinimum is the minimum of the samples in the current and the previous period.
type windowedMinimum struct {
	period            time.Duration
	periodStart       time.Time
	current, previous time.Duration
}

func (m *windowedMinimum) record(sample time.Duration, now time.Time) {
	if now.Sub(m.periodStart) > m.period {
		m.periodStart, m.current, m.previous = now, sample, m.current
	}
	m.current = min(m.current, sample)
}

func (m *windowedMinimum) value() time.Duration { return min(m.current, m.previous) }

// An rttEstimator follows the round-trip time of a path, as in RFC 9002, section 5.
type rttEstimator struct {
	smoothed, deviation       time.Duration
	recent                    [8]time.Duration // the latest sample first
	jitter                    time.Duration    // slow moving average of the range of recent
	shortMinimum, longMinimum windowedMinimum
}

func newRTTEstimator(initial time.Duration, now time.Time) rttEstimator {
	e := rttEstimator{
		smoothed: initial, deviation: initial / 4,
		shortMinimum: windowedMinimum{shortMinRTTPeriod, now, initial, initial},
		longMinimum:  windowedMinimum{longMinRTTPeriod, now, initial, initial},
	}
	for i := range e.recent {
		e.recent[i] = initial
	}
	return e
}

func (e *rttEstimator) record(sample time.Duration, now time.Time) {
	e.deviation += ((e.smoothed - sample).Abs() - e.deviation) / 4
	e.smoothed += (sample - e.smoothed) / 8
	copy(e.recent[1:], e.recent[:])
	e.recent[0] = sample
	e.jitter += (slices.Max(e.recent[:]) - slices.Min(e.recent[:]) - e.jitter) / 64
	e.shortMinimum.record(sample, now)
	e.longMinimum.record(sample, now)
}

func (e *rttEstimator) latest() time.Duration  { return e.recent[0] }
func (e *rttEstimator) minimum() time.Duration { return e.longMinimum.value() }

// estimateQueueDelay returns the delay that all recent samples share. Copies can hardly fill a
// fast hop, so without a slow one it excludes jitter and any lasting increase, such as a new route's.
func (e *rttEstimator) estimateQueueDelay(hasSlowHop bool) time.Duration {
	lowest := slices.Min(e.recent[:])
	if hasSlowHop {
		return lowest - e.longMinimum.value()
	}
	return lowest - e.shortMinimum.value() - e.jitter
}

// reorderTimeout returns how much later than a lost packet an acknowledged one must have been sent.
func (e *rttEstimator) reorderTimeout() time.Duration { return max(minReorderTimeout, 4*e.deviation) }

func (e *rttEstimator) retransmitTimeout() time.Duration {
	return min(e.smoothed+max(4*e.deviation, minRetransmitMargin), maxRetransmitTimeout)
}
