package tunnel

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/partylinkd/partylinkd/internal/netaddr"
	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/wire/diag"
)

// The minimum interval between the starts of two dials.
const (
	minRetryInterval      = 500 * time.Millisecond
	idleRetryInterval     = 3 * time.Second // once no link can be waiting
	rejectedRetryInterval = 5 * time.Second
)

// chooseRetryInterval takes the result of the last dial, and the time of the last connection.
func chooseRetryInterval(err error, connectedAt time.Time) time.Duration {
	switch {
	case findRejection(err) != nil:
		return rejectedRetryInterval
	case isRedundantPath(err) || time.Since(connectedAt) > MaxOutage:
		return idleRetryInterval
	}
	return minRetryInterval
}

// A peer is a site that is dialled by its address.
type peer struct {
	name   string
	target *netaddr.Target

	mu            sync.Mutex
	remote        identity         // of the last connection
	problem       *diag.Diagnostic // of the last dial
	probed        netip.AddrPort   // the address of the last failed dial
	responseCount int              // of probes to that address
	respondedAt   time.Time        // of the last probe response, or the end of the last connection
}

func (p *peer) change(edit func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	edit()
}

func (p *peer) last() (remote identity, problem *diag.Diagnostic) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.remote, p.problem
}

func (p *peer) handleProbeResponse(from netip.AddrPort) {
	p.change(func() {
		if from == p.probed {
			p.responseCount++
			p.respondedAt = time.Now()
		}
	})
}

func (e *Endpoint) addPeers(config Config) error {
	for _, given := range config.Peers {
		address, err := netaddr.Parse(given, DefaultPort)
		if err != nil {
			return diag.Wrap(InvalidPeer, err, nil)
		}
		if !slices.ContainsFunc(e.peers, func(p *peer) bool { return p.name == address.String() }) {
			e.peers = append(e.peers, &peer{name: address.String(), target: netaddr.NewTarget(address, config.Lookup)})
		}
	}
	return nil
}

func (e *Endpoint) maintainPeerPath(ctx context.Context, p *peer) error {
	reporter := failureReporter{diagnostics: diag.NewSet(e.log.With().Str("site", p.name).Logger())}
	p.change(func() { p.respondedAt = time.Now() })
	for hasResponded, connectedAt := false, time.Now(); ; {
		started := time.Now()
		addr, err := p.target.Next(ctx, hasResponded)
		resolved := err == nil
		hasResponded = false
		if resolved {
			hasResponded, err = e.dialPeer(ctx, p, addr)
		}
		var problem *diag.Diagnostic
		switch {
		case ctx.Err() != nil:
			return nil
		case findRejection(err) != nil:
			problem = toDiagnostic(findRejection(err), p.name)
			e.drops.AddQuietly(problem)
			reporter.diagnostics.RaiseFor(problem, diagnosticTTL)
		case hasResponded:
			connectedAt = time.Now()
			reporter.report(nil)
		case resolved:
			err = e.diagnoseDial(p, addr, err)
			problem = toDiagnostic(cmp.Or(p.target.CheckWildcard(ctx), err), p.name)
			reporter.report(problem)
		default:
			problem = toDiagnostic(err, p.name)
			reporter.report(problem)
		}
		p.change(func() { p.problem = problem })
		if !task.Sleep(ctx, chooseRetryInterval(err, connectedAt)-time.Since(started)) {
			return nil
		}
	}
}

// dialPeer makes one connection and serves it to its end.
func (e *Endpoint) dialPeer(ctx context.Context, p *peer, addr netip.AddrPort) (hasResponded bool, err error) {
	source := e.retainPeerSocket(p)
	defer source.release()
	conn, err := source.transport.Dial(ctx, net.UDPAddrFromAddrPort(addr), e.tls, quicConfig())
	if err != nil {
		return false, err
	}
	p.change(func() { p.remote, p.probed, p.responseCount = readRemoteIdentity(conn), netip.AddrPort{}, 0 })
	defer p.change(func() { p.respondedAt = time.Now() })
	return true, e.serve(conn, origin{kind: Direct})
}

// diagnoseDial classifies err, the failure of a dial to addr. It sends a probe, whose
// response distinguishes a path that drops large packets from one that drops all.
func (e *Endpoint) diagnoseDial(p *peer, addr netip.AddrPort, err error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.probed != addr {
		p.probed, p.responseCount = addr, 0
	}
	sendErr := e.prober.sendRequest(e.outgoing.Socket, addr)
	switch {
	case sendErr != nil:
		return diag.Wrap(PeerSendFailed, sendErr, diag.Fields{"address": addr})
	case !isTimeout(err):
		return diag.Wrap(DialFailed, err, diag.Fields{"address": addr})
	case p.responseCount >= 2:
		return diag.New(PeerMTU, diag.Fields{"address": addr, "min_mtu": minMTU})
	}
	return diag.New(PeerTimeout, diag.Fields{"address": addr, "port": addr.Port()})
}
