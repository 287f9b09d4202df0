package lan

import (
	"net/netip"

	"golang.org/x/sys/unix"
)

const (
	errAddrInUse    = unix.EADDRINUSE
	errAddrMissing  = unix.EADDRNOTAVAIL
	errNoPermission = unix.EPERM
)

// On Linux a socket bound to a unicast address hears no broadcasts, and shared
// wildcard sockets steal each other's unicast. So each address has its own.
func bindings(own netip.Prefix, passive bool) []binding {
	broadcasts := []binding{{BroadcastAddr(own), true}, {netip.AddrFrom4([4]byte{255, 255, 255, 255}), true}}
	if passive {
		return broadcasts
	}
	return append([]binding{{own.Addr(), false}}, broadcasts...)
}

func setOptions(fd uintptr, a Attachment, shared bool) error {
	if shared {
		if err := unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEADDR, 1); err != nil {
			return err
		}
	}
	// Two interfaces may be in the same subnet, so the route alone is not enough.
	return unix.BindToDevice(int(fd), a.Name)
}
