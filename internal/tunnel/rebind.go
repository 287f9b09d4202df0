package tunnel

import (
	"context"
	"time"

	"github.com/partylinkd/partylinkd/internal/task"
)

const (
	// rebindTimeout is how long a peer, a hub or a probed site may be unresponsive before it
	// gets a new source port. Retries from one port refresh the state that NATs and firewalls
	// hold for it, even if that is stale, as it is after a router's public address changes.
	// Other peers, hubs and established paths keep their sockets.
	rebindTimeout = 5 * time.Second
	// The interval between a link's alternate ports quadruples up to maxRebindInterval,
	// because some pairs of NATs never allow a direct path.
	maxRebindInterval = 5 * time.Minute
)

// retainPeerSocket returns the socket for one dial of p. The caller must release it.
// Probes always leave from the outgoing socket, and a response restores its use: two
// listeners that dial each other through NATs can connect on no other port.
func (e *Endpoint) retainPeerSocket(p *peer) *socket {
	p.mu.Lock()
	idleTime := time.Since(p.respondedAt)
	p.mu.Unlock()
	if idleTime >= rebindTimeout {
		if s, err := e.openSocket(":0", nil); err == nil {
			return s
		}
	}
	e.outgoing.retain()
	return e.outgoing
}

// An acceptingSocket is a socket on a new port that accepts direct paths, as any must
// whose address other sites probe.
type acceptingSocket struct {
	*socket
	// stopAccepting closes the socket after its last connection.
	stopAccepting context.CancelFunc
}

// openAcceptingSocket returns nil on failure, which leaves the caller on its current port.
func (e *Endpoint) openAcceptingSocket() *acceptingSocket {
	s, err := e.openSocket(":0", nil)
	if err != nil {
		e.log.Debug().Err(err).Msg("cannot open a new source port")
		return nil
	}
	l, err := e.newListener(s.transport, directOrigin)
	if err != nil {
		e.log.Debug().Err(err).Msg("cannot accept on a new source port")
		s.release()
		return nil
	}
	ctx, cancel := context.WithCancel(context.Background())
	e.socketTasks.Go(func() {
		defer s.release()
		defer l.Close()
		for {
			conn, err := l.Accept(ctx)
			if err != nil {
				return // if the socket has failed, its owner times out and opens another
			}
			s.retain()
			e.socketTasks.Go(func() {
				defer s.release()
				e.serve(conn, origin{kind: Direct})
			})
		}
	})
	return &acceptingSocket{s, cancel}
}

// selectHubSocket returns the socket for one attempt to register at h.
func (e *Endpoint) selectHubSocket(h *hub, respondedAt time.Time) *socket {
	if time.Since(respondedAt) >= rebindTimeout {
		if s := e.openAcceptingSocket(); s != nil {
			h.replaceSocket(s)
		}
	}
	if s := h.socket.Load(); s != nil {
		return s.socket
	}
	return e.outgoing
}

func (h *hub) replaceSocket(s *acceptingSocket) {
	previous := h.socket.Swap(s)
	if previous != nil {
		previous.stopAccepting()
	}
}

// An alternatePort is the new source port of one link's search for a direct path. The
// state on a direct route can be stale while the hub still responds.
type alternatePort struct {
	endpoint *Endpoint
	link     *Link
	socket   *acceptingSocket // nil until the search has lasted rebindTimeout
	interval time.Duration
	deadline time.Time // for the next socket; zero while there is no search
}

// update replaces the socket at each deadline of a search, and closes it afterwards.
func (a *alternatePort) update(isSearching bool) {
	now := time.Now()
	switch {
	case !isSearching:
		a.deadline = time.Time{}
		a.replaceSocket(nil)
	case a.deadline.IsZero():
		a.interval, a.deadline = rebindTimeout, now.Add(rebindTimeout)
	case task.Expired(a.deadline, now):
		a.interval = min(4*a.interval, maxRebindInterval)
		a.deadline = now.Add(a.interval)
		a.replaceSocket(a.endpoint.openAcceptingSocket())
	}
}

// replaceSocket sends the port of s, which may be nil, to the remote site.
func (a *alternatePort) replaceSocket(s *acceptingSocket) {
	if s == a.socket {
		return
	}
	if a.socket != nil {
		a.socket.stopAccepting()
	}
	var port uint16
	if s != nil {
		port = s.Addr().Port()
	}
	a.socket = s
	a.link.alternatePort.Store(uint32(port))
	a.endpoint.updatePeerInfo()
}
