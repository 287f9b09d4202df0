package httpdial

import (
	"context"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/partylinkd/partylinkd/internal/netaddr"
)

const (
	// attemptDelay separates the connection attempts to one host's addresses (RFC 8305, section 5).
	attemptDelay = 250 * time.Millisecond
	// maxCachedHosts bounds the names that a server can make a client cache.
	maxCachedHosts = 8
)

// A directDialer connects without a proxy. It caches each host's addresses, so that
// only the first connection waits for slow DNS.
type directDialer struct {
	dial     DialFunc
	lookup   netaddr.Lookup // nil for the system's
	useCache bool           // false if dial takes names

	mu    sync.Mutex
	hosts map[string]*cachedHost
}

type cachedHost struct {
	mu     sync.Mutex // held during a lookup
	target *netaddr.Target
}

func newDirectDialer(dial DialFunc) *directDialer {
	d := &directDialer{dial: dial, hosts: make(map[string]*cachedHost)}
	if dial == nil {
		d.dial, d.useCache = new(net.Dialer).DialContext, true
	}
	return d
}

// lockTarget returns the target for host, which the caller may use until it calls unlock.
func (d *directDialer) lockTarget(host string) (target *netaddr.Target, unlock func()) {
	d.mu.Lock()
	entry := d.hosts[host]
	if entry == nil {
		if len(d.hosts) == maxCachedHosts {
			clear(d.hosts)
		}
		entry = &cachedHost{target: netaddr.NewTarget(netaddr.Address{Host: host}, d.lookup)}
		d.hosts[host] = entry
	}
	d.mu.Unlock()
	entry.mu.Lock()
	return entry.target, entry.mu.Unlock
}

func (d *directDialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	if !d.useCache {
		return d.dialFirst(ctx, network, []string{address})
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	target, unlock := d.lockTarget(host)
	addrs, err := target.Resolve(ctx)
	unlock()
	if err != nil {
		return nil, err
	}
	var addresses []string
	for _, addr := range interleaveFamilies(addrs) {
		addresses = append(addresses, net.JoinHostPort(addr.String(), port))
	}
	return d.dialFirst(ctx, network, addresses)
}

// interleaveFamilies alternates IPv4 and IPv6, so that a family that is down costs one attemptDelay.
func interleaveFamilies(addrs []netip.Addr) (ordered []netip.Addr) {
	var v4, v6 []netip.Addr
	for _, addr := range addrs {
		if addr.Is4() {
			v4 = append(v4, addr)
		} else {
			v6 = append(v6, addr)
		}
	}
	for index := range max(len(v4), len(v6)) {
		for _, family := range [][]netip.Addr{v4, v6} {
			if index < len(family) {
				ordered = append(ordered, family[index])
			}
		}
	}
	return ordered
}

type dialResult struct {
	conn net.Conn
	err  error
}

// dialFirst dials addresses in order, attemptDelay apart, and returns the first connection.
func (d *directDialer) dialFirst(ctx context.Context, network string, addresses []string) (conn net.Conn, err error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	results := make(chan dialResult)
	for pendingCount := 0; len(addresses)+pendingCount > 0; {
		var nextAttempt <-chan time.Time
		if len(addresses) > 0 {
			go func(address string) {
				conn, err := d.dial(ctx, network, address)
				results <- dialResult{conn, err}
			}(addresses[0])
			addresses, nextAttempt = addresses[1:], time.After(attemptDelay)
			pendingCount++
		}
		select {
		case <-nextAttempt:
		case result := <-results:
			pendingCount--
			switch {
			case result.err == nil && conn == nil:
				conn, addresses = result.conn, nil
				cancel()
			case result.err == nil:
				result.conn.Close()
			case err == nil || isNoRoute(err): // which is normal for one family, and hides the other's error
				err = result.err
			}
		}
	}
	if conn != nil {
		return conn, nil
	}
	return nil, err
}
