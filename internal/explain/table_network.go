package explain

import (
	"github.com/partylinkd/partylinkd/internal/httpdial"
	"github.com/partylinkd/partylinkd/internal/netaddr"
)

const (
	signInFix = "Open any http:// page in a browser on this machine and sign in, or ask the network's " +
		"operator to let this machine through."
	bypassProxyFix = "If this machine can reach the hub without the proxy, set NO_PROXY={{.host}} in its environment."
	setClockFix    = "with `sudo timedatectl set-ntp true`, or with `sudo date -us 'YYYY-MM-DD HH:MM'` where NTP is blocked."

	unreachableHubFix = "Check the URL, that the hub is running, and that this network lets its port out: a guest " +
		"network may need a sign-in first. If the only way out is a proxy, set HTTP_PROXY and HTTPS_PROXY to that."
	// plainHTTPFix is for the status with which web servers reject plain HTTP on a TLS port.
	plainHTTPFix = "{{if eq .status 400}} If that port serves HTTPS, write the URL with https://.{{end}}"
)

// networkSection words the diagnostics about DNS, proxies and TLS between this machine and a hub or site.
var networkSection = section{
	netaddr.DNSUnavailable: {
		"This machine's name servers give no answer for {{.host}} ({{.err}}).",
		"Check its network connection and its DNS settings, or give an IP address in place of the name.",
	},
	netaddr.DNSBlocked: {
		"A DNS filter on this network blocks {{.host}}: it resolves to no usable address.",
		"Allow the name in the filter, or give an IP address in place of the name.",
	},
	netaddr.DNSWildcard: {
		"This network's DNS answers {{.address}} for {{.host}}, and also for names that do not exist. " +
			"Networks do that until you sign in, and some providers do it for a mistyped name.",
		signInFix + " If there is no sign-in page, check the name.",
	},

	httpdial.NoRoute: {
		"This machine or its router has no route to {{.host}} ({{.err}}).",
		"Connect it to the internet, and check that it has a default route for that IP version. If this network's " +
			"only way out is a proxy, set HTTP_PROXY and HTTPS_PROXY to that.",
	},
	httpdial.ConnectForbidden: {
		"This machine does not let partylinkd connect to {{.host}} ({{.err}}).",
		"Allow the connection in its firewall, VPN or security software.",
	},
	httpdial.CaptivePortal: {
		`A web page at {{printf "%q" .location}} answers in the hub's place, as a network's sign-in page or filter does.`,
		signInFix + " If there is no sign-in page, check that the URL is the hub's.",
	},

	httpdial.ProxyUnreachable: {
		"This machine cannot connect to its proxy {{.proxy}} ({{.err}}).",
		"Correct HTTP_PROXY and HTTPS_PROXY. " + bypassProxyFix,
	},
	httpdial.ProxyHandshakeFailed: {
		"The proxy {{.proxy}} opens no tunnel to {{.host}} ({{.err}}).",
		"Check the scheme, port and password in HTTP_PROXY and HTTPS_PROXY. Most proxies take http://, even for HTTPS. " +
			"If those are right, check the URL, and that the hub is running.",
	},
	httpdial.ProxyAuthRequired: {
		"The proxy {{.proxy}} requires a valid user name and password (status {{.status}}).",
		"Set HTTP_PROXY and HTTPS_PROXY to {{.scheme}}://USER:PASSWORD@{{.proxy}}, with %25 for each % in the " +
			"password. Only Basic authentication is supported.",
	},
	httpdial.ProxyRejected: {
		"The proxy {{.proxy}} rejects CONNECT to port {{.port}} of {{.host}} (status {{.status}}).",
		`Have it allow this machine{{if eq .port "443"}} and that host.{{else}} and that port, with ` +
			"`acl SSL_ports port {{.port}}` in Squid or `ConnectPort {{.port}}` in tinyproxy. --worldlink needs " +
			"both the lobby's port and the relay's, and --via can use a hub on port 443 instead.{{end}} " + bypassProxyFix,
	},
	httpdial.ProxyUpstreamFailed: {
		"The proxy {{.proxy}} cannot reach port {{.port}} of {{.host}} (status {{.status}}).",
		"Check the URL, and that the hub is running. " + bypassProxyFix,
	},

	httpdial.ClockBehind: {
		"This machine's clock is behind: it shows {{.clock}} UTC, and the certificate of {{.host}} is valid " +
			"only from {{.validity_limit}}.",
		"Set the clock " + setClockFix,
	},
	httpdial.CertificateExpired: {
		"The certificate of {{.host}} expired at {{.validity_limit}} UTC, and this machine's clock shows {{.clock}}.",
		"If the clock is right, that server's operator must renew the certificate. Otherwise set it " + setClockFix,
	},
	httpdial.UntrustedIssuer: {
		`The certificate for {{.host}} comes from {{printf "%q" .issuer}}, which this machine does not trust. ` +
			"Either this network intercepts TLS, the certificate is self-signed, or this machine lacks " +
			"root certificates.",
		"If you trust that issuer, add its certificate to the system's store, or on Linux set SSL_CERT_FILE to " +
			"its PEM file. If it is a public one, install the package ca-certificates.",
	},
	httpdial.CertificateMismatch: {
		"The server that answers for {{.host}} has a certificate for {{with .names}}{{list .}}{{else}}no name{{end}}, " +
			"as a network's sign-in page or filter does.",
		signInFix + " If it is the right server, put that name in its URL.",
	},
	httpdial.NotTLS: {
		"The server that answers for {{.host}} does not speak TLS on that port.",
		"If the hub has no HTTPS proxy in front of it, write its URL with http://. " +
			"Otherwise this network answers in its place. " + signInFix,
	},
}
