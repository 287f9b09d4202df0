// Package httpdial makes TCP connections and HTTP requests to a hub from networks
// that hinder them, with slow DNS, a proxy, a captive portal or TLS interception.
// Where a failure has such a cause, its error is a diagnostic that identifies it.
package httpdial

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"os"
	"time"

	"github.com/partylinkd/partylinkd/internal/netaddr"
)

const (
	// connectTimeout bounds a TCP handshake, and a TLS handshake.
	connectTimeout = 5 * time.Second
	// responseTimeout runs from the connection to the end of the response.
	responseTimeout = 5 * time.Second
	// setupTimeout bounds all that precedes the connection, here or at a proxy.
	setupTimeout  = netaddr.LookupTimeout + connectTimeout
	maxHeaderSize = 32 << 10
)

// A DialFunc opens a connection as [net.Dialer.DialContext] does.
type DialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// Config describes a [Client]. The zero value connects directly, and follows no redirect.
type Config struct {
	// Proxy, if set, carries every connection: by CONNECT, or by SOCKS for that scheme.
	Proxy *url.URL
	// ForwardRequests sends requests to Proxy in absolute form, without CONNECT.
	ForwardRequests bool
	FollowRedirects bool
	// KeepAlive reuses connections.
	KeepAlive bool
	// CheckAddress, if set, can reject a HOST:PORT before it is dialled.
	CheckAddress func(address string) error
	// Dial, if set, replaces the system's resolver and sockets.
	Dial DialFunc
}

// A Client is safe for concurrent use.
type Client struct {
	// HTTP has no timeout. Its requests need a context from [Client.WithTimeouts].
	HTTP   *http.Client
	config Config
	direct *directDialer
}

// NewClient returns a client with no connections.
func NewClient(config Config) *Client {
	c := &Client{config: config, direct: newDirectDialer(config.Dial)}
	transport := &http.Transport{
		DialContext: c.Dial, DisableKeepAlives: !config.KeepAlive,
		TLSHandshakeTimeout: connectTimeout, MaxResponseHeaderBytes: maxHeaderSize,
	}
	if config.ForwardRequests {
		transport.Proxy, transport.DialContext = http.ProxyURL(config.Proxy), c.direct.DialContext
	}
	c.HTTP = &http.Client{Transport: transport}
	if !config.FollowRedirects {
		c.HTTP.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	}
	return c
}

// Dial connects to address, which is HOST:PORT, through the proxy if there is one.
func (c *Client) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	if c.config.CheckAddress != nil {
		if err := c.config.CheckAddress(address); err != nil {
			return nil, err
		}
	}
	if c.config.Proxy != nil {
		return c.dialThroughProxy(ctx, address)
	}
	return c.direct.DialContext(ctx, network, address)
}

// WithTimeouts returns the context for one request and its response. The response
// timeout starts with the connection, so that a slow lookup does not count against it.
func (c *Client) WithTimeouts(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	timer := time.AfterFunc(setupTimeout, func() { cancel(os.ErrDeadlineExceeded) })
	trace := &httptrace.ClientTrace{GetConn: func(string) { timer.Reset(setupTimeout) }}
	if !c.config.ForwardRequests { // or the proxy's lookup is still to come
		trace.GotConn = func(httptrace.GotConnInfo) { timer.Reset(responseTimeout) }
	}
	return httptrace.WithClientTrace(ctx, trace), func() {
		timer.Stop()
		cancel(nil)
	}
}

// A Response is an HTTP response whose body has been read and closed.
type Response struct {
	*http.Response
	Content []byte
	// IsTruncated reports that the body exceeded the limit, to which Content is cut.
	IsTruncated bool
}

// Do sends request, and reads at most maxSize bytes of the response's body. The error
// omits the URL, whose path may be a secret.
func (c *Client) Do(request *http.Request, maxSize int) (Response, error) {
	ctx, cancel := c.WithTimeouts(request.Context())
	defer cancel()
	response, err := c.HTTP.Do(request.WithContext(ctx))
	if failure, ok := errors.AsType[*url.Error](err); ok {
		lastURL, parseErr := url.Parse(failure.URL)
		if parseErr == nil && isPortalRedirect(request.URL, lastURL) {
			return Response{}, newPortalDiagnostic(lastURL)
		}
		return Response{}, failure.Err
	}
	if err != nil {
		return Response{}, err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(io.LimitReader(response.Body, int64(maxSize)+1))
	if err != nil {
		return Response{}, fmt.Errorf("read response body: %w", err)
	}
	return Response{response, content[:min(len(content), maxSize)], len(content) > maxSize}, nil
}
