package httpdial

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/partylinkd/partylinkd/internal/test"
)

// newSlowDNSClient returns a client whose lookups take 10 s and yield addrs.
func newSlowDNSClient(t *testing.T, dial DialFunc, addrs ...string) *Client {
	client := NewClient(Config{Dial: dial})
	client.direct.useCache = true
	client.direct.lookup = func(context.Context, string, string) (records []netip.Addr, err error) {
		select {
		case <-time.After(10 * time.Second):
		case <-t.Context().Done():
		}
		for _, addr := range addrs {
			records = append(records, netip.MustParseAddr(addr))
		}
		return records, nil
	}
	return client
}

// dialScript connects to a server that sends the next element of script after each read.
func dialScript(script ...string) DialFunc {
	return func(context.Context, string, string) (net.Conn, error) {
		client, server := net.Pipe()
		go func() {
			for _, response := range script {
				server.Read(make([]byte, 4096))
				io.WriteString(server, response)
			}
			io.Copy(io.Discard, server)
		}()
		return client, nil
	}
}

func TestResponseTimeoutExcludesLookup(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := newSlowDNSClient(t, dialScript("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nstall"), "192.0.2.1")
		for _, lookupTime := range []time.Duration{10 * time.Second, 300 * time.Millisecond} {
			start := time.Now()
			_, err := client.Do(test.Must(http.NewRequest(http.MethodGet, "http://hub.example", nil)), 100)
			if elapsed := time.Since(start); !errors.Is(err, os.ErrDeadlineExceeded) || elapsed != lookupTime+responseTimeout {
				t.Errorf("Do returned %v after %v, expected a timeout after %v", err, elapsed, lookupTime+responseTimeout)
			}
		}
	})
}

func TestDialTriesOtherFamilyAfterDelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := newSlowDNSClient(t, func(ctx context.Context, network, address string) (net.Conn, error) {
			if address == "[2001:db8::1]:80" {
				return dialScript()(ctx, network, address)
			}
			<-ctx.Done()
			return nil, ctx.Err()
		}, "192.0.2.1", "192.0.2.2", "2001:db8::1")
		start := time.Now()
		test.Must(client.Dial(t.Context(), "tcp", "hub.example:80")).Close()
		if elapsed := time.Since(start) - 10*time.Second; elapsed != attemptDelay {
			t.Errorf("connected %v after the lookup, expected %v", elapsed, attemptDelay)
		}
	})
}

func TestDialPrefersErrorOfRoutedFamily(t *testing.T) {
	for _, unrouted := range []string{"192.0.2.1:80", "[2001:db8::1]:80"} {
		synctest.Test(t, func(t *testing.T) {
			client := newSlowDNSClient(t, func(_ context.Context, _, address string) (net.Conn, error) {
				if address == unrouted {
					return nil, syscall.ENETUNREACH
				}
				return nil, syscall.ECONNREFUSED
			}, "192.0.2.1", "2001:db8::1")
			if _, err := client.Dial(t.Context(), "tcp", "hub.example:80"); !errors.Is(err, syscall.ECONNREFUSED) {
				t.Errorf("with no route to %s, Dial returned %v", unrouted, err)
			}
		})
	}
}

func TestProxyHandshake(t *testing.T) {
	for name, c := range map[string]struct {
		scheme   string
		script   []string
		expected error
	}{
		"SOCKS":           {"socks5", []string{"\x05\x00", "\x05\x00\x00\x01\x00\x00\x00\x00\x00\x00"}, nil},
		"SOCKS rejection": {"socks5", []string{"\x05\xff"}, ProxyHandshakeFailed},
		"no response":     {"http", nil, ProxyHandshakeFailed},
		"not HTTP":        {"http", []string{"SSH-2.0\r\n"}, ProxyHandshakeFailed},
		"no CONNECT":      {"http", []string{"HTTP/1.1 501 Not Implemented\r\n\r\n"}, ProxyRejected},
	} {
		synctest.Test(t, func(t *testing.T) {
			client := NewClient(Config{Proxy: &url.URL{Scheme: c.scheme, Host: "proxy.example"}, Dial: dialScript(c.script...)})
			conn, err := client.Dial(t.Context(), "tcp", "hub.example:80")
			if err == nil {
				conn.Close()
			}
			if !errors.Is(err, c.expected) {
				t.Errorf("%s: Dial returned %v, expected %v", name, err, c.expected)
			}
		})
	}
}

func TestFindProxyParsesCredentials(t *testing.T) {
	t.Setenv("NO_PROXY", "")
	t.Setenv("no_proxy", "")
	for text, expected := range map[string]string{
		"http://user:p%40ss%25@proxy.example:3128": "http://user:p%40ss%25@proxy.example:3128",
		"http://user:p@ss#word@proxy.example:3128": "http://user:p%40ss%23word@proxy.example:3128",
		"socks5://user:1234/a?b@proxy.example":     "socks5://user:1234%2Fa%3Fb@proxy.example",
		`DOMAIN\user:100%@proxy.example:3128`:      "http://DOMAIN%5Cuser:100%25@proxy.example:3128",
		"http://proxy.example:3128 ":               "http://proxy.example:3128",
	} {
		t.Setenv("http_proxy", text)
		t.Setenv("HTTP_PROXY", text)
		if actual := FindProxy(&url.URL{Scheme: "http", Host: "hub.example"}); actual == nil || actual.String() != expected {
			t.Errorf("FindProxy returned %v for %q, expected %s", actual, text, expected)
		}
	}
}

func FuzzEscapeCredentials(f *testing.F) {
	f.Add("p@ss#w/rd%")
	f.Fuzz(func(t *testing.T, password string) {
		parsed, err := url.Parse(escapeCredentials("http://user:" + password + "@proxy.example:3128"))
		if err != nil || parsed.Host != "proxy.example:3128" {
			t.Errorf("password %q: parsed %v, %v", password, parsed, err)
		}
	})
}

// A proxy without TLS may wait for the end of a request line.
func TestProxyTLSHandshakeTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := NewClient(Config{Proxy: &url.URL{Scheme: "https", Host: "proxy.example"}, Dial: dialScript()})
		start := time.Now()
		_, err := client.Dial(t.Context(), "tcp", "hub.example:80")
		if elapsed := time.Since(start); !errors.Is(err, ProxyHandshakeFailed) || elapsed != connectTimeout {
			t.Errorf("Dial returned %v after %v, expected a handshake failure after %v", err, elapsed, connectTimeout)
		}
	})
}

func TestPageAfterTLSUpgradeIsNotCaptivePortal(t *testing.T) {
	target := test.Must(url.Parse("http://hub.example/info"))
	for pageURL, expected := range map[string]error{
		"https://hub.example/": nil, "https://portal.example/": CaptivePortal,
	} {
		response := Response{Response: &http.Response{
			StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"text/html"}},
			Request: test.Must(http.NewRequest(http.MethodGet, pageURL, nil)),
		}}
		if err := NewClient(Config{}).DiagnoseResponse(t.Context(), target, response); !errors.Is(err, expected) {
			t.Errorf("a page at %s is diagnosed as %v, expected %v", pageURL, err, expected)
		}
	}
}
