package worldlink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"sync/atomic"

	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/internal/wlproto"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/drops"
	"github.com/partylinkd/partylinkd/wire/lan"
)

const (
	maxStreams = 32
	// maxUnread is how many bytes may wait for a stream's reader. A [lan.Pipe] takes
	// that many without making its writer wait.
	maxUnread = 32 << 10

	// The source ports that the mod uses.
	firstGuestPort = 55535
	guestPorts     = 10000
)

// ErrOffline is why a [Client.Dial] fails while there is no connection to the server.
const ErrOffline drops.Reason = "relay_offline"

const (
	errSlowRelay  drops.Reason = "relay_stalled"
	errStreams    drops.Reason = "stream_limit"
	errSlowReader drops.Reason = "stream_queue_full"
)

// A RefusedError says why a connection did not reach its host, in the server's
// words if it gave any. It comes from [Client.Dial], from the first read, or in
// [Snapshot.Err] if the relay rejected the client itself.
type RefusedError struct {
	Reason string
	// Code identifies a hub's reason, such as "room_full". It is empty for any other text.
	Code  drops.Reason
	cause error
}

func (e *RefusedError) Error() string { return e.Reason }

// Unwrap returns the context's error if no response came in time, and otherwise the
// server's reason as a [record.Cause].
func (e *RefusedError) Unwrap() error { return e.cause }

// newRefusedError returns the reason in a close line, fit for a log, or else fallback.
func newRefusedError(line wlproto.Line, fallback string) *RefusedError {
	reason := cmp.Or(text.Clean(fmt.Sprintf("%.200s", line.Data)), fallback)
	code := wlproto.ParseReason(reason)
	// Another server's text has no identifier, so it is the cause's detail itself.
	return &RefusedError{Reason: reason, Code: code, cause: record.HubCause(cmp.Or(code, drops.Reason(reason)))}
}

// A streamKey has our port because a session with ourselves has both ends here.
type streamKey struct {
	id   uint32
	port uint16
}

// A stream is one connection through the relay. Its user reads from a pipe, which
// brings deadlines. Writes go to the relay's queue, and never wait.
type stream struct {
	net.Conn
	client        *Client
	id            uint32
	local, remote wlproto.Endpoint
	inlet         net.Conn // the pipe's other end
	unread        atomic.Int64
	refusal       atomic.Pointer[RefusedError]
	answered      chan struct{} // closed when it is accepted, or ends before that

	// Guarded by Client.mu.
	closeReason drops.Reason
	open        bool
	used        bool   // it has brought a frame
	partial     []byte // the start of a frame whose end has not been written
}

func (s *stream) key() streamKey { return streamKey{s.id, s.local.Port} }

func (s *stream) line(command wlproto.Command) wlproto.Line {
	return wlproto.Line{Command: command, Protocol: wlproto.TCP, Stream: s.id, From: s.local, To: s.remote}
}

func (s *stream) LocalAddr() net.Addr  { return net.TCPAddrFromAddrPort(s.local.AddrPort()) }
func (s *stream) RemoteAddr() net.Addr { return net.TCPAddrFromAddrPort(s.remote.AddrPort()) }

func (s *stream) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	s.unread.Add(int64(-n))
	if errors.Is(err, os.ErrDeadlineExceeded) && s.client.isRelayIdle() {
		return n, errRelayIdle
	}
	if err != io.EOF {
		return n, err
	}
	if refusal := s.refusal.Load(); refusal != nil {
		return n, refusal
	}
	return n, cmp.Or(s.newCloseError(s.loadCloseReason()), err)
}

// Write sends each frame as a line of its own.
func (s *stream) Write(p []byte) (int, error) {
	c := s.client
	c.mu.Lock()
	defer c.mu.Unlock()
	for s.partial = append(s.partial, p...); c.streams[s.key()] == s; {
		sealed, rest, err := wire.Cut(s.partial)
		if len(s.partial) == 0 || errors.Is(err, wire.ErrTruncated) {
			return len(p), nil
		}
		if s.partial = rest; err == nil {
			err = c.send(s.line(wlproto.CmdSend).WithFrame(sealed))
		}
		if err != nil {
			c.drops.Add(s.remote.Addr.IP(), err)
			c.closeStream(s)
		}
	}
	if s.partial = nil; s.unread.Load() > 0 {
		return len(p), nil // so that the user first reads why it ended
	}
	return 0, cmp.Or(s.newCloseError(s.closeReason), io.ErrClosedPipe)
}

// loadCloseReason returns why the server or an outage ended the stream, or "".
func (s *stream) loadCloseReason() drops.Reason {
	s.client.mu.Lock()
	defer s.client.mu.Unlock()
	return s.closeReason
}

func (s *stream) Close() error {
	s.client.mu.Lock()
	defer s.client.mu.Unlock()
	s.client.closeStream(s)
	return s.Conn.Close()
}

// Dial implements [lan.Network]. A hub refuses with a [RefusedError]. Most other
// relays cannot, so there a missing host keeps it waiting until ctx ends.
func (c *Client) Dial(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
	fail := func(err error) (net.Conn, error) { return nil, fmt.Errorf("dial %v on WorldLink: %w", to, err) }
	host := wlproto.Endpoint{Addr: wlproto.AddressOf(to.Addr()), Port: to.Port()}
	if host.Port != wire.PartyPort || host.Addr == 0 {
		return fail(errors.New("only the Party port is carried"))
	}
	c.mu.Lock()
	// The mod adds the port to the id, which must not overflow 31 bits.
	id, port := 1+rand.Uint32N(1<<30), firstGuestPort+rand.N[uint16](guestPorts)
	s, err := c.addStream(wlproto.CmdConnect, id, port, host)
	c.mu.Unlock()
	if err != nil {
		return fail(err)
	}
	select {
	case <-ctx.Done():
		s.Close()
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			const code = wlproto.ErrHostResponseTimeout
			return fail(&RefusedError{wlproto.FormatReason(code), code, ctx.Err()})
		}
		return fail(ctx.Err())
	case <-s.answered:
	}
	if s.open {
		return s, nil
	}
	if refusal := s.refusal.Load(); refusal != nil {
		return fail(refusal)
	}
	return fail(ErrOffline)
}

// addStream starts a stream with a connect or an accept. The caller holds mu, as
// for all that follows.
func (c *Client) addStream(first wlproto.Command, id uint32, port uint16, remote wlproto.Endpoint) (*stream, error) {
	if c.stopped {
		return nil, net.ErrClosed
	}
	if len(c.streams) >= maxStreams || c.streams[streamKey{id, port}] != nil {
		return nil, errStreams
	}
	s := &stream{
		client: c, id: id, local: wlproto.Endpoint{Addr: c.addr, Port: port}, remote: remote,
		answered: make(chan struct{}), open: first == wlproto.CmdAccept,
	}
	s.Conn, s.inlet = lan.Pipe()
	c.streams[s.key()] = s
	err := c.send(s.line(first))
	if err != nil {
		c.abort(s)
	}
	return s, err
}

// abort ends a stream without telling the peer. Frames that have arrived stay
// readable, since the last of them may say why it ended.
func (c *Client) abort(s *stream) {
	if c.streams[s.key()] != s {
		return
	}
	delete(c.streams, s.key())
	s.inlet.Close()
	if !s.open {
		close(s.answered)
	}
	c.closed.Notify()
}

// closeStream ends a stream and tells the peer.
func (c *Client) closeStream(s *stream) {
	if c.streams[s.key()] == s {
		c.abort(s)
		c.send(s.line(wlproto.CmdClose)) // if it is lost, the game's heartbeat tells
	}
}

// send never waits.
func (c *Client) send(line wlproto.Line) error {
	if line.To.Addr == c.addr {
		return c.receive(line)
	}
	if c.relay == nil {
		return ErrOffline
	}
	select {
	case c.relay.unsent <- line:
		return nil
	default:
		return errSlowRelay
	}
}

// receive acts on a line for us, and returns why it was dropped.
func (c *Client) receive(line wlproto.Line) error {
	if line.Protocol != wlproto.TCP {
		return nil
	}
	if line.Command == wlproto.CmdConnect {
		return c.accept(line)
	}
	s := c.streams[streamKey{line.Stream, line.To.Port}]
	switch {
	case s == nil || s.remote.Addr != line.From.Addr:
		// The mod goes on sending until it misses our heartbeat.
	case line.Command == wlproto.CmdAccept && !s.open:
		s.open = true
		close(s.answered)
	case line.Command == wlproto.CmdClose:
		s.closeReason = wlproto.ParseReason(string(line.Data))
		// A hub accepts in the name of a host whose seat is not free yet, so it may refuse later too.
		if isGuest := s.local.Port != wire.PartyPort; !s.open || isGuest && !s.used && len(line.Data) > 0 {
			s.refusal.Store(newRefusedError(line, "the host refused the connection"))
		}
		c.abort(s)
	case line.Command == wlproto.CmdSend && s.open:
		sealed, err := line.AppendFrame(nil)
		if err == nil && s.unread.Add(int64(len(sealed))) > maxUnread {
			err = errSlowReader
		}
		if err != nil {
			c.closeStream(s)
			return err
		}
		s.used = true
		s.inlet.Write(sealed)
	}
	return nil
}
