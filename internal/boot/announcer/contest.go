package announcer

import (
	"net/netip"
	"time"

	"github.com/partylinkd/partylinkd/wire/claim"
)

// Two stand-ins whose announcements cross on the wire both fall silent, and if
// both yielded nobody would serve. Nothing in a message tells a stand-in from a
// cabinet, but a cabinet keeps announcing. So a rival heard just after our own
// announcement silences us without deciding the matter: if it speaks again we
// yield, and if not the lower address goes first.
//
// These are the times within which two announcements count as crossed. The first
// is generous, because machines that were switched on together are in step.
const (
	firstCrossing = 250 * time.Millisecond
	laterCrossing = 20 * time.Millisecond
)

// maxStall is how late an announcement may be without listening again first.
const maxStall = time.Second

// A contest is the rules of package claim, with no sockets or timers.
type contest struct {
	role   Role
	policy claim.Policy
	own    netip.Addr

	claim.Status
	due          time.Time // of the next announcement; zero for never
	crossedUntil time.Time // a rival heard until then crossed our last announcement
}

func (c *contest) begin(now time.Time, earlier claim.Heard) error {
	since := now
	if !earlier.Since.IsZero() && earlier.Since.Before(now) {
		since = earlier.Since
	}
	c.State = claim.Listening
	if rival := earlier.Rival; !rival.IsZero() && (c.policy.StandIn || now.Sub(rival.HeardAt) < claim.ListenTime) {
		if err := c.meet(rival); err != nil || !c.policy.Retake {
			return err
		}
	}
	c.postpone(since.Add(claim.ListenTime))
	c.postpone(now) // long listening must not look like a stall
	return nil
}

// speak reports whether to announce now, and if so takes it as done.
func (c *contest) speak(now time.Time) bool {
	if c.due.IsZero() || now.Before(c.due) {
		return false
	}
	// After a suspend or a long stall, a rival may have come unheard. Only the
	// wall clock, which Round leaves, counts a suspend.
	if now.Round(0).Sub(c.due) > maxStall {
		c.due = now.Add(claim.ListenTime)
		return false
	}
	crossing := laterCrossing
	if c.State != claim.Serving {
		c.Status, crossing = claim.Status{State: claim.Serving}, firstCrossing
	}
	c.Announcements++
	c.due, c.crossedUntil = now.Add(c.role.Interval), now.Add(crossing)
	return true
}

// meet takes in a rival's announcement.
func (c *contest) meet(rival claim.Rival) error {
	switch {
	case !c.policy.StandIn && c.State == claim.Listening:
		return &claim.RivalError{Role: c.role.Name, Rival: rival}
	case !c.policy.StandIn:
		c.State, c.Rival, c.due = claim.Duplicate, rival, time.Time{}
	case c.hasCrossed(rival):
		wait := 2*c.role.Interval + time.Second // a cabinet gets two chances to be heard
		if rival.Source.Less(c.own) {
			wait += claim.ListenTime
		}
		c.State = claim.Listening
		c.postpone(rival.HeardAt.Add(wait))
	default:
		c.State, c.Rival, c.due, c.crossedUntil = claim.Yielded, rival, time.Time{}, time.Time{}
		if c.policy.Retake {
			c.due = rival.HeardAt.Add(claim.RetakeTime)
		}
	}
	return nil
}

// hasCrossed reports whether rival's announcement crossed the latest local one.
func (c *contest) hasCrossed(rival claim.Rival) bool {
	if c.State == claim.Serving && c.policy.LastSent != nil && rival.HeardAt.Sub(c.policy.LastSent()) < laterCrossing {
		return true
	}
	return rival.HeardAt.Before(c.crossedUntil)
}

// suspect takes in a frame that could not be read. It may be a rival's, under
// another key, and one announcement of ours would jam that rival's port. So the
// listening starts over; a stray one does not silence a role that is serving.
func (c *contest) suspect(at time.Time) {
	if c.State != claim.Serving && !c.due.IsZero() {
		c.postpone(at.Add(claim.ListenTime))
	}
}

func (c *contest) postpone(until time.Time) {
	if until.After(c.due) {
		c.due = until
	}
}
