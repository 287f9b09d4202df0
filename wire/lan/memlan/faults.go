package memlan

import (
	"hash/fnv"
	"math/rand/v2"
	"net/netip"
	"time"
)

// Faults describes a bad path, each way. Chances run from 0 to 1. The zero
// value is a perfect path that takes no time.
type Faults struct {
	// Delay is the one-way time, and up to Jitter is added to it at random.
	// Jitter alone never changes the order of what arrives.
	Delay, Jitter time.Duration

	// Loss is the chance that a datagram is lost. A TCP write is instead held
	// for a retransmission: 200 ms, doubled for each further loss.
	Loss float64
	// Duplicate is the chance that a datagram arrives twice.
	Duplicate float64
	// Reorder is the chance that a datagram is held for up to 50 ms, while
	// later ones pass it.
	Reorder float64

	// Split is the chance that a TCP write arrives in pieces.
	Split float64
	// Join is the chance that a TCP write is held for 40 ms, to arrive in one
	// piece with those that follow it.
	Join float64
	// Reset is the chance that a TCP write resets its connection.
	Reset float64
}

const (
	retransmitDelay = 200 * time.Millisecond
	maxRetransmits  = 9
	reorderDelay    = 50 * time.Millisecond
	joinDelay       = 40 * time.Millisecond
)

// A flow is the traffic from one machine to one port of another. Each has dice
// of its own, so its faults do not depend on how goroutines are scheduled.
type flow struct {
	from netip.Addr
	to   netip.AddrPort
	tcp  bool
}

type dice struct {
	*rand.Rand
	lastDue time.Time // keeps a flow's datagrams in order
}

func newDice(seed1, seed2 uint64) *dice { return &dice{Rand: rand.New(rand.NewPCG(seed1, seed2))} }

func (l *LAN) diceFor(f flow) *dice {
	d := l.dice[f]
	if d == nil {
		name := fnv.New64a()
		name.Write(f.to.AppendTo(f.from.AsSlice()))
		if f.tcp {
			name.Write([]byte("tcp"))
		}
		d = newDice(l.seed, name.Sum64())
		l.dice[f] = d
	}
	return d
}

func (d *dice) chance(p float64) bool { return p > 0 && d.Float64() < p }

func (d *dice) upTo(limit time.Duration) time.Duration {
	if limit <= 0 {
		return 0
	}
	return time.Duration(d.Int64N(int64(limit)))
}

// reliableDelay returns how long a TCP segment takes to get through.
func (d *dice) reliableDelay(f Faults) time.Duration {
	delay := f.Delay + d.upTo(f.Jitter)
	for try := 0; try < maxRetransmits && d.chance(f.Loss); try++ {
		delay += retransmitDelay << try
	}
	return delay
}
