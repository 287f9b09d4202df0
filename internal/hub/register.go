package hub

import (
	"fmt"

	"github.com/partylinkd/partylinkd/internal/wlproto"
)

// Anyone can derive a keychip from an address in the lobby, and neighbours behind a
// NAT share an origin. So a new connection replaces a registered one only after that
// has closed or stopped its heartbeats.
//
// A mod redials without delay, often before the hub has seen its old connection end.
// A connection from the same origin therefore waits for the outcome. Rejecting it at
// once would start a redial loop that exhausts the rate limit of the whole origin.
//
// The functions of this file need Hub.mu.

var (
	greeting = wlproto.Line{Command: wlproto.CmdStart, Data: []byte(wlproto.Greeting)}.Append(nil)

	errTakenByKeychip    = fmt.Errorf("%w by another keychip", wlproto.ErrAddressInUse)
	errTakenByConnection = fmt.Errorf("%w by a connection that still sends heartbeats", wlproto.ErrAddressInUse)
)

// start handles a start line: it registers c, rejects it, or makes it the successor
// of the connection that has its keychip.
func (c *client) start(keychip wlproto.Keychip) error {
	h, addr := c.hub, keychip.Address()
	old := h.clients[addr]
	switch {
	case keychip == "" || len(keychip) > maxKeychip || addr == 0 || c.keychip != "" && c.keychip != keychip:
		return wlproto.ErrBadKeychip
	case c.predecessor != nil:
		return nil
	case old == nil || old == c:
		c.register(keychip)
		return nil
	case old.keychip != keychip:
		return errTakenByKeychip
	case old.origin != c.origin && h.now.Sub(old.heardAt) < takeoverIdleTimeout:
		return errTakenByConnection
	}
	if old.successor != nil {
		h.evict(old.successor, wlproto.ErrConnectionReplaced)
	}
	old.successor, c.predecessor = c, old
	c.checkTakeover()
	return nil
}

func (c *client) register(keychip wlproto.Keychip) {
	c.keychip, c.addr = keychip, keychip.Address()
	c.hub.clients[c.addr] = c
	c.hub.recordRelayReached()
	c.hub.deliver(c, greeting)
}

// checkTakeover evicts c's predecessor if it is idle, or c if the predecessor is
// alive. Otherwise it schedules the next check.
func (c *client) checkTakeover() {
	h, old := c.hub, c.predecessor
	remaining := redialIdleTimeout - h.now.Sub(old.heardAt)
	switch {
	case remaining <= 0:
		h.evict(old, wlproto.ErrConnectionReplaced)
	case old.heardAt.Sub(c.since) > inFlightTimeout:
		h.evict(c, errTakenByConnection)
	default:
		c.silence.Reset(remaining)
	}
}

// resolveTakeover ends the takeover that the evicted client c was part of, if any.
func (c *client) resolveTakeover() {
	if c.predecessor != nil {
		c.predecessor.successor = nil
	}
	if c.successor != nil {
		c.successor.predecessor = nil
		c.successor.register(c.keychip)
	}
	c.successor, c.predecessor = nil, nil
}
