package transport

import (
	"context"

	"github.com/partylinkd/partylinkd/wire/lan"
)

// A Barrier lets any goroutine wait until the owner of a UDP port has handled every
// datagram that has arrived. A connection ends the song of a host that has finished
// recruiting, and when a stopped process resumes, its sockets are read in any
// order. So a dial must wait for a FinishRecruit that may still be in the kernel.
type Barrier struct {
	conn     lan.PacketConn
	requests chan chan<- struct{}
	closed   chan struct{}
}

// NewBarrier returns a barrier for conn. The goroutine that reads conn.Packets must
// pass each of [Barrier.Requests] to [Barrier.Serve], and finally call [Barrier.Close].
func NewBarrier(conn lan.PacketConn) *Barrier {
	return &Barrier{conn: conn, requests: make(chan chan<- struct{}), closed: make(chan struct{})}
}

// CatchUp drains the socket, and waits until the owner has handled its datagrams.
// It returns false if ctx ends or the barrier is closed first.
func (b *Barrier) CatchUp(ctx context.Context) bool {
	lan.Drain(b.conn)
	done := make(chan struct{})
	select {
	case b.requests <- done:
		<-done
		return true
	case <-b.closed:
	case <-ctx.Done():
	}
	return false
}

// Requests returns one request for each waiting call of [Barrier.CatchUp].
func (b *Barrier) Requests() <-chan chan<- struct{} { return b.requests }

// Serve passes the queued datagrams to handle, and then completes request. handle
// may itself receive from the queue.
func (b *Barrier) Serve(request chan<- struct{}, handle func(*lan.Packet)) {
	defer close(request)
	packets := b.conn.Packets()
	for remaining := len(packets); remaining > 0 && len(packets) > 0; remaining-- {
		handle(<-packets)
	}
}

// Close fails all present and future calls of [Barrier.CatchUp]. Call it once.
func (b *Barrier) Close() { close(b.closed) }
