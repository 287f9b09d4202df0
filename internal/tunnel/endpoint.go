package tunnel

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/internal/netaddr"
	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/internal/tunnel/rendezvous"
	"github.com/partylinkd/partylinkd/wire/diag"
	"github.com/partylinkd/partylinkd/wire/drops"
	"github.com/partylinkd/partylinkd/wire/lan"
)

const (
	// handshakeIdleTimeout ends a dial before QUIC's retransmissions are a second apart.
	handshakeIdleTimeout = 1200 * time.Millisecond
	// packetSize is the least that QUIC allows, so that it fits any VPN or mobile
	// network. With a hub's header and IPv6's, such a packet needs minMTU.
	packetSize, minMTU = 1200, 1280
)

// Config describes an [Endpoint]. A HOST is an IPv4 address, an IPv6 address
// (in brackets, if a port follows) or a name.
type Config struct {
	Secret Secret
	// Name is what other sites call this one. Without it they use its IP address.
	Name string
	// StateDir, if set, is the directory that stores the site ID, by which other sites
	// recognise a restart.
	StateDir string
	// HardwareAddrs are this host's MAC addresses. A site ID stored with none of them is replaced.
	HardwareAddrs []string
	// Listen is where to accept other sites, as HOST:PORT, or PORT for every address.
	Listen string
	// Peers are sites to dial for ever, as HOST:PORT or HOST.
	Peers []string
	// Via are hubs at which to find other sites, as a URL, HOST:PORT or HOST.
	Via []string
	// LocalAddrs returns this host's addresses, which are sent to sites found at a hub.
	// If it is nil, those sites receive only the addresses that the hub observes.
	LocalAddrs func() []netip.Addr
	Log        zerolog.Logger
	// Drops counts what is discarded. If it is nil, the endpoint makes its own.
	Drops *drops.Counter

	// These serve in place of the system, unless they are nil.
	ListenUDP netaddr.ListenUDP
	Lookup    netaddr.Lookup
	Dial      rendezvous.Dial
}

var errNoSecret = errors.New("tunnel: Config.Secret is zero")

func (c Config) validate() error {
	switch {
	case c.Secret == (Secret{}):
		return errNoSecret
	case len(c.Peers) > MaxSites:
		return diag.New(PeerLimit, diag.Fields{"count": len(c.Peers), "limit": MaxSites})
	case len(c.Via) > MaxHubs:
		return diag.New(HubLimit, diag.Fields{"count": len(c.Via), "limit": MaxHubs})
	case CleanName(c.Name) != c.Name:
		return diag.New(InvalidName, diag.Fields{"name": c.Name, "limit": MaxName})
	}
	return nil
}

// An Endpoint is one site's end of all its links.
type Endpoint struct {
	self       identity
	log        zerolog.Logger
	drops      *drops.Counter
	rejections *diag.Set // of inbound and relayed handshakes
	tls        *tls.Config
	prober     *prober
	localAddrs func() []netip.Addr
	openUDP    netaddr.ListenUDP
	newLinks   chan *Link
	changed    task.Signal // the peer info may be stale
	peerInfoMu sync.Mutex  // keeps older peer info from following newer
	tasks      sync.WaitGroup
	// socketTasks accept and serve connections on each acceptingSocket.
	socketTasks sync.WaitGroup

	// Set by New.
	addr       netip.AddrPort
	stateFile  *stateFile // nil if the site ID is not stored
	outgoing   *socket    // for peers, hubs and probes
	transports []*quic.Transport
	listeners  []*listener
	peers      []*peer
	hubs       []*hub

	mu        sync.Mutex
	links     map[InstanceID]*Link
	down      []downSite // whose links have ended, the oldest first
	isClosing bool
}

// New opens the endpoint's sockets. [Endpoint.Run] closes them.
func New(config Config) (*Endpoint, error) {
	if err := config.validate(); err != nil {
		return nil, err
	}
	e := &Endpoint{
		self:       identity{ID: newID[InstanceID](), Name: config.Name, Site: newID[SiteID]()},
		localAddrs: config.LocalAddrs, log: config.Log, drops: cmp.Or(config.Drops, drops.New(config.Log)),
		newLinks: make(chan *Link, MaxSites), changed: task.NewSignal(), links: make(map[InstanceID]*Link),
		rejections: diag.NewSet(config.Log), openUDP: config.ListenUDP,
	}
	e.prober = newProber(config.Secret, e.self.ID, e.handleProbeResponse)
	e.loadState(config)
	if err := e.open(config); err != nil {
		e.Close()
		return nil, err
	}
	e.saveState(config) // not earlier: an instance that failed to start is no predecessor
	return e, nil
}

func (e *Endpoint) open(config Config) (err error) {
	if e.tls, err = newTLS(config.Secret, e.self); err != nil {
		return err
	}
	var listening *socket
	if config.Listen != "" {
		// A socket hands out resets to anyone, so sites must not share the key
		// (RFC 9000, section 21.11).
		resetKey := config.Secret.derive(fmt.Sprintf("reset key %016x", uint64(e.self.Site)))
		if listening, err = e.openPersistentSocket(config.Listen, resetKey); err != nil {
			return diag.Wrap(ListenFailed, err, nil)
		}
		// Other sites can then find a forwarded port through a hub.
		if e.addr = listening.Addr(); e.addr.Addr().IsUnspecified() {
			e.outgoing = listening
		}
	}
	if e.outgoing == nil && len(config.Peers)+len(config.Via) > 0 {
		if e.outgoing, err = e.openPersistentSocket(":0", nil); err != nil {
			return err
		}
	}
	if err := errors.Join(e.addPeers(config), e.addHubs(config)); err != nil {
		return err
	}
	// Last, because a socket that accepts is read at once.
	if listening != nil {
		err = e.openListener(listening.transport, directOrigin)
	}
	if len(e.hubs) > 0 && e.outgoing != listening {
		err = errors.Join(err, e.openListener(e.outgoing.transport, directOrigin))
	}
	for _, h := range e.hubs {
		err = errors.Join(err, e.openListener(h.transport, h.origin))
	}
	return err
}

func (e *Endpoint) newTransport(conn net.PacketConn) *quic.Transport {
	return &quic.Transport{Conn: &demuxConn{PacketConn: conn}}
}

func quicConfig() *quic.Config {
	const window = 256 << 10
	return &quic.Config{
		HandshakeIdleTimeout: handshakeIdleTimeout,
		MaxIdleTimeout:       3 * standbyInterval, // pathIdleTimeout expires first
		KeepAlivePeriod:      standbyInterval,     // data packets do not reset the idle timeout
		EnableDatagrams:      true,
		InitialPacketSize:    packetSize, DisablePathMTUDiscovery: true,
		MaxIncomingStreams: -1, MaxIncomingUniStreams: 1,
		InitialStreamReceiveWindow: window, MaxStreamReceiveWindow: window,
		InitialConnectionReceiveWindow: window, MaxConnectionReceiveWindow: window,
	}
}

// Close releases the sockets and the state file of an endpoint that will not be run.
func (e *Endpoint) Close() {
	for _, transport := range e.transports {
		transport.Conn.Close()
		transport.Close()
	}
	if e.stateFile != nil {
		e.stateFile.lock.Close()
	}
}

// ID returns what other sites know this one by.
func (e *Endpoint) ID() InstanceID { return e.self.ID }

// Addr returns the address that the endpoint listens on, if it does.
func (e *Endpoint) Addr() netip.AddrPort { return e.addr }

// Links returns each new link, once it is connected. It must be read while the
// endpoint runs, and is never closed.
func (e *Endpoint) Links() <-chan *Link { return e.newLinks }

// Run makes and keeps links until ctx ends. It then closes each, which takes
// half a second at most, and returns nil. It fails only if a socket does.
func (e *Endpoint) Run(ctx context.Context) error {
	defer e.Close()
	defer e.socketTasks.Wait()
	if e.addr.IsValid() {
		e.log.Info().Stringer("udp", e.addr).Msg("listening for other sites")
	}
	group := task.NewGroup(ctx)
	var sources sync.WaitGroup // of e.tasks
	start := func(task task.Func) {
		sources.Add(1)
		group.Go(func(ctx context.Context) error {
			defer sources.Done()
			return task(ctx)
		})
	}
	for _, l := range e.listeners {
		start(func(ctx context.Context) error { return e.accept(ctx, l) })
	}
	for _, p := range e.peers {
		start(func(ctx context.Context) error { return e.maintainPeerPath(ctx, p) })
	}
	for _, h := range e.hubs {
		group.Support(func(ctx context.Context) error { // it relays the graceful closes
			defer h.replaceSocket(nil)
			return h.Run(ctx)
		})
		start(func(ctx context.Context) error { return e.dialListedSites(ctx, h) })
	}
	group.Go(e.publishPeerInfo)
	if len(e.hubs) > 0 && e.localAddrs != nil {
		group.Go(e.watchLocalAddresses)
	}
	group.Go(func(ctx context.Context) error {
		<-ctx.Done()
		e.closeLinks()
		sources.Wait()
		e.tasks.Wait()
		return nil
	})
	return group.Wait()
}

func (e *Endpoint) closeLinks() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.isClosing = true
	for _, l := range e.links {
		l.Close()
	}
}

// link returns the link to a site, or nil.
func (e *Endpoint) link(remote InstanceID) *Link {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.links[remote]
}

// allLinks returns the links in a steady order.
func (e *Endpoint) allLinks() []*Link {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.SortedFunc(maps.Values(e.links), func(a, b *Link) int { return cmp.Compare(a.remote.ID, b.remote.ID) })
}

func (e *Endpoint) handleProbeResponse(site InstanceID, at flow) {
	if l := e.link(site); l != nil {
		l.handleProbeResponse(at)
	}
	for _, p := range e.peers {
		p.handleProbeResponse(at.remote)
	}
}

// serve works an authenticated connection until it ends, and returns why.
func (e *Endpoint) serve(conn *quic.Conn, from origin) error {
	l, code := e.linkTo(readRemoteIdentity(conn))
	if l == nil {
		conn.CloseWithError(code, "")
		return &quic.ApplicationError{ErrorCode: code}
	}
	err := newPath(l, conn, from).run(e.self.ID, func() {
		e.updatePeerInfo() // before any message, whose reader may call Link.Reaches
		select {
		case e.newLinks <- l:
		case <-l.Done():
		}
	})
	if errors.Is(err, ErrProtocol) {
		e.drops.Add(lan.AddrPort(conn.RemoteAddr()).Addr(), fmt.Errorf("%w: %w", dropProtocol, err))
	}
	return err
}

// linkTo finds or creates the link to a remote process, or returns the code of a rejection.
func (e *Endpoint) linkTo(remote identity) (*Link, quic.ApplicationErrorCode) {
	e.mu.Lock()
	defer e.mu.Unlock()
	switch l := e.links[remote.ID]; {
	case remote.ID == e.self.ID:
		return nil, codeSelf
	case l != nil && l.Err() == nil:
		return l, 0
	case e.isClosing:
		return nil, codeClosed
	}
	live := 0
	for _, other := range e.links {
		if other.remote.ID == remote.Predecessor {
			other.handleRestart()
		}
		if other.Err() == nil {
			live++
		}
	}
	if live == MaxSites {
		return nil, codeSites
	}
	e.removeDownSite(remote)
	l := newLink(remote, e.log, e.changed.Notify)
	e.links[remote.ID] = l
	e.updateNames()
	e.tasks.Go(func() { e.maintainDirectPath(l) })
	e.tasks.Go(func() {
		l.monitorPaths()
		l.finish()
		e.removeLink(l)
	})
	return l, 0
}

// A downSite is a site whose link has ended.
type downSite struct {
	identity identity
	status   Site
}

// removeDownSite removes the entry in e.down of a site that links again. The caller holds e.mu.
func (e *Endpoint) removeDownSite(remote identity) {
	index := slices.IndexFunc(e.down, func(s downSite) bool {
		return s.identity.ID == remote.ID || s.identity.ID == remote.Predecessor
	})
	if index < 0 && e.links[remote.Predecessor] == nil { // the predecessor never linked to this site
		index = slices.IndexFunc(e.down, func(s downSite) bool { return s.identity.Site == remote.Site })
	}
	if index >= 0 {
		e.down = slices.Delete(e.down, index, index+1)
	}
}

// forget removes a link that has ended, and lists its site as down until it links again.
func (e *Endpoint) removeLink(l *Link) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.links[l.remote.ID] == l {
		delete(e.links, l.remote.ID)
	}
	site := l.snapshot()
	isBack := e.links[l.remote.ID] != nil || l.isReplaced()
	if site.State == Down && !isBack {
		e.down = append(e.down, downSite{l.remote, site})
		e.down = e.down[max(0, len(e.down)-MaxSites):]
	}
	e.changed.Notify()
}
