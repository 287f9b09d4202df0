// Package opaque joins sides for a bridge that has no key.
//
// It can neither read nor make frames, so it repeats what hosts broadcast and
// takes a datagram's source for the address inside it. That address must work on
// the guest's LAN: either the subnets route to each other, or the bridge borrows
// it there and carries the guest's connection.
package opaque

import (
	"cmp"
	"crypto/sha256"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/time/rate"

	"github.com/partylinkd/partylinkd/internal/activity"
	"github.com/partylinkd/partylinkd/internal/bridge/relay"
	"github.com/partylinkd/partylinkd/internal/bridge/sitemux"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/diag"
	"github.com/partylinkd/partylinkd/wire/drops"
	"github.com/partylinkd/partylinkd/wire/survey"
)

const (
	// MaxHosts is how many hosts the bridge follows at a time.
	MaxHosts = 64
	// hostLifetime is how long a host counts as recruiting without a repeat.
	hostLifetime = 16 * time.Second
	// hostMemory is how long what was learned of a silent host is kept.
	hostMemory = 10 * time.Minute
	// echoTime is the least time between two equal datagrams that both cross.
	echoTime = time.Second
	// One side may bring this many datagrams a second, and at once.
	hearRate = 20
)

const (
	errNotDatagram  drops.Reason = "not_a_recruit"
	errTooManyHosts drops.Reason = "recruiting_host_limit"
	errFlood        drops.Reason = "recruit_rate_limit"
	errOffSubnet    drops.Reason = "recruit_outside_subnet"
	errNotSent      drops.Reason = "recruit_send_failed"
)

// Config is what all sides of a [HostTable] share.
type Config struct {
	// Borrow lists the far hosts' addresses that the bridge may take on a LAN.
	Borrow      []netip.Addr
	Log         zerolog.Logger
	Drops       *drops.Counter
	Diagnostics *diag.Set
	// Activity receives the recruits, and PublishParty the parties. Both may be nil.
	Activity     *activity.Feed
	PublishParty relay.PartyPublisher
	// LocalFirst is how long the datagrams of a local host's recruit stay on its LAN.
	LocalFirst time.Duration
}

// A side is a LAN or a site. Its methods are called with the table's lock held,
// and never block.
type side interface {
	Name() string
	// repeat passes on a datagram from another side.
	repeat(h *host, sealed []byte)
	// reach returns the peer that leads to one of the side's own hosts.
	reach(h *host, from side, guest relay.Peer) relay.Peer
}

type hostKey struct {
	origin side
	addr   netip.Addr
}

type host struct {
	hostKey
	// originID identifies the host's bridge, or is zero if that is this one.
	originID uint64
	plain    bool
	heard    time.Time
	started  time.Time // when its latest recruit was first received
	// last is that of its latest datagram, and start that of its StartRecruit,
	// which alone comes twice in a row.
	last, start firstBlock
	// presumedStart takes the first datagram after a pause for a StartRecruit, so
	// that a host can be judged before any is repeated.
	presumedStart firstBlock
	// recruitNumber identifies its recruit in events, and is zero while it has none.
	recruitNumber uint64
}

// recruiting reports whether the host's latest datagram was, as far as can be told
// without the key, a StartRecruit.
func (h *host) recruiting() bool {
	return time.Since(h.heard) < hostLifetime && (h.start == firstBlock{} || h.last == h.start)
}

type sighting struct {
	host *host
	at   time.Time
}

// A HostTable is safe for concurrent use. One lock guards it and its sides; the
// frames of sessions do not pass through it.
type HostTable struct {
	config Config

	mu    sync.Mutex
	sides map[side]*rate.Limiter
	hosts map[hostKey]*host
	seen  map[[sha256.Size]byte]sighting
	// lastRecruitNumber is the latest host.recruitNumber.
	lastRecruitNumber uint64
}

// NewHostTable returns a table with no sides.
func NewHostTable(config Config) *HostTable {
	return &HostTable{
		config: config, sides: make(map[side]*rate.Limiter), hosts: make(map[hostKey]*host),
		seen: make(map[[sha256.Size]byte]sighting),
	}
}

func (t *HostTable) up(s side) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.sides[s] = rate.NewLimiter(hearRate, hearRate)
	for _, h := range slices.Collect(maps.Values(t.hosts)) {
		if linksTo(s, h.originID) {
			t.reroute(h, s)
		}
	}
}

// linksTo reports whether s is the direct link to the bridge with originID.
func linksTo(s side, originID uint64) bool {
	remote, ok := s.(site)
	return ok && remote.RemoteID() == originID
}

// hasShorterRoute reports whether from is a third site although the direct link
// to the bridge with originID is up. That link delivers the same datagrams.
func (t *HostTable) hasShorterRoute(from side, originID uint64) bool {
	for s := range t.sides {
		if s != from && linksTo(s, originID) {
			return true
		}
	}
	return false
}

// reroute moves h to the side direct. Of two entries for one host, the more recent remains.
func (t *HostTable) reroute(h *host, direct side) {
	delete(t.hosts, h.hostKey)
	h.origin = direct
	other := t.hosts[h.hostKey]
	if other != nil && !h.heard.After(other.heard) {
		h, other = other, h
	}
	t.hosts[h.hostKey] = h
	if other != nil {
		t.publishRecruiting(other, false)
	}
}

func (t *HostTable) down(s side) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.sides, s)
	for key, h := range t.hosts {
		if key.origin == s {
			t.publishRecruiting(h, false)
			delete(t.hosts, key)
		}
	}
	for sum, seen := range t.seen {
		if seen.host.origin == s { // its host may come back by another side
			t.seen[sum] = sighting{at: seen.at, host: new(host)}
		}
	}
}

// hear takes in one sealed frame, and keeps it.
func (t *HostTable) hear(from hostKey, originID uint64, at time.Time, sealed []byte) error {
	plain, err := relay.CheckSealed(sealed)
	if err != nil {
		return err
	}
	if len(sealed) < survey.MinRecruitSize {
		return errNotDatagram
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	now, sum, h := time.Now(), sha256.Sum256(sealed), t.hosts[from]
	// A datagram that has come round a loop comes soon, or from another source.
	seen, known := t.seen[sum]
	switch limit := t.sides[from.origin]; {
	case limit == nil, t.hasShorterRoute(from.origin, originID):
		return nil
	case known && (now.Sub(seen.at) < echoTime || seen.host != h && seen.host.origin != nil):
		return nil
	case !limit.AllowN(now, 1):
		return errFlood
	case h == nil && len(t.hosts) == MaxHosts:
		return errTooManyHosts
	case h == nil:
		h = &host{hostKey: from}
		t.hosts[from] = h
	}
	was, latest := h.recruiting(), firstBlockOf(sealed)
	if latest == h.last {
		h.start = latest
	}
	if !was || latest == h.last {
		h.presumedStart = latest
	}
	h.last, h.plain, h.heard, t.seen[sum] = latest, plain, at, sighting{h, now}
	h.originID = originID
	if !was && h.recruiting() {
		h.started = now
	}
	p, isLocal := h.origin.(*Ports)
	if isLocal {
		p.learn(h)
	}
	isLocalOnly := isLocal && now.Sub(h.started) < t.config.LocalFirst
	for s := range t.sides {
		if s != h.origin && !isLocalOnly {
			s.repeat(h, sealed)
		}
	}
	t.publishRecruiting(h, h.recruiting())
	if !was && h.recruiting() {
		t.config.Log.Info().Str("from", h.origin.Name()).Stringer("host", h.addr).Msg("heard a recruit")
	}
	return nil
}

// publishRecruiting publishes the start or the end of h's recruit, if recruiting has changed.
func (t *HostTable) publishRecruiting(h *host, recruiting bool) {
	describe := func() activity.Recruit { return activity.Recruit{From: h.origin.Name(), Host: h.addr} }
	switch {
	case recruiting && h.recruitNumber == 0:
		t.lastRecruitNumber++
		h.recruitNumber = t.lastRecruitNumber
		t.config.Activity.PublishRecruit(activity.RecruitStarted, h.recruitNumber, describe)
	case !recruiting && h.recruitNumber != 0:
		t.config.Activity.PublishRecruit(activity.RecruitEnded, h.recruitNumber, describe)
		h.recruitNumber = 0
	}
}

// find returns the host that a guest on the given side means by addr, or nil.
func (t *HostTable) find(from side, addr netip.Addr) (found *host) {
	for _, h := range t.hosts {
		if h.addr == addr && h.origin != from && h.recruiting() && (found == nil || h.heard.After(found.heard)) {
			found = h
		}
	}
	return found
}

// Tick forgets what is old. Call it about once a second.
func (t *HostTable) Tick(now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	maps.DeleteFunc(t.seen, func(_ [sha256.Size]byte, s sighting) bool { return now.Sub(s.at) >= hostLifetime })
	for _, h := range t.hosts {
		t.publishRecruiting(h, h.recruiting())
	}
	limit := hostMemory
	if len(t.hosts) == MaxHosts {
		limit = hostLifetime
	}
	maps.DeleteFunc(t.hosts, func(_ hostKey, h *host) bool { return now.Sub(h.heard) >= limit })
}

// Hosts returns the addresses of the hosts that are recruiting, by side.
func (t *HostTable) Hosts() map[string][]netip.Addr {
	t.mu.Lock()
	defer t.mu.Unlock()
	hosts := make(map[string][]netip.Addr)
	for _, h := range t.hosts {
		if h.recruiting() {
			hosts[h.origin.Name()] = append(hosts[h.origin.Name()], h.addr)
		}
	}
	return hosts
}

// A site is the side beyond a link.
type site struct{ *sitemux.Mux }

// AddSite adds the site beyond mux, whose link has come up.
func (t *HostTable) AddSite(mux *sitemux.Mux) { t.up(site{mux}) }

// RemoveSite forgets the hosts of the site beyond mux.
func (t *HostTable) RemoveSite(mux *sitemux.Mux) { t.down(site{mux}) }

// Hear takes in a message from a site.
func (t *HostTable) Hear(mux *sitemux.Mux, m sitemux.Message) error {
	datagram, ok := m.(sitemux.Datagram)
	if !ok || !datagram.Host.IsValid() {
		return errNotDatagram
	}
	return t.hear(hostKey{site{mux}, datagram.Host}, cmp.Or(datagram.Origin, mux.RemoteID()), time.Now(), datagram.Sealed)
}

// Route is the [relay.Router] for the guests of a site.
func (t *HostTable) Route(mux *sitemux.Mux, target relay.Target, guest relay.Peer) relay.Peer {
	t.mu.Lock()
	defer t.mu.Unlock()
	h := t.find(site{mux}, target.Host)
	if h == nil {
		return relay.Refuse(guest, wire.JoinNoRecruit)
	}
	return h.origin.reach(h, site{mux}, guest)
}

func (s site) repeat(h *host, sealed []byte) {
	if origin, fromSite := h.origin.(site); !fromSite || !origin.Reaches(s.Mux) {
		s.Send(sitemux.Datagram{Origin: h.originID, Host: h.addr, Sealed: sealed})
	}
}

func (s site) reach(h *host, _ side, guest relay.Peer) relay.Peer {
	return s.Open(relay.Target{Host: h.addr}, guest)
}
