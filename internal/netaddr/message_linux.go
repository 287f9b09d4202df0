package netaddr

import (
	"cmp"
	"encoding/binary"
	"net"
	"net/netip"
	"strconv"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A messenger reads and writes packets with control messages. Its system calls
// never block, so they are made without telling the runtime, whose monitor thread
// would wake for each. That is about a tenth of a bridge's CPU for a report.
type messenger struct {
	conn *net.UDPConn
	raw  syscall.RawConn
	is4  bool // the socket's family
}

func newMessenger(conn *net.UDPConn) (m messenger, err error) {
	m = messenger{conn: conn, is4: conn.LocalAddr().(*net.UDPAddr).IP.To4() != nil}
	if m.raw, err = conn.SyscallConn(); err != nil {
		return m, err
	}
	// Unlike other systems, Linux sets IPv4's "don't fragment" bit by default. But
	// QUIC's packets cannot be under 1,200 bytes, and a path with a smaller MTU
	// often drops the ICMP message that would tell us of it.
	return m, m.raw.Control(func(fd uintptr) {
		unix.SetsockoptInt(int(fd), unix.IPPROTO_IP, unix.IP_MTU_DISCOVER, unix.IP_PMTUDISC_DONT)
	})
}

// call makes recvmsg or sendmsg, by way of the poller's Read or Write. The address
// has room for either family.
func call(poll func(func(uintptr) bool) error, trap uintptr, data, control []byte, addr *unix.RawSockaddrInet6) (
	n, controlSize int, err error,
) {
	vector := unix.Iovec{Base: unsafe.SliceData(data)}
	vector.SetLen(len(data))
	header := unix.Msghdr{
		Name: (*byte)(unsafe.Pointer(addr)), Namelen: unix.SizeofSockaddrInet6,
		Iov: &vector, Iovlen: 1, Control: unsafe.SliceData(control),
	}
	header.SetControllen(len(control))
	var size uintptr
	var errno syscall.Errno
	err = poll(func(fd uintptr) (done bool) {
		size, _, errno = unix.RawSyscall(trap, fd, uintptr(unsafe.Pointer(&header)), 0)
		return errno != unix.EAGAIN
	})
	if err != nil || errno != 0 {
		return 0, 0, cmp.Or[error](err, errno)
	}
	return int(size), int(header.Controllen), nil
}

// portOf gives the port's bytes, which are in network order and in the same place
// for both families.
func portOf(addr *unix.RawSockaddrInet6) []byte { return (*[2]byte)(unsafe.Pointer(&addr.Port))[:] }

func as4(addr *unix.RawSockaddrInet6) *unix.RawSockaddrInet4 {
	return (*unix.RawSockaddrInet4)(unsafe.Pointer(addr))
}

func (m messenger) read(buf, control []byte) (n, controlSize int, from netip.AddrPort, err error) {
	var addr unix.RawSockaddrInet6
	n, controlSize, err = call(m.raw.Read, unix.SYS_RECVMSG, buf, control, &addr)
	ip := netip.AddrFrom16(addr.Addr)
	if addr.Family == unix.AF_INET {
		ip = netip.AddrFrom4(as4(&addr).Addr)
	} else if addr.Scope_id != 0 {
		ip = ip.WithZone(strconv.FormatUint(uint64(addr.Scope_id), 10))
	}
	return n, controlSize, netip.AddrPortFrom(ip, binary.BigEndian.Uint16(portOf(&addr))), err
}

func (m messenger) write(packet, control []byte, to netip.AddrPort) (err error) {
	addr := unix.RawSockaddrInet6{Family: unix.AF_INET6, Addr: to.Addr().As16()}
	switch ip := to.Addr(); {
	case ip.Zone() != "" || m.is4 && !ip.Is4(): // package net knows interfaces, and what to say
		_, _, err = m.conn.WriteMsgUDPAddrPort(packet, control, to)
		return err
	case m.is4:
		*as4(&addr) = unix.RawSockaddrInet4{Family: unix.AF_INET, Addr: ip.As4()}
	}
	binary.BigEndian.PutUint16(portOf(&addr), to.Port())
	_, _, err = call(m.raw.Write, unix.SYS_SENDMSG, packet, control, &addr)
	return err
}
