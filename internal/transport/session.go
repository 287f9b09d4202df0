package transport

import (
	"errors"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/drops"
	"github.com/partylinkd/partylinkd/wire/lan"
)

const (
	// maxQueued is how many bytes may wait for a peer that is slow to read.
	maxQueued = 64 << 10
	// usualFrameSize holds all that cabinets send; a larger frame is allocated.
	usualFrameSize = 512
	// linger is how long Close waits for the last frames to reach the peer.
	linger = 500 * time.Millisecond
)

// Why a session ends, besides a network error or a [wire.Fault].
const (
	ErrClosed     drops.Reason = "closed_locally"
	ErrPeerClosed drops.Reason = "closed_by_the_peer"
	ErrSilent     drops.Reason = "no_heartbeat"
	ErrSlowPeer   drops.Reason = "peer_stalled"
)

// SessionConfig says how a session speaks.
type SessionConfig struct {
	Codec wire.Codec
	// Layout is that of the peer's PartyMemberInfo, if known.
	Layout wire.Layout
	// Raw leaves bodies unread, for a relay that applies a rule of its own.
	Raw bool
	// Drops counts skipped frames, and the fault that ends a session.
	Drops *drops.Counter
}

// A Session sends and answers heartbeats by itself, and hides them from its
// owner. Sending never blocks. The owner must keep receiving, from one
// goroutine, and must call [Session.Close].
type Session struct {
	conn   net.Conn
	config SessionConfig

	// Owned by the receiving goroutine.
	reader  *wire.Reader
	scratch []byte

	// Given back by the owner, for the next frame of their kind.
	spareReport atomic.Pointer[wire.ClientPlayInfo]
	spareScores atomic.Pointer[wire.PartyPlayInfo]

	wake     task.Signal   // tells the writer to look at the fields under mu
	ended    chan struct{} // closed when cause is set
	readDone chan struct{} // closed when Receive has nothing more to read
	workers  sync.WaitGroup

	mu         sync.Mutex
	queued     []byte
	halfClosed bool
	cause      error
}

// StartSession runs a session on conn, and owns conn from then on.
func StartSession(conn net.Conn, config SessionConfig) *Session {
	s := &Session{
		conn: conn, config: config, reader: wire.NewReader(conn), scratch: make([]byte, usualFrameSize),
		wake: task.NewSignal(), ended: make(chan struct{}), readDone: make(chan struct{}),
	}
	s.heard(time.Now())
	s.workers.Go(s.write)
	return s
}

// Peer returns the address at the other end.
func (s *Session) Peer() netip.Addr { return lan.AddrPort(s.conn.RemoteAddr()).Addr() }

// Send queues m. A message that cannot be encoded ends the session.
func (s *Session) Send(m wire.Message) {
	s.enqueue(func(queued []byte) ([]byte, error) { return s.config.Codec.Append(queued, m) })
}

// SendFrame queues f as it is, with its own versions.
func (s *Session) SendFrame(f wire.Frame) {
	s.enqueue(func(queued []byte) ([]byte, error) { return s.config.Codec.Framing.Seal(queued, f) })
}

func (s *Session) enqueue(seal func(queued []byte) ([]byte, error)) {
	var err error
	s.mu.Lock()
	if s.cause == nil && !s.halfClosed {
		if s.queued, err = seal(s.queued); len(s.queued) > maxQueued {
			err = ErrSlowPeer
		}
	}
	s.mu.Unlock()
	if err != nil {
		s.Abort(err)
	}
	s.wake.Notify()
}

// CloseWrite sends what is queued and then shuts the sending side.
func (s *Session) CloseWrite() {
	s.mu.Lock()
	s.halfClosed = true
	s.mu.Unlock()
	s.wake.Notify()
}

// Close ends the session without waiting. What is queued still goes out.
func (s *Session) Close() { s.end(ErrClosed) }

// Wait returns once the session has ended and its goroutines are gone. That is
// at most half a second after Close.
func (s *Session) Wait() { s.workers.Wait() }

// Err returns why the session ended, or nil. The first cause wins.
func (s *Session) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.cause
}

// end records the first cause, and gives the writer a short time to finish.
func (s *Session) end(cause error) (first bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cause != nil {
		return false
	}
	s.cause = cause
	s.conn.SetWriteDeadline(time.Now().Add(linger))
	close(s.ended)
	s.wake.Notify()
	return true
}

// Abort ends the session at once, dropping what is queued, and counts the cause.
func (s *Session) Abort(cause error) {
	if s.end(cause) {
		if !errors.Is(cause, ErrPeerClosed) {
			s.config.Drops.Add(s.Peer(), cause)
		}
		s.conn.Close()
	}
}
