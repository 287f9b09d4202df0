package lan

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
)

// Hooks observe or alter the traffic of a network. Any of them may be nil. They
// are called from many goroutines, and hold up the traffic while they run.
type Hooks struct {
	// Send takes the place of sending a datagram: it may call send, with that
	// data or other. A broadcast goes to the subnet's broadcast address.
	Send func(to netip.AddrPort, data []byte, send func([]byte) error) error
	// Filter decides whether a reader gets a datagram.
	Filter func(*Packet) bool
	// Received sees each datagram once, however many readers have its port open.
	Received func(*Packet)
	// Dial may refuse a connection before it is tried.
	Dial func(to netip.AddrPort) error
	// Conn returns the hooks of a new connection.
	Conn func(conn net.Conn, dialed bool) ConnHooks
}

// ConnHooks observe or alter one TCP connection. Any of them may be nil.
type ConnHooks struct {
	// Read sees the outcome of each read.
	Read func(data []byte, err error)
	// Write returns what to write in place of data, which may be nothing.
	Write func(data []byte) ([]byte, error)
	// Close is called once, before the sending side is shut.
	Close func()
}

// Wrap returns network with hooks on its traffic.
func Wrap(network Network, hooks Hooks) Network {
	return &wrapped{Network: network, hooks: hooks, observers: make(map[uint16]*observer)}
}

// InterfaceOf returns the real interface behind a network, or nil if it has
// none. It looks through [Wrap], and any wrapper with a method Unwrap() Network.
func InterfaceOf(network Network) *Interface {
	for {
		switch n := network.(type) {
		case *Interface:
			return n
		case interface{ Unwrap() Network }:
			network = n.Unwrap()
		default:
			return nil
		}
	}
}

type wrapped struct {
	Network
	hooks Hooks

	mu        sync.Mutex
	observers map[uint16]*observer
}

// An observer has a port open for [Hooks.Received], while any reader has.
type observer struct {
	readers int
	stop    func()
}

func (w *wrapped) Unwrap() Network { return w.Network }

func (w *wrapped) ListenPacket(port uint16) (PacketConn, error) {
	inner, err := w.Network.ListenPacket(port)
	if err != nil {
		return nil, err
	}
	conn := &wrappedPacketConn{PacketConn: inner, network: w, port: port, packets: inner.Packets()}
	if w.hooks.Received != nil {
		release, err := w.observe(port)
		if err != nil {
			inner.Close()
			return nil, err
		}
		conn.cleanups = append(conn.cleanups, release)
	}
	if w.hooks.Filter != nil {
		passed := make(chan *Packet, Backlog)
		conn.packets = passed
		conn.filter = startConsumer(inner, func(packet *Packet) {
			if w.hooks.Filter(packet) && len(passed) < Backlog {
				passed <- packet
			}
		})
		conn.cleanups = append(conn.cleanups, conn.filter.stop)
	}
	return conn, nil
}

func (w *wrapped) observe(port uint16) (release func(), err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	o := w.observers[port]
	if o == nil {
		conn, err := w.Network.ListenPacket(port)
		if err != nil {
			return nil, err
		}
		receiver := startConsumer(conn, w.hooks.Received)
		o = &observer{stop: func() {
			conn.Close()
			receiver.stop()
		}}
		w.observers[port] = o
	}
	o.readers++
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if o.readers--; o.readers == 0 {
			delete(w.observers, port)
			o.stop()
		}
	}, nil
}

// A consumer passes the datagrams of a PacketConn to a function, on its own goroutine.
type consumer struct {
	flushes  chan chan struct{}
	stopping chan struct{}
	stopped  chan struct{}
}

func startConsumer(conn PacketConn, handle func(*Packet)) *consumer {
	c := &consumer{flushes: make(chan chan struct{}), stopping: make(chan struct{}), stopped: make(chan struct{})}
	handleQueued := func() {
		for range len(conn.Packets()) {
			handle(<-conn.Packets())
		}
	}
	go func() {
		defer close(c.stopped)
		for {
			select {
			case packet := <-conn.Packets():
				handle(packet)
			case done := <-c.flushes:
				handleQueued()
				close(done)
			case <-c.stopping:
				handleQueued()
				return
			}
		}
	}()
	return c
}

// flush waits until the queued datagrams have been handled.
func (c *consumer) flush() {
	done := make(chan struct{})
	select {
	case c.flushes <- done:
		<-done
	case <-c.stopped:
	}
}

// stop handles the queued datagrams and ends the goroutine.
func (c *consumer) stop() {
	close(c.stopping)
	<-c.stopped
}

type wrappedPacketConn struct {
	PacketConn
	network  *wrapped
	port     uint16
	packets  <-chan *Packet
	filter   *consumer // nil without [Hooks.Filter]
	cleanups []func()
}

func (c *wrappedPacketConn) Packets() <-chan *Packet { return c.packets }

// Drain implements [Drain].
func (c *wrappedPacketConn) Drain() {
	Drain(c.PacketConn)
	if c.filter != nil {
		c.filter.flush()
	}
}

func (c *wrappedPacketConn) Broadcast(data []byte) error {
	return c.send(BroadcastAddr(c.network.Prefix()), data, c.PacketConn.Broadcast)
}

func (c *wrappedPacketConn) Send(to netip.Addr, data []byte) error {
	return c.send(to, data, func(data []byte) error { return c.PacketConn.Send(to, data) })
}

func (c *wrappedPacketConn) send(to netip.Addr, data []byte, send func([]byte) error) error {
	if hook := c.network.hooks.Send; hook != nil {
		return hook(netip.AddrPortFrom(to, c.port), data, send)
	}
	return send(data)
}

func (c *wrappedPacketConn) Close() error {
	if err := c.PacketConn.Close(); err != nil {
		return err // closed before
	}
	for _, cleanup := range c.cleanups {
		cleanup()
	}
	return nil
}

func (w *wrapped) Dial(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
	if w.hooks.Dial != nil {
		if err := w.hooks.Dial(to); err != nil {
			return nil, err
		}
	}
	conn, err := w.Network.Dial(ctx, to)
	if err != nil {
		return nil, err
	}
	return w.wrapConn(conn, true), nil
}

func (w *wrapped) Listen(port uint16) (net.Listener, error) {
	inner, err := w.Network.Listen(port)
	if err != nil {
		return nil, err
	}
	return &wrappedListener{inner, w}, nil
}

type wrappedListener struct {
	net.Listener
	network *wrapped
}

func (l *wrappedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return l.network.wrapConn(conn, false), nil
}

func (w *wrapped) wrapConn(conn net.Conn, dialed bool) net.Conn {
	if w.hooks.Conn == nil {
		return conn
	}
	return &wrappedConn{Conn: conn, hooks: w.hooks.Conn(conn, dialed)}
}

type wrappedConn struct {
	net.Conn
	hooks  ConnHooks
	closed sync.Once
}

func (c *wrappedConn) Read(buf []byte) (int, error) {
	n, err := c.Conn.Read(buf)
	if c.hooks.Read != nil {
		c.hooks.Read(buf[:n], err)
	}
	return n, err
}

func (c *wrappedConn) Write(data []byte) (int, error) {
	if c.hooks.Write == nil {
		return c.Conn.Write(data)
	}
	out, err := c.hooks.Write(data)
	n := 0
	if err == nil && len(out) > 0 {
		n, err = c.Conn.Write(out)
	}
	if err != nil {
		return min(n, len(data)), err
	}
	return len(data), nil
}

func (c *wrappedConn) closing() {
	if c.hooks.Close != nil {
		c.closed.Do(c.hooks.Close)
	}
}

func (c *wrappedConn) CloseWrite() error {
	c.closing()
	return CloseWrite(c.Conn)
}

func (c *wrappedConn) Close() error {
	c.closing()
	return c.Conn.Close()
}

// SetLinger passes on [net.TCPConn.SetLinger].
func (c *wrappedConn) SetLinger(seconds int) error {
	if tcp, ok := c.Conn.(interface{ SetLinger(int) error }); ok {
		return tcp.SetLinger(seconds)
	}
	return errors.ErrUnsupported
}
