package tunnel

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/wire"
)

const (
	// The interval between rounds of probes doubles from the minimum to the maximum, which
	// keeps the NAT mapping that the remote site's probes need.
	minProbeInterval, maxProbeInterval = 100 * time.Millisecond, 15 * time.Second
	// followerDelay is how long the site with the higher id lets the other dial.
	// Behind some NATs only one of the two receives responses.
	followerDelay = 500 * time.Millisecond
	// addressPollInterval is the time between two reads of this host's addresses.
	addressPollInterval = 2 * time.Second
)

// A flow is a local socket and a remote address.
type flow struct {
	socket *socket
	remote netip.AddrPort
}

// publicAddresses returns where the hubs see this site. A NAT may keep the outgoing
// socket's port, which is the only guess where a hub is not reached from that socket.
func (e *Endpoint) publicAddresses() (all []netip.AddrPort) {
	var observed, guessed []netip.AddrPort
	for _, h := range e.hubs {
		observed = append(observed, h.State().Seen...)
	}
	for _, addr := range observed {
		guessed = append(guessed, netip.AddrPortFrom(addr.Addr(), e.outgoing.Addr().Port()))
	}
	for _, addr := range slices.Concat(observed, guessed) {
		if addr.IsValid() && addr.Port() != 0 && len(all) < maxAddresses && !slices.Contains(all, addr) {
			all = append(all, addr)
		}
	}
	return all
}

// localAddresses returns the outgoing socket's addresses on this host. Each IP family
// gets half of maxAddresses, and public addresses precede private ones.
func (e *Endpoint) localAddresses() (all []netip.AddrPort) {
	if e.localAddrs == nil {
		return nil
	}
	addrs, countByFamily := e.localAddrs(), make(map[int]int)
	for _, isPrivate := range []bool{false, true} {
		for _, addr := range addrs {
			if addr.IsPrivate() == isPrivate && countByFamily[addr.BitLen()] < maxAddresses/2 {
				countByFamily[addr.BitLen()]++
				all = append(all, netip.AddrPortFrom(addr, e.outgoing.Addr().Port()))
			}
		}
	}
	return all
}

// watchLocalAddresses signals e.changed when this host gains or loses an address.
func (e *Endpoint) watchLocalAddresses(ctx context.Context) error {
	var previous []netip.AddrPort
	task.Every(ctx, addressPollInterval, func() {
		if current := e.localAddresses(); !slices.Equal(current, previous) {
			previous = current
			e.changed.Notify()
		}
	})
	return nil
}

// allLoopback is true for a site on the same host as its hub. Such sites do not exchange
// the host's other addresses.
func allLoopback(addrs []netip.AddrPort) bool {
	return !slices.ContainsFunc(addrs, func(addr netip.AddrPort) bool { return !addr.Addr().IsLoopback() })
}

// selectCandidates returns the remote site's addresses to probe. Its private
// addresses are candidates only if both sites have the same public address.
func selectCandidates(local, remote peerInfo) (all []netip.AddrPort) {
	isSameNAT := slices.ContainsFunc(remote.Public, func(a netip.AddrPort) bool {
		return slices.ContainsFunc(local.Public, func(b netip.AddrPort) bool { return a.Addr() == b.Addr() })
	})
	public := slices.Clone(remote.Public)
	for _, addr := range remote.Public {
		public = append(public, netip.AddrPortFrom(addr.Addr(), remote.AlternatePort))
	}
	for i, addr := range slices.Concat(public, remote.Local) {
		ip, isLocal := addr.Addr().Unmap(), i >= len(public)
		usable := ip.IsGlobalUnicast() || ip.IsLoopback() && isSameNAT && allLoopback(local.Public)
		switch addr := netip.AddrPortFrom(ip.WithZone(""), addr.Port()); {
		case !usable || addr.Port() == 0 || wire.IsGamePort(addr.Port()):
		case isLocal && ip.IsPrivate() && !isSameNAT:
		case !slices.Contains(all, addr):
			all = append(all, addr)
		}
	}
	return all
}

// maintainDirectPath looks for a direct path whenever a link from a hub lacks one.
// Both sites probe, which opens each one's NAT to the other.
func (e *Endpoint) maintainDirectPath(l *Link) {
	timer := task.NewTimer()
	defer timer.Stop()
	alternate := alternatePort{endpoint: e, link: l}
	defer alternate.replaceSocket(nil)
	var probed []netip.AddrPort
	var advertised peerInfo
	var deadline time.Time
	for interval := minProbeInterval; ; {
		addrs, respondedFlow := l.takeProbeState()
		if respondedFlow.socket != nil {
			e.dialDirect(l, respondedFlow)
			continue
		}
		alternate.update(len(addrs) > 0)
		if local, _, _ := l.peerInfos(); !slices.Equal(addrs, probed) || !local.hasAddressesOf(advertised) {
			probed, advertised = addrs, local
			interval, deadline = minProbeInterval, time.Now().Add(l.peerInfoDelay())
		}
		if len(addrs) > 0 {
			if task.Expired(deadline, time.Now()) {
				e.sendProbes(addrs, alternate.socket)
				deadline, interval = time.Now().Add(interval), min(2*interval, maxProbeInterval)
			}
			timer.Set(task.Earliest(deadline, alternate.deadline))
		}
		select {
		case <-l.probeNeeded:
		case <-timer.C():
		case <-l.Done():
			return
		}
	}
}

// sendProbes probes addrs from each socket whose address the remote site may have.
func (e *Endpoint) sendProbes(addrs []netip.AddrPort, alternate *acceptingSocket) {
	sources := []*socket{e.outgoing}
	if alternate != nil {
		sources = append(sources, alternate.socket)
	}
	for _, h := range e.hubs {
		if s := h.socket.Load(); s != nil && h.State().UDP {
			sources = append(sources, s.socket)
		}
	}
	for _, source := range sources {
		for _, addr := range addrs {
			e.prober.sendRequest(source.Socket, addr) // a guess may well have no route
		}
	}
}

// dialDirect returns when the path is attached, or has failed.
func (e *Endpoint) dialDirect(l *Link, to flow) {
	if e.self.ID > l.remote.ID {
		task.Sleep(l.ctx, followerDelay+4*l.BestRoundTrip())
		if addrs, _ := l.takeProbeState(); len(addrs) == 0 {
			return
		}
	}
	isOpen := to.socket.retain()
	if !isOpen {
		return
	}
	conn, err := to.socket.transport.Dial(l.ctx, net.UDPAddrFromAddrPort(to.remote), e.tls, quicConfig())
	if err != nil {
		to.socket.release()
		return
	}
	serving, ended := context.WithCancel(l.ctx)
	e.tasks.Go(func() {
		defer ended()
		defer to.socket.release()
		e.serve(conn, origin{kind: Direct})
	})
	for addrs, _ := l.takeProbeState(); len(addrs) > 0 && serving.Err() == nil; addrs, _ = l.takeProbeState() {
		select {
		case <-l.probeNeeded:
		case <-serving.Done():
		}
	}
}
