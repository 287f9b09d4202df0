package tunnel

import "fmt"

// windowSize is how far past the first missing fragment a receiver stores others.
const windowSize = 256

// A sendQueue numbers fragments, and keeps them until they are acknowledged.
type sendQueue struct {
	first     uint64   // the number of fragments[0]
	fragments [][]byte // encoded records
	size      int      // their total length
}

func (q *sendQueue) next() uint64 { return q.first + uint64(len(q.fragments)) }

// add queues a whole message or, if that would exceed [MaxBacklog], none of it.
// Its last fragment has the kind lastKind.
func (q *sendQueue) add(lastKind kind, message []byte) error {
	count := max(1, (len(message)+maxFragment-1)/maxFragment)
	size := len(message) + count*headerSize
	if q.size+size > MaxBacklog {
		return ErrBacklog
	}
	q.size += size
	for i := range count {
		fragment := record{kindPart, q.next(), message[i*maxFragment : min(len(message), (i+1)*maxFragment)]}
		if i == count-1 {
			fragment.kind = lastKind
		}
		q.fragments = append(q.fragments, fragment.append(make([]byte, 0, headerSize+len(fragment.body))))
	}
	return nil
}

// release discards the fragments with a number less than limit.
func (q *sendQueue) release(limit uint64) error {
	if limit > q.next() {
		return fmt.Errorf("%w: ack for %d fragments, but %d were sent", ErrProtocol, limit, q.next())
	}
	for ; q.first < limit; q.first++ {
		q.size -= len(q.fragments[0])
		q.fragments[0], q.fragments = nil, q.fragments[1:]
	}
	return nil
}

// encodeBatch returns about one packet's worth of the queued fragments in the range
// [start, limit), and the number of the fragment after them.
func (q *sendQueue) encodeBatch(start, limit uint64) (batch []byte, next uint64) {
	for next = max(start, q.first); next < limit && len(batch) < maxFragment; next++ {
		batch = append(batch, q.fragments[next-q.first]...)
	}
	return batch, next
}

// A reorderBuffer turns fragments, in any order and with duplicates, into messages.
type reorderBuffer struct {
	next    uint64 // every fragment before it has been delivered
	limit   uint64 // no fragment from it on is stored
	pending map[uint64]pendingFragment
	partial []byte // the start of a message
}

type pendingFragment struct {
	record
	isDelivered bool // ahead of a missing fragment of another sequence
}

// add ignores duplicates, and fragments outside the window.
func (b *reorderBuffer) add(fragment record) {
	_, isDuplicate := b.pending[fragment.number]
	if isDuplicate || fragment.number < b.next || fragment.number-b.next >= windowSize {
		return
	}
	if b.pending == nil {
		b.pending = make(map[uint64]pendingFragment)
	}
	b.pending[fragment.number] = pendingFragment{record: fragment}
	b.limit = max(b.limit, fragment.number+1)
}

// takeMessage returns a message that can be delivered, and the kind of its last
// fragment. The kind is 0 if there is no such message.
func (b *reorderBuffer) takeMessage() (message []byte, lastKind kind, err error) {
	for {
		fragment, isStored := b.pending[b.next]
		switch {
		case !isStored:
			return b.takeSequenceMessage()
		case len(b.partial)+len(fragment.body) > MaxMessage:
			return nil, 0, fmt.Errorf("%w: %w", ErrProtocol, ErrTooLarge)
		case fragment.kind == kindSequence && b.partial != nil:
			return nil, 0, fmt.Errorf("%w: sequence record %d is inside another message", ErrProtocol, b.next)
		}
		delete(b.pending, b.next)
		b.next++
		switch {
		case fragment.isDelivered:
		case fragment.kind == kindSequence:
			return fragment.body[1:], kindSequence, nil
		case fragment.kind == kindPart:
			b.partial = append(b.partial, fragment.body...)
		case b.partial == nil:
			return fragment.body, fragment.kind, nil
		default:
			message, b.partial = append(b.partial, fragment.body...), nil
			return message, fragment.kind, nil
		}
	}
}

// takeSequenceMessage returns a message whose predecessor in its sequence has been delivered.
func (b *reorderBuffer) takeSequenceMessage() (message []byte, lastKind kind, err error) {
	for number := b.next + 1; number < b.limit; number++ {
		fragment := b.pending[number]
		if fragment.kind != kindSequence || fragment.isDelivered {
			continue
		}
		distance := uint64(fragment.body[0])
		if distance == 0 || distance > number-b.next || b.pending[number-distance].isDelivered {
			b.pending[number] = pendingFragment{record{kind: kindSequence}, true}
			return fragment.body[1:], kindSequence, nil
		}
	}
	return nil, 0, nil
}
