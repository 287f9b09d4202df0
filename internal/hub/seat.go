package hub

import (
	"slices"
	"time"

	"github.com/partylinkd/partylinkd/internal/wlproto"
	"github.com/partylinkd/partylinkd/wire"
)

// A seat lets one guest at a time reach a host.
//
// Most mods ignore a close, so a session that its guest has given up stays in the
// host's game until it misses its heartbeat. If a song has begun by then, the
// game throws everyone out. So the next guest waits at the hub until that session
// is surely gone, and is refused there if the seat is taken for good.
//
// A room of four has three seats. Its host drops a stale session itself, so those
// are free as soon as their streams end.
//
// Hub.mu guards it, and all the functions of this file need that lock.
type seat struct {
	holder *stream
	// Until freeAt only the last holder may have it, since the game replaces the
	// session of an address that connects again.
	last   wlproto.Address
	freeAt time.Time
}

func (t *seat) freeFor(guest *client, now time.Time) bool {
	return t.holder == nil && (t.last == guest.addr || !now.Before(t.freeAt))
}

// findSeat returns the seat of the host c that s holds, or nil.
func (c *client) findSeat(s *stream) *seat {
	for i := range c.host.seats {
		if c.host.seats[i].holder == s {
			return &c.host.seats[i]
		}
	}
	return nil
}

// selectSeat returns the seat of the host c that a waiting guest can get soonest: an
// empty one, or else the one held longest by a guest that is not in the party.
func (c *client) selectSeat() *seat {
	best := &c.host.seats[0]
	if !c.host.isFour {
		return best
	}
	for i := range c.host.seats {
		switch seat := &c.host.seats[i]; {
		case seat.holder == nil:
			return seat
		case best.holder.playing(), !seat.holder.playing() && seat.holder.since.Before(best.holder.since):
			best = seat
		}
	}
	return best
}

// release frees the seat of a stream that has ended.
func (t *seat) release() {
	s := t.holder
	*t = seat{}
	if !s.host.closed && s.four == nil {
		t.last, t.freeAt = s.guest.client.addr, s.guest.heardAt.Add(sessionLifetime)
	}
}

// vacate frees the seats of a host whose game has let its last guest's session go.
// Posts are not in order with the relay's lines, so a guest that is joining or
// playing keeps it.
func (h *Hub) vacate(host *client) {
	for i := range host.host.seats {
		if holder := host.host.seats[i].holder; holder != nil {
			if !holder.seated || holder.playing() {
				continue
			}
			h.endStream(holder, wlproto.ErrHostClosed) // or it could ask to join again, beside the next guest
		}
		host.host.seats[i] = seat{}
	}
}

// requestSeat takes a new stream to its host, or has it wait, or refuses it.
func (h *Hub) requestSeat(s *stream) {
	host := s.host.client
	for _, old := range slices.Clone(s.guest.client.streams) {
		// The game would replace that session too, but a song is not given up for it.
		inSong := old.playing() && (!host.recruiting() || host.findSeat(old) == nil)
		if old != s && old.host.client == host && !inSong {
			h.endStream(old, wlproto.ErrGuestReconnected)
		}
	}
	if h.fillSeat(host); s.state == waiting {
		h.acceptGuest(s) // the game waits 1 s for this, and for ever for the answer to its request
	}
}

// fillSeat decides what it can for the streams that wait for a host, oldest first.
func (h *Hub) fillSeat(host *client) {
	now, queued := h.now, false
	for _, s := range slices.Clone(host.streams) {
		if s.state != waiting || s.host.client != host {
			continue
		}
		seat := host.selectSeat()
		guest, holder := s.guest.client, seat.holder
		switch {
		case holder != nil && holder.playing() || now.Sub(s.since) > seatTimeout:
			h.refuse(s, wire.JoinFull, wlproto.ErrRoomFull)
			continue
		case h.draining:
			h.refuse(s, wire.JoinNoRecruit, wlproto.ErrHubStopping)
			continue
		case !host.recruiting() && now.Sub(s.since) < reopenTimeout:
			continue // the host may have reopened its room, with the post still in flight
		case !host.recruiting():
			h.refuse(s, wire.JoinNoRecruit, wlproto.ErrHostNotRecruiting)
			continue
		case !s.asked() && guest.neverAsked:
			continue // a client that only connects takes the seat no more than once
		case s.asked() && holder != nil && now.Sub(holder.since) > joinTimeout:
			h.endStream(holder, wlproto.ErrSeatTaken)
		}
		if !queued && seat.freeFor(guest, now) {
			h.connectHost(s, seat)
		}
		queued = queued || s.asked() && s.state == waiting
	}
}

func (h *Hub) connectHost(s *stream, free *seat) {
	host := s.host.client
	s.state, s.since, s.guest.heardAt = connecting, h.now, h.now
	*free = seat{holder: s}
	if !h.deliver(host, s.lineTo(&s.host, wlproto.CmdConnect).Append(nil)) {
		h.endStream(s, wlproto.ErrReceiverQueueFull)
	}
}

// refuse rejects a stream whose join has no result yet. A client that acts on a
// close stops at that. The others get an accept, and then a JoinResult.
func (h *Hub) refuse(s *stream, result wire.JoinResultID, reason error) {
	h.drops.AddQuietly(reason) // it is nobody's fault
	h.detachHost(s, reason)
	s.state, s.refusal, s.reason, s.held = refused, result, reason, nil
	if !s.accepted {
		h.sendClose(s, &s.guest, reason)
		h.acceptGuest(s)
	}
	h.answerRefused(s)
}

func (h *Hub) answerRefused(s *stream) {
	if s.asked() {
		h.endStream(s, s.reason)
	}
}

// hold keeps a guest's frame for a host that has not accepted yet, and keeps the
// guest's session alive meanwhile.
func (h *Hub) hold(s *stream, data []byte, frame wire.Frame) error {
	switch {
	case frame.Command == wire.CmdHeartBeatRequest:
		h.sendOwn(s, &wire.HeartBeatRequest{})
	case frame.Command == wire.CmdHeartBeatResponse || s.state == refused:
	case len(s.held) == maxHeld, isLarge(data) && slices.ContainsFunc(s.held, isLarge):
		return wlproto.ErrReceiverQueueFull
	default:
		s.held = append(s.held, slices.Clone(data))
	}
	return nil
}

func isLarge(data []byte) bool { return len(data) > wlproto.MaxLineLength }

// followUp acts on a frame that has moved a party on.
func (h *Hub) followUp(s *stream) {
	s.changed = false
	switch {
	case s.state == refused:
		h.answerRefused(s)
	case s.party.Over() && s.state == waiting:
		h.endStream(s, wlproto.ErrGuestClosed)
	case s.party.Over():
		h.endParty(s)
	case s.seated:
		h.startParty(s)
	}
	h.fillSeat(s.host.client)
}
