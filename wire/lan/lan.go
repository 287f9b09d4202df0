// Package lan is the one seam between the cabinet link and a network.
//
// Every role takes a [Network]. [Open] gives one on real sockets, and package
// memlan gives any number of them in memory.
package lan

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"time"
)

// A Network is one cab's attachment to a LAN. Its methods are safe for
// concurrent use.
type Network interface {
	// Prefix returns the cab's own address with the length of its subnet.
	Prefix() netip.Prefix

	// ListenPacket receives the datagrams for a UDP port: those sent to the
	// cab's address, and broadcasts, its own included. A port may be opened
	// several times, and each PacketConn then gets every datagram.
	ListenPacket(port uint16) (PacketConn, error)

	// Listen accepts TCP connections on a port, which may be open only once.
	// Their addresses are of type *net.TCPAddr.
	Listen(port uint16) (net.Listener, error)

	// Dial opens a TCP connection from the cab's address.
	Dial(ctx context.Context, to netip.AddrPort) (net.Conn, error)
}

// A PacketConn is one UDP port. As on a cabinet, it sends to that same port on
// other cabs, and from an ephemeral one. Sending does not wait for the receiver.
type PacketConn interface {
	// Packets returns the received datagrams. Those that arrive while
	// [Backlog] are waiting are lost. The channel is never closed.
	Packets() <-chan *Packet

	// Broadcast sends a datagram to the whole subnet.
	Broadcast(data []byte) error

	// Send sends a datagram to one cab.
	Send(to netip.Addr, data []byte) error

	Close() error
}

// Backlog is how many datagrams a [PacketConn] holds for its reader.
const Backlog = 250

// A Packet is a received datagram. Receivers share it and must not change it.
type Packet struct {
	Data []byte
	From netip.AddrPort
	// To is the address that it arrived on, where the system tells, and
	// otherwise the cab's own.
	To netip.AddrPort
	At time.Time
}

// BroadcastAddr returns the broadcast address of an IPv4 subnet.
func BroadcastAddr(subnet netip.Prefix) netip.Addr {
	octets := subnet.Addr().As4()
	for i, mask := range net.CIDRMask(subnet.Bits(), 32) {
		octets[i] |= ^mask
	}
	return netip.AddrFrom4(octets)
}

// CloseWrite shuts the sending side of a connection, or returns
// [errors.ErrUnsupported] if it has no such thing.
func CloseWrite(conn net.Conn) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}

// AddrPort returns the address of one end of a connection or listener.
func AddrPort(addr net.Addr) netip.AddrPort {
	ip, ok := addr.(interface{ AddrPort() netip.AddrPort })
	if !ok {
		return netip.AddrPort{}
	}
	return netip.AddrPortFrom(ip.AddrPort().Addr().Unmap(), ip.AddrPort().Port())
}
