package hub

import (
	"errors"
	"os"
	"sync"
	"time"

	"github.com/partylinkd/partylinkd/internal/wlproto"
)

// A batch is lines on their way to one client. A client has one only for the
// moment between a line's arrival and its write, so few exist.
type batch struct{ data []byte }

var batches = sync.Pool{New: func() any { return &batch{make([]byte, 0, wlproto.MaxLineLength)} }}

// An outbox holds the lines that have not been written to a client.
type outbox struct {
	mu      sync.Mutex
	queued  *batch
	writing bool // one goroutine is the writer
}

// add queues a whole line, or the head of one and its data. It reports whether
// there was room.
func (o *outbox) add(head, data []byte) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.queued == nil {
		o.queued = batches.Get().(*batch)
	}
	b := o.queued
	if len(b.data)+len(head)+len(data) >= maxQueued {
		return false
	}
	if b.data = append(b.data, head...); data != nil {
		b.data = append(append(b.data, data...), '\n')
	}
	return true
}

// next returns what to write, and makes its caller the writer. The writer
// passes the batch that it has written, and stays the writer until it gets nil.
func (o *outbox) next(written *batch) (b *batch) {
	if written != nil {
		written.data = written.data[:0]
		batches.Put(written)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if written != nil || !o.writing {
		b, o.queued, o.writing = o.queued, nil, o.queued != nil
	}
	return b
}

// lock takes mu for work that may send lines.
func (h *Hub) lock() {
	h.mu.Lock()
	h.now = time.Now()
}

// unlock lets go of mu, and then writes the lines that were queued meanwhile.
func (h *Hub) unlock() {
	var usual [4]*client
	receivers := append(usual[:0], h.unflushed...)
	clear(h.unflushed)
	h.unflushed = h.unflushed[:0]
	h.mu.Unlock()
	for _, c := range receivers {
		c.flush()
	}
}

// deliver queues a whole line for a client, and reports whether there was room.
func (h *Hub) deliver(to *client, line []byte) bool { return h.deliverParts(to, line, nil) }

func (h *Hub) deliverParts(to *client, head, data []byte) bool {
	if to.cause != nil {
		return true
	}
	if last := len(h.unflushed) - 1; last < 0 || h.unflushed[last] != to {
		h.unflushed = append(h.unflushed, to)
	}
	return to.outbox.add(head, data)
}

// flush writes the client's lines without ever waiting: what the system does not
// take at once is left to a goroutine.
func (c *client) flush() {
	for b := c.outbox.next(nil); b != nil; b = c.outbox.next(b) {
		if n := c.socket.tryWrite(b.data); n < len(b.data) {
			rest := b // captured instead of b, which would move to the heap on every call
			c.hub.workers.Go(func() { c.writeRest(rest, n) })
			return
		}
	}
}

// writeRest writes from the given offset of b on, and all that is queued meanwhile.
// If that fails it stays the writer, so nothing more is written.
func (c *client) writeRest(b *batch, offset int) {
	for ; b != nil; b, offset = c.outbox.next(b), 0 {
		c.conn.SetWriteDeadline(time.Now().Add(stallTimeout))
		_, err := c.conn.Write(b.data[offset:])
		c.conn.SetWriteDeadline(time.Time{})
		if errors.Is(err, os.ErrDeadlineExceeded) {
			err = wlproto.ErrClientStalled
		}
		if err != nil {
			c.fail(err)
			return
		}
	}
}
