package tunnel

import (
	"maps"
	"slices"

	"golang.org/x/time/rate"
)

// Copies are sent only while a sequence's packets on a path, with all headers, stay within
// sequenceRate bytes a second and sequenceBurst at once. That leaves 8 of 100 kbit/s for acks and pings.
const sequenceRate, sequenceBurst = 11_500, 6 << 10

// relayedSequenceRate replaces sequenceRate on a path through a hub, whose header makes acks larger.
const relayedSequenceRate = 11_000

// A Sequence is a sequence of messages on a [Link] that does not wait for the lost packets of
// other sequences, and that has its own budget for copies. It is safe for concurrent use.
type Sequence struct {
	link      *Link
	copyLimit int // for each fragment

	// Guarded by the link's lock.
	next    uint64 // 1 more than the number of the sequence's latest fragment, or 0
	budgets map[*path]*rate.Limiter
}

// Send is like [Link.Send], but message waits only for the previous one of the sequence. The
// first message, and any of 1 KiB or more, waits for all that were sent before it.
func (f *Sequence) Send(message []byte) error {
	l := f.link
	l.mu.Lock()
	defer l.mu.Unlock()
	lastKind := kindLast
	if f.next > 0 && len(message) < maxFragment {
		distance := l.sendQueue.next() + 1 - f.next
		if distance >= windowSize {
			distance = 0 // the receiver stores this fragment only after it has delivered the predecessor
		}
		lastKind, message = kindSequence, append([]byte{byte(distance)}, message...)
	}
	if err := l.send(f, lastKind, message); err != nil {
		return err
	}
	f.next = l.sendQueue.next()
	return nil
}

// findBudget returns the sequence's budget on p. The caller holds the link's lock.
func (f *Sequence) findBudget(p *path) *rate.Limiter {
	if f.budgets[p] == nil {
		maps.DeleteFunc(f.budgets, func(other *path, _ *rate.Limiter) bool { return !slices.Contains(f.link.paths, other) })
		f.budgets[p] = rate.NewLimiter(sequenceRate, sequenceBurst)
		if p.kind != Direct {
			f.budgets[p].SetLimit(relayedSequenceRate)
		}
	}
	return f.budgets[p]
}
