package rendezvous

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"net/netip"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/internal/netaddr"
	"github.com/partylinkd/partylinkd/wire/diag"
	"github.com/partylinkd/partylinkd/wire/drops"
	"github.com/partylinkd/partylinkd/wire/lan"
)

const (
	cookieTTL = 30 * time.Second
	// readSize fits any datagram, since Windows fails a read that cuts one short.
	readSize = 1 << 16
)

const (
	dropMalformed    drops.Reason = "bad_rendezvous_packet"
	dropBanned       drops.Reason = "rendezvous_address_banned"
	dropSignature    drops.Reason = "bad_rendezvous_signature"
	dropReplay       drops.Reason = "rendezvous_join_replayed"
	dropJoinRate     drops.Reason = "rendezvous_join_rate_limit"
	dropGroupFull    drops.Reason = "rendezvous_group_full"
	dropFull         drops.Reason = "rendezvous_full"
	dropUnregistered drops.Reason = "rendezvous_not_joined"
	dropDataRate     drops.Reason = "rendezvous_data_rate_limit"
	dropNotSent      drops.Reason = "rendezvous_send_failed"
	dropWebSockets   drops.Reason = "rendezvous_websocket_limit"
	dropSlow         drops.Reason = "rendezvous_websocket_stalled"
)

// Config describes a [Server].
type Config struct {
	// Listen is a UDP address, as HOST:PORT or :PORT.
	Listen string
	// UDPHost is what sites that come by URL are told to send UDP to, if the URL's
	// host is another machine, as it is behind a CDN.
	UDPHost string
	// Banned, unless it is nil, is asked of each packet's source.
	Banned func(netip.Addr) bool
	// NoRateLimits lifts the limits on rates and on single addresses.
	NoRateLimits bool
	Log          zerolog.Logger
	// Drops counts what is discarded. If it is nil, the server makes its own.
	Drops *drops.Counter
	// ListenUDP opens the socket in place of the system.
	ListenUDP netaddr.ListenUDP
}

// A Server is a rendezvous. It keeps nothing that a restart would miss.
type Server struct {
	config    Config
	socket    *netaddr.Socket
	drops     *drops.Counter
	limited   bool
	started   time.Time
	cookieKey [32]byte
	open      context.Context // ends the WebSockets
	close     context.CancelFunc

	mu         sync.Mutex
	registry   registry
	joinRate   *netaddr.Limiter
	webSockets map[*webSocket]netip.Prefix
	packets    uint64
	bytes      uint64
	busyAt     time.Time
}

// A Snapshot is the state of a [Server] at one moment. It names no site.
type Snapshot struct {
	Listen         netip.AddrPort `json:"listen"`
	Sites          int            `json:"sites"`
	Pairs          int            `json:"pairs"`   // of sites with one secret
	Waiting        int            `json:"waiting"` // sites that are alone
	WebSockets     int            `json:"websockets"`
	RelayedPackets uint64         `json:"relayed_packets"`
	RelayedBytes   uint64         `json:"relayed_bytes"`
}

// New opens the server's socket. [Server.Run] closes it.
func New(config Config) (*Server, error) {
	counter := cmp.Or(config.Drops, drops.New(config.Log))
	socket, err := netaddr.Listen(config.Listen, config.ListenUDP, func(to netip.Addr, err error) {
		counter.Add(to, fmt.Errorf("%w: %w", dropNotSent, err))
	})
	if err != nil {
		return nil, diag.Wrap(ErrListenFailed, err, nil)
	}
	s := &Server{
		socket: socket, config: config, drops: counter, limited: !config.NoRateLimits, started: time.Now(),
		registry: newRegistry(), joinRate: netaddr.NewLimiter(signaturesPerSubscriber, signaturesTotal),
		webSockets: make(map[*webSocket]netip.Prefix),
	}
	s.open, s.close = context.WithCancel(context.Background())
	rand.Read(s.cookieKey[:])
	return s, nil
}

// Addr returns the UDP address that the server listens on.
func (s *Server) Addr() netip.AddrPort { return s.socket.Addr() }

// Close releases the socket of a server that will not be run.
func (s *Server) Close() error {
	s.close()
	return s.socket.Close()
}

// Snapshot returns the server's state. It is safe to call at any time.
func (s *Server) Snapshot() Snapshot {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.registry.expire(time.Now())
	shown := Snapshot{Listen: s.Addr(), WebSockets: len(s.webSockets), RelayedPackets: s.packets, RelayedBytes: s.bytes}
	for key, group := range s.registry.groups {
		sites := 1 + countSites(s.registry.others(key, group[0].join.Site))
		shown.Sites += sites
		shown.Pairs += sites * (sites - 1) / 2
		if sites == 1 {
			shown.Waiting++
		}
	}
	return shown
}

// Busy reports whether some site has lately sent to another at the pace of a song.
func (s *Server) Busy() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Since(s.busyAt) < 2*countWindow
}

// Run serves until ctx ends, and then returns nil.
func (s *Server) Run(ctx context.Context) error {
	defer s.Close()
	s.config.Log.Info().Stringer("udp", s.Addr()).Msg("rendezvous is open")
	defer context.AfterFunc(ctx, func() { s.Close() })()
	buf := make([]byte, readSize)
	for {
		n, addr, err := s.socket.ReadFrom(buf)
		if ctx.Err() != nil {
			return nil
		}
		if err != nil {
			return fmt.Errorf("rendezvous: %w", err)
		}
		from := source{addr: lan.AddrPort(addr), reply: addr}
		if err := s.handle(buf[:n], from); err != nil {
			s.drops.Add(from.addr.Addr(), err)
		}
	}
}

// handle returns why it drops a packet, or nil.
func (s *Server) handle(packet []byte, from source) error {
	if s.config.Banned != nil && s.config.Banned(from.addr.Addr()) {
		return dropBanned
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	s.registry.expire(now)
	switch {
	case len(packet) == 0:
	case packet[0] == kindJoin:
		if j, ok := decode[join](packet); ok {
			return s.join(j, from, now)
		}
	case packet[0] == kindData:
		if d, payload, ok := decodeData(packet); ok {
			return s.relay(d, payload, from, now)
		}
	case packet[0] == kindAddressRequest:
		if request, ok := decode[addressMessage](packet); ok {
			s.send(encode(kindAddressResponse, addressMessage{request.Nonce, netaddr.Pack(from.addr)}), from)
			return nil
		}
	case packet[0] == kindLeave:
		if l, ok := decode[leave](packet); ok {
			s.leave(l.Ticket, from)
			return nil
		}
	}
	return dropMalformed
}

func (s *Server) join(j join, from source, now time.Time) error {
	uptime, issued := now.Sub(s.started), j.Cookie.issued()
	if expected := s.cookie(from.addr, issued); !hmac.Equal(j.Cookie[:], expected[:]) || uptime-issued > cookieTTL {
		s.send(encode(kindChallenge, challenge{j.Nonce, s.cookie(from.addr, uptime)}), from)
		return nil
	}
	known := s.registry.find(j.Group, Member{j.Site, from.protocol()})
	if known == nil || known.join != j { // a renewal was checked the first time
		switch {
		case s.limited && !known.waive(from, now) && !s.joinRate.Allow(from.addr.Addr()):
			return dropJoinRate
		case !j.isSigned():
			return dropSignature
		case known != nil && issued < known.join.Cookie.issued():
			return dropReplay
		}
	}
	r, result := s.registry.register(j, from, now, s.limited)
	if result != registered {
		s.send(encode(kindStatus, status{Nonce: j.Nonce, Result: result}), from)
		return map[joinResult]error{groupFull: dropGroupFull, serverFull: dropFull}[result]
	}
	if from.socket != nil {
		from.socket.renew(r.ticket)
	}
	if known == nil {
		s.sendGroupStatus(j.Group)
	} else {
		s.sendStatus(r)
	}
	return nil
}

// sender returns the registration that a packet's ticket and source both name, or nil.
func (s *Server) sender(t ticket, from source) *registration {
	if r := s.registry.byTicket[t]; r != nil && r.from.is(from) {
		return r
	}
	return nil
}

func (s *Server) leave(t ticket, from source) {
	if r := s.sender(t, from); r != nil {
		s.registry.remove(r)
		s.sendGroupStatus(r.join.Group)
	}
}

func (s *Server) sendGroupStatus(group groupKey) {
	for _, r := range s.registry.groups[group] {
		s.sendStatus(r)
	}
}

func (s *Server) sendStatus(r *registration) {
	response := status{Nonce: r.join.Nonce, Ticket: r.ticket, Seen: netaddr.Pack(r.from.addr)}
	s.send(encode(kindStatus, response, s.registry.others(r.join.Group, r.join.Site)), r.from)
}

func (s *Server) relay(d data, payload []byte, from source, now time.Time) error {
	sender := s.sender(d.Ticket, from)
	if sender == nil {
		return dropUnregistered
	}
	receiver := s.registry.find(sender.join.Group, d.Remote)
	if receiver == nil {
		return nil // it has just left, which is no fault of the sender's
	}
	packet := data{receiver.ticket, sender.member()}.encode(payload)
	if s.limited && !sender.budget.AllowN(now, max(len(packet), minCharge)) {
		return dropDataRate
	}
	if sender.countPacket(d.Remote.Site, now) >= songPackets {
		s.busyAt = now
	}
	s.packets++
	s.bytes += uint64(len(packet))
	s.send(packet, receiver.from)
	return nil
}

// send does not wait for the receiver, and keeps the packet.
func (s *Server) send(packet []byte, to source) {
	if to.socket == nil {
		s.socket.WriteTo(packet, to.reply)
	} else if !to.socket.send(packet) {
		s.drops.Add(to.addr.Addr(), dropSlow)
	}
}

// cookie proves, when it comes back, that its sender receives at addr.
func (s *Server) cookie(addr netip.AddrPort, issued time.Duration) (c cookie) {
	binary.BigEndian.PutUint64(c[:], uint64(issued))
	mac := hmac.New(sha256.New, s.cookieKey[:])
	mac.Write(addr.AppendTo(c[:8:8]))
	copy(c[8:], mac.Sum(nil))
	return c
}
