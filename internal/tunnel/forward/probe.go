package forward

import (
	"context"
	"net/netip"
)

// Request asks for the forward once, in place of [Forwarder.Run], and returns the public
// address at which other sites reach the port. Its error is one of the outcomes. The
// forward lasts until its lease expires, or until [Forwarder.Release].
func (f *Forwarder) Request(ctx context.Context) (netip.AddrPort, error) {
	granted, err := f.refresh(ctx)
	outcome := classifyOutcome(f.route.local, granted.outside, err)
	switch outcome.Kind {
	case Granted:
		return granted.outside, nil
	case NotNeeded:
		return f.route.local, nil
	}
	return netip.AddrPort{}, outcome
}

// Release removes the forward that [Forwarder.Request] made, if any.
func (f *Forwarder) Release(ctx context.Context) { f.release(ctx) }

// FindPublicAddr returns the source address of this host's IPv4 default route, and
// whether it is public, so that no forward is needed. It sends nothing.
func FindPublicAddr() (netip.Addr, bool) {
	current, err := defaultRoute(netip.AddrPortFrom(netip.IPv4Unspecified(), 0))
	return current.local.Addr(), err == nil && isPublic(current.local.Addr())
}
