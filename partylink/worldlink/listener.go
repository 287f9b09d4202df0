package worldlink

import (
	"errors"
	"net"

	"github.com/partylinkd/partylinkd/internal/wlproto"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/drops"
)

const errNotListening drops.Reason = "not_listening"

type listener struct {
	client *Client
	at     wlproto.Endpoint
	queue  chan *stream
	closed bool // guarded by Client.mu
}

// Listen implements [lan.Network]. Nobody ever connects to a port other than
// the Party's.
func (c *Client) Listen(port uint16) (net.Listener, error) {
	l := &listener{client: c, at: wlproto.Endpoint{Addr: c.addr, Port: port}, queue: make(chan *stream, maxStreams)}
	if port != wire.PartyPort {
		return l, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.listener != nil {
		return nil, errors.New("listen on WorldLink: the Party port is already open")
	}
	c.listener = l
	return l, nil
}

// accept answers a connect at once, as a kernel would. The caller holds mu.
func (c *Client) accept(connect wlproto.Line) error {
	l := c.listener
	if l == nil || connect.To.Port != wire.PartyPort || connect.From.Addr == 0 || len(l.queue) == cap(l.queue) {
		return errNotListening
	}
	s, err := c.addStream(wlproto.CmdAccept, connect.Stream, wire.PartyPort, connect.From)
	if err == nil {
		l.queue <- s
	}
	return err
}

func (l *listener) Addr() net.Addr { return net.TCPAddrFromAddrPort(l.at.AddrPort()) }

func (l *listener) Accept() (net.Conn, error) {
	if s, ok := <-l.queue; ok {
		return s, nil
	}
	return nil, net.ErrClosed
}

func (l *listener) Close() error {
	c := l.client
	c.mu.Lock()
	defer c.mu.Unlock()
	if l.closed {
		return net.ErrClosed
	}
	if l.closed = true; c.listener == l {
		c.listener = nil
	}
	close(l.queue)
	for s := range l.queue {
		c.closeStream(s)
	}
	return nil
}
