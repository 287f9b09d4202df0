// Package impair models one direction of a bad network path, for tests in virtual time
// and for benchmarks in real time.
package impair

import (
	"math/rand/v2"
	"time"

	"golang.org/x/time/rate"
)

// A Profile describes the impairments of a path. The zero value is a perfect path.
type Profile struct {
	// Loss is the probability that a packet is lost, independently of the others.
	Loss float64
	// Hole is the length of an interval of total loss, at a random offset in each second.
	Hole time.Duration
	// MeanBurst, if not 0, adds Gilbert-Elliott loss: intervals of total loss alternate with
	// intervals of none, and their lengths are exponential with the means MeanBurst and MeanGap.
	MeanBurst, MeanGap time.Duration
	// Each packet takes Delay, and up to Jitter more, which reorders packets.
	Delay, Jitter time.Duration
	// PolicerBitRate, if not 0, is the rate of a token bucket of policerBurst bytes, which has no queue.
	PolicerBitRate int
	// BitRate, if not 0, is the capacity of a bottleneck. Its queue drops a packet that
	// would wait longer than QueueLimit.
	BitRate    int
	QueueLimit time.Duration
	// CrossBitRate is the mean rate of other traffic in that queue, which does not react to loss.
	CrossBitRate int
}

// Counts are the totals of a [Path].
type Counts struct {
	Packets, Bytes           int // offered, whether or not they were lost
	CrossPackets, CrossDrops int // of the other traffic
}

// CrossLoss returns the fraction of the other traffic that the bottleneck dropped.
func (c Counts) CrossLoss() float64 { return float64(c.CrossDrops) / float64(max(1, c.CrossPackets)) }

const crossPacketSize, policerBurst = 300, 3000

// A Path applies a profile to packets. It is not safe for concurrent use.
type Path struct {
	Counts
	profile  Profile
	rng      *rand.Rand
	holeSeed uint64
	idleAt   time.Time // when the bottleneck's queue is empty
	policer  *rate.Limiter

	isInBurst   bool
	stateEndsAt time.Time // of the burst, or of the gap after it

	crossRNG    *rand.Rand
	nextCrossAt time.Time
}

// NewPath returns a path. Paths with the same holeSeed have their holes at the same
// times, as the two directions of a radio link do.
func NewPath(profile Profile, lossSeed, holeSeed uint64) *Path {
	return &Path{
		profile: profile, holeSeed: holeSeed,
		policer: rate.NewLimiter(rate.Limit(profile.PolicerBitRate/8), policerBurst),
		rng:     rand.New(rand.NewPCG(lossSeed, holeSeed)), crossRNG: rand.New(rand.NewPCG(^lossSeed, holeSeed)),
	}
}

// Transmit returns the delay that the path adds to an IP packet of size bytes, and whether it arrives.
func (p *Path) Transmit(now time.Time, size int) (delay time.Duration, isDelivered bool) {
	p.Packets++
	p.Bytes += size
	if p.profile.PolicerBitRate > 0 {
		isConforming := p.policer.AllowN(now, size)
		if !isConforming {
			return 0, false
		}
	}
	if p.profile.BitRate > 0 {
		p.enqueueCrossTraffic(now)
		delay, isDelivered = p.enqueue(now, size)
		if !isDelivered {
			return 0, false
		}
	}
	isLost := p.rng.Float64() < p.profile.Loss
	delay += p.profile.Delay
	if p.profile.Jitter > 0 {
		delay += time.Duration(p.rng.Int64N(int64(p.profile.Jitter)))
	}
	p.advanceBursts(now)
	return delay, !isLost && !p.isInHole(now) && !p.isInBurst
}

// advanceBursts simulates the Gilbert-Elliott states until now.
func (p *Path) advanceBursts(now time.Time) {
	if p.stateEndsAt.IsZero() {
		p.stateEndsAt = now
	}
	for p.profile.MeanBurst > 0 && p.stateEndsAt.Before(now) {
		p.isInBurst = !p.isInBurst
		mean := p.profile.MeanGap
		if p.isInBurst {
			mean = p.profile.MeanBurst
		}
		p.stateEndsAt = p.stateEndsAt.Add(time.Duration(p.rng.ExpFloat64() * float64(mean)))
	}
}

func (p *Path) enqueue(now time.Time, size int) (delay time.Duration, isQueued bool) {
	wait := max(0, p.idleAt.Sub(now))
	if wait > p.profile.QueueLimit {
		return 0, false
	}
	delay = wait + time.Duration(8*size)*time.Second/time.Duration(p.profile.BitRate)
	p.idleAt = now.Add(delay)
	return delay, true
}

// enqueueCrossTraffic simulates the Poisson arrivals of other traffic until now.
func (p *Path) enqueueCrossTraffic(now time.Time) {
	if p.nextCrossAt.IsZero() {
		p.nextCrossAt = now
	}
	for p.profile.CrossBitRate > 0 && p.nextCrossAt.Before(now) {
		p.CrossPackets++
		if _, isQueued := p.enqueue(p.nextCrossAt, crossPacketSize); !isQueued {
			p.CrossDrops++
		}
		seconds := p.crossRNG.ExpFloat64() * 8 * crossPacketSize / float64(p.profile.CrossBitRate)
		p.nextCrossAt = p.nextCrossAt.Add(time.Duration(seconds * float64(time.Second)))
	}
}

func (p *Path) isInHole(now time.Time) bool {
	if p.profile.Hole == 0 {
		return false
	}
	rng := rand.New(rand.NewPCG(p.holeSeed, uint64(now.Unix())))
	start := time.Duration(rng.Int64N(int64(time.Second - p.profile.Hole)))
	offset := time.Duration(now.Nanosecond())
	return offset >= start && offset < start+p.profile.Hole
}
