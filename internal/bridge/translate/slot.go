package translate

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/partylinkd/partylinkd/internal/bridge/relay"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/diag"
)

const (
	// showRate is how many recruits a second are broadcast on a LAN. A cabinet
	// reads 60 datagrams a second. Each withdrawal comes on top.
	showRate = 20
	// yieldTime is ample for a bridge to stop showing what another shows.
	yieldTime = 2 * time.Second
)

// A slot advertises one recruit at a time, since a cab lists one for each address.
type slot struct {
	*address
	mode      cabMode
	shownFile shownFile

	// Guarded by the table's lock.
	showing *recruit
	repeats uint64 // of that recruit, when it was last broadcast
	// lastShown is the recruit of the last StartRecruit, and previous the one before it.
	lastShown, previous relay.Target
}

// A rival is another machine that shows a recruit on the LAN: a second bridge,
// or the host itself if the recruit has come round to its own LAN.
type rival struct {
	first, last time.Time
	prevails    bool
}

// A leftover finishes a recruit that a killed bridge may have shown in a slot.
type leftover struct {
	*slot
	*recruit
}

func (l *LAN) offer(*recruit) { l.refresh() }

func (l *LAN) withdraw(r *recruit) {
	p := l.ports
	if time.Since(p.opened) < wire.RecruitLifetime && !l.isLobby() && l.belongs(r) && l.canShow(r) {
		for _, s := range p.slots {
			if s.mode == r.mode() && s.showing != r && len(p.leftovers) < maxEnded {
				p.leftovers = append(p.leftovers, leftover{s, r})
			}
		}
	}
	l.refresh()
}

// belongs reports whether r is for this LAN at all. Its own recruits are only if
// they give an address at which their host is not, as games on PCs do.
// A lobby is public, so it gets none from other sites.
func (l *LAN) belongs(r *recruit) bool {
	switch {
	case r.origin == l:
		return r.source != r.info.Mecha.Addr
	case r.isLocalOnly:
		return false
	case l.isLobby():
		return r.isLocal() && r.audience.includes(l.name)
	}
	return l.table.isForLocalCabs(r)
}

// restamps reports whether r may have been made by another version of the game.
func (l *LAN) restamps(r *recruit) bool { return l.table.config.MixVersions || isLobby(r.origin) }

// canShow reports whether the LAN's cabs can accept r, and otherwise raises a diagnostic.
func (l *LAN) canShow(r *recruit) bool {
	unknown := l.versions == wire.Versions{}
	switch restamps := l.restamps(r); {
	case l.isLobby():
		return true
	case restamps && !l.knows(r):
		l.table.raiseDiagnostic(l.newWithheld(UnknownSong, r, nil))
	case restamps && errors.Is(r.surprise, wire.ErrRange) && r.frame.Versions != l.versions:
		l.table.raiseDiagnostic(l.newWithheld(SiteVersions, r, r.surprise))
	case restamps && unknown:
		l.table.raiseDiagnostic(&diag.Diagnostic{Kind: UnknownVersions, Subject: l.name})
	case !restamps && !unknown && r.frame.Versions != l.versions:
		l.table.raiseDiagnostic(NewVersionMismatch(r.from(), r.frame.Versions, l.name, l.versions))
	default:
		return true
	}
	return false
}

// noteRival takes in a copy of a known recruit that was heard on the LAN. Of two
// bridges the lower address prevails, and so does whoever will not yield.
func (l *LAN) noteRival(known, heard *recruit) {
	p, now := l.ports, time.Now()
	switch v, seen := p.rivals[known]; {
	case heard.source != heard.info.Mecha.Addr:
		return // no guest could reach it
	case !heard.starts():
		delete(p.rivals, known)
	default:
		if !seen {
			v.first = now
		}
		s := l.slotOf(known)
		v.last, v.prevails = now, s == nil || heard.source.Less(s.addr) || now.Sub(v.first) > yieldTime
		p.rivals[known] = v
	}
	l.refresh()
}

func (l *LAN) slotOf(r *recruit) *slot {
	if l.ports == nil {
		return nil
	}
	for _, s := range l.ports.slots {
		if s.showing == r {
			return s
		}
	}
	return nil
}

// refresh brings what the slots show up to date.
func (l *LAN) refresh() {
	if !l.proven {
		return
	}
	p, now := l.ports, time.Now()
	maps.DeleteFunc(p.rivals, func(r *recruit, v rival) bool {
		return !r.ended.IsZero() || now.Sub(v.last) >= Lifetime
	})
	all := l.table.oldestFirst()
	for mode := range modeCount {
		l.fillSlots(mode, l.chooseRecruits(all, mode))
	}
	for len(p.leftovers) > 0 && p.pace.TokensAt(now) > showRate/2 && p.pace.AllowN(now, 1) {
		if left := p.leftovers[0]; left.showing == nil { // a recruit shown since has replaced it
			l.broadcast(left.slot, left.recruit, wire.CmdFinishRecruit)
		}
		p.leftovers = p.leftovers[1:]
	}
}

// fillSlots makes the slots of mode advertise as many of chosen as fit. A recruit keeps its slot.
func (l *LAN) fillSlots(mode cabMode, chosen []*recruit) {
	waiting := slices.DeleteFunc(slices.Clone(chosen), func(r *recruit) bool { return l.slotOf(r) != nil })
	for _, a := range l.ports.addresses {
		s := a.slots[mode]
		if !slices.Contains(chosen, s.showing) {
			l.clear(s)
		}
		if s.showing == nil && len(waiting) > 0 {
			s.showing, s.repeats, waiting = waiting[0], 0, waiting[1:]
		}
	}
	// Withdrawals come first, so that a new recruit is at the head of a cab's list at once.
	for _, a := range l.ports.addresses {
		l.advertisePending(a.slots[mode])
	}
}

// advertisePending broadcasts the latest frame of s's recruit, if that is new and the rate limit allows.
func (l *LAN) advertisePending(s *slot) {
	r := s.showing
	if r == nil || s.repeats == r.repeats {
		return
	}
	isAllowed := l.ports.pace.Allow()
	if !isAllowed {
		return
	}
	if s.lastShown != r.id {
		s.previous, s.lastShown = s.lastShown, r.id
	}
	s.repeats = r.repeats
	l.broadcast(s, r, wire.CmdStartRecruit)
}

// clear withdraws what s shows.
func (l *LAN) clear(s *slot) {
	if s.showing != nil && s.repeats > 0 {
		l.broadcast(s, s.showing, wire.CmdFinishRecruit)
	}
	s.showing = nil
}
