package explain

import (
	"github.com/partylinkd/partylinkd/internal/hub"
	"github.com/partylinkd/partylinkd/partylink/worldlink"
)

const (
	relayHostFix = "If the lobby's name points at a CDN or an HTTPS proxy, give this machine's own name or address as " +
		"--relay-host. Otherwise open the relay's TCP port."
	byteTunnelFix = "Never trust a tunnel that only copies bytes, such as ssh -R, socat, frp's plain TCP mode or " +
		"Docker's proxy: every player could then claim any address. Put nginx or haproxy at the tunnel's public " +
		"end, or run the container with --network host."
	sharedAddressFix = "If that address is a proxy, have it send X-Forwarded-For to the lobby and a PROXY line " +
		"(version 1) to the relay, and then start the hub with --trusted-proxy {{.address}} for it. " + byteTunnelFix
)

// hubSection words the diagnostics about the hub and the WorldLink client.
var hubSection = section{
	hub.BadNetwork: {
		`{{printf "%q" .text}} is not an address or a network.`,
		"Write it like 203.0.113.7, 198.51.100.0/24 or 2001:db8::/48.",
	},
	hub.BadBanLine:      {"{{.path}}, line {{.line}}: {{.err}}.", "Put one on each line, with # before a comment."},
	hub.BanFileUnusable: {"The ban file cannot be used: {{.err}}.", "Correct it. Until then the old list stays."},
	hub.Draining:        {"The hub is stopping once the songs under way are over.", "A second signal stops it at once."},
	hub.DrainAborted: {
		"The hub stopped before every song was over. Parties aborted: {{.parties}}" +
			"{{if .rendezvous}}, and those through the rendezvous{{end}}.",
		"Give a longer --drain, and send no second signal.",
	},
	hub.RelayUnreached: {"The lobby is being used, but no game has reached the relay.", relayHostFix},
	hub.SharedAddress: {
		"All clients come from {{.address}}, so they share the limits of one address, can pose as each other, " +
			"and cannot be banned apart.",
		sharedAddressFix,
	},
	hub.UntrustedProxy: {
		"X-Forwarded-For, X-Forwarded-Host or a PROXY line came from {{list .addresses}}, and is not trusted. " +
			"Bans and limits apply to the proxy in place of its clients, and a relay connection with a PROXY line " +
			"is rejected.",
		"If that is your reverse proxy, and it sets each client's address itself, start the hub with " +
			"{{range .addresses}}--trusted-proxy {{.}} {{end}}for it. " + byteTunnelFix,
	},
	hub.ProxyVersion2: {
		"{{.address}} sent a header of PROXY version 2, and the hub reads version 1.",
		"In haproxy, write send-proxy in place of send-proxy-v2.",
	},
	hub.UntrustedProxyLine: {
		"A relay connection from {{.address}} was rejected for its PROXY line.",
		"If that address is your proxy, name it with --trusted-proxy.",
	},
	hub.AddressConnectionLimit: {"{{.address}} has reached the limit of connections from one address.", sharedAddressFix},
	hub.RecruitAddressMismatch: {
		"A recruit from {{.address}} was rejected, because its game uses another address.",
		"If the hub is behind a proxy, name that with --trusted-proxy, and have it send X-Forwarded-For to the " +
			"lobby and a PROXY line to the relay.",
	},
	hub.RecruitWithoutRelay: {
		"A recruit from {{.address}} was rejected, because its game is not connected to the relay.", relayHostFix,
	},

	worldlink.BadLobbyURL: {
		"That is not a lobby's URL.", "Write it like http://example.org:20100 or https://example.org/r/friends.",
	},
	worldlink.LobbyUnreachable: {"This machine cannot reach the lobby ({{.err}}).", unreachableHubFix},
	worldlink.NotALobby: {
		"GET /info names no relay (status {{.status}}).", "Check that the URL is a WorldLink lobby's." + plainHTTPFix,
	},
	worldlink.RelayUnreachable: {
		"The lobby answers, but not the relay that it names ({{.err}}).",
		"Its port may be closed, or the lobby is behind a CDN and the server needs --relay-host.",
	},
	worldlink.Disconnected: {
		"There is no connection to the WorldLink server: {{.err}}. The client retries until it connects.", "",
	},
}
