package tunnel

import (
	"slices"
	"time"
)

// The slowest hop of a path separates two packets that were sent together by the time that it
// takes to transmit the second. The receiver measures that, and the sender keeps its copies
// within the hop's rate. Queue delay alone would reveal an overload only after it has done harm.
const (
	// maxPairGap is the longest interval between the two sends of a packet pair.
	maxPairGap = 500 * time.Microsecond
	// pairWindow is how many pairs determine the rate. Other traffic and jitter mostly
	// widen a gap, so the narrowest counts.
	pairWindow = 8
	// minPacketOverhead is the size of the IPv4 and UDP headers.
	minPacketOverhead = 28

	// slowByteTime is that of 1 Mbit/s, of which one party's copies are at most a tenth.
	slowByteTime = 8 * time.Microsecond

	// Copies are sent while the channel's packets use less than maxUtilization percent of
	// the rate, measured over utilizationWindow.
	maxUtilization, utilizationWindow = 65, 80 * time.Millisecond
	// pairInterval is how often a copy is allowed anyway, so that a wrong rate is corrected.
	pairInterval = time.Second
)

// A pairEstimator measures the bottleneck of the inbound direction.
type pairEstimator struct {
	byteTimes []time.Duration // of the latest pairs
}

// record takes the second packet of a pair, which arrived gap after the first.
func (e *pairEstimator) record(gap time.Duration, size int) {
	e.byteTimes = append(e.byteTimes, gap/time.Duration(size+minPacketOverhead))
	e.byteTimes = e.byteTimes[max(0, len(e.byteTimes)-pairWindow):]
}

// byteTime returns the time that the bottleneck takes for one byte, or 0 if that is unknown.
func (e *pairEstimator) byteTime() time.Duration {
	if len(e.byteTimes) == 0 {
		return 0
	}
	return slices.Min(e.byteTimes)
}

// A bottleneckBudget models the bottleneck of the outbound direction as a queue that
// drains at maxUtilization percent of its rate.
type bottleneckBudget struct {
	byteTime   time.Duration // from the remote pairEstimator
	idleAt     time.Time     // when the queue is empty
	lastPairAt time.Time
}

func (b *bottleneckBudget) isSlow() bool { return b.byteTime >= slowByteTime }

func (b *bottleneckBudget) computeCost(size int) time.Duration {
	return b.byteTime * time.Duration(size+minPacketOverhead) * 100 / maxUtilization
}

func (b *bottleneckBudget) computeBacklog(now time.Time) time.Duration {
	return min(max(0, b.idleAt.Sub(now)), 2*utilizationWindow)
}

// recordSent charges a packet with size bytes of UDP payload.
func (b *bottleneckBudget) recordSent(size int, isPaired bool, now time.Time) {
	b.idleAt = now.Add(b.computeBacklog(now) + b.computeCost(size))
	if isPaired {
		b.lastPairAt = now
	}
}

// countAffordableCopies returns how many copies may follow a packet of size bytes.
func (b *bottleneckBudget) countAffordableCopies(size int, now time.Time) int {
	copyCount := int((utilizationWindow-b.computeBacklog(now))/max(1, b.computeCost(size))) - 1
	if now.Sub(b.lastPairAt) > pairInterval {
		return max(1, copyCount)
	}
	return max(0, copyCount)
}
