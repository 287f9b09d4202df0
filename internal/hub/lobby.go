package hub

import (
	"cmp"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/partylinkd/partylinkd/internal/status/web"
	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/internal/wlproto"
	"github.com/partylinkd/partylinkd/wire/drops"
	"github.com/partylinkd/partylinkd/wire/lan"
)

const (
	unlistedPrefix = "/r/"
	pathRooms      = "/rooms.json"
	pathRendezvous = "/rendezvous"
)

// A request is an HTTP request to one lobby.
type request struct {
	*http.Request
	lobby  string
	client netip.Addr
}

type endpoint struct {
	method string
	serve  func(http.ResponseWriter, request)
}

// lobbyHandler routes by itself because the mod appends paths to its URL as
// text, and a ServeMux would answer a doubled slash with a redirect.
func (h *Hub) lobbyHandler() http.Handler {
	page := newRoomsPage()
	endpoints := map[string]endpoint{
		wlproto.PathInfo:   {http.MethodGet, h.serveInfo},
		wlproto.PathList:   {http.MethodGet, h.charged(h.serveList)},
		wlproto.PathOnline: {http.MethodGet, h.charged(h.serveOnline)},
		wlproto.PathStart:  {http.MethodPost, h.servePost(h.startWhenConnected)},
		wlproto.PathFinish: {http.MethodPost, h.servePost(h.finishRecruit)},
		pathRooms:          {http.MethodGet, h.charged(h.serveRooms)},
		"/": {http.MethodGet, h.charged(func(w http.ResponseWriter, r request) {
			if strings.HasSuffix(r.URL.Path, "/") {
				page.ServeHTTP(w, r.Request)
				return
			}
			// Relative, since a proxy may have taken a prefix off the path.
			w.Header().Set("Location", "./"+url.PathEscape(r.lobby)+"/")
			w.WriteHeader(http.StatusFound)
		})},
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h.requests.Add(1)
		w.Header().Set("Access-Control-Allow-Origin", "*")
		if h.admission.uses(keepAliveShare) {
			w.Header().Set("Connection", "close")
		}
		h.checkForwardingHeaders(r)
		lobbyName, rest := splitPath(r.URL.Path)
		req := request{r, lobbyName, proxies(h.config.Proxies).client(r)}
		switch e, found := endpoints[rest]; {
		case h.config.Bans.Has(req.client):
			h.refuseRequest(w, req, wlproto.ErrBanned)
		case !found && h.config.Rendezvous != nil && strings.HasPrefix(rest+"/", pathRendezvous+"/"):
			h.charged(h.serveRendezvous)(w, req)
		case !found:
			const text = "No such page. A lobby is at / or at /r/NAME, with a name of up to %d bytes."
			http.Error(w, fmt.Sprintf(text, maxLobbyName), http.StatusNotFound)
		case r.Method == e.method || r.Method == http.MethodHead && e.method == http.MethodGet:
			e.serve(w, req)
		case r.Method == http.MethodOptions:
			w.Header().Set("Access-Control-Allow-Headers", "*")
			w.WriteHeader(http.StatusNoContent)
		default:
			w.Header().Set("Allow", e.method)
			http.Error(w, "Use "+e.method+".", http.StatusMethodNotAllowed)
		}
	})
}

// splitPath returns the lobby that a path names, and the path within it.
func splitPath(full string) (lobbyName, rest string) {
	full = path.Clean(full)
	named, ok := strings.CutPrefix(full, unlistedPrefix)
	lobbyName, _, _ = strings.Cut(named, "/")
	if !ok || len(lobbyName) > maxLobbyName {
		return publicLobby, full
	}
	return lobbyName, cmp.Or(named[len(lobbyName):], "/")
}

// charge holds a poll to the rate of its origin. A game that keeps its connection
// and its own pace pays nothing, so no neighbour behind its NAT can slow it.
func (h *Hub) charge(r request) error {
	conn, now := connOf(r), time.Now()
	ownConn := r.client == peerOf(r.Request).Unmap() // and not a proxy's
	free := ownConn && !conn.polledAt.IsZero() && now.Sub(conn.polledAt) >= freePollInterval
	if conn.polledAt = now; free {
		return nil
	}
	delay, err := h.admission.request(lobbyService, originOf(r.client), maxRequestDelay)
	if delay > 0 {
		task.Sleep(r.Context(), delay)
		conn.polledAt = time.Now()
	}
	return err
}

// charged wraps an endpoint that anyone may call in a loop. The others are left
// out so that no such loop can hold them up: a game asks for /info only once, and
// a post is charged to the client that it speaks for.
func (h *Hub) charged(serve func(http.ResponseWriter, request)) func(http.ResponseWriter, request) {
	return func(w http.ResponseWriter, r request) {
		if err := h.charge(r); err != nil {
			h.refuseRequest(w, r, err)
			return
		}
		serve(w, r)
	}
}

func (h *Hub) serveRendezvous(w http.ResponseWriter, r request) {
	inner := r.Clone(r.Context())
	_, inner.URL.Path = splitPath(r.URL.Path)
	inner.RemoteAddr = netip.AddrPortFrom(r.client, 0).String()
	h.config.Rendezvous.ServeHTTP(w, inner)
}

func (h *Hub) serveInfo(w http.ResponseWriter, r request) {
	h.mu.Lock()
	h.recordInfoRequest(r.Request)
	h.mu.Unlock()
	host, forwarded := r.Host, r.Header.Get("X-Forwarded-Host")
	if forwarded != "" && proxies(h.config.Proxies).trust(peerOf(r.Request)) {
		host, _, _ = strings.Cut(forwarded, ",")
	}
	if local, ok := r.Context().Value(http.LocalAddrContextKey).(net.Addr); ok && host == "" {
		host = local.String()
	}
	web.WriteJSON(w, wlproto.Info{
		RelayHost: cmp.Or(h.config.Advertise.RelayHost, (&url.URL{Host: host}).Hostname()),
		RelayPort: cmp.Or(h.config.Advertise.RelayPort, lan.AddrPort(h.config.Relay.Addr()).Port()),
	})
}

func (h *Hub) serveOnline(w http.ResponseWriter, r request) {
	h.mu.Lock()
	online := wlproto.Online{TotalUsers: h.countOnline(r.lobby), ActiveRecruits: len(h.roomsOf(r.lobby))}
	h.mu.Unlock()
	web.WriteJSON(w, online)
}

func (h *Hub) servePost(apply func(post) error) func(http.ResponseWriter, request) {
	return func(w http.ResponseWriter, r request) {
		p, err := h.readPost(w, r)
		if err == nil {
			err = apply(p)
		}
		if err != nil {
			h.refuseRequest(w, r, err)
		}
	}
}

func (h *Hub) readPost(w http.ResponseWriter, r request) (post, error) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxPostBytes))
	if err != nil {
		return post{}, wlproto.ErrBadPostBody
	}
	p := post{lobby: r.lobby, origin: originOf(r.client)}
	p.recruit, p.keychip, err = wlproto.ParseRecruit(body)
	return p, err
}

// startWhenConnected allows for a game's first post overtaking its start line.
func (h *Hub) startWhenConnected(p post) (err error) {
	retry(func() bool {
		err = h.startRecruit(p)
		return err != wlproto.ErrRecruitWithoutRelay
	})
	return err
}

// retry waits up to half a second for something that is due any moment.
func retry(succeeds func() bool) {
	for tries := 0; !succeeds() && tries < 50; tries++ {
		time.Sleep(10 * time.Millisecond)
	}
}

// refuseRequest answers with the status of err, and counts it.
func (h *Hub) refuseRequest(w http.ResponseWriter, r request, err error) {
	status := http.StatusBadRequest
	switch err {
	case errNoRoom:
		http.Error(w, err.Error(), http.StatusNotFound)
		return
	case wlproto.ErrRequestRateLimit, wlproto.ErrRoomLimit:
		status = http.StatusTooManyRequests
	case wlproto.ErrBadPostBody:
		status = http.StatusRequestEntityTooLarge
	case wlproto.ErrRecruitWithoutRelay, wlproto.ErrRecruitAddressMismatch, wlproto.ErrBanned:
		status = http.StatusForbidden
	}
	text := err.Error() // of a bad recruit, which names the member
	if _, isReason := err.(drops.Reason); isReason {
		text = wlproto.FormatReason(err)
	}
	http.Error(w, text, status)
	h.countRejection(r.client, err)
}
