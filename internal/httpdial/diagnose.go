package httpdial

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"net/url"
	"os"
	"path"
	"strings"
	"syscall"
	"time"

	"github.com/partylinkd/partylinkd/wire/diag"
)

// The kinds of failure whose cause is, or may be, on the client's side of the network.
const (
	NoRoute              diag.Kind = "no_route"
	ConnectForbidden     diag.Kind = "connect_forbidden"
	CaptivePortal        diag.Kind = "captive_portal"
	ProxyUnreachable     diag.Kind = "proxy_unreachable"
	ProxyHandshakeFailed diag.Kind = "proxy_handshake_failed"
	ProxyAuthRequired    diag.Kind = "proxy_auth_required"
	ProxyRejected        diag.Kind = "proxy_rejected"
	ProxyUpstreamFailed  diag.Kind = "proxy_upstream_failed"
	ClockBehind          diag.Kind = "clock_behind"
	CertificateExpired   diag.Kind = "tls_certificate_expired"
	UntrustedIssuer      diag.Kind = "tls_untrusted_issuer"
	CertificateMismatch  diag.Kind = "tls_name_mismatch"
	NotTLS               diag.Kind = "tls_not_offered"
)

// Diagnose returns the diagnostic for err, a failure of a request to target, if it
// can identify a cause in DNS, a proxy, TLS or the local network. Otherwise it returns nil.
func (c *Client) Diagnose(ctx context.Context, target *url.URL, err error) error {
	if d, ok := errors.AsType[*diag.Diagnostic](err); ok {
		return d
	}
	if wildcardErr := c.checkWildcard(ctx, target); wildcardErr != nil {
		return wildcardErr
	}
	fields := diag.Fields{"host": target.Hostname()}
	if failure, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return diagnoseCertificate(failure, fields)
	}
	_, isBadRecord := errors.AsType[tls.RecordHeaderError](err)
	switch {
	case isBadRecord, errors.Is(err, http.ErrSchemeMismatch):
		return diag.Wrap(NotTLS, err, fields)
	case isNoRoute(err):
		return diag.Wrap(NoRoute, err, fields)
	case errors.Is(err, os.ErrPermission):
		return diag.Wrap(ConnectForbidden, err, fields)
	}
	return nil
}

func (c *Client) checkWildcard(ctx context.Context, target *url.URL) error {
	resolver, unlock := c.direct.lockTarget(target.Hostname())
	defer unlock()
	return resolver.CheckWildcard(ctx)
}

func isNoRoute(err error) bool {
	const wsaENETUNREACH = syscall.Errno(10051) // Windows does not use syscall.ENETUNREACH
	return errors.Is(err, syscall.ENETUNREACH) || errors.Is(err, wsaENETUNREACH)
}

func diagnoseCertificate(failure *tls.CertificateVerificationError, fields diag.Fields) error {
	leaf := failure.UnverifiedCertificates[0]
	if _, ok := errors.AsType[x509.HostnameError](failure); ok {
		fields["names"] = leaf.DNSNames
		return diag.Wrap(CertificateMismatch, failure, fields)
	}
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](failure); ok && invalid.Reason == x509.Expired {
		now := time.Now()
		kind, limit := CertificateExpired, invalid.Cert.NotAfter
		if now.Before(invalid.Cert.NotBefore) {
			kind, limit = ClockBehind, invalid.Cert.NotBefore
		}
		fields["clock"], fields["validity_limit"] = now.UTC().Format(time.DateTime), limit.UTC().Format(time.DateTime)
		return diag.Wrap(kind, failure, fields)
	}
	fields["issuer"] = leaf.Issuer.String()
	return diag.Wrap(UntrustedIssuer, failure, fields)
}

// DiagnoseResponse is [Client.Diagnose] for a response to a request for target, which
// is not the response that the caller expected.
func (c *Client) DiagnoseResponse(ctx context.Context, target *url.URL, response Response) error {
	pageURL := response.Request.URL
	if location, err := response.Location(); err == nil && response.StatusCode/100 == 3 {
		pageURL = location
	}
	isPage := strings.HasPrefix(response.Header.Get("Content-Type"), "text/html") &&
		(response.StatusCode == http.StatusOK || response.StatusCode == http.StatusForbidden)
	switch {
	case target.Scheme == "https", isTLSUpgrade(target, response.Request.URL): // the certificate has identified the server
		return nil
	case isPage, isPortalRedirect(target, pageURL), response.StatusCode == http.StatusNetworkAuthenticationRequired:
		return newPortalDiagnostic(pageURL)
	}
	return c.checkWildcard(ctx, target)
}

// isPortalRedirect reports whether a redirect of an unencrypted request leads to another
// resource, rather than to the same one at a new location or over TLS.
func isPortalRedirect(from, to *url.URL) bool {
	return from.Scheme == "http" && !isTLSUpgrade(from, to) && path.Base(to.Path) != path.Base(from.Path)
}

func isTLSUpgrade(from, to *url.URL) bool {
	return to.Scheme == "https" && to.Hostname() == from.Hostname()
}

// newPortalDiagnostic omits the path and query of pageURL, which may repeat the request's.
func newPortalDiagnostic(pageURL *url.URL) error {
	return diag.New(CaptivePortal, diag.Fields{"location": pageURL.Scheme + "://" + pageURL.Host})
}
