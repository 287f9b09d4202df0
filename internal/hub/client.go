package hub

import (
	"bytes"
	"errors"
	"net"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/partylinkd/partylinkd/internal/wlproto"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/drops"
	"github.com/partylinkd/partylinkd/wire/lan"
)

// A client is one connection to the relay, and the game behind it.
type client struct {
	hub    *Hub
	conn   net.Conn
	socket socket
	outbox outbox

	// Set at the start. A limiter is nil if the limits are lifted.
	since                                time.Time
	lines, unsolicited, strangers, posts *rate.Limiter

	// Guarded by hub.mu.
	partial      []byte // the start of a line whose end has not arrived
	earlyLines   int
	silence      *time.Timer
	counted      netip.Addr // the origin under which the admission counts this connection
	viaProxy     bool       // a PROXY line may still come
	peer, origin netip.Addr
	keychip      wlproto.Keychip // empty until the start line
	addr         wlproto.Address
	name         string // of its players, once it has hosted or asked to join
	heardAt      time.Time
	cause        error // why the client was evicted
	streams      []*stream
	guestIDs     userIDs // from its requests to join
	host         host
	// maxLineLength rises once the client takes part in a room of four. readsFour is
	// set once it has itself shown that it has the mod for such rooms.
	maxLineLength int
	readsFour     bool
	// unlistedLobby is the lobby of its latest room or party, unless that is the public one.
	unlistedLobby string
	// lastEnded is its latest stream to end, and neverAsked says that its latest
	// as a guest had no request to join.
	lastEnded  uint32
	neverAsked bool
	// successor is a new connection that waits to replace this one, its predecessor.
	successor, predecessor *client
}

// admit starts serving a new relay connection, or turns it away.
func (h *Hub) admit(conn net.Conn) {
	peer, now, limiter := lan.AddrPort(conn.RemoteAddr()).Addr(), time.Now(), h.admission.limiter
	c := &client{
		hub: h, conn: conn, socket: h.poller.socket(conn), since: now, heardAt: now, maxLineLength: wlproto.MaxLineLength,
		peer: peer, origin: originOf(peer), viaProxy: proxies(h.config.Proxies).trust(peer),
		lines: limiter(lineRate, lineBurst), unsolicited: limiter(unsolicitedRate, unsolicitedBurst),
		strangers: limiter(strangerRate, strangerBurst), posts: limiter(postRate, postBurst),
	}
	key := wlproto.NewPseudonymKey()
	c.guestIDs.key, c.host.ids.key = key, key
	if !c.viaProxy {
		c.counted = c.origin
	}
	h.lock()
	defer h.unlock()
	h.conns[c], c.silence = struct{}{}, time.AfterFunc(startTimeout, c.checkSilence)
	err := c.enter()
	if err == nil {
		err = c.socket.startReading(c, &h.workers)
	}
	if err != nil {
		h.evict(c, err)
	}
}

// enter applies the limits and bans of the client's address.
func (c *client) enter() error {
	if err := c.hub.admission.enter(relayService, c.counted); err != nil {
		return err
	}
	if !c.viaProxy && c.hub.config.Bans.Has(c.peer) {
		return wlproto.ErrBanned
	}
	_, err := c.hub.admission.request(relayService, c.counted, 0)
	return err
}

// checkSilence runs when the client's time may be up. Moving the timer only then
// saves a change for every line.
func (c *client) checkSilence() {
	h := c.hub
	h.lock()
	defer h.unlock()
	switch left := silenceTimeout - h.now.Sub(c.heardAt); {
	case c.predecessor != nil:
		c.checkTakeover()
	case c.keychip == "":
		h.evict(c, wlproto.ErrMissingStartLine)
	case left <= 0:
		h.evict(c, wlproto.ErrClientIdleTimeout)
	case c.cause == nil:
		c.silence.Reset(left)
	}
}

// fail evicts a client whose connection has ended.
func (c *client) fail(err error) {
	c.hub.lock()
	defer c.hub.unlock()
	c.hub.evict(c, err)
}

// evict takes c out of the relay and the lobby, and has its connection closed.
// The first cause wins. The caller has called lock.
func (h *Hub) evict(c *client, cause error) {
	if c.cause != nil {
		return
	}
	c.cause = cause
	c.silence.Stop()
	delete(h.conns, c)
	if h.clients[c.addr] == c {
		delete(h.clients, c.addr)
		h.addRecentClient(c)
	}
	h.setLobby(c, publicLobby)
	h.admission.leave(relayService, c.counted)
	h.closeRoom(c)
	isBanned := cause == wlproto.ErrBanned
	for _, s := range slices.Clone(c.streams) {
		switch {
		case h.stopped:
			h.endStream(s, wlproto.ErrHubStopping)
		case isBanned && s.host.client == c:
			h.endStream(s, wlproto.ErrHostBanned)
		case isBanned:
			h.endStream(s, wlproto.ErrGuestBanned)
		case s.host.client == c:
			h.endStream(s, wlproto.ErrHostDisconnected)
		default:
			h.endStream(s, wlproto.ErrGuestDisconnected)
		}
	}
	c.resolveTakeover()
	h.workers.Go(func() { c.close(cause) })
}

// close logs only what the hub refused. A connection that merely ends, with a
// reset or without, is a game that quit or a health check.
func (c *client) close(cause error) {
	_, isReason := errors.AsType[drops.Reason](cause)
	_, isFault := errors.AsType[wire.Fault](cause)
	if isReason || isFault {
		c.hub.countRejection(c.peer, cause)
		if c.keychip == "" || cause == wlproto.ErrBanned {
			c.writeClose(cause)
		}
	}
	c.socket.stopReading()
	c.conn.Close()
}

// writeClose sends an evicted client a close with no stream, unless another
// goroutine is in the middle of a write to it.
func (c *client) writeClose(cause error) {
	c.outbox.add(wlproto.Line{Command: wlproto.CmdClose, Data: []byte(wlproto.FormatReason(cause))}.Append(nil), nil)
	c.writeRest(c.outbox.next(nil), 0)
}

// consume relays all the lines of one read, with one write for each receiver. It
// reports whether the client is still there.
func (c *client) consume(data []byte) bool {
	h := c.hub
	h.lock()
	defer h.unlock()
	for c.cause == nil && len(data) > 0 {
		var err error
		if end := bytes.IndexByte(data, '\n') + 1; end == 0 {
			err, data = c.keepPartial(data), nil
		} else {
			text := data[:end]
			if data = data[end:]; c.partial != nil {
				text, c.partial = append(c.partial, text...), nil
			}
			err = c.handle(text)
		}
		if err != nil {
			h.evict(c, err)
		}
	}
	return c.cause == nil
}

func (c *client) keepPartial(data []byte) error {
	if len(c.partial)+len(data) >= c.maxLineLength {
		return wlproto.ErrLongLine
	}
	c.partial = append(c.partial, data...)
	return nil
}

// handle acts on one line. An error ends the client. Like all that it calls, it
// needs hub.mu.
func (c *client) handle(text []byte) error {
	if !allow(c.lines, c.hub.now) {
		return wlproto.ErrLineRateLimit
	}
	if c.keychip == "" {
		if skip, err := c.beforeStart(text); skip || err != nil {
			return err
		}
	}
	line, err := wlproto.ParseLineUpTo(text, c.maxLineLength)
	if err != nil {
		return err
	}
	c.heardAt = c.hub.now
	var frame wire.Frame
	switch {
	case line.Command == wlproto.CmdStart:
		return c.start(wlproto.Keychip(line.Data))
	case c.keychip == "":
		return nil // InStoreLink sends what it had queued for its last connection
	case line.Command == wlproto.CmdSend:
		frame, err = line.Frame(c.hub.scratch[:0])
		if err != nil && c.maySendLargeFrame(&line) {
			frame, err = line.FrameFour()
		}
		if err != nil {
			return err
		}
	}
	if err := c.route(&line, frame); err != nil {
		c.hub.drops.Add(c.peer, err)
	}
	return nil
}

// beforeStart takes the lines that may come ahead of the start line and are not
// WorldLink's. At the first line it settles whose connection a trusted peer has
// made, and applies that address's limits.
func (c *client) beforeStart(text []byte) (skip bool, err error) {
	isProxyLine := bytes.HasPrefix(text, []byte(proxyLinePrefix))
	switch c.earlyLines++; {
	case c.earlyLines > maxEarlyLines+1:
		return true, wlproto.ErrMissingStartLine
	case string(text) == proxyVersion2Line:
		return true, errProxyVersion2
	case isProxyLine && !c.viaProxy:
		if c.earlyLines == 1 { // a later one is the client's own
			c.hub.reportUntrustedProxy(c.conn)
		}
		return true, errProxyUntrusted
	case isProxyLine:
		addr, err := parseProxyLine(string(text))
		if err != nil {
			return true, err
		}
		if addr.IsValid() {
			c.peer, c.origin = addr.Unmap(), originOf(addr)
		}
	}
	if c.viaProxy {
		c.hub.admission.leave(relayService, c.counted)
		c.viaProxy, c.counted = false, c.origin
		err = c.enter()
	}
	return isProxyLine || len(bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff")))) == 0, err
}
