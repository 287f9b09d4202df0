package cabtest

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/internal/transport"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/drops"
	"github.com/partylinkd/partylinkd/wire/lan"
)

// Diff is [cmp.Diff] for values that hold addresses, such as messages.
func Diff(want, got any, options ...cmp.Option) string {
	return cmp.Diff(want, got, cmp.Options(options), cmpopts.EquateComparable(
		netip.Addr{}, wire.Hello{}, wire.CancelJoin{},
		wire.HeartBeatRequest{}, wire.HeartBeatResponse{}, wire.RequestMeasure{}, wire.ResponseMeasure{}))
}

// A Source is a [Port] or a [Session].
type Source interface {
	// next returns the next message, or why none will come.
	next(timeout <-chan time.Time) (wire.Message, error)
	owner() *LAN
}

var errTimeout = errors.New("timed out")

// Expect waits for the next message of one type, and skips any others:
//
//	result := cabtest.Expect[*wire.JoinResult](session)
func Expect[M wire.Message](from Source) M {
	l := from.owner()
	l.t.Helper()
	for timeout := time.After(l.patience); ; {
		message, err := from.next(timeout)
		m, ok := message.(M)
		if err != nil {
			l.t.Fatalf("cabtest: no %v came: %v", m.Command(), err)
		}
		if ok {
			return m
		}
	}
}

// A Port sends and receives single messages on a UDP port.
type Port struct {
	node    *Node
	socket  *transport.Socket
	waiting []wire.Message
}

// Port opens a UDP port of the machine, such as [wire.PartyPort]. It does not
// hear its own broadcasts.
func (n *Node) Port(port uint16) *Port {
	n.lan.t.Helper()
	socket, err := transport.OpenSocket(n, port, n.lan.codec, drops.New(zerolog.Nop()))
	n.lan.must(err)
	n.lan.t.Cleanup(func() { socket.Close() })
	return &Port{node: n, socket: socket}
}

// Broadcast sends m to the whole subnet.
func (p *Port) Broadcast(m wire.Message) {
	p.node.lan.t.Helper()
	p.node.lan.mustEncode(m)
	p.socket.Broadcast(m)
}

// Send sends m to one machine.
func (p *Port) Send(to netip.Addr, m wire.Message) {
	p.node.lan.t.Helper()
	p.node.lan.mustEncode(m)
	p.socket.Send(to, m)
}

// mustEncode fails the test for a message that would be dropped unsent. To send
// bytes that no cab would, use the [Node] as a network.
func (l *LAN) mustEncode(m wire.Message) {
	l.t.Helper()
	_, err := l.codec.Append(nil, m)
	l.must(err)
}

func (p *Port) owner() *LAN { return p.node.lan }

func (p *Port) next(timeout <-chan time.Time) (wire.Message, error) {
	for len(p.waiting) == 0 {
		select {
		case packet := <-p.socket.Packets():
			for m := range p.socket.Messages(packet) {
				if packet.From.Addr() != p.node.Addr() {
					p.waiting = append(p.waiting, m)
				}
			}
		case <-timeout:
			return nil, errTimeout
		}
	}
	m := p.waiting[0]
	p.waiting = p.waiting[1:]
	return m, nil
}

// A Session sends and receives single messages on a TCP connection. It keeps
// the heartbeats going by itself, with up to 4,096 messages unread.
type Session struct {
	lan      *LAN
	session  *transport.Session
	messages chan wire.Message
}

// Connect opens a session with a TCP port of another machine.
func (n *Node) Connect(to netip.Addr, port uint16) *Session {
	n.lan.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), n.lan.patience)
	defer cancel()
	conn, err := n.Dial(ctx, netip.AddrPortFrom(to, port))
	n.lan.must(err)
	return n.lan.newSession(conn)
}

// A Door accepts sessions.
type Door struct {
	lan      *LAN
	listener net.Listener
}

// Door opens a TCP port of the machine.
func (n *Node) Door(port uint16) *Door {
	n.lan.t.Helper()
	listener, err := n.Listen(port)
	n.lan.must(err)
	n.lan.t.Cleanup(func() { listener.Close() })
	return &Door{n.lan, listener}
}

// Accept waits for the next session.
func (d *Door) Accept() *Session {
	d.lan.t.Helper()
	defer time.AfterFunc(d.lan.patience, func() { d.listener.Close() }).Stop()
	conn, err := d.listener.Accept()
	if err != nil {
		d.lan.t.Fatalf("cabtest: nobody connected to %v within %v", lan.AddrPort(d.listener.Addr()), d.lan.patience)
	}
	return d.lan.newSession(conn)
}

func (l *LAN) newSession(conn net.Conn) *Session {
	s := &Session{
		lan: l, messages: make(chan wire.Message, 4096),
		session: transport.StartSession(conn, transport.SessionConfig{Codec: l.codec, Drops: drops.New(zerolog.Nop())}),
	}
	received := s.session.Feed()
	go func() {
		defer close(s.messages)
		for r := range received {
			s.messages <- r.Message
		}
	}()
	l.t.Cleanup(s.Close)
	return s
}

// Send sends messages, in order.
func (s *Session) Send(messages ...wire.Message) {
	s.lan.t.Helper()
	for _, m := range messages {
		s.lan.mustEncode(m)
		s.session.Send(m)
	}
}

// SendFrame sends a frame as it is, valid or not.
func (s *Session) SendFrame(f wire.Frame) { s.session.SendFrame(f) }

// AwaitEnd skips all messages until the session ends, and returns why it did.
func (s *Session) AwaitEnd() error {
	s.lan.t.Helper()
	for timeout := time.After(s.lan.patience); ; {
		if _, err := s.next(timeout); err == errTimeout {
			s.lan.t.Fatalf("cabtest: the session with %v outlasted %v", s.session.Peer(), s.lan.patience)
		} else if err != nil {
			return err
		}
	}
}

// Close ends the session.
func (s *Session) Close() {
	s.session.Close()
	for range s.messages {
	}
	s.session.Wait()
}

func (s *Session) owner() *LAN { return s.lan }

func (s *Session) next(timeout <-chan time.Time) (wire.Message, error) {
	select {
	case m, ok := <-s.messages:
		if !ok {
			return nil, s.session.Err()
		}
		return m, nil
	case <-timeout:
		return nil, errTimeout
	}
}
