package cab

import (
	"context"
	"net/netip"
	"time"

	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/wire"
)

// How long another recruit must stay up before a host gives way to it. It may
// come from a bridge, which withdraws a remote virtual cab's at once, or from another
// virtual cab. The cab with the lower address waits longer, so that only one of the
// two withdraws.
const (
	shortWait = 300 * time.Millisecond
	longWait  = time.Second

	recheckInterval = 100 * time.Millisecond
)

// otherRecruiter returns the lowest address among the cabs whose recruits share
// a player's list with ours, or the zero address.
func (s *services) otherRecruiter() (lowest netip.Addr) {
	eventMode := s.Status().EventMode
	for _, r := range s.lobby.Recruits() {
		listed := r.Group == wire.GroupOn && r.EventMode == eventMode && wire.StillRecruiting(r.LastHeard)
		if listed && (!lowest.IsValid() || r.Source.Less(lowest)) {
			lowest = r.Source
		}
	}
	return lowest
}

// watchRecruiters keeps the cab's recruit withdrawn while another cab recruits.
func (s *services) watchRecruiters(ctx context.Context) error {
	defer s.update(func(status *Status) { status.GivingWay = netip.Addr{} })
	timer := task.NewTimer()
	defer timer.Stop()
	var since time.Time // when the others began to recruit
	for wasAlone := true; ; {
		now, other, status := time.Now(), s.otherRecruiter(), s.Status()
		if wasAlone {
			since = now
		}
		wait := shortWait
		if status.Addr.Less(other) {
			wait = longWait
		}
		if wasAlone = !other.IsValid(); wasAlone || status.GivingWay.IsValid() || now.Sub(since) >= wait {
			s.giveWay(other)
		}
		if !wasAlone {
			timer.Set(now.Add(recheckInterval))
		}
		select {
		case <-ctx.Done():
			return nil
		case <-s.lobby.Changed():
		case <-timer.C():
		}
	}
}

// giveWay withdraws the recruit for that of a cab, or with the zero address
// brings it back.
func (s *services) giveWay(to netip.Addr) {
	before := s.Status().GivingWay
	s.update(func(status *Status) { status.GivingWay = to })
	if to.IsValid() == before.IsValid() || s.host.SetHidden(to.IsValid()) != nil {
		return
	}
	if to.IsValid() {
		s.config.Log.Info().Stringer("cab", to).Msg("giving way to its recruit, since a player sees only the first")
	} else {
		s.config.Log.Info().Msg("no other cab recruits: ours is back")
	}
}
