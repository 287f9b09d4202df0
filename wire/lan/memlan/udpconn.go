package memlan

import (
	"net"
	"net/netip"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/partylinkd/partylinkd/wire/lan"
)

// ListenUDP opens an ordinary UDP socket, for protocols such as QUIC. It sends
// from the port that it listens on; port 0 picks a free one.
func (n *Node) ListenUDP(port uint16) (net.PacketConn, error) {
	n.lan.mu.Lock()
	defer n.lan.mu.Unlock()
	at := netip.AddrPortFrom(n.Addr(), port)
	if port == 0 {
		at = n.ephemeral()
	}
	if len(n.receivers[at.Port()]) > 0 {
		return nil, &net.OpError{Op: "listen", Net: "udp", Addr: net.UDPAddrFromAddrPort(at), Err: syscall.EADDRINUSE}
	}
	return &udpConn{socket: n.openSocket(at.Port(), at), moved: make(chan struct{})}, nil
}

type udpConn struct {
	socket

	mu       sync.Mutex
	deadline time.Time
	moved    chan struct{} // closed and replaced when the deadline changes
}

func (c *udpConn) ReadFrom(buf []byte) (int, net.Addr, error) {
	for {
		c.mu.Lock()
		deadline, moved := c.deadline, c.moved
		c.mu.Unlock()
		var expired <-chan time.Time
		if !deadline.IsZero() {
			if !time.Now().Before(deadline) {
				return 0, nil, os.ErrDeadlineExceeded
			}
			expired = time.After(time.Until(deadline))
		}
		select {
		case packet := <-c.queue:
			return copy(buf, packet.Data), net.UDPAddrFromAddrPort(packet.From), nil
		case <-c.closed:
			return 0, nil, net.ErrClosed
		case <-expired:
		case <-moved:
		}
	}
}

func (c *udpConn) WriteTo(data []byte, to net.Addr) (int, error) {
	if err := c.send(lan.AddrPort(to), data); err != nil {
		return 0, err
	}
	return len(data), nil
}

func (c *udpConn) LocalAddr() net.Addr              { return net.UDPAddrFromAddrPort(c.from) }
func (c *udpConn) SetDeadline(t time.Time) error    { return c.SetReadDeadline(t) }
func (c *udpConn) SetWriteDeadline(time.Time) error { return nil } // writes never wait

func (c *udpConn) SetReadDeadline(t time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.moved)
	c.deadline, c.moved = t, make(chan struct{})
	return nil
}
