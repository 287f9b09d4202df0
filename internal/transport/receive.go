package transport

import (
	"errors"
	"io"
	"os"
	"time"

	"github.com/partylinkd/partylinkd/wire"
)

// Received is one frame from the peer.
type Received struct {
	// Frame has a body only until the next call of [Session.Receive].
	Frame wire.Frame
	// Message is nil for a command or a roster's layout that package wire does not
	// know, and in a raw session.
	Message wire.Message
	At      time.Time
}

// Receive waits for the next frame. Like a cabinet, it skips those of another
// version. A frame that is not valid ends the session. The error is that of
// [Session.Err], and Receive must not be called again after it.
func (s *Session) Receive() (Received, error) {
	for {
		r, err := s.next()
		switch {
		case errors.Is(err, wire.ErrVersion):
			s.config.Drops.Add(s.Peer(), err)
		case err != nil:
			close(s.readDone)
			s.Abort(err)
			return Received{}, s.Err()
		case r.Frame.Command == wire.CmdHeartBeatRequest:
			s.heard(r.At)
			s.Send(&wire.HeartBeatResponse{})
		case r.Frame.Command != wire.CmdHeartBeatResponse && s.Err() == nil:
			return r, nil
		}
	}
}

func (s *Session) next() (r Received, err error) {
	sealed, err := s.reader.Next()
	switch {
	case errors.Is(err, io.EOF):
		return r, ErrPeerClosed
	case errors.Is(err, os.ErrDeadlineExceeded) && !errors.Is(err, ErrSilent): // or the network has added a cause
		return r, ErrSilent
	case err != nil:
		return r, err
	}
	r.At = time.Now()
	if r.Frame, err = s.config.Codec.Open(s.scratch, sealed); err == nil && r.Frame.Command.Known() && !s.config.Raw {
		r.Message, err = s.decode(r.Frame)
	}
	return r, err
}

func (s *Session) decode(f wire.Frame) (wire.Message, error) {
	switch f.Command {
	case wire.CmdClientPlayInfo:
		if m := s.spareReport.Swap(nil); m != nil {
			return m, f.DecodeInto(m)
		}
	case wire.CmdPartyPlayInfo:
		if m := s.spareScores.Swap(nil); m != nil {
			return m, f.DecodeInto(m)
		}
	case wire.CmdPartyMemberInfo:
		if reading, err := f.Inspect(s.config.Layout); err != nil || reading.Message == nil {
			return nil, err
		}
	}
	return f.Decode(s.config.Layout)
}

// Recycle takes back a received message that the owner will not look at again.
// It is optional, and lets a song go by without garbage.
func (s *Session) Recycle(m wire.Message) {
	switch m := m.(type) {
	case *wire.ClientPlayInfo:
		s.spareReport.Store(m)
	case *wire.PartyPlayInfo:
		s.spareScores.Store(m)
	}
}

// heard restarts the timeout, which needs more than, not exactly, its length.
func (s *Session) heard(at time.Time) {
	s.conn.SetReadDeadline(at.Add(wire.HeartbeatTimeout + time.Millisecond))
}

// Feed receives on a goroutine of its own, for an owner that selects on other
// things too. The frames keep their bodies. The channel is closed when the
// session ends; after [Session.Close] the owner need not read from it.
func (s *Session) Feed() <-chan Received { return s.feed(wire.Frame.Clone) }

// FeedMessages is [Session.Feed] for an owner that has no use for the frames.
func (s *Session) FeedMessages() <-chan Received {
	return s.feed(func(wire.Frame) wire.Frame { return wire.Frame{} })
}

func (s *Session) feed(keep func(wire.Frame) wire.Frame) <-chan Received {
	feed := make(chan Received, 8)
	s.workers.Go(func() {
		defer close(feed)
		for {
			r, err := s.Receive()
			if err != nil {
				return
			}
			r.Frame = keep(r.Frame)
			select {
			case feed <- r:
			case <-s.ended:
			}
		}
	})
	return feed
}
