package hub

import (
	"bytes"
	"context"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"github.com/partylinkd/partylinkd/internal/status/web"
	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/wire/lan"
)

// A lobbyListener passes the connections that are within the limits to the lobby's HTTP server.
type lobbyListener struct {
	net.Listener
	hub      *Hub
	ctx      context.Context
	cancel   context.CancelFunc
	admitted chan net.Conn
}

// startLobby serves the lobby's requests in group.
func (h *Hub) startLobby(group *task.Group) {
	server := web.NewServer(h.lobbyHandler())
	server.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		return context.WithValue(ctx, connKey{}, conn)
	}
	l := &lobbyListener{Listener: h.config.Lobby, hub: h, admitted: make(chan net.Conn)}
	l.ctx, l.cancel = context.WithCancel(group.Context())
	group.Go(func(ctx context.Context) error { return h.acceptAll(ctx, l.Listener, l.admit) })
	group.Go(func(ctx context.Context) error { return web.Serve(ctx, server, l) })
}

func (l *lobbyListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.admitted:
		return conn, nil
	case <-l.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (l *lobbyListener) Close() error {
	l.cancel()
	return nil
}

// admit passes conn to Accept, or closes it if it exceeds a limit.
func (l *lobbyListener) admit(conn net.Conn) {
	h := l.hub
	c := &lobbyConn{Conn: conn, admission: h.admission}
	if peer := lan.AddrPort(conn.RemoteAddr()).Addr(); !proxies(h.config.Proxies).trust(peer) {
		c.counted = originOf(peer)
	}
	retry(func() bool { return !h.admission.uses(acceptShare) })  // new ones wait in the system's backlog
	c.unwatch = context.AfterFunc(l.ctx, func() { conn.Close() }) // the server does not close a hijacked one
	if err := h.admission.enter(lobbyService, c.counted); err != nil {
		h.countRejection(c.counted, err)
		c.Close()
		return
	}
	select {
	case l.admitted <- c:
	case <-l.ctx.Done():
		c.Close()
	}
}

type connKey struct{}

// A lobbyConn is a connection to the lobby. It counts against the limits until it is closed.
type lobbyConn struct {
	net.Conn
	admission *admission
	counted   netip.Addr // the origin under which the admission counts it
	unwatch   func() bool
	closeOnce sync.Once
	polledAt  time.Time

	writeMu sync.Mutex
	buffer  *bytes.Buffer // collects the writes during writeResponse
}

func connOf(r request) *lobbyConn { return r.Context().Value(connKey{}).(*lobbyConn) }

// maxBufferedBody is the longest body that is worth copying to save a system call.
const maxBufferedBody = 32 << 10

var responseBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// writeResponse sends body with its header in one system call, since writes are most
// of what a poll costs. The bytes and their order are the same however and whenever
// the server writes them.
func (c *lobbyConn) writeResponse(w http.ResponseWriter, body []byte) {
	if len(body) > maxBufferedBody {
		w.Write(body)
		return
	}
	c.writeMu.Lock()
	c.buffer = responseBuffers.Get().(*bytes.Buffer)
	c.writeMu.Unlock()

	w.Write(body)
	http.NewResponseController(w).Flush()

	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	if _, err := c.buffer.WriteTo(c.Conn); err != nil {
		c.Conn.Close()
	}
	c.buffer.Reset()
	responseBuffers.Put(c.buffer)
	c.buffer = nil
}

func (c *lobbyConn) Write(p []byte) (int, error) {
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	if c.buffer != nil {
		return c.buffer.Write(p)
	}
	return c.Conn.Write(p)
}

// CloseWrite preserves the half-close of the wrapped TCP connection.
func (c *lobbyConn) CloseWrite() error { return lan.CloseWrite(c.Conn) }

func (c *lobbyConn) Close() error {
	c.closeOnce.Do(func() {
		c.unwatch()
		c.admission.leave(lobbyService, c.counted)
	})
	return c.Conn.Close()
}
