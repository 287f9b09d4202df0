// Package forward asks the home router to forward the link's UDP port, by
// NAT-PMP or UPnP. It speaks to the default gateway alone, and only from the
// address that faces it.
package forward

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"time"

	"github.com/libp2p/go-netroute"
	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/wire/diag"
)

const (
	// lease is how long a forward outlasts a crash.
	lease = 10 * time.Minute
	// renewInterval is far shorter, because a router forgets its forwards when it
	// restarts, and may get another address then.
	renewInterval = time.Minute
	minInterval   = 5 * time.Second
	// retryInterval suits a machine that boots before its router.
	retryInterval = 15 * time.Second
	// pmpTimeout bounds one NAT-PMP exchange, and upnpTimeout a UPnP search or request.
	// The first is short, since UPnP waits for it.
	pmpTimeout, upnpTimeout = 2 * time.Second, 10 * time.Second
)

// A route is this machine's way to the internet.
type route struct {
	local   netip.AddrPort // where the link listens
	gateway netip.Addr     // not valid on a point-to-point link
}

// A grant is a forward that the router has agreed to.
type grant struct {
	// outside has no valid address if the router will not tell one.
	outside netip.AddrPort
	lease   time.Duration
}

// errNoRoute means that the way to a router is missing, or could not be looked up.
var errNoRoute = errors.New("no default route")

// errNoGateway means that the default route has no router, as on a PPPoE link or a VPN.
var errNoGateway = errors.New("the default route has no gateway")

// errNotPublic is the refusal of a router that has no public address. The grant
// that comes with it has the address that the router does have, if it tells.
var errNotPublic = errors.New("the router refused")

// refused returns the outcome of a request that a router at addr turned down.
func refused(addr netip.Addr, err error) (grant, error) {
	if !isPublic(addr) {
		err = errNotPublic
	}
	return grant{outside: netip.AddrPortFrom(addr, 0)}, err
}

// isPublic reports whether other sites could reach an address.
func isPublic(addr netip.Addr) bool {
	return addr.IsGlobalUnicast() && !addr.IsPrivate() && !isCarriers(addr)
}

// isCarriers reports whether a provider gives addr to routers behind its own NAT:
// it is in the shared space of RFC 6598, or that of DS-Lite.
func isCarriers(addr netip.Addr) bool {
	return netip.MustParsePrefix("100.64.0.0/10").Contains(addr) || netip.MustParsePrefix("192.0.0.0/29").Contains(addr)
}

// A router is the gateway as one protocol reaches it.
type router interface {
	// request makes or renews the forward, on the given outside port if it can. With
	// an error, the grant has a port only if the router may have made the forward regardless.
	// previous, if valid, is a former address of this host, whose forward may be replaced.
	request(ctx context.Context, port uint16, previous netip.AddrPort) (grant, error)
	// release removes the forward, unless the port belongs to another host by now.
	release(ctx context.Context, port uint16) error
}

// A protocol is a way to ask for a forward.
type protocol struct {
	name string
	open func(context.Context, route) (router, error)
}

// A Forwarder keeps one port forwarded.
type Forwarder struct {
	log         zerolog.Logger
	diagnostics *diag.Set // holds the last outcome
	findRoute   func() (route, error)
	protocols   []protocol

	// The rest belongs to Run.
	route    route
	router   router // the last that may hold a forward, or nil
	protocol string
	port     uint16 // outside; kept, so that the other sites' --peer stays right
	// previous is the destination of a forward that could not be released when the route changed.
	previous netip.AddrPort
}

// New returns a forwarder to the address at which the link listens.
func New(listen netip.AddrPort, log zerolog.Logger) (*Forwarder, error) {
	addr := listen.Addr().Unmap()
	if !addr.IsUnspecified() && (!addr.Is4() || addr.IsLoopback()) {
		return nil, diag.New(InvalidListenAddress, diag.Fields{"address": addr, "port": listen.Port()})
	}
	return &Forwarder{
		log: log, diagnostics: diag.NewSet(log), port: listen.Port(),
		findRoute: func() (route, error) { return defaultRoute(netip.AddrPortFrom(addr, listen.Port())) },
		protocols: []protocol{{"NAT-PMP", openPMP}, {"UPnP", openUPnP}}, // the quicker first
	}, nil
}

func defaultRoute(listen netip.AddrPort) (route, error) {
	// Only the routing table is asked about this address, which no network uses.
	anywhere := net.IPv4(192, 0, 2, 1)
	table, err := netroute.New()
	if err != nil {
		return route{}, fmt.Errorf("read the routing table: %w", err)
	}
	_, gatewayIP, sourceIP, err := table.Route(anywhere)
	if err != nil {
		return route{}, errors.New("this machine has no IPv4 route to the internet")
	}
	gateway, _ := netip.AddrFromSlice(gatewayIP.To4())
	if gateway.IsUnspecified() {
		gateway = netip.Addr{}
	}
	source, _ := netip.AddrFromSlice(sourceIP.To4())
	if listen.Addr().IsUnspecified() {
		listen = netip.AddrPortFrom(source, listen.Port())
	}
	return route{listen, gateway}, nil
}

// Run keeps the port forwarded until ctx ends, and then gives it back. It logs
// what goes wrong and tries again, since the link may work all the same.
func (f *Forwarder) Run(ctx context.Context) error {
	for {
		granted, err := f.refresh(ctx)
		wait := min(max(granted.lease/2, minInterval), renewInterval)
		if err != nil {
			wait = retryInterval
		}
		if ctx.Err() == nil {
			f.report(granted, err)
		}
		if !task.Sleep(ctx, wait) {
			f.release(ctx)
			return nil
		}
	}
}

// refresh renews the forward, or else looks for a router that grants one.
func (f *Forwarder) refresh(ctx context.Context) (grant, error) {
	current, err := f.findRoute()
	if err != nil {
		return grant{}, fmt.Errorf("%w: %w", errNoRoute, err)
	}
	if current != f.route {
		if err := f.release(ctx); err != nil {
			f.previous = f.route.local
		}
		f.route = current
	}
	if !f.route.gateway.IsValid() {
		return grant{}, errNoGateway
	}
	if f.router != nil {
		granted, err := f.request(ctx, f.router, f.protocol)
		if err == nil {
			return granted, nil
		}
	}
	var failures []string
	for _, p := range f.protocols {
		var granted grant
		r, err := p.open(ctx, f.route)
		if err == nil {
			granted, err = f.request(ctx, r, p.name)
		}
		_, isRejected := err.(faultCode)
		if err == nil || err == errNotPublic || isRejected {
			return granted, err
		}
		failures = append(failures, p.name+": "+err.Error())
	}
	return grant{}, fmt.Errorf("router %v: %s", f.route.gateway, strings.Join(failures, "; "))
}

// request records every forward that r may have made, so that release removes it.
func (f *Forwarder) request(ctx context.Context, r router, protocolName string) (grant, error) {
	if ctx.Err() != nil {
		return grant{}, ctx.Err()
	}
	granted, err := r.request(ctx, f.port, f.previous)
	if err == nil {
		f.previous = netip.AddrPort{}
	}
	port := granted.outside.Port()
	if port == 0 {
		return granted, err
	}
	if f.router != nil && f.router != r && f.port != port {
		f.release(ctx)
	}
	f.router, f.protocol, f.port = r, protocolName, port
	return granted, err
}

// release removes the forward, if any. It has logged the error that it returns.
func (f *Forwarder) release(ctx context.Context) error {
	if f.router == nil {
		return nil
	}
	err := f.router.release(context.WithoutCancel(ctx), f.port)
	if err != nil {
		f.log.Warn().Err(err).Uint16("port", f.port).Msg("the router did not take the forwarded port back")
	} else {
		f.log.Info().Uint16("port", f.port).Msg("gave the forwarded port back to the router")
	}
	f.router = nil
	f.diagnostics.Replace(nil)
	return err
}
