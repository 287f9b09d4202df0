package partylink

import (
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/drops"
)

// Limits on connections that have not joined.
const (
	maxPending        = 64
	maxPendingPerPeer = 4
	joinTimeout       = 10 * time.Second
)

const (
	errTooManyPending drops.Reason = "pending_connection_limit"
	errNeverJoined    drops.Reason = "join_timeout"
	errReplaced       drops.Reason = "connection_replaced"
	errUnknownBuild   drops.Reason = "unknown_guest_build"
)

// accept takes a new connection. Past a limit the oldest makes way, and an
// address that floods loses its own.
func (h *Host) accept(conn net.Conn) {
	m := h.connect(conn)
	peer := m.session.Peer()
	same := slices.DeleteFunc(slices.Clone(h.pending), func(o *Member) bool { return o.session.Peer() != peer })
	if len(same) >= maxPendingPerPeer {
		h.evict(same[0], errTooManyPending)
	} else if len(h.pending) >= maxPending {
		h.evict(h.pending[0], errTooManyPending)
	}
	h.pending = append(h.pending, m)
}

func (h *Host) evict(m *Member, reason error) {
	m.session.Abort(reason)
	h.removePending(m)
}

func (h *Host) removePending(m *Member) {
	h.pending = slices.DeleteFunc(h.pending, func(other *Member) bool { return other == m })
}

// expirePending returns when it is next due.
func (h *Host) expirePending(now time.Time) time.Time {
	for len(h.pending) > 0 {
		if expires := h.pending[0].since.Add(joinTimeout); now.Before(expires) {
			return expires
		}
		h.evict(h.pending[0], errNeverJoined)
	}
	return time.Time{}
}

// checkJoin tests a request in a cabinet's order.
func (h *Host) checkJoin(m *Member, request *wire.RequestJoin) wire.JoinResultID {
	p := h.party
	if p == nil || !p.recruiting() || p.members[own] == nil && m != p.ownMember {
		return wire.JoinNoRecruit
	}
	// A cab that comes back has lost its session, whether we noticed or not.
	seated := p.members[guest]
	returns := seated != nil && seated != m && seated.session.Peer() == m.session.Peer() &&
		seated.mecha.Addr == request.Mecha.Addr
	switch {
	case seated != nil && !returns:
		return wire.JoinFull
	case request.Group != p.recruit.Group:
		return wire.JoinDifferentGroup
	case request.EventMode != p.recruit.EventMode:
		return wire.JoinDifferentEventMode
	case request.Mecha.Music != p.recruit.Music:
		return wire.JoinDifferentMusic
	case p.members[own] != nil && request.Mecha.Addr == p.recruit.Mecha.Addr:
		return wire.JoinAlreadyJoined // members find themselves by address
	}
	return wire.JoinSuccess
}

func (h *Host) requestJoin(m *Member, request *wire.RequestJoin, unknownSeats bool) {
	if !request.Mecha.Addr.IsValid() {
		request.Mecha.Addr = m.session.Peer()
	}
	result := h.checkJoin(m, request)
	if result == wire.JoinSuccess && unknownSeats { // it would misread the roster, and load what it read
		h.config.Drops.Add(m.session.Peer(), fmt.Errorf("%w: let that cab host, and join it", errUnknownBuild))
		result = wire.JoinNoRecruit
	}
	if result == wire.JoinSuccess {
		h.admit(m, request)
	}
	m.session.Send(&wire.JoinResult{Result: result})
}

func (h *Host) admit(m *Member, request *wire.RequestJoin) {
	p, slot := h.party, guest
	if m == p.ownMember {
		slot = own
	}
	if old := p.members[slot]; old != nil {
		old.session.Abort(errReplaced)
	}
	h.removePending(m)
	m.mecha, m.layout, m.state, m.since = request.Mecha, request.Layout, wire.StateRequest, time.Now()
	m.mecha.Joined = true
	p.members[slot] = m
	p.sendRoster()
	p.announceSoon()
}
