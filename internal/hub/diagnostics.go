package hub

import (
	"errors"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"time"

	"github.com/partylinkd/partylinkd/internal/wlproto"
	"github.com/partylinkd/partylinkd/wire/diag"
	"github.com/partylinkd/partylinkd/wire/lan"
)

// The kinds of diagnostic in a [Snapshot], with their fields.
const (
	// BanFileUnusable wraps the error of reloading the ban file.
	BanFileUnusable diag.Kind = "ban_file"
	// RelayUnreached means that games use the lobby, and none connects to the relay.
	RelayUnreached diag.Kind = "relay_unreached"
	// SharedAddress means that all clients have one local "address".
	SharedAddress diag.Kind = "shared_address"
	// UntrustedProxy lists the local "addresses" that sent a forwarding header or a PROXY line.
	UntrustedProxy diag.Kind = "untrusted_proxy"

	// The rest have the "address" of the last peer that was rejected for that cause.
	// They are minor, since any peer on the internet can raise them.

	ProxyVersion2          diag.Kind = "proxy_version_2"
	UntrustedProxyLine     diag.Kind = "untrusted_proxy_line"
	AddressConnectionLimit diag.Kind = "address_connection_limit"
	RecruitAddressMismatch diag.Kind = "recruit_address_mismatch"
	RecruitWithoutRelay    diag.Kind = "recruit_without_relay_connection"
)

const (
	// relayDelay is how long a game may use the lobby before it is on the relay.
	relayDelay = 10 * time.Second
	// sharingClients is the number of clients at one private or loopback address,
	// with none at any other, that indicates a proxy.
	sharingClients = 3
	// maxUntrustedProxies limits the addresses in one diagnostic, and so its log lines.
	maxUntrustedProxies = 4
	// diagnosticTTL is how long a diagnostic outlasts the last request that raised it.
	diagnosticTTL = 10 * time.Minute
)

// rejectionKinds has the rejections that the hub's own setup may have caused.
var rejectionKinds = map[error]diag.Kind{
	errProxyVersion2:                  ProxyVersion2,
	errProxyUntrusted:                 UntrustedProxyLine,
	wlproto.ErrAddressConnectionLimit: AddressConnectionLimit,
	wlproto.ErrRecruitAddressMismatch: RecruitAddressMismatch,
	wlproto.ErrRecruitWithoutRelay:    RecruitWithoutRelay,
}

// countRejection counts a rejected connection or request, and raises its diagnostic
// if it has one. Unlike the rest of this file, it does not need mu.
func (h *Hub) countRejection(peer netip.Addr, cause error) {
	h.drops.Add(peer, cause)
	for target, kind := range rejectionKinds {
		if errors.Is(cause, target) {
			d := &diag.Diagnostic{Kind: kind, Minor: true, Fields: diag.Fields{"address": peer}}
			h.diagnostics.RaiseFor(d, diagnosticTTL)
		}
	}
}

// recordInfoRequest records a response that sends a game to the relay.
func (h *Hub) recordInfoRequest(r *http.Request) {
	if h.sentToRelayAt.IsZero() {
		h.sentToRelayAt = time.Now()
	}
	// A CDN names itself (RFC 8586), and passes on nothing but HTTP.
	viaCDN := r.Header.Get("Cdn-Loop") != "" || r.Header.Get("Cf-Ray") != ""
	if viaCDN && h.config.Advertise.RelayHost == "" && len(h.clients) == 0 {
		h.diagnostics.Raise(diag.New(RelayUnreached, nil))
	}
}

// recordLobbyUse records a poll or a post, which a game makes only while it is on the relay too.
func (h *Hub) recordLobbyUse() {
	if len(h.clients) == 0 && !h.sentToRelayAt.IsZero() && time.Since(h.sentToRelayAt) >= relayDelay {
		h.diagnostics.Raise(diag.New(RelayUnreached, nil))
	}
}

func (h *Hub) recordRelayReached() {
	h.sentToRelayAt = time.Time{}
	h.diagnostics.Clear(RelayUnreached, "")
}

// checkSharedAddress detects a proxy that hides the players' addresses.
func (h *Hub) checkSharedAddress() {
	var shared netip.Addr // the lowest, since a tunnel may use both 127.0.0.1 and ::1
	for _, c := range h.clients {
		if !shared.IsValid() {
			shared = c.peer
		}
		if !(c.peer.IsLoopback() && shared.IsLoopback() || c.peer.IsPrivate() && c.peer == shared) {
			h.diagnostics.Clear(SharedAddress, "")
			return
		}
		if c.peer.Less(shared) {
			shared = c.peer
		}
	}
	if len(h.clients) >= sharingClients {
		h.diagnostics.Raise(diag.New(SharedAddress, diag.Fields{"address": shared}))
	}
}

// checkForwardingHeaders reports a request whose forwarding headers are ignored. It locks mu.
func (h *Hub) checkForwardingHeaders(r *http.Request) {
	if r.Header["X-Forwarded-For"] == nil && r.Header["X-Forwarded-Host"] == nil {
		return
	}
	if proxies(h.config.Proxies).trust(peerOf(r)) {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.reportUntrustedProxy(connOf(request{Request: r}))
}

// reportUntrustedProxy raises a diagnostic if the untrusted peer of conn, which has sent
// a client's address, is on this host or a private network. Any other peer is more
// likely a player's web proxy than the operator's.
func (h *Hub) reportUntrustedProxy(conn net.Conn) {
	peer := lan.AddrPort(conn.RemoteAddr()).Addr()
	if !peer.IsLoopback() && !peer.IsPrivate() && peer != lan.AddrPort(conn.LocalAddr()).Addr() {
		return
	}
	if time.Since(h.untrustedProxyAt) > diagnosticTTL {
		h.untrustedProxies = nil
	}
	h.untrustedProxyAt = time.Now()
	if !slices.Contains(h.untrustedProxies, peer) && len(h.untrustedProxies) < maxUntrustedProxies {
		h.untrustedProxies = append(h.untrustedProxies, peer)
		h.diagnostics.Clear(UntrustedProxy, "") // so that the longer list is logged
	}
	fields := diag.Fields{"addresses": slices.Clone(h.untrustedProxies)}
	h.diagnostics.RaiseFor(diag.New(UntrustedProxy, fields), diagnosticTTL)
}
