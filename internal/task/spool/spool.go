// Package spool puts a bounded queue before output that may stall, such as a
// pipe that nobody reads or a slow disk.
//
// zerolog's diode is not used for this. It can miss a wake-up unless it polls,
// its Close waits for ever on a stalled writer, and it reports contention by
// writing to stderr itself.
package spool

import (
	"context"
	"errors"
	"sync"
	"time"
)

// grace is how long Close still waits once its context has ended.
const grace = time.Second

// ErrStalled says that Close gave up on output that was still queued.
var ErrStalled = errors.New("the output has stalled")

// A Queue hands items to one goroutine, in order. It is safe for concurrent use.
type Queue[T any] struct {
	entries chan entry[T]
	drained chan struct{}

	mu     sync.Mutex
	lost   int // since the last item that was queued
	closed bool
}

type entry[T any] struct {
	item       T
	lostBefore int
}

// New starts a queue with room for size items. Its goroutine calls write for
// each, and report with the length of each gap, at the gap's place.
func New[T any](size int, write func(T), report func(lost int)) *Queue[T] {
	q := &Queue[T]{entries: make(chan entry[T], size), drained: make(chan struct{})}
	go func() {
		defer close(q.drained)
		for e := range q.entries {
			if e.lostBefore > 0 {
				report(e.lostBefore)
			}
			write(e.item)
			if lost := q.takeTrailingLoss(); lost > 0 {
				report(lost)
			}
		}
	}()
	return q
}

// takeTrailingLoss claims a gap that no queued item follows.
func (q *Queue[T]) takeTrailingLoss() (lost int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.entries) == 0 {
		lost, q.lost = q.lost, 0
	}
	return lost
}

// Add queues an item without waiting. It reports false if the queue is full or
// closed, and the item is then lost.
func (q *Queue[T]) Add(item T) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		return false
	}
	select {
	case q.entries <- entry[T]{item, q.lost}:
		q.lost = 0
		return true
	default:
		q.lost++
		return false
	}
}

// Close waits until all that is queued has been written. One second after ctx
// has ended it returns [ErrStalled], and leaves the goroutine in its write.
func (q *Queue[T]) Close(ctx context.Context) error {
	q.mu.Lock()
	if !q.closed {
		q.closed = true
		close(q.entries)
	}
	q.mu.Unlock()
	select {
	case <-q.drained:
		return nil
	case <-ctx.Done():
	}
	select {
	case <-q.drained:
		return nil
	case <-time.After(grace):
		return ErrStalled
	}
}
