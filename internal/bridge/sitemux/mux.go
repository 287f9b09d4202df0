package sitemux

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/partylinkd/partylinkd/internal/bridge/relay"
	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/drops"
)

const (
	// MaxSessions is how many sessions one link carries at a time.
	MaxSessions = 16
	// A site may open this many sessions a second, and MaxSessions at once.
	openRate = 2

	errTooManySessions drops.Reason = "site_session_limit"
)

// A Link is the way to another site.
type Link interface {
	// RemoteID identifies the remote bridge process to all sites. It is not zero.
	RemoteID() uint64
	// Name returns what to call the far site.
	Name() string
	// Send must not block. A link that cannot take a message has ended.
	Send(message []byte) error
	// NewSequence returns a function like Send. Its first message follows all that were sent
	// before, and each later one waits only for its predecessor.
	NewSequence() (send func(message []byte) error)
	BestRoundTrip() time.Duration
	// Reaches reports whether the far site has a link of its own to that of other.
	Reaches(other Link) bool
}

// A Mux is one end of a link. It is safe for concurrent use, but only one
// goroutine may call [Mux.Receive].
type Mux struct {
	link   Link
	route  relay.Router
	opened *rate.Limiter
	epoch  time.Time
	skew   atomic.Pointer[time.Duration]

	mu      sync.Mutex
	streams map[sessionID]*stream // by the id in the messages that arrive for them
	lastID  sessionID
	closed  bool
}

// New returns a mux. Route is given the sessions that the far site opens.
func New(link Link, route relay.Router) *Mux {
	return &Mux{
		link: link, route: route, opened: rate.NewLimiter(openRate, MaxSessions),
		epoch: time.Now().Add(-time.Hour), streams: make(map[sessionID]*stream),
	}
}

// A stream is the [relay.Peer] that leads across the link.
type stream struct {
	mux  *Mux
	id   sessionID // in the messages that arrive
	site string    // of the guest, if the far site opened the stream
	// sendInSequence keeps the lost packets of other sessions from delaying this one.
	sendInSequence func(message []byte) error

	// Owned by the goroutine that receives.
	near      relay.Peer // where the messages go
	allowance *rate.Limiter
	far       farClock
	cause     record.Cause // from the remote site, for the closing that follows
}

// Reaches reports whether the far site has a link of its own to that of other.
func (x *Mux) Reaches(other *Mux) bool { return x.link.Reaches(other.link) }

// RemoteID identifies the remote bridge process, as [Recruit.Origin] does.
func (x *Mux) RemoteID() uint64 { return x.link.RemoteID() }

// SetStartSkew notes how far apart the cabs began a song across the link.
func (x *Mux) SetStartSkew(skew time.Duration) { x.skew.Store(&skew) }

// StartSkew returns that of the latest song, or nil.
func (x *Mux) StartSkew() *time.Duration { return x.skew.Load() }

// Name returns what to call the far site.
func (x *Mux) Name() string { return x.link.Name() }

// SiteOf returns the name of the site at which a guest is, or "" for this one.
func SiteOf(guest relay.Peer) string {
	if s, ok := guest.(*stream); ok {
		return s.site
	}
	return ""
}

// Send sends a message that is not part of a session.
func (x *Mux) Send(m Message) { x.link.Send(m.append(nil)) }

// Open is the [relay.Router] for targets beyond the link.
func (x *Mux) Open(target relay.Target, guest relay.Peer) relay.Peer {
	x.mu.Lock()
	x.lastID += 2
	s := x.add(x.lastID|toGuest, guest)
	x.mu.Unlock()
	if s == nil {
		return relay.Refuse(guest, wire.JoinFull)
	}
	x.Send(open{s.id ^ toGuest, target, SiteOf(guest)})
	return s
}

// add returns nil if there is no room. The caller holds the lock.
func (x *Mux) add(id sessionID, near relay.Peer) *stream {
	if x.closed || len(x.streams) == MaxSessions || x.streams[id] != nil {
		return nil
	}
	x.streams[id] = &stream{
		mux: x, id: id, near: near, sendInSequence: x.link.NewSequence(),
		allowance: rate.NewLimiter(relay.MaxRate, relay.MaxBacklog),
	}
	return x.streams[id]
}

func (x *Mux) find(id sessionID) *stream {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.streams[id]
}

// remove reports whether s was still there.
func (x *Mux) remove(s *stream) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.streams[s.id] != s {
		return false
	}
	delete(x.streams, s.id)
	return true
}

// Receive takes a message from the link, and keeps data. It deals with the parts
// of sessions itself, and returns the other messages.
func (x *Mux) Receive(data []byte) (Message, error) {
	m, err := parse(data)
	// A message for an unknown session has crossed its closing on the link.
	switch m := m.(type) {
	case open:
		return nil, x.answer(m)
	case frame:
		s, err := x.admit(m.id, m.sent)
		if s != nil {
			s.near.Send(wire.Frame{Command: m.command, Body: m.body})
		}
		return nil, err
	case times:
		s, err := x.admit(m.id, m.sent)
		if s != nil {
			s.near.SendTimes(relay.StartTimes{Planned: s.localTime(m.planned), Entered: s.localTime(m.entered)})
		}
		return nil, err
	case closeCause:
		if s := x.find(m.id); s != nil {
			s.cause = m.cause
		}
	case closing:
		if s := x.find(m.id); s != nil && x.remove(s) {
			s.near.Close(m.answer, s.cause)
		}
	default:
		return m, err
	}
	return nil, nil
}

func (x *Mux) answer(m open) error {
	var s *stream
	if x.opened.Allow() {
		x.mu.Lock()
		s = x.add(m.id, relay.Discard{})
		x.mu.Unlock()
	}
	if s == nil {
		x.sendClosing(m.id, wire.JoinFull, relay.RejectionCause(wire.JoinFull))
		return errTooManySessions
	}
	s.site = cmp.Or(text.Clean(m.site), x.Name())
	s.near = x.route(m.target, s)
	return nil
}

// sendClosing ends the session whose incoming messages have id.
func (x *Mux) sendClosing(id sessionID, answer wire.JoinResultID, cause record.Cause) {
	if cause.Code != "" {
		x.Send(closeCause{id ^ toGuest, cause})
	}
	x.Send(closing{id ^ toGuest, answer})
}

// Sessions returns how many sessions the link carries.
func (x *Mux) Sessions() int {
	x.mu.Lock()
	defer x.mu.Unlock()
	return len(x.streams)
}

// ForwardedSessions returns how many sessions from another link this site has opened on this one.
func (x *Mux) ForwardedSessions() (count int) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for id, s := range x.streams {
		if id&toGuest == 0 {
			continue // the remote site opened it, and its near is not guarded by mu
		}
		if _, fromLink := s.near.(*stream); fromLink {
			count++
		}
	}
	return count
}

// Close ends all sessions with cause. It belongs to the goroutine that receives.
func (x *Mux) Close(cause record.Cause) {
	x.mu.Lock()
	streams := x.streams
	x.streams, x.closed = nil, true
	x.mu.Unlock()
	for _, s := range streams {
		s.near.Close(wire.JoinNoRecruit, cause)
	}
}

// admit returns the stream of a message, or nil if that is gone or floods.
func (x *Mux) admit(id sessionID, sent clock) (*stream, error) {
	s, now := x.find(id), time.Now()
	switch {
	case s == nil:
	case !s.allowance.AllowN(now, 1):
		cause := record.Cause{Code: record.RelayClosed, Detail: string(relay.ErrFlood)}
		s.Close(wire.JoinNoRecruit, cause)
		s.near.Close(wire.JoinNoRecruit, cause)
		return nil, relay.ErrFlood
	default:
		s.far.sample(sent, x.clockAt(now), x.link)
	}
	return s, nil
}

// Send implements [relay.Peer].
func (s *stream) Send(f wire.Frame) {
	if x := s.mux; x.find(s.id) == s {
		const header = 17
		s.sendInSequence(frame{s.id ^ toGuest, x.now(), f.Command, f.Body}.append(make([]byte, 0, header+len(f.Body))))
	}
}

// SendTimes implements [relay.Peer].
func (s *stream) SendTimes(t relay.StartTimes) {
	if x := s.mux; x.find(s.id) == s {
		s.sendInSequence(times{s.id ^ toGuest, x.now(), x.clockAt(t.Planned), x.clockAt(t.Entered)}.append(nil))
	}
}

// Close implements [relay.Peer].
func (s *stream) Close(answer wire.JoinResultID, cause record.Cause) {
	if s.mux.remove(s) {
		s.mux.sendClosing(s.id, answer, cause)
	}
}
