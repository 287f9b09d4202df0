package worldlink

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/partylinkd/partylinkd/internal/httpdial"
	"github.com/partylinkd/partylinkd/internal/wlproto"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/diag"
)

const maxAnswerBytes = wlproto.MaxRooms * (wire.MaxFrameSize + 128) // a full list

var errCabinetPort = errors.New("reserved for cabinets")

// ParseURL reads a lobby's URL as people write it. A bare host gets http:// and
// the usual port.
func ParseURL(text string) (*url.URL, error) {
	text = strings.TrimSpace(text)
	bare := !strings.Contains(text, "://")
	if bare {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil, diag.New(BadLobbyURL, nil)
	}
	if bare && u.Port() == "" {
		u.Host = net.JoinHostPort(u.Hostname(), strconv.Itoa(LobbyPort))
	}
	return u, nil
}

// A DialFunc opens a connection as [net.Dialer.DialContext] does.
type DialFunc func(ctx context.Context, network, address string) (net.Conn, error)

// A server is the way to one lobby and its relay.
type server struct {
	lobby *url.URL
	// clients has the direct client, and then one for the environment's proxy, if any.
	clients []*httpdial.Client
	route   atomic.Pointer[route] // of the latest relay connection
}

// A route is how the lobby is reached. The relay is reached by the same client, because a
// hub lets nobody else post for a cab that has posted from its relay connection's address.
type route struct {
	client *httpdial.Client
	// lobby is the URL after redirects, which would turn a POST into a GET.
	lobby *url.URL
}

func newServer(lobby *url.URL, dial DialFunc) *server {
	config := httpdial.Config{Dial: dial, CheckAddress: rejectCabinetPort, FollowRedirects: true, KeepAlive: true}
	s := &server{lobby: lobby, clients: []*httpdial.Client{httpdial.NewClient(config)}}
	config.Proxy = httpdial.FindProxy(lobby)
	if dial == nil && config.Proxy != nil {
		s.clients = append(s.clients, httpdial.NewClient(config))
	}
	s.route.Store(&route{s.clients[0], lobby})
	return s
}

// rejectCabinetPort keeps a server, which names its relay and may redirect, from aiming
// the client at a cabinet. A stray connection ends a cabinet's party.
func rejectCabinetPort(address string) error {
	_, digits, _ := net.SplitHostPort(address)
	port, _ := strconv.ParseUint(digits, 10, 16)
	if uint16(port) == wire.PartyPort || uint16(port) == wire.SettingPort {
		return fmt.Errorf("dial port %d: %w", port, errCabinetPort)
	}
	return nil
}

// String leaves out the path, which may be the name of an unlisted lobby.
func (s *server) String() string { return s.lobby.Scheme + "://" + s.lobby.Host }

func (s *server) closeIdleConnections() {
	for _, client := range s.clients {
		client.HTTP.CloseIdleConnections()
	}
}

// request returns the status and body of a response.
func (s *server) request(ctx context.Context, method, path string, body []byte) (int, []byte, error) {
	response, err := s.route.Load().sendRequest(ctx, method, path, body)
	if err != nil {
		return 0, nil, err
	}
	return response.StatusCode, response.Content, nil
}

func (s *server) get(ctx context.Context, path string) ([]byte, error) {
	response, err := s.route.Load().sendRequest(ctx, http.MethodGet, path, nil)
	if err != nil {
		return nil, err
	}
	return response.Content, checkStatus(path, response)
}

func (r *route) sendRequest(ctx context.Context, method, path string, body []byte) (httpdial.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, r.lobby.JoinPath(path).String(), bytes.NewReader(body))
	if err != nil {
		return httpdial.Response{}, err
	}
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := r.client.Do(request, maxAnswerBytes)
	switch {
	case err != nil:
		return response, fmt.Errorf("%s %s: %w", method, path, err)
	case response.IsTruncated:
		return response, fmt.Errorf("%s %s: response exceeds %d bytes", method, path, maxAnswerBytes)
	}
	return response, nil
}

func checkStatus(path string, response httpdial.Response) error {
	switch response.StatusCode {
	case http.StatusOK, http.StatusNoContent:
		return nil
	case http.StatusForbidden:
		return fmt.Errorf("GET %s: status %d, %.80q", path, response.StatusCode, bytes.TrimSpace(response.Content))
	}
	return fmt.Errorf("GET %s: status %d", path, response.StatusCode)
}

// dialRelay connects to the lobby's relay, directly or through the proxy. It starts with the
// client that connected last, since the other may take a whole DNS timeout to fail. If both
// fail it returns the proxy's error, unless the lobby responded without the proxy.
func (s *server) dialRelay(ctx context.Context) (net.Conn, error) {
	s.closeIdleConnections() // they may date from before a change of address
	errs := make([]error, len(s.clients))
	firstIndex := slices.Index(s.clients, s.route.Load().client)
	for offset := range s.clients {
		index := (firstIndex + offset) % len(s.clients)
		candidate := &route{s.clients[index], s.lobby}
		conn, err := candidate.dialRelay(ctx)
		if err == nil {
			s.route.Store(candidate)
			return conn, nil
		}
		errs[index] = err
	}
	if directErr := errs[0]; errors.Is(directErr, RelayUnreachable) || errors.Is(directErr, NotALobby) {
		return nil, directErr
	}
	return nil, errs[len(errs)-1]
}

// dialRelay requests the relay's address and connects to it. It updates r.lobby after a redirect.
func (r *route) dialRelay(ctx context.Context) (net.Conn, error) {
	response, err := r.sendRequest(ctx, http.MethodGet, wlproto.PathInfo, nil)
	if err != nil {
		return nil, cmp.Or[error](r.client.Diagnose(ctx, r.lobby, err), diag.Wrap(LobbyUnreachable, err, nil))
	}
	info, err := parseInfo(response)
	if err != nil {
		return nil, cmp.Or(r.client.DiagnoseResponse(ctx, r.lobby.JoinPath(wlproto.PathInfo), response), err)
	}
	host := cmp.Or(strings.Trim(info.RelayHost, "[]"), r.lobby.Hostname())
	if final := response.Request; final.Response != nil && strings.HasSuffix(final.URL.Path, wlproto.PathInfo) {
		r.lobby = final.URL.JoinPath("..")
	}
	conn, err := r.client.Dial(ctx, "tcp", net.JoinHostPort(host, strconv.Itoa(int(info.RelayPort))))
	if errors.Is(err, httpdial.ProxyRejected) {
		return nil, err
	}
	if err != nil {
		return nil, diag.Wrap(RelayUnreachable, err, nil)
	}
	return conn, nil
}

func parseInfo(response httpdial.Response) (info wlproto.Info, err error) {
	notALobby := diag.New(NotALobby, diag.Fields{"status": response.StatusCode})
	if response.StatusCode == http.StatusBadRequest || response.StatusCode == http.StatusNotFound {
		return info, notALobby
	}
	if err := checkStatus(wlproto.PathInfo, response); err != nil {
		return info, err
	}
	err = json.Unmarshal(response.Content, &info)
	if err != nil || info.RelayPort == 0 || len(info.RelayHost) > 255 {
		return info, notALobby
	}
	return info, nil
}
