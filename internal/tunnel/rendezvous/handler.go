package rendezvous

import (
	"context"
	"encoding/json/v2"
	"net/http"
	"net/netip"
	"time"

	"github.com/coder/websocket"

	"github.com/partylinkd/partylinkd/internal/netaddr"
)

const (
	// urlPath is where the rendezvous is, below a hub's URL.
	urlPath = "rendezvous"

	maxWebSockets           = 1024
	webSocketsPerSubscriber = 2 * MaxSites
)

// An info is the answer to a plain GET.
type info struct {
	Format  int    `json:"format"`
	UDPHost string `json:"udp_host,omitempty"` // if it is not the URL's
	UDPPort uint16 `json:"udp_port"`
}

// ServeHTTP serves the rendezvous on a hub's URL: a plain GET tells the UDP port,
// and a WebSocket carries the same packets as that port. The request's RemoteAddr
// must be the client's, not a proxy's. WebSockets end with [Server.Run].
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Upgrade") != "" {
		client, _ := netip.ParseAddrPort(r.RemoteAddr)
		s.serveWebSocket(w, r, client.Addr().Unmap())
		return
	}
	response := info{format, s.config.UDPHost, s.Addr().Port()}
	if bound := s.Addr().Addr(); response.UDPHost == "" && bound.IsGlobalUnicast() && !bound.IsPrivate() {
		response.UDPHost = bound.String()
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	json.MarshalWrite(w, response)
}

// A webSocket is the server's end of one.
type webSocket struct {
	sendQueue
	expiry *time.Timer // closes it, unless it is registered
	ticket ticket      // of its registration; guarded by the server's lock
}

func (w *webSocket) renew(t ticket) {
	w.ticket = t
	w.expiry.Reset(registrationTTL)
}

func (s *Server) serveWebSocket(w http.ResponseWriter, r *http.Request, client netip.Addr) {
	ctx, cancel := context.WithCancel(s.open)
	defer cancel()
	socket := &webSocket{sendQueue: newSendQueue(), expiry: time.AfterFunc(registrationTTL, cancel)}
	defer socket.expiry.Stop()
	from := source{addr: netip.AddrPortFrom(client, 0), socket: socket}
	if !s.admit(from) {
		s.drops.Add(client, dropWebSockets)
		http.Error(w, string(dropWebSockets), http.StatusServiceUnavailable)
		return
	}
	defer s.forget(from)
	conn, err := websocket.Accept(w, r, nil)
	if err != nil {
		return // Accept has answered
	}
	exchange(ctx, conn, socket.sendQueue, func(packet []byte) {
		if err := s.handle(packet, from); err != nil {
			s.drops.Add(client, err)
			if err == dropMalformed || err == dropSignature || err == dropBanned {
				cancel()
			}
		}
	})
}

func (s *Server) admit(from source) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	subscriber, held := netaddr.Subscriber(from.addr.Addr()), 0
	for _, other := range s.webSockets {
		if other == subscriber {
			held++
		}
	}
	if len(s.webSockets) >= maxWebSockets || s.limited && held >= webSocketsPerSubscriber {
		return false
	}
	s.webSockets[from.socket] = subscriber
	return true
}

func (s *Server) forget(from source) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.webSockets, from.socket)
	s.leave(from.socket.ticket, from)
}
