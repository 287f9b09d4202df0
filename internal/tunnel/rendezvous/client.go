package rendezvous

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/partylinkd/partylinkd/internal/httpdial"
	"github.com/partylinkd/partylinkd/internal/netaddr"
	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/wire/diag"
)

var errGroupFull = diag.New(ErrGroupFull, diag.Fields{"limit": MaxSites})

// ClientConfig describes a [Client].
type ClientConfig struct {
	Hub Hub
	// Key names the group. Sites meet if they have the same.
	Key  ed25519.PrivateKey
	Site uint64
	// SelectSocket returns the socket for an attempt by UDP, given the time of the hub's
	// last response. The socket's reader must pass packets to [Client.Receive].
	SelectSocket func(respondedAt time.Time) *netaddr.Socket
	// Changed is called, and must not block, when the state may have changed.
	Changed func()

	// Lookup and Dial serve in place of the system, unless they are nil.
	Lookup netaddr.Lookup
	Dial   Dial
}

// A Client keeps a site registered at one hub, by each protocol that works.
type Client struct {
	config ClientConfig
	http   *httpdial.Client
	// forwarder is for a proxy that rejects CONNECT. It is nil if there is no proxy.
	forwarder *httpdial.Client
	conn      *relayConn
	toUDP     task.Signal // udpAddress has changed

	mu         sync.Mutex
	udpAddress netaddr.Address // zero until the URL has told it
	by         [2]session      // for each Protocol
	observed   observation
}

// A session is a client's registration by one protocol.
type session struct {
	responded task.Signal

	send         func(packet []byte) // nil until there is a way to the server
	join         join
	challengedAt time.Time // of the last challenge that was answered at once
	sendErr      error     // why the system would not send the last join
	problem      error     // nil while it is registered
	ticket       ticket
	seen         netip.AddrPort
	others       []Member
}

// A Route leads to another site through the hub. It is the address of that site
// on [Client.Conn].
type Route struct {
	Local  Protocol
	Remote Member
}

func (Route) Network() string { return "rendezvous" }
func (r Route) String() string {
	return fmt.Sprintf("%d/%x/%d", r.Local, r.Remote.Site, r.Remote.Protocol)
}

// A State is how a [Client] stands.
type State struct {
	// UDP and WebSocket say by which protocols it is registered.
	UDP, WebSocket bool
	// Problem is why it is by neither.
	Problem error
	// Seen is where the hub sees this site, by one IP family or both. The port is 0 without UDP.
	Seen []netip.AddrPort
	// Routes has one or two for each other site.
	Routes []Route
}

// NewClient returns a client that [Client.Run] registers.
func NewClient(config ClientConfig) *Client {
	c := &Client{config: config, toUDP: task.NewSignal(), udpAddress: config.Hub.udp}
	c.http, c.forwarder = config.Hub.newHTTPClients(config.Dial)
	c.conn = newRelayConn(c.write)
	for i := range c.by {
		s := &c.by[i]
		s.responded, s.problem = task.NewSignal(), ErrStarting
		s.join = join{Group: groupKey(config.Key.Public().(ed25519.PublicKey)), Site: config.Site}
		rand.Read(s.join.Nonce[:])
	}
	return c
}

// Conn returns a socket whose addresses are of type [Route]. It has no deadlines.
func (c *Client) Conn() net.PacketConn { return c.conn }

// State returns the state at this moment.
func (c *Client) State() State {
	c.mu.Lock()
	defer c.mu.Unlock()
	udp, ws := &c.by[UDP], &c.by[WebSocket]
	state := State{UDP: udp.problem == nil, WebSocket: ws.problem == nil}
	switch {
	case state.UDP && state.WebSocket:
		state.Routes = routes(UDP, WebSocket, udp.others)
	case state.UDP:
		state.Routes = routes(UDP, UDP, udp.others)
	case state.WebSocket:
		state.Seen, state.Routes = []netip.AddrPort{ws.seen}, routes(WebSocket, WebSocket, ws.others)
	case c.config.Hub.url == nil:
		state.Problem = udp.problem
	default:
		state.Problem = ws.problem
	}
	if state.UDP {
		state.Seen = []netip.AddrPort{udp.seen}
		if c.observed.addr.IsValid() {
			state.Seen = append(state.Seen, c.observed.addr)
		}
	}
	return state
}

// routes pairs our first choice of protocol with each site's first, and our last
// with its last. So UDP serves wherever it can, and no site depends on it alone.
func routes(first, last Protocol, others []Member) (all []Route) {
	for _, remote := range others {
		isOnly := !slices.Contains(others, Member{remote.Site, WebSocket - remote.Protocol})
		if remote.Protocol == UDP || isOnly {
			all = append(all, Route{first, remote})
		}
		if remote.Protocol == WebSocket || isOnly {
			all = append(all, Route{last, remote})
		}
	}
	return slices.Compact(all)
}

func (c *Client) write(payload []byte, to net.Addr) {
	route := to.(Route)
	c.mu.Lock()
	defer c.mu.Unlock()
	if s := &c.by[route.Local]; s.ticket != (ticket{}) {
		s.send(data{s.ticket, route.Remote}.encode(payload))
	}
}

// Receive takes a packet from the UDP socket, and ignores it unless it is for
// this client. It does not keep the packet.
func (c *Client) Receive(packet []byte) { c.receive(UDP, packet) }

// receive trusts a packet for the random values in it, not for its source.
func (c *Client) receive(by Protocol, packet []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch s := &c.by[by]; {
	case len(packet) == 0 || s.send == nil:
	case packet[0] == kindData:
		if d, payload, ok := decodeData(packet); ok && d.Ticket == s.ticket && d.Ticket != (ticket{}) {
			c.conn.deliver(bytes.Clone(payload), Route{by, d.Remote})
		}
	case packet[0] == kindChallenge:
		if response, ok := decode[challenge](packet); ok && response.Nonce == s.join.Nonce {
			s.sign(response.Cookie, c.config.Key)
		}
	case packet[0] == kindAddressResponse:
		if response, ok := decode[addressMessage](packet); ok && response.Nonce == s.join.Nonce {
			c.setObservation(response.Seen.Unpack())
		}
	case packet[0] == kindStatus:
		if response, others, ok := decodeStatus(packet); ok && response.Nonce == s.join.Nonce && s.update(response, others) {
			c.config.Changed()
		}
	}
}

func (s *session) sign(c cookie, key ed25519.PrivateKey) {
	// Not every time, or a server that only challenges would make us spin.
	if time.Since(s.challengedAt) >= retryInterval/2 {
		s.challengedAt, s.join.Cookie = time.Now(), c
		copy(s.join.Signature[:], ed25519.Sign(key, s.join.signed()))
		s.send(encode(kindJoin, s.join))
	}
}

func (s *session) update(response status, others []Member) (changed bool) {
	var problem error
	switch response.Result {
	case registered:
	case groupFull:
		problem = errGroupFull
	default:
		problem = ErrFull
	}
	changed = problem != s.problem || response.Seen.Unpack() != s.seen || !slices.Equal(others, s.others)
	s.problem, s.ticket, s.seen, s.others = problem, response.Ticket, response.Seen.Unpack(), others
	s.responded.Notify()
	return changed
}
