package relay

import (
	"time"

	"github.com/partylinkd/partylinkd/wire"
)

// Cabs time the start of a song by one round trip, which holds only if the path
// is steady. Across a link the two ends therefore agree on an instant instead.
//
// When the host asks for the round trip, its end picks an instant startLead ahead
// and tells the guest's end. It then answers the host itself, after just so long
// that the host starts then: a host that waited d for the answer starts d/2 later.
// The guest's end gives StartPlay at the instant. The host's own StartPlay refines
// it if that arrives in time, and is not missed if it does not.
const (
	startLead   = time.Second
	answerDelay = 2 * startLead / 3
	// maxCabRoundTrip bounds what the guest's end allows for its own LAN and cab.
	maxCabRoundTrip = 100 * time.Millisecond
)

// StartTimes is what one end tells the other of a song's start, by this
// process's clock. A zero time says nothing new.
type StartTimes struct {
	Planned time.Time // when both cabs should enter Play
	Entered time.Time // when the sender's cab did
}

// A start is what an end knows of the start of its song.
type start struct {
	far      StartTimes
	entered  time.Time // by the local cab
	reported bool
}

// noteEntered takes in that the local cab is in Play.
func (e *end) noteEntered() {
	if e.start.entered.IsZero() {
		e.start.entered = time.Now()
		e.far.SendTimes(StartTimes{Entered: e.start.entered})
		e.reportSkew()
	}
}

func (e *end) reportSkew() {
	if s := &e.start; !s.reported && !s.entered.IsZero() && !s.far.Entered.IsZero() {
		s.reported = true
		e.config.OnStart(s.entered.Sub(s.far.Entered).Abs())
	}
}

// timeMeasure plans the start, for a RequestMeasure that is about to be passed on.
func (h *Host) timeMeasure(now time.Time) {
	if !h.config.AcrossLink {
		h.after(MeasureLimit, func() error { return errStalledStart })
		h.measuring = true
		return
	}
	h.far.SendTimes(StartTimes{Planned: now.Add(startLead)})
	h.out.holdUntil(now.Add(startLead + MeasureLimit)) // a guest that ran ahead would hang the host
	h.after(answerDelay, func() error {
		h.tell(&wire.ResponseMeasure{})
		return nil
	})
}

// timeOrder refines the plan, for a StartPlay that is about to be passed on.
func (h *Host) timeOrder(now time.Time, trips wire.RoundTrips) {
	if h.config.AcrossLink {
		h.far.SendTimes(StartTimes{Planned: now.Add(trips.Longest / 2)})
		h.out.holdUntil(time.Time{})
	}
}

// timed reports whether the host's end has planned the start.
func (g *Guest) timed() bool { return !g.start.far.Planned.IsZero() }

// untilOrder returns how long to keep a StartPlay that makes the guest wait as given.
func (g *Guest) untilOrder(wait time.Duration) time.Duration {
	return min(time.Until(g.start.far.Planned)-g.cabRoundTrip/2-wait, MeasureLimit)
}

// awaitOrder makes StartPlay at the planned instant, unless the host's comes first.
func (g *Guest) awaitOrder() {
	if g.ordered {
		return
	}
	g.after(g.untilOrder(0), func() error {
		f, err := wire.NewFrame(wire.Versions{}, &wire.StartPlay{})
		if err != nil || g.stage != seated {
			return err
		}
		return g.order(f, &wire.StartPlay{})
	})
}

// order passes on the first StartPlay, at the planned instant if there is one.
func (g *Guest) order(f wire.Frame, m *wire.StartPlay) error {
	if g.ordered {
		return nil
	}
	g.ordered = true
	if g.cancelAfter(); g.timed() {
		now, wait := time.Now(), g.untilOrder(m.Wait())
		if wait < -MeasureLimit {
			return errStalledStart
		}
		g.out.flush(now, g.cab.SendFrame)
		g.out.holdUntil(now.Add(wait))
	}
	g.track(m)
	return g.deliver(f, false)
}
