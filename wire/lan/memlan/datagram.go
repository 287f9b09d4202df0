package memlan

import (
	"net"
	"net/netip"
	"slices"
	"sort"
	"time"

	"github.com/partylinkd/partylinkd/wire/lan"
)

// A receiver is the queue of an open UDP port.
type receiver chan *lan.Packet

// flight holds delayed datagrams, by the time at which they arrive.
type flight struct {
	pending []delayed
	timer   *time.Timer
}

type delayed struct {
	to     *Node
	packet *lan.Packet
}

// send routes one datagram. The caller holds the LAN's lock.
func (n *Node) send(from, to netip.AddrPort, data []byte) {
	packet := &lan.Packet{Data: slices.Clone(data), From: from, To: to, At: time.Now()}
	if to.Addr() == lan.BroadcastAddr(n.prefix) || to.Addr() == netip.AddrFrom4([4]byte{255, 255, 255, 255}) {
		for _, target := range n.lan.subnets[n.prefix.Masked()] {
			n.sendTo(target, packet)
		}
	} else if target := n.lan.nodes[to.Addr()]; target != nil {
		n.sendTo(target, packet)
	}
}

func (n *Node) sendTo(target *Node, packet *lan.Packet) {
	if !n.reaches(target) {
		return
	}
	l, faults := n.lan, n.faultsTo(target)
	if faults == (Faults{}) && len(l.inFlight.pending) == 0 {
		target.deliver(packet)
		return
	}
	d := l.diceFor(flow{from: n.Addr(), to: netip.AddrPortFrom(target.Addr(), packet.To.Port())})
	if d.chance(faults.Loss) {
		return
	}
	late := *packet
	late.At = latest(packet.At.Add(faults.Delay+d.upTo(faults.Jitter)), d.lastDue)
	if d.chance(faults.Reorder) {
		late.At = late.At.Add(1 + d.upTo(reorderDelay))
	} else {
		d.lastDue = late.At
	}
	l.launch(delayed{target, &late})
	if d.chance(faults.Duplicate) {
		l.launch(delayed{target, &late})
	}
	l.land()
}

func latest(a, b time.Time) time.Time {
	if a.Before(b) {
		return b
	}
	return a
}

func (l *LAN) launch(d delayed) {
	pending := l.inFlight.pending
	i := sort.Search(len(pending), func(i int) bool { return pending[i].packet.At.After(d.packet.At) })
	l.inFlight.pending = slices.Insert(pending, i, d)
}

// land delivers the datagrams that are due, and sets the timer for the next.
func (l *LAN) land() {
	f, now := &l.inFlight, time.Now()
	for len(f.pending) > 0 && !f.pending[0].packet.At.After(now) {
		f.pending[0].to.deliver(f.pending[0].packet)
		f.pending[0], f.pending = delayed{}, f.pending[1:]
	}
	if len(f.pending) == 0 {
		return
	}
	wait := f.pending[0].packet.At.Sub(now)
	if f.timer != nil {
		f.timer.Reset(wait)
		return
	}
	f.timer = time.AfterFunc(wait, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.land()
	})
}

func (n *Node) deliver(packet *lan.Packet) {
	for _, queue := range n.receivers[packet.To.Port()] {
		select {
		case queue <- packet:
		default:
		}
	}
}

// A socket is an open UDP port.
type socket struct {
	node   *Node
	port   uint16
	from   netip.AddrPort
	queue  receiver
	closed chan struct{}
}

func (n *Node) openSocket(port uint16, from netip.AddrPort) socket {
	s := socket{node: n, port: port, from: from, queue: make(receiver, lan.Backlog), closed: make(chan struct{})}
	n.receivers[port] = append(n.receivers[port], s.queue)
	return s
}

func (s *socket) isClosed() bool {
	select {
	case <-s.closed:
		return true
	default:
		return false
	}
}

func (s *socket) send(to netip.AddrPort, data []byte) error {
	s.node.lan.mu.Lock()
	defer s.node.lan.mu.Unlock()
	if s.isClosed() {
		return net.ErrClosed
	}
	s.node.send(s.from, to, data)
	return nil
}

func (s *socket) Close() error {
	n := s.node
	n.lan.mu.Lock()
	defer n.lan.mu.Unlock()
	if s.isClosed() {
		return net.ErrClosed
	}
	close(s.closed)
	n.receivers[s.port] = slices.DeleteFunc(n.receivers[s.port], func(r receiver) bool { return r == s.queue })
	return nil
}

// ListenPacket implements [lan.Network].
func (n *Node) ListenPacket(port uint16) (lan.PacketConn, error) {
	n.lan.mu.Lock()
	defer n.lan.mu.Unlock()
	return &packetConn{n.openSocket(port, n.ephemeral())}, nil
}

type packetConn struct{ socket }

func (c *packetConn) Packets() <-chan *lan.Packet { return c.queue }

func (c *packetConn) Broadcast(data []byte) error {
	return c.Send(lan.BroadcastAddr(c.node.prefix), data)
}

func (c *packetConn) Send(to netip.Addr, data []byte) error {
	return c.send(netip.AddrPortFrom(to, c.port), data)
}
