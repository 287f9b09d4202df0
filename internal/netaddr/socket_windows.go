package netaddr

import (
	"net"
	"net/netip"
	"unsafe"

	"golang.org/x/sys/windows"
)

// Packages ipv4 and ipv6 have no control messages on Windows. These are laid out
// as WSARecvMsg and WSASendMsg have them.
type (
	packetInfo4 struct {
		windows.WSACMSGHDR
		windows.IN_PKTINFO
	}
	packetInfo6 struct {
		windows.WSACMSGHDR
		windows.IN6_PKTINFO
	}
)

const headerSize = unsafe.Sizeof(windows.WSACMSGHDR{})

// forbidBroadcast takes back what package net allows every UDP socket. Only the
// system knows which addresses are a subnet's broadcast.
func forbidBroadcast(conn *net.UDPConn) {
	if raw, err := conn.SyscallConn(); err == nil {
		raw.Control(func(fd uintptr) {
			windows.SetsockoptInt(windows.Handle(fd), windows.SOL_SOCKET, windows.SO_BROADCAST, 0)
		})
	}
}

// askForDestinations has each packet come with the address that it was sent to.
// The call for a family that the socket lacks fails, and is not needed.
func askForDestinations(conn *net.UDPConn) {
	if raw, err := conn.SyscallConn(); err == nil {
		raw.Control(func(fd uintptr) {
			windows.SetsockoptInt(windows.Handle(fd), windows.IPPROTO_IP, windows.IP_PKTINFO, 1)
			windows.SetsockoptInt(windows.Handle(fd), windows.IPPROTO_IPV6, windows.IPV6_PKTINFO, 1)
		})
	}
}

// destination reads that address from a packet's first control message. No other
// kind was asked for.
func destination(control []byte) netip.Addr {
	var v4 packetInfo4
	var v6 packetInfo6
	copy(bytesOf(&v4), control)
	copy(bytesOf(&v6), control)
	switch {
	case v4.Level == windows.IPPROTO_IP && v4.Type == windows.IP_PKTINFO:
		return netip.AddrFrom4(v4.Addr)
	case v6.Level == windows.IPPROTO_IPV6 && v6.Type == windows.IPV6_PKTINFO:
		return netip.AddrFrom16(v6.Addr)
	}
	return netip.Addr{}
}

// sendFrom returns the control message that sets a packet's source.
func sendFrom(local netip.Addr) []byte {
	if local.Is4() {
		var m packetInfo4
		m.Len, m.Level, m.Type = headerSize+unsafe.Sizeof(m.IN_PKTINFO), windows.IPPROTO_IP, windows.IP_PKTINFO
		m.Addr = local.As4()
		return bytesOf(&m)
	}
	var m packetInfo6
	m.Len, m.Level, m.Type = headerSize+unsafe.Sizeof(m.IN6_PKTINFO), windows.IPPROTO_IPV6, windows.IPV6_PKTINFO
	m.Addr = local.As16()
	return bytesOf(&m)
}

func bytesOf[T packetInfo4 | packetInfo6](message *T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(message)), unsafe.Sizeof(*message))
}
