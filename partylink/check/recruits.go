package check

import (
	"net/netip"
	"time"

	"github.com/partylinkd/partylinkd/wire"
)

const (
	maxRecruits = 1024
	// refreshTimeout is how long after its last broadcast a recruit is still taken to be its host's current one.
	refreshTimeout = wire.RecruitInterval + time.Second
	// reorderWindow is how far a datagram may fall behind a TCP frame that was sent after it.
	reorderWindow = time.Second
)

// Recruits holds the latest recruit of each host on one LAN, for [Session.Recruits]. The
// zero value is empty. It must not be used concurrently with its sessions.
type Recruits struct {
	// MaxDelay is how much later than a session's frames the broadcasts may arrive,
	// as they do through a lobby server.
	MaxDelay time.Duration

	latest map[recruitKey]*recruit
}

// A recruitKey has both addresses, since games on PCs may all announce the same one.
type recruitKey struct{ source, announced netip.Addr }

type recruit struct {
	startTicks wire.Ticks
	music      int32
	group      wire.Group
	eventMode  bool

	lastSeen, finishedAt time.Time
	isFirst              bool // it has replaced no recruit
	hadOtherTicks        bool // a FinishRecruit came with other start ticks
}

// isListed reports whether r, which may be nil, is fresh and unfinished at the given time.
func (r *recruit) isListed(at time.Time) bool {
	return r != nil && r.finishedAt.IsZero() && at.Sub(r.lastSeen) <= refreshTimeout
}

// Add records message if it is a StartRecruit or a FinishRecruit. It is the one that
// [Body] returned for f, and may be nil.
func (r *Recruits) Add(f Frame, message wire.Message) {
	switch m := message.(type) {
	case *wire.StartRecruit:
		r.addStart(&f, &m.RecruitInfo)
	case *wire.FinishRecruit:
		switch known := r.latest[recruitKey{f.From, m.Mecha.Addr}]; {
		case known == nil:
		case known.startTicks != m.StartTicks:
			known.hadOtherTicks = true
		case known.finishedAt.IsZero():
			known.finishedAt = f.At
		}
	}
}

func (r *Recruits) addStart(f *Frame, info *wire.RecruitInfo) {
	key := recruitKey{f.From, info.Mecha.Addr}
	known := r.latest[key]
	if known == nil || known.startTicks != info.StartTicks {
		if r.latest == nil {
			r.latest = make(map[recruitKey]*recruit)
		}
		if known == nil && len(r.latest) == maxRecruits {
			return
		}
		known = &recruit{startTicks: info.StartTicks, isFirst: known == nil}
		r.latest[key] = known
	}
	known.music, known.group, known.eventMode, known.lastSeen = info.Music, info.Group, info.EventMode, f.At
}

// findByHost returns the listed recruit of host, or nil unless there is exactly one. r may be nil.
func (r *Recruits) findByHost(host netip.Addr, at time.Time) (found *recruit) {
	if r == nil || at.IsZero() {
		return nil
	}
	for key, candidate := range r.latest {
		if key.source != host && key.announced != host || !candidate.isListed(at) {
			continue
		}
		if found != nil {
			return nil
		}
		found = candidate
	}
	return found
}

// checkJoin validates the request that f accepts.
func (s *Session) checkJoin(f *Frame) {
	switch request, recruit := s.request, s.recruit; {
	case request == nil || s.hadGap:
	case recruit != nil && request.Group != recruit.group:
		s.report(f.Finding(WrongJoin, "the guest is in another group than the recruit, expected DifferentGroup"))
	case recruit != nil && request.EventMode != recruit.eventMode:
		s.report(f.Finding(WrongJoin, "the guest has another event mode than the recruit, expected DifferentEventMode"))
	case s.isOtherMusic(request.Mecha.Music):
		s.report(f.Finding(WrongJoin, "the guest requested another song than the host's, expected DifferentMusic"))
	}
}

// isOtherMusic reports whether music differs from the host's song. The roster must show
// that, since a capture may lack the host's latest recruit.
func (s *Session) isOtherMusic(music int32) bool {
	if s.members == nil || s.recruit != nil && s.recruit.music == music {
		return false
	}
	for i := range s.members.Members {
		member := &s.members.Members[i]
		if member.Joined && member.Addr != s.mecha.Addr && member.Music != music {
			return true
		}
	}
	return false
}

// expectFinishRecruit records f, an order for ToReady, if the session's recruit is still listed.
func (s *Session) expectFinishRecruit(f *Frame) {
	if s.recruit == nil && s.Recruits != nil {
		// A tap may record a StartRecruit after the request that it caused. A recruit that
		// has replaced another is ambiguous, since a bridge may be advertising the next host.
		late := s.Recruits.latest[recruitKey{s.host.addr, s.host.addr}]
		if late != nil && late.isFirst && late.music == s.mecha.Music {
			s.recruit = late
		}
	}
	if s.recruit.isListed(f.At) {
		s.startOrder = &Frame{At: f.At, From: f.From, Number: f.Number, Command: wire.CmdFinishRecruit}
	}
}

// checkRecruitFinished requires that a host which has ordered ToReady has also finished its
// recruit. It runs when the session ends, since any gap suggests that datagrams are missing too.
func (s *Session) checkRecruitFinished(endedAt time.Time) {
	order := s.startOrder
	s.startOrder = nil
	if order == nil || s.hadGap {
		return
	}
	isFinished := !s.recruit.finishedAt.IsZero()
	switch delay := s.recruit.finishedAt.Sub(order.At); {
	case isFinished && delay > refreshTimeout+s.Recruits.MaxDelay:
		s.report(order.Finding(MissingFinishRecruit, "it came %.1f s after the order for ToReady", delay.Seconds()))
	case isFinished || endedAt.Sub(order.At) <= reorderWindow+s.Recruits.MaxDelay:
	case s.recruit.hadOtherTicks:
		s.report(order.Finding(MissingFinishRecruit, "its _startTimeTicks differs from that of StartRecruit"))
	default:
		s.report(order.Finding(MissingFinishRecruit, "ToReady was ordered, and no FinishRecruit was seen"))
	}
}
