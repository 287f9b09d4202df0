package relay

import (
	"time"

	"golang.org/x/time/rate"

	"github.com/partylinkd/partylinkd/wire"
)

const (
	// A cabinet reads its socket once per video frame, and the WorldLink mod
	// takes one line in 10 ms. A burst covers everything but a backlog.
	paceInterval = 10 * time.Millisecond
	paceBurst    = 16
	// maxWaiting is how many frames may wait for their turn.
	maxWaiting = 256
)

// An outbox paces the frames for a cab.
type outbox struct {
	pace    *rate.Limiter
	waiting []wire.Frame
	// replaceable says that the last waiting frame is of no use once the next
	// of its kind is there.
	replaceable bool
	heldUntil   time.Time
}

func newOutbox() outbox { return outbox{pace: rate.NewLimiter(rate.Every(paceInterval), paceBurst)} }

// add queues f. In a backlog, only the last of several interim frames is kept.
func (o *outbox) add(f wire.Frame, interim bool) error {
	switch last := len(o.waiting) - 1; {
	case interim && o.replaceable && last >= paceBurst/2:
		o.waiting[last] = f
	case len(o.waiting) == maxWaiting:
		return ErrFlood
	default:
		o.waiting = append(o.waiting, f)
	}
	o.replaceable = interim
	return nil
}

// holdUntil keeps all frames back until the given time.
func (o *outbox) holdUntil(t time.Time) { o.heldUntil = t }

// flush sends the frames that are due, and returns when to call it again.
func (o *outbox) flush(now time.Time, send func(wire.Frame)) (again time.Time) {
	if len(o.waiting) > 0 && now.Before(o.heldUntil) {
		return o.heldUntil
	}
	sent := 0
	for ; sent < len(o.waiting) && o.pace.AllowN(now, 1); sent++ {
		send(o.waiting[sent])
	}
	if o.waiting = append(o.waiting[:0], o.waiting[sent:]...); len(o.waiting) > 0 {
		return now.Add(paceInterval)
	}
	return time.Time{}
}
