package rendezvous

import (
	"crypto/rand"
	"net"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/partylinkd/partylinkd/internal/netaddr"
)

const (
	maxRegistrations           = 4096
	registrationsPerSubscriber = 4 * MaxSites
	// Signatures checked in a second. A registration needs one for each cookie.
	signaturesPerSubscriber, signaturesTotal = 2 * MaxSites, 2000
	// Bytes that a registration may send, each packet counting as minCharge or more.
	dataRate, dataBurst, minCharge = 256 << 10, 256 << 10, 256

	// registrationTTL counts from the last join. Data does not renew it, since
	// only a join shows that the address still wants traffic.
	registrationTTL = 10 * time.Second

	// A song sends a site four packets a second or more, and an idle link two.
	countWindow, songPackets = 3 * time.Second, 12
)

// A source is where a packet came from, and so where its answer goes.
type source struct {
	addr   netip.AddrPort
	reply  net.Addr   // for UDP: addr, and the local address that it dialled
	socket *webSocket // or nil
}

func (s source) is(other source) bool { return s.addr == other.addr && s.socket == other.socket }

func (s source) protocol() Protocol {
	if s.socket != nil {
		return WebSocket
	}
	return UDP
}

type registration struct {
	join     join // the last one accepted
	from     source
	ticket   ticket
	joinedAt time.Time
	waivedAt time.Time // of the last signature that was checked outside the limits
	budget   *rate.Limiter

	countedFrom time.Time
	sent        map[uint64]int // packets to each site since then
}

func (r *registration) member() Member { return Member{r.join.Site, r.from.protocol()} }

// countPacket returns how many have gone to a site in the present countWindow.
func (r *registration) countPacket(to uint64, now time.Time) int {
	if now.Sub(r.countedFrom) > countWindow {
		r.countedFrom, r.sent = now, make(map[uint64]int)
	}
	r.sent[to]++
	return r.sent[to]
}

// waive reports whether a join's signature is to be checked outside the limits.
// A registration is owed one such check for each cookie, or strangers who used
// up the limits could keep it from renewing. It may be nil.
func (r *registration) waive(from source, now time.Time) bool {
	if r == nil || !r.from.is(from) || now.Sub(r.waivedAt) < cookieTTL/2 {
		return false
	}
	r.waivedAt = now
	return true
}

// A registry is who is in which group. It has no sockets or timers.
type registry struct {
	groups       map[groupKey][]*registration
	byTicket     map[ticket]*registration
	bySubscriber map[netip.Prefix]int
	expiredAt    time.Time
}

func newRegistry() registry {
	return registry{
		groups:       make(map[groupKey][]*registration),
		byTicket:     make(map[ticket]*registration),
		bySubscriber: make(map[netip.Prefix]int),
	}
}

func (t *registry) find(group groupKey, m Member) *registration {
	for _, r := range t.groups[group] {
		if r.member() == m {
			return r
		}
	}
	return nil
}

// others returns the members of a group that do not belong to one site, in an
// order that renewals do not change.
func (t *registry) others(group groupKey, site uint64) (members []Member) {
	for _, r := range t.groups[group] {
		if r.join.Site != site {
			members = append(members, r.member())
		}
	}
	return members
}

// countSites returns how many different sites there are among members.
func countSites(members []Member) int {
	sites := make([]uint64, len(members))
	for i, m := range members {
		sites[i] = m.Site
	}
	slices.Sort(sites)
	return len(slices.Compact(sites))
}

// register adds, renews or moves the registration of a join that has been checked.
func (t *registry) register(j join, from source, now time.Time, limited bool) (*registration, joinResult) {
	r := t.find(j.Group, Member{j.Site, from.protocol()})
	if r == nil || !r.from.is(from) {
		if r != nil {
			t.remove(r)
		}
		subscriber := netaddr.Subscriber(from.addr.Addr())
		switch {
		case countSites(t.others(j.Group, j.Site)) == MaxSites:
			return nil, groupFull
		case len(t.byTicket) >= maxRegistrations, limited && t.bySubscriber[subscriber] >= registrationsPerSubscriber:
			return nil, serverFull
		case r == nil:
			r = &registration{budget: rate.NewLimiter(dataRate, dataBurst)}
			rand.Read(r.ticket[:])
		}
		t.groups[j.Group] = append(t.groups[j.Group], r)
		t.byTicket[r.ticket] = r
		t.bySubscriber[subscriber]++
	}
	r.join, r.from, r.joinedAt = j, from, now
	return r, registered
}

func (t *registry) remove(gone *registration) {
	delete(t.byTicket, gone.ticket)
	group, subscriber := gone.join.Group, netaddr.Subscriber(gone.from.addr.Addr())
	t.groups[group] = slices.DeleteFunc(t.groups[group], func(r *registration) bool { return r == gone })
	if len(t.groups[group]) == 0 {
		delete(t.groups, group)
	}
	if t.bySubscriber[subscriber]--; t.bySubscriber[subscriber] == 0 {
		delete(t.bySubscriber, subscriber)
	}
}

// expire removes the registrations past their life, looking once a second at most.
func (t *registry) expire(now time.Time) {
	if now.Sub(t.expiredAt) < time.Second {
		return
	}
	t.expiredAt = now
	for _, r := range t.byTicket {
		if now.Sub(r.joinedAt) > registrationTTL {
			t.remove(r)
		}
	}
}
