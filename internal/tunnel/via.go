package tunnel

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/internal/netaddr"
	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/internal/tunnel/rendezvous"
	"github.com/partylinkd/partylinkd/wire/diag"
)

const (
	// hubListingTTL is how long a hub may list a site that has terminated.
	hubListingTTL = 12 * time.Second
	// maxDialling is twice the routes that a hub lists at once. It bounds the
	// handshakes that a hub can cause by listing sites that do not exist.
	maxDialling = 4 * MaxSites
)

// A hub is this site's registration at one rendezvous. QUIC runs over it as over any
// socket, so the server sees no more than a router does.
type hub struct {
	*rendezvous.Client
	name      string
	transport *quic.Transport
	changed   task.Signal
	problem   atomic.Pointer[diag.Diagnostic] // nil while every listed site has a link
	socket    atomic.Pointer[acceptingSocket] // nil while the endpoint's outgoing socket is used

	mu       sync.Mutex
	dialling []rendezvous.Route // each has a goroutine
}

func (e *Endpoint) addHubs(config Config) error {
	for _, given := range config.Via {
		where, err := rendezvous.ParseHub(given)
		if err != nil {
			return diag.Wrap(InvalidHub, err, nil)
		}
		if slices.ContainsFunc(e.hubs, func(h *hub) bool { return h.name == where.String() }) {
			continue
		}
		h := &hub{name: where.String(), changed: task.NewSignal()}
		h.Client = rendezvous.NewClient(rendezvous.ClientConfig{
			Hub: where, Key: ed25519.NewKeyFromSeed(config.Secret.derive("rendezvous key")), Site: uint64(e.self.ID),
			Lookup: config.Lookup, Dial: config.Dial,
			SelectSocket: func(respondedAt time.Time) *netaddr.Socket { return e.selectHubSocket(h, respondedAt).Socket },
			Changed: func() {
				h.changed.Notify()
				e.changed.Notify()
			},
		})
		h.problem.Store(&diag.Diagnostic{Kind: rendezvous.ErrStarting, Subject: h.name, Minor: true})
		h.transport = e.newTransport(h.Conn())
		e.transports = append(e.transports, h.transport)
		e.hubs = append(e.hubs, h)
	}
	return nil
}

func (h *hub) isBanning() bool { return errors.Is(h.State().Problem, rendezvous.ErrBanned) }

func (h *hub) lists(route rendezvous.Route) bool { return slices.Contains(h.State().Routes, route) }

// startDialling reports whether a route is new, and there is capacity for it.
func (h *hub) startDialling(route rendezvous.Route) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.dialling) == maxDialling || slices.Contains(h.dialling, route) {
		return false
	}
	h.dialling = append(h.dialling, route)
	return true
}

func (h *hub) stopDialling(route rendezvous.Route) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.dialling = slices.DeleteFunc(h.dialling, func(other rendezvous.Route) bool { return other == route })
	h.changed.Notify() // it may be listed again by now
}

// origin describes a path that the remote site dialled. That site decides when the
// path is no longer required.
func (h *hub) origin(addr net.Addr) origin {
	route := addr.(rendezvous.Route)
	from := origin{kind: Relay, hub: h.name, via: h}
	if route.Local == rendezvous.WebSocket {
		from.kind = WebSocket
	}
	if route.Remote.Protocol != route.Local {
		from.hub += fmt.Sprintf(" (far site by %v)", route.Remote.Protocol)
	}
	return from
}

// dialListedSites dials the sites that the hub lists. Of each pair, the lower ID dials.
func (e *Endpoint) dialListedSites(ctx context.Context, h *hub) error {
	log := e.log.With().Str("hub", h.name).Logger()
	report := hubReport{name: h.name, log: log, wasLinked: true, reporter: failureReporter{diagnostics: diag.NewSet(log)}}
	for {
		state, allLinked := h.State(), true
		for _, route := range state.Routes {
			remote := InstanceID(route.Remote.Site)
			allLinked = allLinked && e.link(remote) != nil
			if e.self.ID < remote && h.startDialling(route) {
				e.tasks.Go(func() { e.maintainRelayedPath(ctx, h, route) })
			}
		}
		var again <-chan time.Time
		problem := report.update(state, allLinked, e.findRelayedRejection())
		h.problem.Store(problem)
		if problem != nil || !allLinked {
			again = time.After(time.Second)
		}
		select {
		case <-h.changed:
		case <-again:
		case <-ctx.Done():
			return nil
		}
	}
}

// A hubReport logs how a hub stands.
type hubReport struct {
	name      string
	log       zerolog.Logger
	last      rendezvous.State
	linkedAt  time.Time // when every listed site last had a link
	wasLinked bool
	reporter  failureReporter
}

// update returns why the hub yields no link to other sites, or nil. rejection, which may
// be nil, is that of a recent relayed handshake.
func (r *hubReport) update(state rendezvous.State, allLinked bool, rejection error) (problem *diag.Diagnostic) {
	if state.Problem == nil && (state.UDP != r.last.UDP || state.WebSocket != r.last.WebSocket) {
		r.log.Info().Bool("udp", state.UDP).Bool("websocket", state.WebSocket).Msg("joined the rendezvous")
	}
	if allLinked || r.wasLinked {
		r.linkedAt = time.Now()
	}
	r.wasLinked = allLinked
	r.last = state
	switch {
	case state.Problem != nil:
		problem = toDiagnostic(state.Problem, r.name)
		problem.Minor = problem.Kind == rendezvous.ErrStarting
	case len(state.Routes) == 0:
		problem = &diag.Diagnostic{Kind: NoOtherSite, Subject: r.name, Minor: true}
	case !allLinked && rejection != nil:
		r.reporter.report(nil) // the endpoint has logged it
		return toDiagnostic(rejection, r.name)
	case time.Since(r.linkedAt) > hubListingTTL:
		problem = &diag.Diagnostic{Kind: RelayTimeout, Subject: r.name, Fields: diag.Fields{"min_mtu": minMTU}}
	}
	r.reporter.report(problem)
	return problem
}

// maintainRelayedPath keeps a path on a route for as long as the hub lists that.
func (e *Endpoint) maintainRelayedPath(ctx context.Context, h *hub, route rendezvous.Route) {
	defer h.stopDialling(route)
	from := h.origin(route)
	from.checkRequired = func() bool { return h.lists(route) }
	for connectedAt := time.Now(); from.checkRequired(); {
		started := time.Now()
		conn, err := h.transport.Dial(ctx, route, e.tls, quicConfig())
		if err == nil {
			err = e.serve(conn, from)
			connectedAt = time.Now()
		}
		if rejection := findRejection(err); rejection != nil {
			e.reportHandshakeFailure(netip.Addr{}, rejection)
		}
		if !task.Sleep(ctx, chooseRetryInterval(err, connectedAt)-time.Since(started)) {
			return
		}
	}
}
