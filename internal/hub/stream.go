package hub

import (
	"cmp"
	"slices"
	"time"

	"github.com/partylinkd/partylinkd/internal/wlproto"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/drops"
)

// A stream is a party session between two clients. Hub.mu guards it, and all
// the functions of this file need that lock.
type stream struct {
	id          uint32
	guest, host end
	state       streamState
	since       time.Time // of the guest's connect, and then of the one to the host

	accepted bool          // the guest has an accept, the host's or the hub's
	held     [][]byte      // the guest's frames, until the host accepts
	versions wire.Versions // the guest's, for the frames that the hub makes
	refusal  wire.JoinResultID
	reason   error // of the refusal

	party    *record.Tracker // nil until the guest asks to join
	scores   []byte          // the body of a PartyPlayInfo that party has not had yet
	scoredAt time.Time
	seated   bool // the host has let the guest join
	changed  bool // party or seated has, or the party is over

	four  *wire.FourView // nil unless the host's room is one of four
	group *group         // nil until the guest is seated in such a room
	lobby string         // the host's, when the guest was seated
}

type streamState uint8

const (
	waiting    streamState = iota // for the host's seat; the host knows nothing of it
	refused                       // by the hub, which has yet to answer the request to join
	connecting                    // the host has the connect
	open                          // the host has accepted
	ended
)

// An end is one side of a stream.
type end struct {
	client  *client
	port    uint16
	closed  bool      // it has asked for the close
	early   uint8     // how many of its first frames it has had, up to joinFrames
	head    []byte    // of the lines that bring it frames
	heardAt time.Time // of its latest frame
}

// ends returns c's end, and the other.
func (s *stream) ends(c *client) (own, other *end) {
	if s.guest.client == c {
		return &s.guest, &s.host
	}
	return &s.host, &s.guest
}

func (s *stream) asked() bool { return s.party != nil }

// awaitsJoinResult reports whether the guest's RequestJoin has had no response.
func (s *stream) awaitsJoinResult() bool { return s.asked() && !s.seated && !s.party.Over() }

// playing reports whether the guest is in the host's party.
func (s *stream) playing() bool { return s.seated && !s.party.Over() }

// lineTo returns a line for one end. Addresses and ports are the stream's and
// never the sender's, who could otherwise name another stream of the receiver.
func (s *stream) lineTo(to *end, command wlproto.Command) wlproto.Line {
	_, from := s.ends(to.client)
	return wlproto.Line{
		Command: command, Protocol: wlproto.TCP, Stream: s.id,
		From: wlproto.Endpoint{Addr: from.client.addr, Port: from.port},
		To:   wlproto.Endpoint{Addr: to.client.addr, Port: to.port},
	}
}

func (s *stream) headTo(to *end) []byte {
	return slices.Clone(s.lineTo(to, wlproto.CmdSend).AppendHead(make([]byte, 0, 80)))
}

// collides reports whether a new stream could be taken for one that e's client
// has: by us from its id, or by the mod from the sum of its id and port.
func (e *end) collides(id uint32) bool {
	return slices.ContainsFunc(e.client.streams, func(s *stream) bool {
		own, _ := s.ends(e.client)
		return s.id == id || s.id+uint32(own.port) == id+uint32(e.port)
	})
}

// takesOutsideParty reports whether e may have one more frame on a stream that is
// no party. A mod reads only 100 lines a second, and needs them for its song or to
// join one. The frames of a join are free, so that nobody else can use them up.
func (e *end) takesOutsideParty(now time.Time) bool {
	if e.early < joinFrames {
		e.early++
		return true
	}
	return allow(e.client.strangers, now)
}

// expired returns why s has had its time, or nil.
func (s *stream) expired(now time.Time) error {
	guestSilence, hostSilence := now.Sub(s.guest.heardAt), now.Sub(s.host.heardAt)
	switch {
	case s.state == refused && now.Sub(s.since) > connectTimeout:
		return s.reason
	case s.state == connecting && now.Sub(s.since) > connectTimeout:
		return wlproto.ErrHostResponseTimeout
	case s.state != open:
	case s.seated && guestSilence > partyTimeout:
		return wlproto.ErrGuestHeartbeatTimeout
	case s.seated && hostSilence > partyTimeout:
		return wlproto.ErrHostHeartbeatTimeout
	case min(guestSilence, hostSilence) > streamTimeout:
		return wlproto.ErrSessionIdleTimeout
	}
	return nil
}

// queue adds a frame in base64 to an end's outbox, and reports whether there was room.
func (h *Hub) queue(to *end, data []byte) bool {
	h.frames++
	return h.deliverParts(to.client, to.head, data)
}

// acceptGuest opens the guest's side of s, unless it is open.
func (h *Hub) acceptGuest(s *stream) {
	if !s.accepted {
		s.accepted, s.guest.head = true, s.headTo(&s.guest)
		h.deliver(s.guest.client, s.lineTo(&s.guest, wlproto.CmdAccept).Append(nil))
	}
}

// sendOwn sends the guest a message in the host's name.
func (h *Hub) sendOwn(s *stream, m wire.Message) {
	sealed, _ := wire.Codec{Framing: wire.Plain(), Versions: s.versions}.Append(nil, m) // the hub's own are valid
	h.deliver(s.guest.client, s.lineTo(&s.guest, wlproto.CmdSend).WithFrame(sealed).Append(nil))
}

// sendClose sends one endpoint the reason why s has ended.
func (h *Hub) sendClose(s *stream, to *end, reason error) {
	line := s.lineTo(to, wlproto.CmdClose)
	line.Data = []byte(wlproto.FormatReason(reason))
	h.deliver(to.client, line.Append(nil))
}

// endStream frees a stream. Each endpoint that knows of it gets a close, unless it
// requested that. Most mods ignore a close, and the game has no timeout for its
// RequestJoin, so an unanswered one gets a JoinResult first.
func (h *Hub) endStream(s *stream, reason error) {
	if s.state == ended {
		return
	}
	h.detachHost(s, reason)
	guest := s.guest.client
	s.state, guest.neverAsked, guest.lastEnded = ended, !s.asked(), s.id
	guest.forget(s)
	if !s.guest.closed {
		if s.awaitsJoinResult() {
			h.sendOwn(s, &wire.JoinResult{Result: cmp.Or(s.refusal, wire.JoinNoRecruit)})
		}
		h.sendClose(s, &s.guest, reason)
	}
	h.streams--
	if s.seated {
		s.readScores()
		s.party.Cut(h.now, h.cutOutcome(), record.HubCause(drops.Reason(drops.ReasonOf(reason))))
		h.endParty(s)
	}
}

// detachHost removes s from its host, and closes it there if the host knows of it.
func (h *Hub) detachHost(s *stream, reason error) {
	host := s.host.client
	host.forget(s)
	if seat := host.findSeat(s); seat != nil {
		seat.release()
	}
	if s.state != connecting && s.state != open {
		return
	}
	host.lastEnded = s.id
	if !s.host.closed {
		h.sendClose(s, &s.host, reason)
	}
}

func (c *client) forget(s *stream) {
	c.streams = slices.DeleteFunc(c.streams, func(other *stream) bool { return other == s })
}
