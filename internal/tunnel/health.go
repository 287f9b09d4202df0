package tunnel

import "time"

const (
	// A link's first path carries a ping every pingInterval. So do the others while they
	// carry fragments, or while any path is unresponsive.
	pingInterval = time.Second
	// standbyInterval is short enough for a NAT, whose mapping may expire in 30 s.
	standbyInterval = 10 * time.Second
	// pathIdleTimeout ends a path, though not its link. A new connection recovers sooner,
	// because QUIC doubles the interval between its probes.
	pathIdleTimeout = 2500 * time.Millisecond

	// historySize is how many round trips a link's history holds, one a second.
	historySize = 120
)

// health tracks whether a path responds. Durations are sums of the intervals between
// checks, so that a suspended process does not count as a failed path.
type health struct {
	receivedCount uint64        // of QUIC and data packets
	isPingPending bool          // a ping was sent since receivedCount changed
	idleTime      time.Duration // since the first such ping
	sinceLastPing time.Duration
	hasTraffic    bool // a fragment was sent since the last check
}

func (h *health) update(receivedCount uint64, elapsed time.Duration) {
	h.sinceLastPing += elapsed
	if receivedCount != h.receivedCount {
		h.receivedCount, h.isPingPending, h.idleTime = receivedCount, false, 0
	} else if h.isPingPending {
		h.idleTime += elapsed
	}
}

func (h *health) isResponding() bool { return h.idleTime == 0 }
