package hub

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/partylinkd/partylinkd/internal/netaddr"
	"github.com/partylinkd/partylinkd/internal/wlproto"
)

// originOf returns who is behind an address, for limits and for ownership: the
// address itself, or in IPv6 its /64, since one machine uses many of those.
func originOf(addr netip.Addr) netip.Addr { return netaddr.Subscriber(addr.Unmap()).Addr() }

// proxies are the only peers whose forwarding headers and PROXY lines are trusted.
// Loopback is not implied: a TCP tunnel delivers a player's own bytes from there.
type proxies []netip.Prefix

func (p proxies) trust(addr netip.Addr) bool {
	addr = addr.Unmap().WithZone("")
	return slices.ContainsFunc(p, func(network netip.Prefix) bool { return network.Contains(addr) })
}

func peerOf(r *http.Request) netip.Addr { return parseHop(r.RemoteAddr) }

// client returns who made a request. Each proxy appends the address that it
// heard from, so the last one that is no proxy's is the client. What comes
// before it is the client's own invention.
func (p proxies) client(r *http.Request) netip.Addr {
	addr := peerOf(r)
	for _, header := range slices.Backward(r.Header["X-Forwarded-For"]) {
		for _, text := range slices.Backward(strings.Split(header, ",")) {
			hop := parseHop(text)
			if !p.trust(addr) || !hop.IsValid() {
				return addr.Unmap()
			}
			addr = hop
		}
	}
	return addr.Unmap()
}

// parseHop reads an address with or without a port, or returns zero.
func parseHop(text string) netip.Addr {
	text = strings.TrimSpace(text)
	if withPort, err := netip.ParseAddrPort(text); err == nil {
		return withPort.Addr()
	}
	addr, _ := netip.ParseAddr(text)
	return addr
}

const (
	proxyLinePrefix = "PROXY "
	// proxyVersion2Line is the third line of the signature of the binary version.
	proxyVersion2Line = "\x00\r\n"
)

var (
	errProxyVersion2  = fmt.Errorf("%w: version 2, expected 1", wlproto.ErrBadProxyLine)
	errProxyUntrusted = fmt.Errorf("%w: untrusted peer", wlproto.ErrBadProxyLine)
)

// parseProxyLine returns the client's address in a line of the PROXY protocol,
// version 1. A proxy's own connection, such as a health check, has none.
func parseProxyLine(line string) (netip.Addr, error) {
	fields := strings.Fields(line)
	if len(fields) >= 2 && fields[1] == "UNKNOWN" {
		return netip.Addr{}, nil
	}
	if len(fields) == 6 {
		if addr, err := netip.ParseAddr(fields[2]); err == nil {
			return addr, nil
		}
	}
	return netip.Addr{}, wlproto.ErrBadProxyLine
}
