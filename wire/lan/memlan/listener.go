package memlan

import (
	"context"
	"net"
	"net/netip"
	"syscall"
	"time"
)

// acceptBacklog is how many connections wait for Accept before more are refused.
const acceptBacklog = 128

type listener struct {
	node   *Node
	at     netip.AddrPort
	queue  chan *conn
	closed chan struct{}
}

// Listen implements [lan.Network]. Port 0 picks a free one.
func (n *Node) Listen(port uint16) (net.Listener, error) {
	n.lan.mu.Lock()
	defer n.lan.mu.Unlock()
	at := netip.AddrPortFrom(n.Addr(), port)
	if port == 0 {
		at = n.ephemeral()
	}
	if n.listeners[at.Port()] != nil {
		return nil, tcpError("listen", at, syscall.EADDRINUSE)
	}
	l := &listener{node: n, at: at, queue: make(chan *conn, acceptBacklog), closed: make(chan struct{})}
	n.listeners[at.Port()] = l
	return l, nil
}

func tcpError(op string, at netip.AddrPort, err error) error {
	return &net.OpError{Op: op, Net: "tcp", Addr: net.TCPAddrFromAddrPort(at), Err: err}
}

func (l *listener) Addr() net.Addr { return net.TCPAddrFromAddrPort(l.at) }

func (l *listener) Accept() (net.Conn, error) {
	select {
	case c := <-l.queue:
		return c, nil
	case <-l.closed:
		return nil, tcpError("accept", l.at, net.ErrClosed)
	}
}

func (l *listener) Close() error {
	l.node.lan.mu.Lock()
	defer l.node.lan.mu.Unlock()
	if l.node.listeners[l.at.Port()] != l {
		return tcpError("close", l.at, net.ErrClosed)
	}
	delete(l.node.listeners, l.at.Port())
	close(l.closed)
	for {
		select {
		case c := <-l.queue:
			c.resetBoth()
			delete(l.node.conns, c)
		default:
			return nil
		}
	}
}

// Dial implements [lan.Network]. It takes one round trip. An address that
// nobody has, or that is cut off, does not answer: Dial waits until ctx ends.
func (n *Node) Dial(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
	l := n.lan
	l.mu.Lock()
	defer l.mu.Unlock()
	// await releases the lock until either channel is ready.
	await := func(changed <-chan struct{}, due <-chan time.Time) {
		l.mu.Unlock()
		defer l.mu.Lock()
		select {
		case <-ctx.Done():
		case <-changed:
		case <-due:
		}
	}
	for ctx.Err() == nil {
		target := l.nodes[to.Addr()]
		if target == nil || !n.reaches(target) {
			await(l.changed, nil)
			continue
		}
		d := l.diceFor(flow{from: n.Addr(), to: to, tcp: true})
		if trip := d.reliableDelay(n.faultsTo(target)) + d.reliableDelay(target.faultsTo(n)); trip > 0 {
			await(nil, time.After(trip))
		}
		if ctx.Err() == nil && n.reaches(target) {
			return n.connect(target, to, d)
		}
	}
	return nil, tcpError("dial", to, ctx.Err())
}

func (n *Node) connect(target *Node, to netip.AddrPort, d *dice) (net.Conn, error) {
	l := target.listeners[to.Port()]
	if l == nil || len(l.queue) == cap(l.queue) {
		return nil, tcpError("dial", to, syscall.ECONNREFUSED)
	}
	near, far := newConn(n, n.ephemeral(), d), newConn(target, to, d)
	near.peer, far.peer = far, near
	l.queue <- far
	return near, nil
}
