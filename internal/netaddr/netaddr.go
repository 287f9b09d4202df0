// Package netaddr deals with addresses on the internet: it reads HOST:PORT as
// people type it, follows a name whose addresses change, and limits by address.
package netaddr

import (
	"cmp"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"unicode"

	"github.com/partylinkd/partylinkd/wire/diag"
)

// The kinds of error that this package returns.
const (
	InvalidListenAddress diag.Kind = "invalid_listen_address"
	InvalidAddress       diag.Kind = "invalid_address"
	NotDialable          diag.Kind = "address_not_dialable"
	GamePort             diag.Kind = "address_on_game_port"
	ResolveFailed        diag.Kind = "resolve_failed"
	DNSUnavailable       diag.Kind = "dns_unavailable"
	DNSBlocked           diag.Kind = "dns_blocked"
	DNSWildcard          diag.Kind = "dns_wildcard"
	BindFailed           diag.Kind = "udp_bind_failed"
)

// An Address is a host, by address or name, and a port.
type Address struct {
	Host string
	Port uint16
}

func (a Address) String() string { return net.JoinHostPort(a.Host, strconv.Itoa(int(a.Port))) }

// ParseListen reads an address to listen on. PORT and :PORT are on defaultHost,
// where "" is every address.
func ParseListen(text, defaultHost string) (Address, error) {
	full := strings.TrimSpace(text)
	if !strings.Contains(full, ":") {
		full = ":" + full
	}
	a, ok := split(full)
	if !ok {
		return Address{}, diag.New(InvalidListenAddress, diag.Fields{"text": text})
	}
	a.Host = cmp.Or(a.Host, defaultHost)
	return a, nil
}

func split(text string) (a Address, ok bool) {
	host, digits, splitErr := net.SplitHostPort(text)
	port, err := strconv.ParseUint(digits, 10, 16)
	return Address{host, uint16(port)}, splitErr == nil && err == nil && !strings.ContainsFunc(host, notInHost)
}

func notInHost(r rune) bool { return strings.ContainsRune("/@ ", r) || !unicode.IsPrint(r) }

// Parse reads an address to send to, as HOST:PORT or as HOST alone.
func Parse(text string, defaultPort uint16) (Address, error) {
	full := strings.TrimSpace(text)
	if ip, err := netip.ParseAddr(strings.TrimSuffix(strings.TrimPrefix(full, "["), "]")); err == nil {
		full = Address{ip.String(), defaultPort}.String()
	} else if !strings.Contains(full, ":") && strings.Trim(full, "0123456789.") != "" {
		full = Address{full, defaultPort}.String()
	}
	a, ok := split(full)
	if !ok {
		return Address{}, diag.New(InvalidAddress, diag.Fields{"text": text, "default_port": defaultPort})
	}
	if ip, _ := netip.ParseAddr(a.Host); a.Host == "" || a.Port == 0 || ip.IsUnspecified() || ip.IsMulticast() {
		return Address{}, diag.New(NotDialable, diag.Fields{"text": text})
	}
	return a, nil
}
