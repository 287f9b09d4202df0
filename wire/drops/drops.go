// Package drops counts discarded input by reason, and logs it at a bounded rate.
package drops

import (
	"errors"
	"maps"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/wire"
)

// logInterval is the least time between two log lines for one reason.
const logInterval = 10 * time.Second

// A Reason identifies why input was discarded, in snake case. Reasons are constants,
// so their number is bounded and they can label a metric.
type Reason string

func (r Reason) Error() string { return strings.ReplaceAll(string(r), "_", " ") }

// A Counter is safe for concurrent use.
type Counter struct {
	log zerolog.Logger

	mu       sync.Mutex
	counts   map[string]uint64
	loggedAt map[string]time.Time
}

// New returns a Counter that warns through log.
func New(log zerolog.Logger) *Counter {
	return &Counter{log: log, counts: make(map[string]uint64), loggedAt: make(map[string]time.Time)}
}

// Add counts one drop, under the [Reason] or [wire.Fault] that err wraps.
func (c *Counter) Add(from netip.Addr, err error) {
	reason, now := ReasonOf(err), time.Now()
	c.mu.Lock()
	c.counts[reason]++
	total, due := c.counts[reason], now.Sub(c.loggedAt[reason]) >= logInterval
	if due {
		c.loggedAt[reason] = now
	}
	c.mu.Unlock()
	if !due {
		return
	}
	line := c.log.Warn().Uint64("total", total)
	if err.Error() != Reason(reason).Error() {
		line.Err(err)
	}
	if from.IsValid() {
		line.Stringer("peer", from)
	}
	line.Msg("dropped: " + reason)
}

// AddQuietly is [Counter.Add] for a drop that is explained elsewhere, and not logged.
func (c *Counter) AddQuietly(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.counts[ReasonOf(err)]++
}

// ReasonOf returns the identifier under which err is counted.
func ReasonOf(err error) string {
	if reason, ok := errors.AsType[Reason](err); ok {
		return string(reason)
	}
	if fault, ok := errors.AsType[wire.Fault](err); ok {
		return string(fault)
	}
	return "network_error"
}

// Counts returns the totals so far, by reason.
func (c *Counter) Counts() map[string]uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.counts)
}

// Sum adds up totals by reason.
func Sum(counts ...map[string]uint64) map[string]uint64 {
	sum := make(map[string]uint64)
	for _, byReason := range counts {
		for reason, n := range byReason {
			sum[reason] += n
		}
	}
	return sum
}
