package decode

import (
	"net/netip"
	"slices"
	"time"

	"github.com/partylinkd/partylinkd/partylink/record"
)

// maxSessionSkew is how far apart the two sessions of a bridged party may begin.
// It allows for a capture that starts between two heartbeats.
const maxSessionSkew = 5 * time.Second

// A Merger turns sessions into history records. A capture made at a bridge has
// two sessions for one party, the guest's with the bridge and the bridge's with
// the host, and those become one record. Its memory does not grow with the input.
// history.Merge does not cover this: it selects one whole record of those that several
// sites made, and a record has no connection endpoints that distinguish a retry from a second session.
type Merger struct {
	// Emit receives each record.
	Emit func(record.Party)

	pending []sessionPair
}

// A sessionPair has the sessions of one party. second is nil if there is only one.
type sessionPair struct{ first, second *Party }

// Add takes a session, which must not change afterwards. It ignores one that
// never became a party.
func (m *Merger) Add(session *Party) {
	if len(session.Members) < 2 || session.Outcome == record.NeverJoined {
		return
	}
	for i, pair := range slices.Backward(m.pending) {
		if pair.second == nil && isSameParty(pair.first, session) {
			m.pending[i].second = session
			return
		}
	}
	if len(m.pending) == heldParties {
		m.Emit(m.pending[0].buildRecord())
		m.pending = m.pending[1:]
	}
	m.pending = append(m.pending, sessionPair{first: session})
}

// Flush emits the records that are pending.
func (m *Merger) Flush() {
	for _, pair := range m.pending {
		m.Emit(pair.buildRecord())
	}
	m.pending = nil
}

// isSameParty compares content, since a bridge changes addresses and user ids,
// and a capture by tcpdump does not mark which endpoints are the bridge's.
func isSameParty(a, b *Party) bool {
	if a.Music != b.Music || a.Began.Sub(b.Began).Abs() > maxSessionSkew || a.Relayed && b.Relayed {
		return false
	}
	if a.LAN == b.LAN && (a.Host == b.Host || a.Guest == b.Guest) { // a retry, or a second guest
		return false
	}
	isSamePlayer := func(x, y record.Player) bool {
		if a.Final && b.Final {
			return x.Standing == y.Standing
		}
		return x.Name == y.Name
	}
	return slices.EqualFunc(a.Members, b.Members, func(x, y record.Member) bool {
		return slices.EqualFunc(x.Players, y.Players, isSamePlayer)
	})
}

// buildRecord takes each cab's site and address from the session on its own LAN.
func (p sessionPair) buildRecord() record.Party {
	if p.second == nil {
		return locateMembers(p.first)
	}
	guestSide, hostSide := p.first, p.second
	if facesGuest(hostSide, guestSide) {
		guestSide, hostSide = hostSide, guestSide
	}
	party := locateMembers(selectMoreComplete(hostSide, guestSide))
	for i := range party.Members {
		source := guestSide
		if i == 0 {
			source = hostSide
		}
		located := locateMembers(source).Members[i]
		party.Members[i].Site, party.Members[i].Addr = located.Site, located.Addr
	}
	return party
}

// facesGuest reports whether session, rather than other, is the one that the real guest opened.
func facesGuest(session, other *Party) bool {
	if session.hostIsRecorder != other.hostIsRecorder {
		return session.hostIsRecorder
	}
	return session.Began.Before(other.Began)
}

// selectMoreComplete prefers a result, then a session without gaps, and then the
// one that ended first, which shows the cause rather than the bridge's reaction.
func selectMoreComplete(a, b *Party) *Party {
	preferB := b.Ended.Before(a.Ended)
	switch {
	case a.Final != b.Final:
		preferB = b.Final
	case a.Partial != b.Partial:
		preferB = a.Partial
	}
	if preferB {
		return b
	}
	return a
}

// locateMembers returns a copy of the session's record with the members' sites set.
func locateMembers(session *Party) record.Party {
	party := session.Party
	party.Members = slices.Clone(party.Members)
	for i := range party.Members {
		member := &party.Members[i]
		member.Site = session.LAN
		if session.Relayed {
			member.Site, member.Addr = "WorldLink", netip.Addr{}
		}
	}
	return party
}
