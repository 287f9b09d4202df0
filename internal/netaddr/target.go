package netaddr

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/partylinkd/partylinkd/wire/diag"
)

// A Lookup is shaped like [net.Resolver.LookupNetIP].
type Lookup func(ctx context.Context, network, host string) ([]netip.Addr, error)

const (
	// LookupTimeout bounds one lookup. A resolver waits 5 s for each name server that
	// is down, and does so again for each search domain.
	LookupTimeout = 30 * time.Second
	// refreshTimeout is how long a caller waits for a lookup when addresses are cached.
	// A lookup hangs during an outage, and must not delay the attempt after it.
	refreshTimeout = 300 * time.Millisecond
)

// A Target yields the addresses to try for one host. It serves one goroutine.
type Target struct {
	address Address
	lookup  Lookup
	cached  []netip.Addr // sorted; replaced, never modified
	last    netip.Addr
	pending <-chan lookupResult // nil unless a lookup is in progress

	// The state of [Target.CheckWildcard].
	checked      []netip.Addr // the value of cached that was checked
	pendingCheck <-chan lookupResult
	isWildcard   bool
}

type lookupResult struct {
	addrs []netip.Addr
	err   error
}

// NewTarget returns a Target that resolves with lookup, or the system if nil.
func NewTarget(address Address, lookup Lookup) *Target {
	if lookup == nil {
		lookup = net.DefaultResolver.LookupNetIP
	}
	return &Target{address: address, lookup: lookup}
}

// Next calls [Target.Resolve], and returns the addresses in turn. With stay, it
// returns the previous one while the name still has it.
func (t *Target) Next(ctx context.Context, stay bool) (netip.AddrPort, error) {
	addrs, err := t.Resolve(ctx)
	if err != nil {
		return netip.AddrPort{}, err
	}
	if index := slices.Index(addrs, t.last); index < 0 || !stay {
		t.last = addrs[(index+1)%len(addrs)]
	}
	addr := netip.AddrPortFrom(t.last, t.address.Port)
	if mayBeCabinet(addr) {
		return netip.AddrPort{}, diag.New(GamePort, diag.Fields{"address": addr})
	}
	return addr, nil
}

// FindOtherFamily returns a cached address whose IP family differs from that of the
// last result of [Target.Next].
func (t *Target) FindOtherFamily() (addr netip.AddrPort, found bool) {
	for _, ip := range t.cached {
		addr = netip.AddrPortFrom(ip, t.address.Port)
		if ip.Is4() != t.last.Is4() && !mayBeCabinet(addr) {
			return addr, true
		}
	}
	return netip.AddrPort{}, false
}

// Resolve looks the host up and returns its addresses, IPv4 first. If the lookup
// fails or is slow, it returns the cached ones. The caller must not modify them.
func (t *Target) Resolve(ctx context.Context) ([]netip.Addr, error) {
	if ip, err := netip.ParseAddr(t.address.Host); err == nil {
		return []netip.Addr{ip.Unmap()}, nil
	}
	err := t.refreshCache(ctx)
	if len(t.cached) > 0 {
		return t.cached, nil
	}
	kind := ResolveFailed
	if dnsErr, ok := errors.AsType[*net.DNSError](err); ok && !dnsErr.IsNotFound {
		kind = DNSUnavailable
	} else if err == nil {
		kind = DNSBlocked
	}
	return nil, diag.Wrap(kind, err, diag.Fields{"host": t.address.Host})
}

// refreshCache updates t.cached. A slow lookup continues, and a later call collects it.
func (t *Target) refreshCache(ctx context.Context) error {
	if t.pending == nil {
		t.pending = t.startLookup(ctx, t.address.Host)
	}
	var timeout <-chan time.Time
	if len(t.cached) > 0 {
		timeout = time.After(refreshTimeout)
	}
	select {
	case <-timeout:
		return context.DeadlineExceeded
	case result := <-t.pending:
		t.pending = nil
		if result.err == nil {
			t.cached = result.addrs
		}
		return result.err
	}
}

func (t *Target) startLookup(ctx context.Context, host string) <-chan lookupResult {
	results := make(chan lookupResult, 1)
	go func() {
		ctx, cancel := context.WithTimeout(ctx, LookupTimeout)
		defer cancel()
		records, err := t.lookup(ctx, "ip", host)
		var addrs []netip.Addr
		for _, record := range records {
			if addr := record.Unmap(); !addr.IsUnspecified() { // a DNS filter's response to a blocked name
				addrs = append(addrs, addr)
			}
		}
		// Servers shuffle their records, and Next needs a fixed order.
		slices.SortFunc(addrs, netip.Addr.Compare)
		results <- lookupResult{slices.Compact(addrs), err}
	}()
	return results
}

// CheckWildcard returns a [DNSWildcard] diagnostic if a name that does not exist
// resolves to one of the host's addresses, and otherwise nil. It is for use after a
// failure to reach the host, and makes one lookup for each set of addresses.
func (t *Target) CheckWildcard(ctx context.Context) error {
	if !slices.Equal(t.checked, t.cached) {
		// RFC 6761: a stub resolver sends .test to the network's server, unlike .invalid,
		// and that server should not forward it. No zone on the internet has it.
		t.pendingCheck = t.startLookup(ctx, rand.Text()+".test.")
		t.checked, t.isWildcard = t.cached, false
	}
	if t.pendingCheck != nil {
		select {
		case result := <-t.pendingCheck:
			t.pendingCheck = nil
			t.isWildcard = slices.ContainsFunc(result.addrs, func(a netip.Addr) bool { return slices.Contains(t.cached, a) })
		case <-time.After(refreshTimeout):
		}
	}
	if !t.isWildcard {
		return nil
	}
	return diag.New(DNSWildcard, diag.Fields{"host": t.address.Host, "address": t.cached[0]})
}
