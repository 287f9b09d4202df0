package translate

import (
	"cmp"
	"slices"

	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire"
)

// A priority orders the recruits of one [cabMode] on a LAN, the most important first.
type priority int

const (
	selectedPriority priority = iota
	localPersonPriority
	remotePersonPriority
	localVirtualPriority
	remoteVirtualPriority
	lowestPriority
)

// isVirtual reports whether r's host is a virtual cab.
func (r *recruit) isVirtual() bool {
	return slices.ContainsFunc(r.info.Mecha.Seats[:], func(seat wire.Seat) bool {
		return seat.Entry && seat.Icon == record.VirtualIcon
	})
}

func (l *LAN) rankRecruit(r *recruit) priority {
	isLocal := r.origin == l
	switch {
	case r == l.selected:
		return selectedPriority
	case l.isLobby() && r.mode() != normalMode:
		return lowestPriority
	case isLocal && (!r.isVirtual() || r.info.Full()): // a virtual cab with a guest does not yield
		return localPersonPriority
	case isLocal:
		return localVirtualPriority
	case r.isVirtual():
		return remoteVirtualPriority
	}
	return remotePersonPriority
}

// canAdvertise reports whether r may be broadcast on l, apart from its priority.
func (l *LAN) canAdvertise(r *recruit) bool {
	return l.belongs(r) && !l.ports.rivals[r].prevails && l.canShow(r)
}

// isJoined reports whether r is advertised on l, and a cab there has joined it or asked to.
func (l *LAN) isJoined(r *recruit) bool { return l.slotOf(r) != nil && l.ports.parties.HasGuest(r.id) }

// chooseRecruits returns the recruits to advertise in the slots of mode, oldest first.
// A player sees only the first on the cab's list, so these are the open ones of the
// best priority, and none if a local cab's recruit has a better one. One that a local
// cab has joined stays.
func (l *LAN) chooseRecruits(all []*recruit, mode cabMode) []*recruit {
	var candidates []*recruit
	best := lowestPriority
	for _, r := range all {
		if l.slotMode(r.mode()) != mode {
			continue
		}
		isCandidate := l.canAdvertise(r)
		if isCandidate {
			candidates = append(candidates, r)
		}
		isListedByCabs := r.origin == l && !l.isLobby() && cmp.Or(l.versions, r.frame.Versions) == r.frame.Versions
		if isListedByCabs || isCandidate && !r.info.Full() {
			best = min(best, l.rankRecruit(r))
		}
	}
	return slices.DeleteFunc(candidates, func(r *recruit) bool {
		return !l.isJoined(r) && (r.info.Full() || l.rankRecruit(r) > best)
	})
}
