// Package translate joins sides for a bridge that can read frames.
//
// A [RecruitTable] holds every recruit that some side has, under its start ticks and
// song, which no bridge rewrites. The first side to bring one is its origin.
// Copies from elsewhere are ignored and only the origin's repeats keep it alive,
// so a recruit cannot loop however the sides are connected. The one exception is
// a direct link to the host's bridge, which always replaces a route through a third site.
package translate

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/time/rate"

	"github.com/partylinkd/partylinkd/internal/activity"
	"github.com/partylinkd/partylinkd/internal/bridge/relay"
	"github.com/partylinkd/partylinkd/partylink/music"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/diag"
	"github.com/partylinkd/partylinkd/wire/drops"
)

const (
	// MaxRecruits is how many recruits one side may have at a time.
	MaxRecruits = 64
	// Lifetime is how long a recruit lasts without a repeat: three missed.
	Lifetime = 16 * time.Second

	// One side may bring this many recruit messages a second, and at once.
	hearRate, hearBurst = 50, 200
	// holdDown is how long a recruit that has ended cannot come back. Its last
	// echoes would otherwise chase its withdrawal round a loop for ever.
	holdDown = 3 * time.Second
	maxEnded = 128
)

const (
	errNotRecruit      drops.Reason = "not_a_recruit"
	errTooManyRecruits drops.Reason = "source_recruit_limit"
	errRecruitFlood    drops.Reason = "recruit_rate_limit"
	errOffSubnet       drops.Reason = "recruit_outside_subnet"
	errNotSent         drops.Reason = "recruit_send_failed"
)

// Config is what all sides of a [RecruitTable] share.
type Config struct {
	// MixVersions restamps recruits for each LAN, and lets in only known songs.
	MixVersions bool
	// Music lists songs that every LAN's cabs have.
	Music       []int32
	Log         zerolog.Logger
	Drops       *drops.Counter
	Diagnostics *diag.Set
	Titles      music.Catalog
	// SiteName returns the name that linked sites show for this one.
	SiteName func() string
	// OnParty is as in [relay.Parties].
	OnParty   func(record.Party)
	Surprises *relay.Surprises
	// Activity receives the recruits, and PublishParty the parties. Both may be nil.
	Activity     *activity.Feed
	PublishParty relay.PartyPublisher
	// Pseudonym maps each local user id that is sent to a site or a lobby.
	Pseudonym func(wire.UserID) wire.UserID
	// PlayWith limits the sites and lobbies that the LANs' cabs play with.
	PlayWith Audience
	// LocalFirst is how long a local cab's recruit stays on its own LAN.
	LocalFirst time.Duration
}

// A side is a LAN or a site. Its methods are called with the table's lock held,
// and never block.
type side interface {
	Name() string
	// offer and withdraw tell of any recruit, the side's own too.
	offer(*recruit)
	withdraw(*recruit)
	// connect returns the way to the host of one of the side's own recruits.
	connect(r *recruit, from side, guest relay.Peer) relay.Peer
}

type recruit struct {
	id     relay.Target
	origin side
	site   string // where the host is, if that is beyond the origin
	// originID identifies the host's bridge, or is zero if that is this one.
	originID uint64
	// audience is the [Config.PlayWith] of the host's bridge.
	audience Audience
	// isLocalOnly is set from added until [Config.LocalFirst] has elapsed.
	isLocalOnly bool
	added       time.Time
	// forwarded has the sites that were sent it, and so must be told more.
	forwarded []side
	source    netip.Addr // of its datagrams, on a LAN
	frame     wire.Frame // the latest, as it came
	info      wire.RecruitInfo
	// surprise is what no known build would have put in that frame.
	surprise error
	// order tells older recruits from newer ones, and repeats counts frames.
	order, repeats uint64
	heard          time.Time

	ended, heldUntil time.Time
}

// A RecruitTable is safe for concurrent use. One lock guards it and its sides; the
// frames of sessions do not pass through it.
type RecruitTable struct {
	config Config

	mu        sync.Mutex
	lans      []*LAN
	sides     map[side]*rate.Limiter // those that are up
	recruits  map[relay.Target]*recruit
	ended     []*recruit // within a cab's memory, oldest first
	lastOrder uint64
}

// NewRecruitTable returns a table with no sides.
func NewRecruitTable(config Config) *RecruitTable {
	return &RecruitTable{
		config: config, sides: make(map[side]*rate.Limiter), recruits: make(map[relay.Target]*recruit),
	}
}

// readRecruit decodes a StartRecruit or a FinishRecruit.
func readRecruit(f wire.Frame) (*recruit, error) {
	r := &recruit{frame: f, heard: time.Now()}
	reading, err := f.Inspect(wire.LayoutUnknown)
	if err != nil {
		return nil, err
	}
	switch m := reading.Message.(type) {
	case *wire.StartRecruit:
		r.info = m.RecruitInfo
	case *wire.FinishRecruit:
		r.info = m.RecruitInfo
	default:
		return nil, fmt.Errorf("%w: %v", errNotRecruit, f.Command)
	}
	if !r.info.Mecha.Addr.IsValid() {
		return nil, fmt.Errorf("%w: it has no address", errNotRecruit)
	}
	r.id, r.surprise = relay.Target{Ticks: r.info.StartTicks, Music: r.info.Music}, reading.Surprise
	return r, nil
}

// from names where the host is.
func (r *recruit) from() string { return cmp.Or(r.site, r.origin.Name()) }

func (r *recruit) starts() bool { return r.frame.Command == wire.CmdStartRecruit }

// as returns the recruit's frame under the given command.
func (r *recruit) as(command wire.Command) wire.Frame {
	return wire.Frame{Versions: r.frame.Versions, Command: command, Body: r.frame.Body}
}

// hear takes in a recruit message, whose origin and source are set.
func (t *RecruitTable) hear(news *recruit) error {
	now, known, allowance := time.Now(), t.recruits[news.id], t.sides[news.origin]
	switch {
	case allowance == nil, t.hasShorterRoute(news):
		return nil
	case known != nil && (known.origin != news.origin || known.source != news.source):
		return nil
	case known != nil && !news.starts():
		known.frame = news.frame
		t.end(known, "finished")
		return nil
	case !allowance.AllowN(now, 1):
		return errRecruitFlood
	case known != nil:
		known.frame, known.info, known.surprise, known.heard = news.frame, news.info, news.surprise, news.heard
		known.site, known.audience = news.site, news.audience
		t.announce(known)
		return nil
	}
	before := slices.IndexFunc(t.ended, func(r *recruit) bool { return r.id == news.id })
	switch {
	case !news.starts() && before < 0:
		t.markEnded(news) // a bridge that was killed may have left it on a cab's list
		return nil
	case !news.starts(), before >= 0 && now.Before(t.ended[before].heldUntil):
		return nil
	case before >= 0:
		t.ended = slices.Delete(t.ended, before, before+1)
	}
	return t.add(news)
}

// linksToOrigin reports whether s is the direct link to the bridge of r's host.
func linksToOrigin(s side, r *recruit) bool {
	remote, ok := s.(site)
	return ok && remote.RemoteID() == r.originID
}

// hasShorterRoute reports whether r came through a third site although the direct
// link to its host's bridge is up. That link delivers the same message.
func (t *RecruitTable) hasShorterRoute(r *recruit) bool {
	for s := range t.sides {
		if s != r.origin && linksToOrigin(s, r) {
			return true
		}
	}
	return false
}

func (t *RecruitTable) add(r *recruit) error {
	count := 0
	for _, other := range t.recruits {
		switch {
		case other.origin != r.origin:
		case r.source.IsValid() && other.source == r.source && other.mode() == r.mode():
			t.end(other, "replaced by its host's next")
		default:
			count++
		}
	}
	if count >= MaxRecruits {
		return errTooManyRecruits
	}
	r.added, r.isLocalOnly = time.Now(), r.isLocal() && t.config.LocalFirst > 0
	t.lastOrder++
	r.order, t.recruits[r.id] = t.lastOrder, r
	t.announce(r)
	t.publishRecruit(activity.RecruitStarted, r)
	t.logLine(r).Strs("players", r.info.Mecha.Names()).Msg("heard a recruit")
	return nil
}

func (t *RecruitTable) publishRecruit(kind activity.Kind, r *recruit) {
	if !t.isReported(r) {
		return
	}
	t.config.Activity.PublishRecruit(kind, r.order, func() activity.Recruit {
		described := activity.Recruit{
			From: r.from(), Music: r.info.Music, Players: r.info.Mecha.Names(), Full: r.info.Full(),
		}
		if !isLobby(r.origin) {
			described.Host = r.source
		}
		return described
	})
}

func (t *RecruitTable) logLine(r *recruit) *zerolog.Event {
	return relay.WithSong(t.config.Log.Info().Str("from", r.from()), r.info.Music, t.config.Titles)
}

func (t *RecruitTable) announce(r *recruit) {
	r.repeats++
	t.reportUnlistedSite(r)
	t.config.Surprises.Inspect(r.frame, wire.LayoutUnknown)
	for s := range t.sides {
		s.offer(r)
	}
}

func (t *RecruitTable) end(r *recruit, why string) {
	delete(t.recruits, r.id)
	for _, l := range t.lans {
		if l.selected == r {
			l.selected = nil
		}
	}
	r.heldUntil = time.Now().Add(holdDown)
	t.markEnded(r)
	t.publishRecruit(activity.RecruitEnded, r)
	t.logLine(r).Str("cause", why).Msg("withdrew a recruit")
}

func (t *RecruitTable) markEnded(r *recruit) {
	r.ended = time.Now()
	t.ended = append(t.ended[max(0, len(t.ended)+1-maxEnded):], r)
	for s := range t.sides {
		s.withdraw(r)
	}
}

// oldestFirst returns the recruits that are on.
func (t *RecruitTable) oldestFirst() []*recruit {
	return slices.SortedFunc(maps.Values(t.recruits), func(a, b *recruit) int { return cmp.Compare(a.order, b.order) })
}

// up adds a side, reroutes to it the recruits that it originated, and sends it the others.
func (t *RecruitTable) up(s side) {
	t.sides[s] = rate.NewLimiter(hearRate, hearBurst)
	for _, r := range t.ended {
		s.withdraw(r)
	}
	for _, r := range t.oldestFirst() {
		if linksToOrigin(s, r) {
			r.origin, r.site = s, ""
		}
		s.offer(r)
	}
}

// down removes a side, and withdraws its recruits.
func (t *RecruitTable) down(s side) {
	delete(t.sides, s)
	for _, r := range t.oldestFirst() {
		if r.origin == s {
			t.end(r, "its LAN or site is gone")
		}
	}
}

// Tick lets recruits expire. Call it about once a second.
func (t *RecruitTable) Tick(now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, r := range t.recruits {
		if now.Sub(r.heard) >= Lifetime {
			t.end(r, "its host fell silent")
		}
	}
	t.releaseLocalOnly(now)
	t.ended = slices.DeleteFunc(t.ended, func(r *recruit) bool { return now.Sub(r.ended) > wire.RecruitLifetime })
	for _, l := range t.lans {
		if l.ports != nil {
			l.refresh()
		}
	}
}
