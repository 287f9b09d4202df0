package httpdial

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/net/proxy"

	"github.com/partylinkd/partylinkd/wire/diag"
)

var defaultProxyPorts = map[string]string{"http": "80", "https": "443", "socks5": "1080", "socks5h": "1080"}

// FindProxy returns the proxy that the environment names for target, or nil.
func FindProxy(target *url.URL) *url.URL {
	config := httpproxy.FromEnvironment()
	config.HTTPProxy, config.HTTPSProxy = escapeCredentials(config.HTTPProxy), escapeCredentials(config.HTTPSProxy)
	proxyURL, _ := config.ProxyFunc()(target) // it fails only in a CGI program
	return proxyURL
}

// escapeCredentials percent-encodes the user name and password in proxyURL, unless they
// already are. Otherwise a URL parser takes a part of a password with # or / for the host,
// which would then be looked up and logged.
func escapeCredentials(proxyURL string) string {
	proxyURL = strings.TrimSpace(proxyURL) // cmd.exe keeps the space in `set NAME=value && ...`
	prefix, address, hasCredentials := strings.CutLast(proxyURL, "@")
	if !hasCredentials {
		return proxyURL
	}
	scheme, credentials, hasScheme := strings.Cut(prefix, "://")
	if !hasScheme {
		scheme, credentials = "http", prefix
	}
	user, password, _ := strings.Cut(credentials, ":")
	return scheme + "://" + url.UserPassword(unescapeIfValid(user), unescapeIfValid(password)).String() + "@" + address
}

func unescapeIfValid(text string) string {
	unescaped, err := url.PathUnescape(text)
	if err != nil {
		return text
	}
	return unescaped
}

// dialThroughProxy opens a tunnel to address. A WebSocket needs one even without TLS,
// since proxies remove the Upgrade header (RFC 6455, section 4.1).
func (c *Client) dialThroughProxy(ctx context.Context, address string) (net.Conn, error) {
	proxyURL := c.config.Proxy
	proxyAddress := net.JoinHostPort(proxyURL.Hostname(), cmp.Or(proxyURL.Port(), defaultProxyPorts[proxyURL.Scheme]))
	host, port, _ := net.SplitHostPort(address)
	// The fields omit proxyURL, which may hold a password.
	fields := diag.Fields{"scheme": proxyURL.Scheme, "proxy": proxyAddress, "host": host, "port": port}
	conn, err := c.direct.DialContext(ctx, "tcp", proxyAddress)
	if err != nil {
		return nil, diag.Wrap(ProxyUnreachable, err, fields)
	}
	if proxyURL.Scheme == "https" {
		conn, err = startTLS(ctx, conn, proxyURL.Hostname())
	}
	if failure, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return nil, diagnoseCertificate(failure, diag.Fields{"host": proxyURL.Hostname()})
	}
	if err != nil {
		return nil, diag.Wrap(ProxyHandshakeFailed, err, fields)
	}

	ctx, cancel := context.WithTimeout(ctx, setupTimeout)
	defer cancel()
	keepOpen := context.AfterFunc(ctx, func() { conn.Close() })
	status := http.StatusOK
	if strings.HasPrefix(proxyURL.Scheme, "socks") {
		err = requestSOCKS(conn, proxyURL, address)
	} else {
		status, err = requestConnect(conn, proxyURL, address)
	}
	isOpen := keepOpen()
	if !isOpen {
		err = ctx.Err()
	}
	if err == nil && status/100 == 2 {
		return conn, nil
	}
	conn.Close()
	if err != nil {
		return nil, diag.Wrap(ProxyHandshakeFailed, err, fields)
	}
	fields["status"] = status
	return nil, diag.New(classifyProxyStatus(status), fields)
}

// startTLS performs a client's handshake on conn, and closes conn if that fails.
func startTLS(ctx context.Context, conn net.Conn, serverName string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	tlsConn := tls.Client(conn, &tls.Config{ServerName: serverName})
	if err := tlsConn.HandshakeContext(ctx); err != nil {
		conn.Close()
		return nil, fmt.Errorf("TLS handshake: %w", err)
	}
	return tlsConn, nil
}

func classifyProxyStatus(status int) diag.Kind {
	switch {
	case status == http.StatusProxyAuthRequired, status == http.StatusUnauthorized: // tinyproxy's for a wrong password
		return ProxyAuthRequired
	case status >= http.StatusInternalServerError && status != http.StatusNotImplemented:
		return ProxyUpstreamFailed
	}
	return ProxyRejected
}

// requestConnect sends a CONNECT request on conn, and returns the response's status.
func requestConnect(conn net.Conn, proxyURL *url.URL, address string) (status int, err error) {
	request := &http.Request{
		Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{},
	}
	if user := proxyURL.User; user != nil {
		password, _ := user.Password()
		credentials := base64.StdEncoding.EncodeToString([]byte(user.Username() + ":" + password))
		request.Header.Set("Proxy-Authorization", "Basic "+credentials)
	}
	if err := request.Write(conn); err != nil {
		return 0, err
	}
	// The buffer can be discarded, because the client sends first in the tunnel.
	response, err := http.ReadResponse(bufio.NewReader(io.LimitReader(conn, maxHeaderSize)), request)
	if err != nil {
		return 0, err
	}
	return response.StatusCode, nil
}

// requestSOCKS makes conn a SOCKS5 tunnel to address.
func requestSOCKS(conn net.Conn, proxyURL *url.URL, address string) error {
	dialer, err := proxy.FromURL(proxyURL, connectedDialer{conn})
	if err != nil {
		return err
	}
	_, err = dialer.Dial("tcp", address)
	return err
}

// A connectedDialer returns a connection that is already open.
type connectedDialer struct{ conn net.Conn }

func (d connectedDialer) Dial(_, _ string) (net.Conn, error) { return d.conn, nil }
