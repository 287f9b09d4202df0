package transport

import (
	"time"

	"github.com/partylinkd/partylinkd/wire"
)

// write is the one goroutine that writes to the connection and closes it.
func (s *Session) write() {
	defer s.conn.Close()
	heartbeat := time.NewTicker(wire.HeartbeatInterval)
	defer heartbeat.Stop()

	var batch []byte
	for {
		select {
		case <-heartbeat.C:
			s.Send(&wire.HeartBeatRequest{})
		case <-s.wake:
		}
		s.mu.Lock()
		batch, s.queued = s.queued, batch[:0]
		ended, halfClosed := s.cause != nil, s.halfClosed
		s.mu.Unlock()

		if len(batch) > 0 {
			if _, err := s.conn.Write(batch); err != nil {
				// The peer may have said why before it closed, so let the reader finish.
				s.CloseWrite()
				s.awaitReader()
				s.Abort(err)
				return
			}
		}
		if !ended && !halfClosed {
			continue
		}
		half, canHalfClose := s.conn.(interface{ CloseWrite() error })
		if canHalfClose {
			half.CloseWrite()
		}
		if ended {
			// Closing a socket with unread input resets it, and the peer could
			// lose our last frames. So wait a moment for it to close first.
			if canHalfClose {
				s.awaitReader()
			}
			return
		}
	}
}

func (s *Session) awaitReader() {
	limit := time.NewTimer(linger)
	defer limit.Stop()
	select {
	case <-s.readDone:
	case <-limit.C:
	}
}
