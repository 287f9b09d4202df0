package rendezvous

import (
	"context"
	"net/netip"
	"time"

	"github.com/partylinkd/partylinkd/internal/netaddr"
	"github.com/partylinkd/partylinkd/internal/task"
)

const (
	// maxObserveInterval is short enough to keep a NAT's mapping.
	maxObserveInterval = 15 * time.Second
	// observationTTL outlasts two lost responses.
	observationTTL = 3*maxObserveInterval + time.Second
)

// An observation is this site's public address in the IP family that it is not registered by.
type observation struct {
	addr       netip.AddrPort
	receivedAt time.Time
}

// observeAddress requests this site's address from server until ctx ends. A site
// registers by one IP family, and other sites may have only the other.
func (c *Client) observeAddress(ctx context.Context, socket *netaddr.Socket, server netip.AddrPort) {
	for interval := retryInterval; ; interval = min(2*interval, maxObserveInterval) {
		c.mu.Lock()
		request := addressMessage{Nonce: c.by[UDP].join.Nonce}
		if time.Since(c.observed.receivedAt) > observationTTL {
			c.setObservation(netip.AddrPort{})
		}
		c.mu.Unlock()
		socket.Try(encode(kindAddressRequest, request), server) // the family may have no route
		if !task.Sleep(ctx, interval) {
			return
		}
	}
}

// setObservation records addr, which may be invalid. The caller holds c.mu.
func (c *Client) setObservation(addr netip.AddrPort) {
	if addr != c.observed.addr {
		c.config.Changed()
	}
	c.observed = observation{addr, time.Now()}
}
