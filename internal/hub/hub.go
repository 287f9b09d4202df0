// Package hub is a WorldLink server: a lobby that lists recruits, and a relay
// that carries party sessions between games.
//
// Unlike the other roles it is not one goroutine, because handing each line
// over would cost more than relaying it. Whichever goroutine reads a line routes
// it under one lock, and writes it to its receiver, without waiting, after it has
// let go of that lock.
package hub

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/internal/activity"
	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/internal/transport"
	"github.com/partylinkd/partylinkd/internal/wlproto"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire/diag"
	"github.com/partylinkd/partylinkd/wire/drops"
)

// Config says where and how a [Hub] serves.
type Config struct {
	// Lobby and Relay belong to the hub, which closes them when Run returns.
	Lobby, Relay net.Listener
	// Rendezvous may be nil. The caller runs it.
	Rendezvous Rendezvous
	// Advertise is where games are told to find the relay. An empty host means
	// the one by which they asked, and port 0 the one that Relay is bound to.
	Advertise wlproto.Info
	// Proxies are the only peers that may set a client's address, in
	// X-Forwarded-For or a PROXY line.
	Proxies []netip.Prefix
	// Bans may be nil.
	Bans *BanFile
	// NoRateLimits lifts the limits on rates and on single addresses.
	NoRateLimits bool

	// Titles has the titles of songs by id, and may be nil.
	Titles map[int32]string
	// OnParty, if set, gets each party once it is over, with no address in it. It
	// is called under the hub's lock, and must not block.
	OnParty func(record.Party)
	// AllReports puts the players' reports in every such record. Otherwise they are
	// left out while hundreds of parties are under way.
	AllReports bool
	// Activity receives the start and the end of each public room and each party. It may be nil.
	Activity *activity.Feed
	// Drops counts what the hub refuses. Nil means a counter of its own.
	Drops *drops.Counter
	Log   zerolog.Logger
}

// A Rendezvous is where bridges meet, on the lobby's port among others.
type Rendezvous interface {
	// Handler gets the requests for /rendezvous and below. Their RemoteAddr is the
	// client's, also behind a trusted proxy.
	http.Handler
	// Busy reports whether it carries a song.
	Busy() bool
}

// A Hub is a lobby and its relay.
type Hub struct {
	config      Config
	drops       *drops.Counter
	diagnostics *diag.Set
	admission   *admission
	requests    atomic.Uint64
	poller      poller
	workers     sync.WaitGroup

	mu      sync.Mutex
	conns   map[*client]struct{}        // all relay connections
	clients map[wlproto.Address]*client // those that have sent their start
	lobbies map[string]*lobby           // those with rooms, by name
	parties map[*stream]struct{}        // each party under way, by the stream of its first guest
	streams int
	frames  uint64

	lobbyParties  map[string][]*stream // the keys of parties by lobby name, oldest first
	lobbyClients  map[string]int       // how many clients have each name as their unlistedLobby
	recentClients []RecentClient       // oldest first

	// From lock until unlock.
	now       time.Time
	unflushed []*client                   // those with lines to write
	scratch   [wlproto.MaxLineLength]byte // the frame being relayed

	untrustedProxies  []netip.Addr // local peers that sent a forwarding header or a PROXY line
	untrustedProxyAt  time.Time    // when one of them last did
	sentToRelayAt     time.Time    // of the first /info since a game last reached the relay
	partyEndedAt      time.Time
	drainDeadline     time.Time // zero if there is none
	draining, stopped bool
}

// New returns a hub that serves once it runs.
func New(config Config) *Hub {
	return &Hub{
		config: config, drops: cmp.Or(config.Drops, drops.New(config.Log)),
		admission: newAdmission(config, openFileLimit()), diagnostics: diag.NewSet(config.Log),
		conns: make(map[*client]struct{}), clients: make(map[wlproto.Address]*client),
		lobbies: make(map[string]*lobby), parties: make(map[*stream]struct{}),
		lobbyParties: make(map[string][]*stream), lobbyClients: make(map[string]int),
	}
}

// Run serves until ctx ends, and then closes every connection and returns nil.
// To end no song, call [Hub.Drain] first.
func (h *Hub) Run(ctx context.Context) error {
	h.config.Log.Info().Stringer("lobby", h.config.Lobby.Addr()).Stringer("relay", h.config.Relay.Addr()).
		Int("max_clients", h.admission.maxClients()).Msg("the hub is listening")
	group := task.NewGroup(ctx)
	h.poller.start(group, h.config.Relay)
	h.startLobby(group)
	group.Go(func(ctx context.Context) error { return h.acceptAll(ctx, h.config.Relay, h.admit) })
	group.Go(func(ctx context.Context) error {
		task.Every(ctx, checkInterval, h.check)
		return nil
	})
	err := group.Wait()

	h.lock()
	h.stopped = true
	for c := range h.conns {
		h.evict(c, net.ErrClosed)
	}
	h.unlock()
	h.workers.Wait()
	return err
}

// acceptAll passes on a listener's connections, until ctx ends or it fails.
func (h *Hub) acceptAll(ctx context.Context, listener net.Listener, admit func(net.Conn)) (err error) {
	conns := make(chan net.Conn)
	go func() {
		defer close(conns)
		err = transport.Accept(ctx, listener, conns, h.drops)
	}()
	for conn := range conns {
		admit(conn)
	}
	return err
}

// check looks for what no line or request announces.
func (h *Hub) check() {
	if h.config.Bans != nil {
		h.applyBans()
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.checkSharedAddress()
	h.expireRecentClients()
}
