package lan

import (
	"errors"
	"net/netip"

	"golang.org/x/sys/unix"
)

const (
	errAddrInUse    = unix.EADDRINUSE
	errAddrMissing  = unix.EADDRNOTAVAIL
	errNoPermission = unix.EPERM
)

// On macOS the wildcard socket hears both kinds of broadcast, and unicast goes
// to the socket with the more specific address.
func bindings(own netip.Prefix, passive bool) []binding {
	wildcard := binding{netip.IPv4Unspecified(), true}
	if passive {
		return []binding{wildcard}
	}
	return []binding{{own.Addr(), false}, wildcard}
}

func setOptions(fd uintptr, a Attachment, shared bool) error {
	set := func(level, option, value int) error { return unix.SetsockoptInt(int(fd), level, option, value) }
	// On BSD, SO_REUSEADDR only lets a specific address stand beside a wildcard.
	err := errors.Join(set(unix.IPPROTO_IP, unix.IP_BOUND_IF, a.Index), set(unix.SOL_SOCKET, unix.SO_REUSEADDR, 1))
	if err != nil || !shared {
		return err
	}
	return set(unix.SOL_SOCKET, unix.SO_REUSEPORT, 1)
}
