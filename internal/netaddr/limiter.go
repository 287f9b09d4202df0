package netaddr

import (
	"net/netip"
	"sync"

	"golang.org/x/time/rate"
)

// maxSubscribers bounds a Limiter's memory. Past it, all start afresh.
const maxSubscribers = 4096

// Subscriber returns the addresses that one customer of a provider is taken to
// hold, for limits by address: one of IPv4, or a /64 of IPv6.
func Subscriber(addr netip.Addr) netip.Prefix {
	prefix, _ := addr.Prefix(min(addr.BitLen(), 64))
	return prefix
}

// A Limiter bounds the rate of something costly, so that one [Subscriber] cannot
// use up all of it. It is safe for concurrent use.
type Limiter struct {
	each int

	mu          sync.Mutex
	all         *rate.Limiter
	subscribers map[netip.Prefix]*rate.Limiter
}

// NewLimiter takes rates a second. Two seconds' worth may come at once.
func NewLimiter(each, all int) *Limiter {
	return &Limiter{each: each, all: newBucket(all), subscribers: make(map[netip.Prefix]*rate.Limiter)}
}

func newBucket(perSecond int) *rate.Limiter {
	return rate.NewLimiter(rate.Limit(perSecond), 2*perSecond)
}

// Allow reports whether there is room for one more from an address, and counts it.
func (l *Limiter) Allow(from netip.Addr) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	subscriber := Subscriber(from)
	if l.subscribers[subscriber] == nil {
		if len(l.subscribers) == maxSubscribers {
			clear(l.subscribers)
		}
		l.subscribers[subscriber] = newBucket(l.each)
	}
	return l.subscribers[subscriber].Allow() && l.all.Allow()
}
