package lan

import (
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/partylinkd/partylinkd/wire"
)

// maxDatagram is the most that is read of one datagram: two of the largest frames.
const maxDatagram = 4096

// A binding is one of the sockets that together hear a port.
type binding struct {
	addr   netip.Addr
	shared bool
}

// A udpPort owns the sockets of one port, and copies what they hear to every
// packetConn that has the port open.
type udpPort struct {
	number  uint16
	sender  *net.UDPConn
	sockets []*net.UDPConn
	readers []*socketReader
	running sync.WaitGroup

	mu    sync.Mutex
	conns []*packetConn
}

// ListenPacket implements [Network].
func (n *Interface) ListenPacket(number uint16) (PacketConn, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	port := n.ports[number]
	if port == nil {
		port = &udpPort{number: number}
		if err := port.open(n); err != nil {
			port.close()
			return nil, err
		}
		n.ports[number] = port
	}
	conn := &packetConn{network: n, port: port, packets: make(chan *Packet, Backlog)}
	port.mu.Lock()
	defer port.mu.Unlock()
	port.conns = append(port.conns, conn)
	return conn, nil
}

func (p *udpPort) open(n *Interface) (err error) {
	if err := n.checkHolder(p.number); err != nil {
		return err
	}
	own := n.Prefix().Addr()
	if p.sender, err = n.bindSender(); err != nil {
		return err
	}
	p.sockets = append(p.sockets, p.sender)
	for _, b := range bindings(n.Prefix(), n.passive) {
		at := netip.AddrPortFrom(b.addr, p.number)
		socket, err := n.bindUDP(at, b.shared)
		if err != nil {
			return err
		}
		if b.addr.IsUnspecified() {
			at = netip.AddrPortFrom(own, p.number)
		}
		p.sockets = append(p.sockets, socket)
		reader := newSocketReader(socket, func(data []byte, from netip.AddrPort) {
			p.deliver(n, &Packet{Data: slices.Clone(data), From: from, To: at, At: time.Now()})
		})
		p.readers = append(p.readers, reader)
		p.running.Go(reader.run)
	}
	return nil
}

// bindSender binds an ephemeral port. The system draws those from a range that
// holds the protocol's own, which this program or the game is about to need.
func (n *Interface) bindSender() (*net.UDPConn, error) {
	for {
		conn, err := n.bindUDP(netip.AddrPortFrom(n.Prefix().Addr(), 0), false)
		if err != nil {
			return nil, err
		}
		if !wire.IsGamePort(AddrPort(conn.LocalAddr()).Port()) {
			return conn, nil
		}
		defer conn.Close() // not yet, or it could be drawn again
	}
}

// deliver queues packet for every packetConn that has capacity for it.
func (p *udpPort) deliver(network *Interface, packet *Packet) {
	local, source := network.Prefix(), packet.From.Addr()
	if !network.heardCab.Load() && source != local.Addr() && local.Contains(source) {
		if _, _, err := wire.Cut(packet.Data); err == nil {
			network.heardCab.Store(true)
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.conns {
		select {
		case conn.packets <- packet:
		default:
		}
	}
}

func (p *udpPort) close() {
	for _, socket := range p.sockets {
		socket.Close()
	}
	p.running.Wait()
}

type packetConn struct {
	network *Interface
	port    *udpPort
	packets chan *Packet
	closed  atomic.Bool
}

func (c *packetConn) Packets() <-chan *Packet { return c.packets }

// Drain implements [Drain].
func (c *packetConn) Drain() {
	for _, reader := range c.port.readers {
		reader.drain()
	}
}

func (c *packetConn) Broadcast(data []byte) error {
	return c.Send(BroadcastAddr(c.network.Prefix()), data)
}

func (c *packetConn) Send(to netip.Addr, data []byte) error {
	if c.closed.Load() {
		return net.ErrClosed
	}
	_, err := c.port.sender.WriteToUDPAddrPort(data, netip.AddrPortFrom(to, c.port.number))
	c.network.recordSend(err)
	return err
}

func (c *packetConn) Close() error {
	if c.closed.Swap(true) {
		return net.ErrClosed
	}
	c.network.mu.Lock()
	defer c.network.mu.Unlock()
	c.port.mu.Lock()
	c.port.conns = slices.DeleteFunc(c.port.conns, func(other *packetConn) bool { return other == c })
	unused := len(c.port.conns) == 0
	c.port.mu.Unlock()
	if unused {
		delete(c.network.ports, c.port.number)
		c.port.close()
	}
	return nil
}
