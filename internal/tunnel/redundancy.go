package tunnel

import (
	"math"
	"slices"
	"time"
)

const (
	// maxCopies is the most copies that follow the original of a fragment.
	maxCopies = 7
	// residualLoss is the accepted probability that random loss hits an original and all its copies.
	residualLoss = 0.001
	// copyInterval separates the copies against random loss. The first follows the original
	// at once, since a timer may fire a millisecond late.
	copyInterval = time.Millisecond
	// A path is assumed to lose initialLoss until initialPacketCount packets are measured.
	initialLoss, initialPacketCount = 0.01, 128

	// A recovery that takes longer than the copies against random loss indicates a burst.
	burstThreshold = (maxCopies + 1) * copyInterval
	// recoveryWindow is how many recoveries determine the length of a burst.
	recoveryWindow = 16

	// A path is congested if its queue delay exceeds maxQueueDelay, or if the loss rate
	// of last copies exceeds that of originals by maxExcessLoss. The second detects a
	// policer or a short queue, which drops packets without delaying them.
	maxQueueDelay = 20 * time.Millisecond
	maxExcessLoss = 0.3
	// A policer that also drops most originals leaves little excess loss, but still exceeds
	// maxPairBias. That is four standard deviations of the bias under independent loss.
	maxPairBias = 0.5
	// drainRoundTrips is how long a queue may take to drain before the next reduction.
	drainRoundTrips = 4
	// After congestion, one more copy is allowed in each increase interval. Each
	// reduction quadruples the interval, unless delay on a fast path was its only cause,
	// and each increase halves it.
	minIncreaseInterval, maxIncreaseInterval = 2 * time.Second, 64 * time.Second
)

// A redundancyPolicy chooses the number and spacing of a path's copies from its measured loss.
type redundancyPolicy struct {
	loss lossHistory
	// recoveries has, for recent lost originals, how much later the first received packet was sent.
	recoveries []time.Duration
	excessLoss float64 // moving average of the loss of last copies, less that of their originals
	// pairBias is a moving average over the originals and immediate copies of which exactly one
	// was lost: 1 if that is always the copy, and 0 if loss is independent.
	pairBias float64

	copyCount        int // of the latest schedule
	copyLimit        int // by congestion
	limitChangedAt   time.Time
	reducedAt        time.Time
	increaseInterval time.Duration
}

func newRedundancyPolicy() redundancyPolicy {
	return redundancyPolicy{copyLimit: maxCopies, increaseInterval: minIncreaseInterval}
}

func (p *redundancyPolicy) recordRecovery(delay time.Duration) {
	p.recoveries = append(p.recoveries, delay)
	p.recoveries = p.recoveries[max(0, len(p.recoveries)-recoveryWindow):]
}

func (p *redundancyPolicy) recordLastCopy(isLost, isOriginalLost bool) {
	var sample float64
	if isLost {
		sample++
	}
	if isOriginalLost {
		sample--
	}
	p.excessLoss += (sample - p.excessLoss) / 32
}

// recordSplitPair takes an original and its immediate copy, of which exactly one was lost.
func (p *redundancyPolicy) recordSplitPair(isOriginalLost bool) {
	sample := 1.0
	if isOriginalLost {
		sample = -1
	}
	p.pairBias += (sample - p.pairBias) / 32
}

// updateLimit halves the number of copies on congestion, and otherwise
// raises the limit slowly.
func (p *redundancyPolicy) updateLimit(rtt *rttEstimator, hasSlowHop bool, now time.Time) {
	isDropping := p.excessLoss > maxExcessLoss || p.pairBias > maxPairBias
	isCongested := isDropping || rtt.estimateQueueDelay(hasSlowHop) > maxQueueDelay
	switch {
	case isCongested && now.Sub(p.reducedAt) > drainRoundTrips*rtt.smoothed:
		if p.copyCount > 0 && (hasSlowHop || isDropping) {
			p.increaseInterval = min(4*p.increaseInterval, maxIncreaseInterval)
		}
		p.copyCount /= 2
		p.copyLimit, p.limitChangedAt, p.reducedAt = p.copyCount, now, now
		p.excessLoss = min(p.excessLoss, maxExcessLoss*2/3)
		p.pairBias = min(p.pairBias, maxPairBias*4/5)
	case !isCongested && now.Sub(p.limitChangedAt) > p.increaseInterval && p.copyLimit < maxCopies:
		p.copyLimit, p.limitChangedAt = p.copyLimit+1, now
		p.increaseInterval = max(p.increaseInterval/2, minIncreaseInterval)
	}
}

// estimateBurst returns how long a burst of loss lasts, or 0 if loss is independent.
func (p *redundancyPolicy) estimateBurst() time.Duration {
	slowCount := 0
	for _, delay := range p.recoveries {
		if delay > burstThreshold {
			slowCount++
		}
	}
	if 4*slowCount <= len(p.recoveries) {
		return 0
	}
	return slices.Max(p.recoveries)
}

// countCopies returns how many copies reduce independent loss at lossRate to residualLoss.
func countCopies(lossRate float64) int {
	if lossRate == 0 {
		return 0
	}
	packetCount := math.Ceil(math.Log(residualLoss) / math.Log(min(lossRate, 0.9)))
	return max(1, int(packetCount)-1)
}

// scheduleCopies returns the delay of each copy after the original, in ascending order.
// There are at most budget, and none is later than maxDelay, when a retransmission takes over.
func (p *redundancyPolicy) scheduleCopies(budget int, maxDelay time.Duration) []time.Duration {
	lossRate := p.loss.rate(longLossWindow)
	if lossRate == 0 {
		p.recoveries = nil
	}
	if p.loss.count < initialPacketCount {
		lossRate = max(lossRate, initialLoss)
	}
	limit := min(budget, p.copyLimit)
	burst := min(p.estimateBurst(), maxDelay)
	var immediateCount, spreadCount int
	if burst > burstThreshold {
		immediateCount = min(countCopies(lossRate), max(1, limit/3), limit) // pairBias needs one
		spreadCount = limit - immediateCount
	} else {
		immediateCount = min(countCopies(max(lossRate, p.loss.rate(shortLossWindow))), limit)
	}
	var delays []time.Duration
	for i := range immediateCount {
		delays = append(delays, time.Duration(i)*copyInterval)
	}
	start := time.Duration(immediateCount) * copyInterval
	for i := range spreadCount {
		delays = append(delays, start+(burst-start)*time.Duration(i+1)/time.Duration(spreadCount))
	}
	p.copyCount = len(delays)
	return delays
}
