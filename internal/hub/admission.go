package hub

import (
	"maps"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/partylinkd/partylinkd/internal/wlproto"
)

const (
	// spareFiles are kept for the listeners, the log and the status page.
	spareFiles = 64
	// What happens as the rest run out, by the percentage in use.
	relayShare     = 90 // the relay leaves the rest to the lobby, without which nobody plays
	keepAliveShare = 98 // the lobby closes after each answer, which halves what a game needs
	acceptShare    = 99 // new lobby connections wait in the system's backlog

	// forgetInterval is the time between two sweeps for origins that have left.
	forgetInterval = 10 * time.Second
)

// A service is one of the hub's two TCP services.
type service int

const (
	relayService service = iota
	lobbyService
)

var maxOriginConns = [...]int{relayService: maxOriginClients, lobbyService: maxOriginLobbyConns}

// An admission counts connections and requests, in all and by origin. The zero origin
// has no limits of its own: it stands for a proxy, which speaks for many.
type admission struct {
	unlimited bool
	files     int // how many connections the system allows

	mu      sync.Mutex
	conns   [2]int
	origins map[netip.Addr]*usage
	sweptAt time.Time
}

type usage struct {
	conns    [2]int
	requests [2]*rate.Limiter
}

func newAdmission(config Config, openFiles int) *admission {
	return &admission{
		unlimited: config.NoRateLimits, files: openFiles - spareFiles, origins: make(map[netip.Addr]*usage),
	}
}

func (a *admission) maxClients() int { return min(maxConnections, a.share(relayShare)) }

// uses reports whether connections have more than a percentage of the descriptors.
func (a *admission) uses(percent int) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.conns[relayService]+a.conns[lobbyService] > a.share(percent)
}

func (a *admission) share(percent int) int { return int(int64(a.files) * int64(percent) / 100) }

// enter counts a connection, and says if it is one too many. Either way it must
// be followed by leave.
func (a *admission) enter(p service, origin netip.Addr) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.sweep()
	a.conns[p]++
	if u := a.usageOf(origin); u != nil {
		if u.conns[p]++; u.conns[p] > maxOriginConns[p] {
			return wlproto.ErrAddressConnectionLimit
		}
	}
	if a.conns[p] > maxConnections || a.conns[relayService]+a.conns[lobbyService] > a.files ||
		p == relayService && a.conns[p] > a.maxClients() {
		return wlproto.ErrHubFull
	}
	return nil
}

func (a *admission) leave(p service, origin netip.Addr) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.conns[p]--
	if u := a.origins[origin]; u != nil {
		u.conns[p]--
	}
}

// request charges a poll or a new relay connection to its origin's rate, and
// returns how long it must wait. Waiting, unlike refusing, shares the rate out:
// a tight poller has one place in the queue, like each of its neighbours.
func (a *admission) request(p service, origin netip.Addr, maxDelay time.Duration) (time.Duration, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.sweep(); len(a.origins) >= maxOrigins && a.origins[origin] == nil {
		return 0, wlproto.ErrRequestRateLimit
	}
	u := a.usageOf(origin)
	if u == nil {
		return 0, nil
	}
	now := time.Now()
	place := u.requests[p].ReserveN(now, 1)
	if place.DelayFrom(now) > maxDelay {
		place.CancelAt(now)
		return 0, wlproto.ErrRequestRateLimit
	}
	return place.DelayFrom(now), nil
}

// usageOf returns nil for an origin without limits.
func (a *admission) usageOf(origin netip.Addr) *usage {
	if a.unlimited || !origin.IsValid() {
		return nil
	}
	u := a.origins[origin]
	if u == nil {
		u = new(usage)
		for p := range u.requests {
			u.requests[p] = rate.NewLimiter(requestRate, requestBurst)
		}
		a.origins[origin] = u
	}
	return u
}

// sweep forgets the origins that a new entry would describe as well.
func (a *admission) sweep() {
	now := time.Now()
	if now.Sub(a.sweptAt) < forgetInterval {
		return
	}
	a.sweptAt = now
	maps.DeleteFunc(a.origins, func(_ netip.Addr, u *usage) bool {
		return u.conns == [2]int{} && min(u.requests[0].TokensAt(now), u.requests[1].TokensAt(now)) >= requestBurst
	})
}

// limiter returns a rate limit, or nil if they are lifted.
func (a *admission) limiter(perSecond rate.Limit, burst int) *rate.Limiter {
	if a.unlimited {
		return nil
	}
	return rate.NewLimiter(perSecond, burst)
}

func allow(limit *rate.Limiter, now time.Time) bool { return limit == nil || limit.AllowN(now, 1) }
