package conform

import (
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/wire"
)

// fragmentInterval is more than two polls of a cabinet, so each fragment is one read.
const fragmentInterval = 40 * time.Millisecond

// A session is a TCP connection with the target. Unlike the product's, it controls
// where writes are cut, and it can withhold heartbeats.
type session struct {
	*stream
	endpoint *endpoint
	conn     net.Conn
	openedAt time.Time

	layout            atomic.Uint32 // a wire.Layout
	splitsFrames      atomic.Bool
	suspendsHeartbeat atomic.Bool // requests only: those of the target are still answered
	isClosedLocally   atomic.Bool
	// writeLock is held across sleeps, and a goroutine that waits for a mutex stops virtual time.
	writeLock chan struct{}
}

// newSession starts the reader and the heartbeats. The target's frames travel in direction.
func (e *endpoint) newSession(conn net.Conn, direction wire.Direction) *session {
	f := e.f
	s := &session{
		stream: &stream{f: f}, endpoint: e, conn: conn, openedAt: time.Now(), writeLock: make(chan struct{}, 1),
	}
	f.closers = append(f.closers, conn)
	f.workers.Go(func() { s.read(direction) })
	f.workers.Go(func() {
		for task.Sleep(f.ctx, wire.HeartbeatInterval) {
			if !s.suspendsHeartbeat.Load() {
				s.send(&wire.HeartBeatRequest{})
			}
		}
	})
	return s
}

func (s *session) read(direction wire.Direction) {
	f, reader := s.f, wire.NewReader(s.conn)
	for {
		encoded, err := reader.Next()
		if s.isClosedLocally.Load() || f.ctx.Err() != nil {
			return
		}
		if errors.Is(err, wire.ErrSize) || errors.Is(err, wire.ErrTruncated) {
			f.recordFailure("a stream of whole frames", err.Error(), false)
		}
		if err != nil {
			break
		}
		message := s.receive(encoded, s.endpoint.addr, wire.Layout(s.layout.Load()))
		switch m := message.(type) {
		case nil:
		case *wire.HeartBeatRequest:
			s.send(&wire.HeartBeatResponse{})
		case *wire.CancelJoin:
			f.recordFailure("ClientState Wait from a client that leaves", "CancelJoin, which no cab sends", false)
		default:
			if !m.Command().Travels(direction) {
				f.warn("%s is not for this direction of a session", text.Describe(m))
			}
		}
	}
	f.addTrace(f.Target, s.endpoint.addr, "(closes)")
	f.mu.Lock()
	s.closedAt = time.Now()
	f.mu.Unlock()
	f.changed.Notify()
}

// send sends messages in one write, and returns the time just before it.
func (s *session) send(messages ...wire.Message) time.Time {
	var frames []outgoing
	for _, m := range messages {
		frames = append(frames, s.f.encode(m))
	}
	return s.sendFrames(frames...)
}

// sendFrames ignores a failed write, because the reader reports the end of the connection.
func (s *session) sendFrames(frames ...outgoing) time.Time {
	s.writeLock <- struct{}{}
	defer func() { <-s.writeLock }()
	start := time.Now()
	if s.isClosedLocally.Load() || s.isClosed() {
		return start
	}
	var data []byte
	for _, frame := range frames {
		s.f.addTrace(s.endpoint.addr, s.f.Target, frame.description)
		data = append(data, frame.data...)
	}
	s.conn.SetWriteDeadline(start.Add(responseTimeout))
	offset := 0
	if s.splitsFrames.Load() && len(data) > 0 {
		// Cut inside the first size field, inside the first header, and before the last byte.
		for _, end := range []int{2, 10, len(data) - 1} {
			s.conn.Write(data[offset:end])
			offset = end
			time.Sleep(fragmentInterval)
		}
	}
	s.conn.Write(data[offset:])
	return start
}

func (s *session) close() {
	if !s.isClosedLocally.Swap(true) {
		s.f.addTrace(s.endpoint.addr, s.f.Target, "(closes)")
		s.conn.Close()
	}
}

// reset aborts the connection, as the system of a peer that has crashed does.
func (s *session) reset() {
	s.isClosedLocally.Store(true)
	s.f.addTrace(s.endpoint.addr, s.f.Target, "(resets the connection)")
	if socket, ok := s.endpoint.sockets.Load(newConnID(s.conn)); ok {
		socket.(lingerSetter).SetLinger(0)
	} else if node, ok := s.endpoint.raw.(interface{ Reset() }); ok {
		node.Reset()
	}
	s.conn.Close()
}

// requireAlive validates that the target still answers a heartbeat.
func (s *session) requireAlive() {
	cursor := s.cursor
	s.discard()
	s.send(&wire.HeartBeatRequest{})
	awaitMessage[*wire.HeartBeatResponse](s.stream, responseTimeout)
	s.cursor = cursor
}

// testHeartbeat validates the target's interval, its responses and its timeout on a new
// session. While the timeout runs, the suite sends responses and what traffic returns.
func (s *session) testHeartbeat(traffic wire.Message) {
	const requestCount = 3
	f := s.f
	s.suspendsHeartbeat.Store(true)
	var lastRequestAt time.Time
	for range requestCount {
		f.sleep(wire.HeartbeatInterval * 2 / 5)
		lastRequestAt = s.send(&wire.HeartBeatRequest{})
		awaitMessage[*wire.HeartBeatResponse](s.stream, responseTimeout)
	}
	for !f.waitUntil(time.Second, s.isClosed) && time.Since(lastRequestAt) < 2*wire.HeartbeatTimeout {
		s.send(traffic)
	}
	const expectedClose = "the close of a session that receives no further HeartBeatRequest"
	f.requireDelay(expectedClose, wire.HeartbeatTimeout, s.awaitClose(expectedClose, 0).Sub(lastRequestAt))

	responses := s.filter(matchCommand(wire.CmdHeartBeatResponse))
	requireEqual(f, "HeartBeatResponse count", requestCount, len(responses))
	requests := s.filter(matchCommand(wire.CmdHeartBeatRequest))
	if len(requests) < 2 {
		f.fail(fmt.Sprintf("HeartBeatRequest every %v", wire.HeartbeatInterval), "%d in the session", len(requests))
	}
	f.requireInterval(wire.HeartbeatInterval, requests)
	delay := requests[0].at.Sub(s.openedAt)
	if delay > wire.HeartbeatInterval {
		f.requireDelay("the first HeartBeatRequest", wire.HeartbeatInterval, delay)
	} else if delay < wire.HeartbeatInterval/2 {
		f.warn("the first HeartBeatRequest came after %v, expected %v",
			delay.Round(time.Millisecond), wire.HeartbeatInterval)
	}
}

// sendIgnoredFrames sends m in other versions, and commands that no session has a use for.
// It fails the case if the target then sends a message that matches reaction.
func (s *session) sendIgnoredFrames(m wire.Message, reaction matcher) {
	f := s.f
	s.sendFrames(f.encode(m, changeROMVersion), f.encode(m, changeDataVersion))
	s.forbid("no reaction to a frame of another ROM or data version", holdDuration, reaction)
	advertiser := wire.Advertiser{Addr: s.endpoint.addr, Kind: wire.KindAdvertise}
	s.sendFrames(f.encode(&wire.Hello{}), f.encode(&wire.AdvertiseRequest{Advertiser: advertiser}),
		f.encode(&wire.Hello{}, setUnassignedCommand))
	s.forbid("no reaction to a command that the session has no use for", holdDuration/2, reaction)
	s.requireAlive()
}
