package tunnel

import (
	"context"
	"time"

	"golang.org/x/time/rate"
)

// Send queues a copy of a message, connected or not, and never blocks. It is delivered
// after every message that was sent before it, in any sequence. A link cannot skip a
// message, so one that would exceed [MaxBacklog] ends it. The error is [ErrTooLarge],
// or the cause of the link's end.
func (l *Link) Send(message []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.send(l.defaultSequence, kindLast, message)
}

// NewSequence returns a sequence for the messages of one party.
func (l *Link) NewSequence() *Sequence {
	return &Sequence{link: l, copyLimit: maxCopies, budgets: make(map[*path]*rate.Limiter)}
}

// send queues a message and starts its transmission on each path. The caller holds l.mu.
func (l *Link) send(sequence *Sequence, lastKind kind, message []byte) error {
	switch {
	case len(message) > MaxMessage:
		return ErrTooLarge
	case l.Err() != nil:
		return l.Err()
	case l.closing:
		return ErrClosed
	}
	queue := &l.sendQueue
	start := queue.next()
	if err := queue.add(lastKind, message); err != nil {
		l.end(err)
		return err
	}
	for _, p := range l.paths {
		p.hasTraffic = true
		for number := start; number < queue.next(); number++ {
			fragment := queue.fragments[number-queue.first]
			t := &transmission{number: number, fragment: fragment, budget: sequence.findBudget(p), copyLimit: sequence.copyLimit}
			isStarted := number-queue.first < windowSize && p.packetBudget.AllowN(time.Now(), t.packetSize())
			if isStarted {
				isStarted = trySend(p.channel.outgoing, t)
			}
			if !isStarted {
				p.raiseStreamLimit(number + 1)
			}
		}
	}
	return nil
}

// requestStream has the stream of p carry the unacknowledged fragments before limit.
func (l *Link) requestStream(p *path, limit uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	p.raiseStreamLimit(limit)
}

// takeStreamBatch returns the next fragments for the stream of p, and whether the link is closing.
func (l *Link) takeStreamBatch(p *path) (batch []byte, isClosing bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	batch, p.streamCursor = l.sendQueue.encodeBatch(p.streamCursor, p.streamLimit)
	return batch, l.closing
}

// releaseFragments handles an ack for the fragments before limit.
func (l *Link) releaseFragments(limit uint64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	err := l.sendQueue.release(limit)
	l.released.Store(l.sendQueue.first)
	return err
}

// Messages returns what the remote site sent; the reader owns each. The channel is
// closed after the last one, once the link has ended. While it is full, the remote
// site queues its messages.
func (l *Link) Messages() <-chan []byte { return l.messages }

// receiveFragment stores a fragment, and delivers the messages that it completes.
func (l *Link) receiveFragment(ctx context.Context, fragment record) error {
	var buffer *reorderBuffer
	select {
	case buffer = <-l.reorderBuffer:
		defer func() { l.reorderBuffer <- buffer }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	buffer.add(fragment)
	for {
		message, lastKind, err := buffer.takeMessage()
		l.received.Store(buffer.next)
		switch lastKind {
		case 0:
			return err
		case kindPeerInfo:
			if err := l.handlePeerInfo(message); err != nil {
				return err
			}
			continue
		}
		select {
		case l.messages <- message:
		case <-l.Done(): // not ctx: the message must outlive its connection
			return l.Err()
		}
	}
}
