package partylink

import (
	"cmp"
	"net/netip"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/partylinkd/partylinkd/internal/transport"
	"github.com/partylinkd/partylinkd/wire"
)

// A clientSession is a client's connection to its host, and a memberSession the
// other end. Each is a [transport.Session], except for the host's own client.
type (
	clientSession interface {
		Send(wire.Message)
		FeedMessages() <-chan transport.Received
		Recycle(wire.Message)
		Err() error
		Close()
		Wait()
	}
	memberSession interface {
		Send(wire.Message)
		Recycle(wire.Message)
		Peer() netip.Addr
		Abort(cause error)
		Close()
	}
)

// loopbackBacklog is how many messages may wait for the host's own client.
const loopbackBacklog = 64

// A loopback joins a host to its own client. Sessions on a pipe would do, at the
// cost of four goroutines that each report has to wake.
type loopback struct {
	member   *Member
	ended    <-chan struct{} // closed with the party
	toHost   chan<- memberEvent
	toClient chan transport.Received

	report spare[wire.ClientPlayInfo]
	scores spare[wire.PartyPlayInfo]
}

// deliver may wait for the host, which never waits for its client.
func (l *loopback) deliver(event memberEvent) {
	event.from = l.member
	select {
	case l.toHost <- event:
	case <-l.ended:
	}
}

// A loopbackClient belongs to the client's goroutine.
type loopbackClient struct {
	*loopback
	body []byte
	err  error // of the first message that could not be sent
}

// Send passes m through the codec, which refuses here what it would on the wire.
func (c *loopbackClient) Send(m wire.Message) {
	event := memberEvent{at: time.Now()}
	if c.body, event.err = wire.AppendBody(c.body[:0], m); event.err == nil {
		event.message = c.report.take(m)
		event.err = wire.Frame{Command: m.Command(), Body: c.body}.DecodeInto(event.message)
	}
	c.err = cmp.Or(c.err, event.err)
	c.deliver(event)
}

func (c *loopbackClient) FeedMessages() <-chan transport.Received { return c.toClient }
func (c *loopbackClient) Recycle(m wire.Message)                  { c.scores.put(m) }
func (c *loopbackClient) Err() error                              { return cmp.Or[error](c.err, ErrPeerClosed) }
func (c *loopbackClient) Close()                                  { c.deliver(memberEvent{err: ErrPeerClosed}) }
func (c *loopbackClient) Wait()                                   {}

// A loopbackMember belongs to the host's goroutine.
type loopbackMember struct {
	*loopback
	closed bool
}

// Send only copies, since all that a host sends is made of values that were checked.
func (m *loopbackMember) Send(message wire.Message) {
	switch {
	case m.closed:
	case len(m.toClient) == cap(m.toClient):
		m.Abort(ErrSlowPeer)
	default:
		copied := m.scores.take(message)
		reflect.ValueOf(copied).Elem().Set(reflect.ValueOf(message).Elem())
		m.toClient <- transport.Received{Message: copied, At: time.Now()}
	}
}

func (m *loopbackMember) Recycle(message wire.Message) { m.report.put(message) }
func (m *loopbackMember) Peer() netip.Addr             { return netip.Addr{} }

// Abort tells the host too, as the end of any session does: its client may never run.
func (m *loopbackMember) Abort(cause error) {
	m.Close()
	go m.deliver(memberEvent{err: cause})
}

func (m *loopbackMember) Close() {
	if !m.closed {
		m.closed = true
		close(m.toClient)
	}
}

// A spare holds a message of scores that its receiver has given back, so that a
// song goes by without garbage.
type spare[M any] struct{ atomic.Pointer[M] }

func (s *spare[M]) put(m wire.Message) {
	if m, ok := any(m).(*M); ok {
		s.Store(m)
	}
}

// take returns a message of m's type, to be overwritten.
func (s *spare[M]) take(m wire.Message) wire.Message {
	if _, ok := any(m).(*M); ok && s.Load() != nil {
		return any(s.Swap(nil)).(wire.Message)
	}
	return reflect.New(reflect.TypeOf(m).Elem()).Interface().(wire.Message)
}
