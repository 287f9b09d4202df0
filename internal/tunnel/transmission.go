package tunnel

import (
	"time"

	"golang.org/x/time/rate"

	"github.com/partylinkd/partylinkd/internal/task"
)

const (
	// A fragment also takes the stream after maxRetransmits, or after maxBlindRetransmits if no packet since
	// its original has been acknowledged. After maxRetransmits, its sequence's budget limits retransmissions.
	maxRetransmits, maxBlindRetransmits = 8, 2
	// maxBackoff is how often the retransmit timeout of a fragment doubles.
	maxBackoff = 2
)

// A transmission is the delivery of one fragment, or of a ping, on one path.
type transmission struct {
	number    uint64
	fragment  []byte        // the encoded record; nil for a ping
	budget    *rate.Limiter // of the fragment's sequence on this path, in bytes
	copyLimit int           // of that sequence

	startedAt       time.Time
	deadline        time.Time       // for the next packet
	copyDelays      []time.Duration // from startedAt
	packetCount     int
	isAcked         bool
	isOriginalLost  bool
	isRecoveryKnown bool
}

func (t *transmission) packetSize() int { return len(t.fragment) + maxPacketOverhead }

func (c *dataChannel) startTransmission(t *transmission) {
	t.startedAt = time.Now()
	if t.fragment != nil {
		t.copyDelays = c.policy.scheduleCopies(c.countAffordableCopies(t, t.startedAt), c.rtt.retransmitTimeout())
		t.budget.ReserveN(t.startedAt, min(t.packetSize()*(1+len(t.copyDelays)), sequenceBurst))
	}
	c.active = append(c.active, t)
	c.transmit(t)
}

// countAffordableCopies returns how many copies of t its sequence and the path can afford.
func (c *dataChannel) countAffordableCopies(t *transmission, now time.Time) int {
	sequenceLimit := max(0, int(t.budget.TokensAt(now))/t.packetSize()-1)
	return min(t.copyLimit, sequenceLimit, c.bottleneck.countAffordableCopies(len(t.fragment), now))
}

// advanceTransmissions handles expired deadlines, and returns the next one, if any.
func (c *dataChannel) advanceTransmissions() (nextDeadline time.Time) {
	now, remaining := time.Now(), c.active[:0]
	for _, t := range c.active {
		switch {
		case t.isAcked, t.fragment != nil && t.number < c.path.link.released.Load():
			continue
		case t.deadline.After(now):
		case t.fragment == nil:
			c.path.quicPingNeeded.Notify()
			continue
		case t.packetCount <= len(t.copyDelays):
			c.transmit(t)
		default:
			c.retransmit(t, now)
		}
		remaining, nextDeadline = append(remaining, t), task.Earliest(nextDeadline, t.deadline)
	}
	clear(c.active[len(remaining):])
	c.active = remaining
	return nextDeadline
}

// retransmit handles the timeout of a fragment. Data packets continue beside the stream,
// because QUIC's larger and rarer packets may be lost for seconds on a congested path.
func (c *dataChannel) retransmit(t *transmission, now time.Time) {
	retransmitCount := t.packetCount - 1 - len(t.copyDelays)
	isExhausted := retransmitCount >= maxRetransmits
	if isExhausted || retransmitCount >= maxBlindRetransmits && c.ackedSentAt.Before(t.startedAt) {
		c.path.link.requestStream(c.path, t.number+1)
	}
	if isExhausted && int(t.budget.TokensAt(now)) < t.packetSize() {
		t.deadline = now.Add(c.rtt.retransmitTimeout() << maxBackoff)
		return
	}
	// The timeout indicates loss that the policy may not have measured yet.
	copyCount := min(1, c.countAffordableCopies(t, now), c.policy.copyLimit)
	t.budget.ReserveN(now, t.packetSize()*(1+copyCount))
	for range copyCount {
		c.sendPacket(t)
	}
	c.transmit(t)
}

// transmit sends the next packet of t, and sets the deadline for the one after it.
func (c *dataChannel) transmit(t *transmission) {
	c.sendPacket(t)
	if t.packetCount < len(t.copyDelays) {
		t.deadline = t.startedAt.Add(t.copyDelays[t.packetCount])
	} else {
		retransmitCount := t.packetCount - len(t.copyDelays)
		t.deadline = time.Now().Add(c.rtt.retransmitTimeout() << min(retransmitCount, maxBackoff))
	}
	t.packetCount++
}
