//go:build unix

package netaddr

import (
	"net"
	"net/netip"

	"golang.org/x/net/ipv4"
	"golang.org/x/net/ipv6"
	"golang.org/x/sys/unix"
)

// forbidBroadcast takes back what package net allows every UDP socket. Only the
// system knows which addresses are a subnet's broadcast.
func forbidBroadcast(conn *net.UDPConn) {
	if raw, err := conn.SyscallConn(); err == nil {
		raw.Control(func(fd uintptr) { unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_BROADCAST, 0) })
	}
}

// askForDestinations has each packet come with the address that it was sent to.
// The call for a family that the socket lacks fails, and is not needed.
func askForDestinations(conn *net.UDPConn) {
	ipv4.NewPacketConn(conn).SetControlMessage(ipv4.FlagDst, true)
	ipv6.NewPacketConn(conn).SetControlMessage(ipv6.FlagDst, true)
}

// destination reads that address from a packet's control messages.
func destination(control []byte) netip.Addr {
	var v4 ipv4.ControlMessage
	var v6 ipv6.ControlMessage
	if v4.Parse(control); v4.Dst != nil {
		addr, _ := netip.AddrFromSlice(v4.Dst)
		return addr
	}
	v6.Parse(control)
	addr, _ := netip.AddrFromSlice(v6.Dst)
	return addr
}

// sendFrom returns the control message that sets a packet's source.
func sendFrom(local netip.Addr) []byte {
	if local.Is4() {
		return (&ipv4.ControlMessage{Src: local.AsSlice()}).Marshal()
	}
	return (&ipv6.ControlMessage{Src: local.AsSlice()}).Marshal()
}
