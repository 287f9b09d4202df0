package lan

import (
	"bytes"
	"io"
	"net"
	"os"
	"sync"
	"time"
)

// pipeBuffer is how many bytes may be unread before a writer waits.
const pipeBuffer = 64 << 10

// Pipe is [net.Pipe] with a buffer, so that a write need not wait for its reader.
// Its ends have no addresses.
func Pipe() (near, far net.Conn) {
	mu, a, b := new(sync.Mutex), new(pipeEnd), new(pipeEnd)
	a.peer, a.changed.L, b.peer, b.changed.L = b, mu, a, mu
	return a, b
}

// A pipeEnd is guarded by one lock, which it shares with its peer.
type pipeEnd struct {
	peer    *pipeEnd
	changed sync.Cond // anything that a Read or Write of this end waits for

	unread                      bytes.Buffer
	closed                      bool
	readDeadline, writeDeadline time.Time
	// timer wakes the waiters at wakeAt. It is left to run when a deadline moves on.
	timer  *time.Timer
	wakeAt time.Time
}

// await waits until ready, or until the operation can no longer succeed.
func (p *pipeEnd) await(deadline *time.Time, ready func() bool) error {
	for ; ; p.changed.Wait() {
		switch {
		case p.closed:
			return net.ErrClosed
		case !deadline.IsZero() && time.Until(*deadline) <= 0:
			return os.ErrDeadlineExceeded
		case ready() || p.peer.closed:
			return nil
		case !deadline.IsZero() && (p.wakeAt.IsZero() || deadline.Before(p.wakeAt)):
			p.stopTimer()
			p.wakeAt = *deadline
			p.timer = time.AfterFunc(time.Until(p.wakeAt), func() { p.update(func() { p.wakeAt = time.Time{} }) })
		}
	}
}

func (p *pipeEnd) stopTimer() {
	if p.timer != nil {
		p.timer.Stop()
	}
}

func (p *pipeEnd) update(change func()) error {
	p.changed.L.Lock()
	defer p.changed.L.Unlock()
	if p.closed {
		return net.ErrClosed
	}
	change()
	p.changed.Broadcast()
	return nil
}

func (p *pipeEnd) Read(buf []byte) (int, error) {
	p.changed.L.Lock()
	defer p.changed.L.Unlock()
	if err := p.await(&p.readDeadline, func() bool { return p.unread.Len() > 0 || len(buf) == 0 }); err != nil {
		return 0, err
	}
	if p.unread.Len() >= pipeBuffer {
		p.peer.changed.Broadcast()
	}
	return p.unread.Read(buf) // io.EOF if the peer has closed and nothing is left
}

func (p *pipeEnd) Write(data []byte) (int, error) {
	p.changed.L.Lock()
	defer p.changed.L.Unlock()
	if err := p.await(&p.writeDeadline, func() bool { return p.peer.unread.Len() < pipeBuffer }); err != nil {
		return 0, err
	}
	if p.peer.closed {
		return 0, io.ErrClosedPipe
	}
	p.peer.changed.Broadcast()
	return p.peer.unread.Write(data)
}

func (p *pipeEnd) Close() error {
	return p.update(func() {
		p.closed = true
		p.stopTimer()
		p.peer.changed.Broadcast()
	})
}

func (p *pipeEnd) LocalAddr() net.Addr  { return new(net.TCPAddr) }
func (p *pipeEnd) RemoteAddr() net.Addr { return new(net.TCPAddr) }

func (p *pipeEnd) SetDeadline(t time.Time) error {
	return p.update(func() { p.readDeadline, p.writeDeadline = t, t })
}
func (p *pipeEnd) SetReadDeadline(t time.Time) error { return p.update(func() { p.readDeadline = t }) }
func (p *pipeEnd) SetWriteDeadline(t time.Time) error {
	return p.update(func() { p.writeDeadline = t })
}
