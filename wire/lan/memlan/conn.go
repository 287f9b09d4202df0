package memlan

import (
	"io"
	"net"
	"net/netip"
	"os"
	"sync"
	"syscall"
	"time"
)

// window is how many bytes may be unread before the writer waits.
const window = 64 << 10

// A conn is one end of a TCP connection. The LAN's lock guards it.
type conn struct {
	node    *Node
	at      netip.AddrPort
	peer    *conn
	changed sync.Cond // anything that a Read or Write of this end waits for

	closed, writeClosed, reset  bool
	readDeadline, writeDeadline time.Time
	alarm                       *time.Timer
	alarmAt                     time.Time

	// What the peer has sent to this end.
	unread   []byte
	readAt   int
	segments []segment

	// How this end's writes fare.
	dice *dice
	fate fate
}

// A segment is the next bytes of the stream, or with size 0 its end.
type segment struct {
	size int
	due  time.Time
	held bool // sent across a partition
}

// A fate is shared by all writes of one instant. In virtual time the scheduler
// alone decides how many those are, and it must not change the faults.
type fate struct {
	at, due      time.Time
	split, reset bool
	piece        int
}

func newConn(n *Node, at netip.AddrPort, parent *dice) *conn {
	c := &conn{node: n, at: at, dice: newDice(parent.Uint64(), parent.Uint64())}
	c.changed.L = &n.lan.mu
	n.conns[c] = struct{}{}
	return c
}

// wait sleeps until something changes, or at most until the first of the
// limits that is not zero.
func (c *conn) wait(limits ...time.Time) {
	for _, limit := range limits {
		if limit.IsZero() || !c.alarmAt.IsZero() && !limit.Before(c.alarmAt) {
			continue
		}
		if c.alarmAt = limit; c.alarm == nil {
			c.alarm = time.AfterFunc(time.Until(limit), c.ring)
		} else {
			c.alarm.Reset(time.Until(limit))
		}
	}
	c.changed.Wait()
}

func (c *conn) ring() { c.update(func() { c.alarmAt = time.Time{} }) }

// update makes a change that a waiting Read or Write must see.
func (c *conn) update(change func()) error {
	c.changed.L.Lock()
	defer c.changed.L.Unlock()
	if c.closed {
		return tcpError("use", c.at, net.ErrClosed)
	}
	change()
	c.changed.Broadcast()
	return nil
}

// failure returns why a Read or Write cannot go on.
func (c *conn) failure(op string, now, deadline time.Time) error {
	switch {
	case c.closed:
		return tcpError(op, c.peer.at, net.ErrClosed)
	case c.reset:
		return tcpError(op, c.peer.at, syscall.ECONNRESET)
	case !deadline.IsZero() && !now.Before(deadline):
		return tcpError(op, c.peer.at, os.ErrDeadlineExceeded)
	}
	return nil
}

func (c *conn) Read(buf []byte) (int, error) {
	c.changed.L.Lock()
	defer c.changed.L.Unlock()
	for {
		now := time.Now()
		if err := c.failure("read", now, c.readDeadline); err != nil || len(buf) == 0 {
			return 0, err
		}
		if len(c.segments) == 0 || c.segments[0].held && !c.peer.node.reaches(c.node) {
			c.wait(c.readDeadline)
			continue
		}
		switch next := &c.segments[0]; {
		case now.Before(next.due):
			c.wait(c.readDeadline, next.due)
		case next.size == 0:
			return 0, io.EOF
		default:
			return c.consume(buf), nil
		}
	}
}

// consume reads from the first segment.
func (c *conn) consume(buf []byte) int {
	next := &c.segments[0]
	n := copy(buf, c.unread[c.readAt:c.readAt+next.size])
	if len(c.unread)-c.readAt >= window {
		c.peer.changed.Broadcast()
	}
	c.readAt += n
	if next.size -= n; next.size == 0 && len(c.segments) == 1 {
		c.segments = c.segments[:0] // keep the memory
	} else if next.size == 0 {
		c.segments = c.segments[1:]
	}
	if c.readAt > len(c.unread)/2 {
		c.unread, c.readAt = c.unread[:copy(c.unread, c.unread[c.readAt:])], 0
	}
	return n
}

func (c *conn) Write(data []byte) (written int, err error) {
	c.changed.L.Lock()
	defer c.changed.L.Unlock()
	for {
		now := time.Now()
		if err := c.failure("write", now, c.writeDeadline); err != nil {
			return written, err
		}
		switch room := window - (len(c.peer.unread) - c.peer.readAt); {
		case c.writeClosed:
			return written, tcpError("write", c.peer.at, syscall.EPIPE)
		case written == len(data):
			return written, nil
		case c.peer.closed && c.node.reaches(c.peer.node):
			c.writeClosed = true // as in TCP, only the next write finds out
			return len(data), nil
		case room <= 0:
			c.wait(c.writeDeadline)
		default:
			n := min(room, len(data)-written)
			c.transmit(data[written:written+n], now)
			written += n
		}
	}
}

// transmit queues data for the peer; none is the end of the stream.
func (c *conn) transmit(data []byte, now time.Time) {
	if !now.Equal(c.fate.at) {
		c.fate = c.roll(now)
	}
	peer, held := c.peer, !c.node.reaches(c.peer.node)
	if c.fate.reset && !held {
		c.resetBoth()
		return
	}
	peer.unread = append(peer.unread, data...)
	size := len(data)
	for ; c.fate.split && size > c.fate.piece; size -= c.fate.piece {
		peer.segments = append(peer.segments, segment{c.fate.piece, c.fate.due, held})
	}
	if last := len(peer.segments) - 1; last >= 0 && size > 0 && !c.fate.split &&
		peer.segments[last].held == held && peer.segments[last].due.Equal(c.fate.due) {
		peer.segments[last].size += size
	} else {
		peer.segments = append(peer.segments, segment{size, c.fate.due, held})
	}
	peer.changed.Broadcast()
}

func (c *conn) roll(now time.Time) fate {
	faults, d := c.node.faultsTo(c.peer.node), c.dice
	f := fate{at: now, due: now.Add(d.reliableDelay(faults)), split: d.chance(faults.Split),
		reset: d.chance(faults.Reset)}
	if f.split {
		f.piece = 1 + d.IntN(19) // less than any frame
	}
	if d.chance(faults.Join) {
		f.due = f.due.Add(joinDelay)
	}
	f.due = latest(f.due, c.fate.due)
	return f
}

func (c *conn) resetBoth() {
	for _, end := range [...]*conn{c, c.peer} {
		end.reset = true
		end.changed.Broadcast()
	}
}

// CloseWrite shuts the sending side, as [net.TCPConn.CloseWrite] does.
func (c *conn) CloseWrite() error { return c.update(c.shutdown) }

func (c *conn) shutdown() {
	if !c.writeClosed {
		c.writeClosed = true
		c.transmit(nil, time.Now())
	}
}

func (c *conn) Close() error {
	return c.update(func() {
		c.shutdown()
		c.closed = true
		delete(c.node.conns, c)
		c.peer.changed.Broadcast()
		if c.alarm != nil {
			c.alarm.Stop()
		}
	})
}

func (c *conn) LocalAddr() net.Addr  { return net.TCPAddrFromAddrPort(c.at) }
func (c *conn) RemoteAddr() net.Addr { return net.TCPAddrFromAddrPort(c.peer.at) }

func (c *conn) SetDeadline(t time.Time) error {
	return c.update(func() { c.readDeadline, c.writeDeadline = t, t })
}
func (c *conn) SetReadDeadline(t time.Time) error  { return c.update(func() { c.readDeadline = t }) }
func (c *conn) SetWriteDeadline(t time.Time) error { return c.update(func() { c.writeDeadline = t }) }
