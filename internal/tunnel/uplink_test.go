package tunnel

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/partylinkd/partylinkd/wire/lan"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

// A router is what a site's UDP has to pass. The zero value passes everything.
type router struct {
	stateful        bool   // lets in only from where the site has sent to
	takesEarly      bool   // never lets in from where a packet came before the site had sent there
	noProbeRequests bool   // lets no probe in, as if the site were not where it is thought to be
	noDirect        bool   // passes only the hub's packets
	noHub           bool   // passes all but the hub's
	stalePort       uint16 // if not 0, passes only the hub's packets on this local port
	mtu             int    // if not 0, drops larger packets
	failEvery       int    // if not 0, one send in so many fails
}

var noUDP = router{noDirect: true, noHub: true}

func (r router) passes(packet []byte, localPort uint16, remote netip.AddrPort) bool {
	isBlocked := r.noDirect || localPort == r.stalePort
	isHub := hubNet.Contains(remote.Addr())
	return !(r.noHub && isHub || isBlocked && !isHub || r.mtu > 0 && len(packet)+28 > r.mtu)
}

// An uplink is a machine behind a router, whose public address can change under
// its sockets.
type uplink struct {
	net *internet

	mu      sync.Mutex
	node    *memlan.Node
	router  router
	sockets []*routedSocket
	sent    map[netip.AddrPort]int // packets, by destination
	opened  []netip.AddrPort       // the address of each socket, closed or not
	early   []netip.AddrPort
	total   int
}

func (u *uplink) setRouter(r router) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.router = r
}

// packetsSent counts those to some addresses, or else to all.
func (u *uplink) packetsSent(to ...netip.AddrPort) (n int) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if len(to) == 0 {
		return u.total
	}
	for _, addr := range to {
		n += u.sent[addr]
	}
	return n
}

func (u *uplink) countSockets() int {
	u.mu.Lock()
	defer u.mu.Unlock()
	return len(u.sockets)
}

func (u *uplink) listOpenedAddresses() []netip.AddrPort {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.Clone(u.opened)
}

func (u *uplink) listenUDP(port uint16) (net.PacketConn, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	conn, err := u.node.ListenUDP(port)
	socket := &routedSocket{PacketConn: conn, uplink: u, now: conn, port: port}
	u.sockets = append(u.sockets, socket)
	if err == nil {
		u.opened = append(u.opened, lan.AddrPort(conn.LocalAddr()))
	}
	return socket, err
}

func (u *uplink) dial(ctx context.Context, _, address string) (net.Conn, error) {
	u.mu.Lock()
	node := u.node
	u.mu.Unlock()
	return node.Dial(ctx, netip.MustParseAddrPort(address))
}

func (u *uplink) moveTo(addr string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.node.Remove()
	u.node = u.net.MustAdd(addr + "/24")
	for _, s := range u.sockets {
		s.now.Close()
		s.now, _ = u.node.ListenUDP(s.port)
	}
}

type routedSocket struct {
	net.PacketConn // the first
	uplink         *uplink
	port           uint16
	now            net.PacketConn // guarded by the uplink
}

func (s *routedSocket) localPort() uint16 { return lan.AddrPort(s.LocalAddr()).Port() }

func (s *routedSocket) current() net.PacketConn {
	s.uplink.mu.Lock()
	defer s.uplink.mu.Unlock()
	return s.now
}

func (u *uplink) letsIn(packet []byte, localPort uint16, from netip.AddrPort) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	r := u.router
	if r.takesEarly && u.sent[from] == 0 {
		u.early = append(u.early, from)
	}
	if slices.Contains(u.early, from) {
		return false
	}
	return r.passes(packet, localPort, from) && (!r.stateful || u.sent[from] > 0) && (!r.noProbeRequests || packet[0] != kindProbeRequest)
}

func (s *routedSocket) ReadFrom(buf []byte) (int, net.Addr, error) {
	for {
		conn := s.current()
		n, from, err := conn.ReadFrom(buf)
		if err == nil && s.uplink.letsIn(buf[:n], s.localPort(), lan.AddrPort(from)) {
			return n, from, nil
		}
		if err != nil && (errors.Is(err, os.ErrDeadlineExceeded) || conn == s.current()) {
			return 0, nil, err
		}
	}
}

func (s *routedSocket) WriteTo(packet []byte, to net.Addr) (int, error) {
	u := s.uplink
	u.mu.Lock()
	defer u.mu.Unlock()
	u.sent[lan.AddrPort(to)]++
	switch u.total++; {
	case u.router.failEvery > 0 && u.total%u.router.failEvery == 0:
		return 0, os.ErrPermission
	case !u.router.passes(packet, s.localPort(), lan.AddrPort(to)):
		return len(packet), nil
	}
	return s.now.WriteTo(packet, to)
}

func (s *routedSocket) SetReadDeadline(t time.Time) error { return s.current().SetReadDeadline(t) }

func (s *routedSocket) Close() error {
	u := s.uplink
	u.mu.Lock()
	defer u.mu.Unlock()
	u.sockets = slices.DeleteFunc(u.sockets, func(other *routedSocket) bool { return other == s })
	return s.now.Close()
}
