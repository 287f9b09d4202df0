package lan

import (
	"net/netip"

	"golang.org/x/sys/windows"
)

const (
	errAddrInUse    = windows.WSAEADDRINUSE
	errAddrMissing  = windows.WSAEADDRNOTAVAIL
	errNoPermission = windows.WSAEACCES
)

// On Windows a socket bound to an address hears its interface's broadcasts too.
func bindings(own netip.Prefix, passive bool) []binding {
	return []binding{{own.Addr(), passive}}
}

// Windows sends from the interface that has the socket's address, so nothing
// more is needed to tie the two together.
func setOptions(fd uintptr, _ Attachment, shared bool) error {
	if !shared {
		return nil
	}
	return windows.SetsockoptInt(windows.Handle(fd), windows.SOL_SOCKET, windows.SO_REUSEADDR, 1)
}
