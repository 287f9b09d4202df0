package relay

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/internal/activity"
	"github.com/partylinkd/partylinkd/internal/transport"
	"github.com/partylinkd/partylinkd/partylink/music"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/drops"
	"github.com/partylinkd/partylinkd/wire/lan"
)

const (
	// MaxParties is how many parties one LAN takes part in at a time.
	MaxParties = 16
	// maxConnections also counts those that have not asked for a seat, so that
	// there is room to turn a guest away.
	maxConnections = 4 * MaxParties

	// noticeableSkew is more than cabs' own frames of 17 ms explain.
	noticeableSkew = 100 * time.Millisecond

	errTooManyConnections drops.Reason = "connection_limit"
)

// A CabEnd is a [Guest], a [Host] or an [Opaque].
type CabEnd interface {
	Peer
	// Watch says, before Run, what the party's record keeps, and what to call when the
	// host has seated the guest and when the party has ended.
	Watch(withReports bool, onJoined, onOver func())
	// Run carries the session to its end.
	Run(context.Context)
	Over() bool
	Party() record.Party
	// RemoteLastSeen returns when the latest frame from the other end arrived.
	RemoteLastSeen() time.Time
}

// A PartyPublisher is given the start and the end of each party, as [activity.Feed.PublishParty] is.
type PartyPublisher func(kind activity.Kind, key any, describe func() record.Party)

// A LiveParty is a party under way.
type LiveParty struct {
	record.Party
	// Remote names the LAN, site or WorldLink server of the other cab.
	Remote string `json:"remote"`
	// RemoteLastSeen is when the latest frame from there arrived.
	RemoteLastSeen time.Time `json:"remote_last_seen,omitzero"`
}

// Parties runs the sessions of one LAN. It is safe for concurrent use.
type Parties struct {
	// OnParty, if set before the first session, is given each party that had a guest
	// when it ends. It must not block.
	OnParty func(record.Party)
	// Publish, if set before the first session, is given each party whose guest was seated.
	Publish PartyPublisher
	// Titles names songs in the log.
	Titles music.Catalog

	lan     string
	log     zerolog.Logger
	drops   *drops.Counter
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu       sync.Mutex
	sessions []*Session
}

// A Session is one of the [Parties]. It is made before its end, whose callbacks
// admit it.
type Session struct {
	// Unlisted says that the other end is in this process too, and lists the party.
	// Set it before the session is admitted.
	Unlisted bool
	// LocalSite is the remote site's name for this one, if the session crosses a link.
	// Set it before the session is admitted.
	LocalSite string

	parties *Parties
	end     CabEnd
	// startedAt is when the start of the party was published. Owned by the end's goroutine.
	startedAt time.Time

	// Zero until the session is admitted.
	cab    netip.Addr
	far    string // the side of the other cab
	target Target
	from   netip.Addr // the address that dialled, if the cab is the host
}

// NewParties returns the parties of the LAN with the given name.
func NewParties(lan string, log zerolog.Logger, dropped *drops.Counter) *Parties {
	ctx, cancel := context.WithCancel(context.Background())
	return &Parties{lan: lan, log: log, drops: dropped, ctx: ctx, cancel: cancel}
}

// Connect runs the end that leads a guest to a local host, unless there is no room.
func (p *Parties) Connect(guest Peer, build func(*Session) CabEnd) Peer {
	if host := p.start(build); host != nil {
		return host
	}
	return Refuse(guest, wire.JoinFull)
}

func (p *Parties) start(build func(*Session) CabEnd) CabEnd {
	s := &Session{parties: p}
	s.end = build(s)
	s.end.Watch(p.OnParty != nil, s.publishStart, s.reportEnd)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ctx.Err() != nil || len(p.sessions) == maxConnections {
		return nil
	}
	p.sessions = append(p.sessions, s)
	p.running.Go(func() {
		s.end.Run(p.ctx)
		p.mu.Lock()
		p.sessions = slices.DeleteFunc(p.sessions, func(other *Session) bool { return other == s })
		p.mu.Unlock()
	})
	return s.end
}

// Accept starts an end for each connection, until ctx ends or the listener fails.
// It closes the listener.
func (p *Parties) Accept(
	ctx context.Context, listener net.Listener, build func(*Session, net.Conn) CabEnd,
) (err error) {
	conns := make(chan net.Conn)
	go func() {
		defer close(conns)
		err = transport.Accept(ctx, listener, conns, p.drops)
	}()
	for conn := range conns {
		if p.start(func(s *Session) CabEnd { return build(s, conn) }) == nil {
			p.drops.Add(lan.AddrPort(conn.RemoteAddr()).Addr(), errTooManyConnections)
			conn.Close()
		}
	}
	return err
}

// Close ends every session with a goodbye, and waits for that.
func (p *Parties) Close() {
	p.mu.Lock()
	p.cancel()
	p.mu.Unlock()
	p.running.Wait()
}

// underWay returns the admitted sessions whose parties are on. The caller holds the lock.
func (p *Parties) underWay() []*Session {
	return slices.DeleteFunc(slices.Clone(p.sessions), func(s *Session) bool {
		return !s.cab.IsValid() || s.end.Over()
	})
}

// Snapshot returns the parties under way, oldest first.
func (p *Parties) Snapshot() (all []LiveParty) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.underWay() {
		if !s.Unlisted {
			all = append(all, LiveParty{s.party(), s.far, s.end.RemoteLastSeen()})
		}
	}
	return all
}

// HasGuest reports whether a cab of this LAN has joined the target, or asked to.
func (p *Parties) HasGuest(target Target) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.ContainsFunc(p.underWay(), func(s *Session) bool { return !s.cabHosts() && s.target == target })
}

// AdmitGuest admits the session of a local guest, unless the LAN has too many.
func (s *Session) AdmitGuest(guest netip.Addr, far string, target Target) bool {
	s.parties.mu.Lock()
	defer s.parties.mu.Unlock()
	if len(s.parties.underWay()) >= MaxParties {
		return false
	}
	s.admit(guest, far, target)
	return true
}

// AdmitToHost admits a session to a local host, and picks the network to dial from.
// There may be none: a second connection from one address would replace the
// first, and a recruit has one seat. An opaque bridge cannot say Full, so it
// leaves that to the host if it has an address to spare.
func (s *Session) AdmitToHost(
	host netip.Addr, far string, target Target, networks []lan.Network,
) (lan.Network, wire.JoinResultID) {
	s.parties.mu.Lock()
	defer s.parties.mu.Unlock()
	others := s.parties.underWay()
	for _, network := range networks {
		from := network.Prefix().Addr()
		clashes := func(other *Session) bool {
			sameSeat := other.target == target && !target.Host.IsValid()
			return other.cabHosts() && other.cab == host && (other.from == from || sameSeat)
		}
		if len(others) < MaxParties && !slices.ContainsFunc(others, clashes) {
			s.from = from
			s.admit(host, far, target)
			return network, wire.JoinNone
		}
	}
	return nil, wire.JoinFull
}

func (s *Session) admit(cab netip.Addr, far string, target Target) {
	s.cab, s.far, s.target = cab, far, target
	s.logLine().Msg("carrying a party session")
	if target.Host.IsValid() { // an opaque bridge cannot read the host's response
		s.publishStart()
	}
}

// publishStart publishes the start of the party, once.
func (s *Session) publishStart() {
	if s.startedAt.IsZero() {
		s.startedAt = time.Now()
		s.publish(activity.PartyStarted)
	}
}

func (s *Session) publish(kind activity.Kind) {
	type sessionKey struct {
		cab       netip.Addr
		startedAt time.Time
	}
	if s.parties.Publish != nil && !s.Unlisted {
		s.parties.Publish(kind, sessionKey{s.cab, s.startedAt}, s.party)
	}
}

func (s *Session) reportEnd() {
	if !s.cab.IsValid() {
		return
	}
	party, line := s.party(), s.logLine()
	if !s.startedAt.IsZero() {
		s.publish(activity.PartyEnded)
	}
	if s.target.Host.IsValid() {
		line.Msg("party session ended") // an opaque bridge cannot tell how
		return
	}
	line.Bool("song_finished", party.Final)
	if party.Cause.Code != "" {
		party.Cause.AddToEvent(line)
	}
	line.Msg("party session ended")
	hadGuest := party.Outcome != record.Refused && party.Outcome != record.NeverJoined
	if hadGuest && !s.Unlisted && s.parties.OnParty != nil {
		s.parties.OnParty(party)
	}
}

// LogStart tells how far apart the two cabs began the song.
func (s *Session) LogStart(skew time.Duration) {
	line := s.logLine().Stringer("skew", skew.Round(time.Millisecond))
	if skew > noticeableSkew {
		line.Msg("the song started late at one cab, because the link or a cab stalled")
		return
	}
	line.Msg("the song started")
}

func (s *Session) cabHosts() bool { return s.from.IsValid() }

// party says where each cab is. Only the local one has an address that means anything here.
func (s *Session) party() record.Party {
	p := s.end.Party()
	if len(p.Members) == 0 {
		p.Members = make([]record.Member, wire.MaxMembers) // all that an opaque bridge knows
	}
	for i := range p.Members {
		m := &p.Members[i]
		isGuest := m.Addr == guestAlias || m.Addr == s.from && s.cabHosts() || !m.Addr.IsValid() && i > 0
		if m.Addr, m.Site = (netip.Addr{}), s.far; isGuest != s.cabHosts() {
			m.Addr, m.Site = s.cab, s.parties.lan
		}
	}
	if role := p.Cause.Role; role != "" {
		p.Cause.Site = s.far
		if (role == record.Host) == s.cabHosts() {
			p.Cause.Site = cmp.Or(s.LocalSite, s.parties.lan)
		}
	}
	return p
}

func (s *Session) logLine() *zerolog.Event {
	line, part := s.parties.log.Info(), "guest"
	if s.cabHosts() {
		part = "host"
	}
	return WithSong(line, s.target.Music, s.parties.Titles).Stringer(part, s.cab).Str("far", s.far)
}

// WithSong adds what is known of a song to a line of the log.
func WithSong(line *zerolog.Event, id int32, titles music.Catalog) *zerolog.Event {
	if id != 0 {
		line.Int32("music", id)
	}
	if title := titles.Title(id); title != "" {
		line.Str("title", title)
	}
	return line
}
