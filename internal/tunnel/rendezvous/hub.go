package rendezvous

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/coder/websocket"

	"github.com/partylinkd/partylinkd/internal/httpdial"
	"github.com/partylinkd/partylinkd/internal/netaddr"
	"github.com/partylinkd/partylinkd/internal/wlproto"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/diag"
)

const maxInfoSize = 1 << 10

// lobbyPathSuffix matches the name of an unlisted lobby, on which the rendezvous does not depend.
var lobbyPathSuffix = regexp.MustCompile(`/r/[^/]+$`)

// A Hub says where a rendezvous is: at a URL, or at a UDP address alone.
type Hub struct {
	url *url.URL
	udp netaddr.Address
}

// ParseHub reads a hub's URL, or the HOST or HOST:PORT of its rendezvous.
func ParseHub(text string) (Hub, error) {
	if !strings.Contains(text, "://") {
		udp, err := netaddr.Parse(text, DefaultPort)
		return Hub{udp: udp}, err
	}
	// The error does not quote the URL, which may hold a password or a lobby's name.
	u, err := url.Parse(strings.TrimSpace(text))
	if err == nil {
		u.Scheme = strings.Replace(u.Scheme, "ws", "http", 1)
	}
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return Hub{}, diag.New(ErrInvalidURL, nil)
	}
	if u.Path = strings.TrimRight(u.Path, "/"); !strings.HasSuffix(u.Path, "/"+urlPath) {
		u = u.JoinPath(urlPath)
	}
	return Hub{url: u}, nil
}

// String leaves out a URL's path, which may name an unlisted lobby.
func (h Hub) String() string {
	if h.url == nil {
		return h.udp.String()
	}
	return h.url.Scheme + "://" + h.url.Host
}

// A Dial opens a TCP connection as [net.Dialer.DialContext] does.
type Dial = httpdial.DialFunc

// newHTTPClients returns the client for the hub's URL and, if that uses a proxy, one that
// does so without CONNECT. They follow no redirect, by which an untrusted hub could aim a
// connection at a cabinet.
func (h Hub) newHTTPClients(dial Dial) (client, forwarder *httpdial.Client) {
	config := httpdial.Config{Dial: dial}
	if dial == nil && h.url != nil {
		config.Proxy = httpdial.FindProxy(h.url)
	}
	if config.Proxy != nil {
		forwarder = httpdial.NewClient(httpdial.Config{Proxy: config.Proxy, ForwardRequests: true})
	}
	return httpdial.NewClient(config), forwarder
}

// requestUDPAddress requests the address of the UDP port from the hub's URL.
func (h Hub) requestUDPAddress(ctx context.Context, client *httpdial.Client) (udp netaddr.Address, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, h.url.String(), nil)
	if err != nil {
		return udp, err
	}
	response, err := client.Do(request, maxInfoSize)
	if err != nil {
		return udp, cmp.Or[error](client.Diagnose(ctx, h.url, err), diag.Wrap(ErrUnreachable, err, nil))
	}
	var hubInfo info
	err = json.Unmarshal(response.Content, &hubInfo)
	switch {
	case response.StatusCode != http.StatusOK || err != nil:
		return udp, cmp.Or(client.DiagnoseResponse(ctx, h.url, response), h.classifyResponse(response))
	case hubInfo.Format != format:
		return udp, ErrVersionMismatch
	}
	return hubInfo.udpAddress(h.url.Hostname())
}

// classifyResponse returns the error for a response that holds no [info].
func (h Hub) classifyResponse(response httpdial.Response) error {
	switch location, _ := response.Location(); {
	case location != nil && response.StatusCode/100 == 3:
		return diag.New(ErrRedirected, diag.Fields{"location": h.formatRedirect(location)})
	case response.StatusCode == http.StatusForbidden &&
		wlproto.ParseReason(strings.TrimSpace(string(response.Content))) == wlproto.ErrBanned:
		return ErrBanned // a proxy's own 403 has another body
	case response.StatusCode == http.StatusNotFound, response.StatusCode == http.StatusOK:
		return ErrNotOffered
	}
	return diag.New(ErrHTTPStatus, diag.Fields{"status": response.StatusCode})
}

// formatRedirect returns the hub URL that a redirect to location implies. It keeps the
// path, except for a lobby's name. If location drops the path, it has the request's.
func (h Hub) formatRedirect(location *url.URL) string {
	path, hasPath := strings.CutSuffix(strings.TrimRight(location.EscapedPath(), "/"), "/"+urlPath)
	if !hasPath {
		path = strings.TrimSuffix("/"+strings.TrimPrefix(h.url.EscapedPath(), "/"), "/"+urlPath)
	}
	return Hub{url: location}.String() + lobbyPathSuffix.ReplaceAllString(path, "")
}

func (i info) udpAddress(urlHost string) (netaddr.Address, error) {
	if i.UDPHost == "" {
		i.UDPHost = urlHost
	}
	udp, err := netaddr.Parse(netaddr.Address{Host: i.UDPHost, Port: i.UDPPort}.String(), 0)
	if err != nil || wire.IsGamePort(udp.Port) {
		return udp, ErrInvalidUDPAddress
	}
	return udp, nil
}

func (h Hub) openWebSocket(ctx context.Context, client *httpdial.Client) (*websocket.Conn, error) {
	requestCtx, cancel := client.WithTimeouts(ctx)
	defer cancel()
	conn, response, err := websocket.Dial(requestCtx, h.url.String(), &websocket.DialOptions{HTTPClient: client.HTTP})
	switch {
	case err == nil:
		return conn, nil
	case response == nil:
		err = withoutURL(err)
		return nil, cmp.Or[error](client.Diagnose(ctx, h.url, err), diag.Wrap(ErrWebSocketFailed, err, nil))
	case response.StatusCode == http.StatusServiceUnavailable:
		return nil, ErrFull
	}
	return nil, diag.New(ErrWebSocketRejected, diag.Fields{"status": response.StatusCode})
}

func withoutURL(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}
