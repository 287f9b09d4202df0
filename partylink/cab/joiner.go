package cab

import (
	"context"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/partylinkd/partylinkd/partylink"
	"github.com/partylinkd/partylinkd/wire"
)

// New recruits make that many events at once, and then one a second, so that a
// flood of them cannot fill a log.
const recruitEventBurst = 64

// A joiner picks the recruit to follow next.
type joiner struct {
	*services
	known  map[recruitID]recruitState // of the lobby's recruits, and no others
	picked recruitID                  // the latest
	events *rate.Limiter
}

type recruitID struct {
	source netip.Addr
	ticks  wire.Ticks
}

func idOf(r *partylink.Recruit) recruitID { return recruitID{r.Source, r.StartTicks} }

type recruitState struct {
	reported bool      // in an event
	leftAt   time.Time // when the cab last left that party, or failed to get in
}

func newJoiner(s *services) *joiner {
	return &joiner{services: s, known: make(map[recruitID]recruitState), events: rate.NewLimiter(1, recruitEventBurst)}
}

// left notes that the cab is done with the recruit that was picked, in whatever way.
func (j *joiner) left() { j.known[j.picked] = recruitState{reported: true, leftAt: time.Now()} }

// next waits for a recruit.
func (j *joiner) next(ctx context.Context) (partylink.Recruit, error) {
	for {
		recruits := j.lobby.Recruits()
		j.report(recruits)
		var due <-chan time.Time
		// The oldest comes first, so no other can be due sooner.
		if i := slices.IndexFunc(recruits, j.wants); i >= 0 {
			wait := time.Until(recruits[i].FirstHeard.Add(j.config.JoinAfter))
			if j.picked = idOf(&recruits[i]); wait <= 0 && j.stillWanted(ctx) {
				return recruits[i], nil
			}
			due = time.After(wait)
		}
		select {
		case <-ctx.Done():
			return partylink.Recruit{}, ctx.Err()
		case <-j.lobby.Changed():
		case <-due:
		}
	}
}

// stillWanted looks again once all that has arrived is read. After a pause of the
// process, a FinishRecruit may wait in the kernel, and its host be in mid-song.
func (j *joiner) stillWanted(ctx context.Context) bool {
	if !j.lobby.CatchUp(ctx) {
		return false
	}
	return slices.ContainsFunc(j.lobby.Recruits(), func(r partylink.Recruit) bool {
		return idOf(&r) == j.picked && j.wants(r)
	})
}

// report emits an event for each recruit that is new, and forgets those that are gone.
func (j *joiner) report(recruits []partylink.Recruit) {
	known := make(map[recruitID]recruitState, len(recruits))
	for _, r := range recruits {
		state := j.known[idOf(&r)]
		if !state.reported && j.events.Allow() {
			state.reported = true
			j.emit(Event{Kind: RecruitHeard, Recruit: new(r), Reason: j.mismatch(&r)})
		}
		known[idOf(&r)] = state
	}
	j.known = known
}

func (j *joiner) wants(r partylink.Recruit) bool {
	// After a failure, only a new broadcast shows that the host still recruits.
	repeated := r.LastHeard.After(j.known[idOf(&r)].leftAt)
	return !r.Full() && repeated && wire.StillRecruiting(r.LastHeard) && j.mismatch(&r) == ""
}

// mismatch says why the cab will not join r, or nothing if it may.
func (c *Cab) mismatch(r *partylink.Recruit) string {
	switch config := &c.config; {
	case config.Role == Host:
		return "this cab hosts"
	case config.Role != Join:
		return "this cab is idle"
	case r.Group != wire.GroupOn:
		return "another group"
	case r.EventMode != c.Status().EventMode:
		return "another event mode"
	case config.Music != 0 && r.Music != config.Music:
		return "another song"
	case config.Partner != "" && !slices.ContainsFunc(r.Mecha.Names(), c.isPartner):
		return "another partner"
	}
	return ""
}

func (c *Cab) isPartner(name string) bool { return sameName(name, c.config.Partner) }
