package explain

import (
	"github.com/partylinkd/partylinkd/internal/netaddr"
	"github.com/partylinkd/partylinkd/internal/tunnel"
	"github.com/partylinkd/partylinkd/internal/tunnel/forward"
	"github.com/partylinkd/partylinkd/internal/tunnel/rendezvous"
)

const (
	linkEnded       = "The link ended: {{.subject}} "
	linkRejected    = "No link{{with .subject}} with {{.}}{{end}}: "
	peerUnreachable = "Cannot reach the far site: "
	obtainSecret    = "Copy the other site's file, or make the first with `partylinkd secret > FILE`."
	orAvoidForward  = "let another site listen, or use --via."
)

// linkSection words the diagnostics about links between sites, the rendezvous and port forwarding.
var linkSection = section{
	tunnel.ErrClosed:        {"The link ended: this site closed its link to {{.subject}}.", ""},
	tunnel.ErrRemoteClosed:  {linkEnded + "said goodbye.", ""},
	tunnel.ErrRestarted:     {linkEnded + "has restarted.", ""},
	tunnel.ErrRemoteAborted: {linkEnded + "gave the link up.", ""},
	tunnel.ErrOutage:        {linkEnded + "was out of reach for {{.timeout_seconds}} s.", ""},
	tunnel.ErrBacklog:       {linkEnded + "is more than {{.limit_bytes}} bytes behind.", ""},
	tunnel.ErrProtocol:      {linkEnded + "broke the link's protocol ({{.err}}).", ""},
	tunnel.ErrBanned: {
		linkEnded + "is out of reach, because the hub {{.hub}} has banned this site's address.",
		"Ask the hub's operator, or give --via another hub at all sites.",
	},

	tunnel.PeerLimit: {
		"--peer: {{.count}} peers are more than the {{.limit}} that a site can dial.",
		"Let one site listen, and the others dial it.",
	},
	tunnel.HubLimit: {"--via: {{.count}} hubs are more than the {{.limit}} that a site can use.", ""},
	tunnel.InvalidName: {
		`--site-name: {{printf "%q" .name}} is not one line of visible text, of at most {{.limit}} bytes.`, "",
	},
	tunnel.InvalidPeer:  {"--peer: {{.err}}.", ""},
	tunnel.InvalidHub:   {"--via: {{.err}}.", ""},
	tunnel.ListenFailed: {"--listen: {{.err}}.", ""},
	tunnel.SecretUnreadable: {
		"--secret-file: {{.err}}.",
		"{{if .permission_denied}}Let the user that runs partylinkd read it.{{else}}" + obtainSecret + "{{end}}",
	},
	tunnel.InvalidSecretFile: {
		`--secret-file: {{.path}}: {{if eq .defect "empty"}}it holds no secret` +
			`{{else if eq .defect "missing_prefix"}}it does not start with "{{.prefix}}", ` +
			"and a password of your own will not do" +
			`{{else if eq .defect "multiple_secrets"}}it holds more than one secret` +
			"{{else}}the secret is mistyped, cut short or followed by other text{{end}}.",
		obtainSecret,
	},
	tunnel.SiteIDNotStored: {
		"The site ID cannot be stored, so other sites will not recognise a restart of this one: {{.err}}.", setStateDir,
	},

	tunnel.SecretMismatch: {
		linkRejected + "the two sites have different secrets.", "Copy one site's --secret-file to the other.",
	},
	tunnel.VersionMismatch: {
		linkRejected + "the other end does not speak {{.protocol}}.",
		"Check the address, and upgrade all sites to the same release.",
	},
	tunnel.DialledSelf: {linkRejected + "this site has dialled itself.", "Give --peer the other site's address."},
	tunnel.SiteLimit:   {linkRejected + "a bridge links to at most {{.limit}} others.", "Stop one of them."},
	tunnel.HandshakeIncomplete: {
		linkRejected + "its tries arrive, but it seems not to hear our answers.",
		"Check that this site's firewall lets UDP out, that answers leave by the router that the tries come in by, " +
			"and that the path's MTU is at least {{.min_mtu}} or it passes fragments.",
	},

	tunnel.PeerSendFailed: {
		peerUnreachable + "cannot send to {{.address}} ({{.err}}).",
		"Check the address, and this machine's network and firewall.",
	},
	tunnel.DialFailed: {"Cannot reach {{.subject}}: {{.err}}.", "Check the address, and this machine's network."},
	tunnel.PeerMTU: {
		peerUnreachable + "{{.address}} answers small packets but not the handshake. " +
			"The path seems to have an MTU under {{.min_mtu}} and to drop fragments.",
		"Raise the MTU of the VPN or tunnel on the way, or use --via with a hub's URL.",
	},
	tunnel.PeerTimeout: {
		peerUnreachable + "no answer from {{.address}}. This site keeps trying.",
		"There, check that the bridge is running, and that the router and firewall let UDP port {{.port}} in. " +
			"Here, check that this network and this machine's firewall let UDP out. If both sites are behind one " +
			"router, give the other's local address. Otherwise --via with a hub's URL needs no open port.",
	},
	// Some site has to be first, so this is no fault and has no fix.
	tunnel.NoOtherSite: {
		"This site is waiting at the rendezvous for another site, " +
			"which needs the same --via and a copy of the same secret.", "",
	},
	tunnel.RelayTimeout: {
		"Another site is at the rendezvous, but no handshake with it finishes. " +
			"A path to the hub may have an MTU under {{.min_mtu}} and drop fragments.",
		"Raise it, or give --via the hub's URL at both sites.",
	},

	rendezvous.ErrStarting:  {"This site is joining the rendezvous.", ""},
	rendezvous.ErrGroupFull: {"{{.limit}} sites with this secret are at the rendezvous already.", "Stop one of them."},
	rendezvous.ErrFull: {
		"The rendezvous is full, or has too many sites from this address.", "Wait, or use another hub.",
	},
	rendezvous.ErrBanned: {
		"The hub has banned this site's address.", "Ask the hub's operator, or give --via another hub at all sites.",
	},
	rendezvous.ErrUDPTimeout: {
		"There is no answer from the rendezvous by UDP.",
		"At the hub, check that it runs with --rendezvous, that its firewall lets that port in, and that it has not " +
			"banned this site. Here, check the address; if this network or this machine's firewall blocks outgoing " +
			"UDP, give --via the hub's URL.",
	},
	rendezvous.ErrSendFailed: {
		"This site cannot send to the rendezvous ({{.err}}).",
		"Check this machine's network and firewall, or give --via the hub's URL.",
	},
	rendezvous.ErrNotOffered: {
		"This URL offers no rendezvous.", "Check it, and that the hub runs this release of partylinkd with --rendezvous.",
	},
	rendezvous.ErrVersionMismatch: {
		"The hub runs another release of partylinkd, whose rendezvous this one cannot use.",
		"Upgrade the hub and all sites together.",
	},
	rendezvous.ErrUnreachable: {"This site cannot reach the hub ({{.err}}).", unreachableHubFix},
	rendezvous.ErrRedirected: {
		`The hub's URL redirects to {{printf "%q" .location}}.`,
		"If that is this network's sign-in page, sign in with a browser on this machine. If it is the hub, give it to --via.",
	},
	rendezvous.ErrHTTPStatus: {
		"The hub's URL answers with status {{.status}}.", "Check that the hub behind it is running." + plainHTTPFix,
	},
	rendezvous.ErrInvalidUDPAddress: {
		"The hub names a UDP address that is invalid, or on a cabinet's port.", "Check its --rendezvous and --relay-host.",
	},
	rendezvous.ErrWebSocketFailed: {"This site cannot open a WebSocket to the hub: {{.err}}.", ""},
	rendezvous.ErrWebSocketRejected: {
		"The hub's URL answers a WebSocket with status {{.status}}.",
		"Let every proxy on the way pass WebSocket upgrades.",
	},
	rendezvous.ErrWebSocketLost: {
		"The WebSocket to the hub has closed or gone silent.",
		"Check that the hub is running, and that proxies on the way keep WebSockets open.",
	},
	rendezvous.ErrInvalidURL: {
		"That is not a hub's URL.", "Write it like http://hub.example:20100 or https://hub.example.",
	},
	rendezvous.ErrListenFailed: {"--rendezvous: {{.err}}.", ""},

	// The first two are no faults. They end with a value to copy, and so without a full stop.
	forward.Granted: {"The router forwards the port by {{.protocol}}: give the other sites --peer {{.subject}}", ""},
	forward.NotNeeded: {
		"This machine has a public address, and needs no forward: open UDP {{.port}} in its firewall, " +
			"and give the other sites --peer {{.subject}}", "",
	},
	forward.NoRoute: {"There is no router to ask for the port yet ({{.err}}).", "Connect this machine to the internet."},
	forward.NoGateway: {
		"There is no router to ask for the port: the way to the internet from {{.address}} is a VPN or a modem.",
		"Have its provider forward UDP {{.port}}, " + orAvoidForward,
	},
	forward.NotGranted: {
		"The router does not forward the port ({{.err}}).",
		"Turn on UPnP or NAT-PMP in its settings, forward UDP {{.port}} to {{.address}} there by hand, " + orAvoidForward,
	},
	forward.Rejected: {
		"The router has UPnP on, but rejects the forward with error {{.code}}" +
			"{{if eq .code 606}}: this machine is not authorised" +
			"{{else if eq .code 718 729}}: the ports are taken, or not allowed to this machine" +
			"{{else if eq .code 724}}: UDP {{.port}} is taken, and it cannot forward another port to that one" +
			"{{else if eq .code 728}}: its table of forwards is full{{end}}.",
		"{{if eq .code 724}}Give --listen another port" +
			"{{else if eq .code 728}}Delete unused forwards in its settings" +
			"{{else}}Allow {{.address}} to open ports in its settings, forward UDP {{.port}} to it there by hand" +
			"{{end}}, " + orAvoidForward,
	},
	forward.CarrierNAT: {
		"Forwarding the port is of no use, because the router's own address {{.address}} is behind your carrier's NAT.",
		"Ask the carrier for a public IPv4 address, " + orAvoidForward,
	},
	forward.DoubleNAT: {
		"Forwarding the port is not enough, because the router's own address {{.address}} is behind a second router " +
			"or your carrier's NAT.",
		"Forward UDP {{.port}} to it on the second router, " + orAvoidForward,
	},
	forward.NoPublicAddress: {
		"Forwarding the port is of no use, because the router has no public address: it is offline, " +
			"or behind a second router or your carrier's NAT.",
		"If it is online, " + orAvoidForward,
	},
	forward.InvalidListenAddress: {
		"--forward-port and --listen: a router cannot forward to {{.address}}.",
		"Listen on every address, as with --listen :{{.port}}",
	},

	netaddr.InvalidListenAddress: {
		`{{printf "%q" .text}} is not an address to listen on.`, "Write it like 8080, 0.0.0.0:8080 or [::1]:8080.",
	},
	netaddr.InvalidAddress: {
		`{{printf "%q" .text}} is not HOST or HOST:PORT.`,
		"Write it like arcade.example, 203.0.113.7:{{.default_port}} or [2001:db8::7]:{{.default_port}}.",
	},
	netaddr.NotDialable: {
		`{{printf "%q" .text}} cannot be dialled.`, "Give the other machine's public address or name.",
	},
	netaddr.GamePort: {
		"This site cannot send to {{.address}}: that is one of the game's ports, where a stray packet jams a cabinet.",
		"Give the port of the other's --listen or --rendezvous.",
	},
	netaddr.ResolveFailed: {
		"This site cannot resolve {{.host}} ({{.err}}).", "Check the name, and this machine's DNS.",
	},
	netaddr.BindFailed: {"{{.err}}.", "Give a free UDP port and one of this machine's own addresses, or just :PORT."},
}
