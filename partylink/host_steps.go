package partylink

import (
	"net/netip"
	"time"

	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/wire"
)

const (
	// frame is how often a cabinet polls. A backlog goes out no faster.
	frame = time.Second / 60
	// measureLimit is how long a member has to answer RequestMeasure.
	measureLimit = 10 * time.Second
	// reportLimit is how long a member may play without sending a report.
	reportLimit = time.Minute
)

// advance takes the party as far as it can go, and returns when to look again.
func (h *Host) advance(now time.Time) time.Time {
	p := h.party
	switch {
	case p == nil:
		return time.Time{}
	case p.recruiting():
		return h.recruit(now)
	case p.ordered == wire.StateSync:
		return h.play(now)
	}
	if m := p.slowest(); m != nil {
		return h.await(m, p.orderedAt, stateRules[p.ordered].limit, now)
	}
	switch p.ordered {
	case wire.StateToReady:
		if p.ownAnswersDue > 0 {
			return h.await(p.members[own], p.orderedAt, stateRules[p.ordered].limit, now)
		}
		p.sendRoster()
		p.order(wire.StateAllBeginPlay)
	case wire.StateAllBeginPlay:
		return h.measure(now)
	case wire.StateNews:
		p.send(&p.scores)
		p.order(wire.StateResult)
	case wire.StateResult:
		h.end(ErrStopped, wire.KickByNone)
	}
	return h.advance(now)
}

// slowest returns the member furthest from having carried out the latest order,
// or nil if all have.
func (p *party) slowest() (last *Member) {
	for m := range p.joined() {
		if m.state != WaitingState(p.ordered) && (last == nil || m.state <= last.state) {
			last = m
		}
	}
	return last
}

// await returns the end of a wait for m, and ends the party if that has come.
func (h *Host) await(m *Member, since time.Time, limit time.Duration, now time.Time) time.Time {
	if deadline := since.Add(limit); now.Before(deadline) {
		return deadline
	}
	h.end(&StuckError{Cab: m.mecha.Addr, State: m.state, For: limit}, wire.KickByCancel)
	return time.Time{}
}

func (h *Host) recruit(now time.Time) time.Time {
	p := h.party
	if h.hidden && p.members[guest] == nil {
		h.withdraw()
		return time.Time{}
	}
	if task.Expired(p.announceAt, now) {
		h.socket.Broadcast(&wire.StartRecruit{RecruitInfo: p.recruit})
		if !p.listed {
			h.config.OnRecruit(Recruit{RecruitInfo: p.recruit}, true)
		}
		p.listed, p.announcedAt, p.announceAt = true, now, now.Add(RecruitInterval)
	}
	if p.members[guest] == nil {
		return p.announceAt
	}
	if m := p.slowest(); m != nil {
		return task.Earliest(p.announceAt, h.await(m, p.members[guest].since, stateRules[wire.StateJoined].limit, now))
	}
	if p.manualStart {
		return p.announceAt
	}
	h.start()
	return h.advance(now)
}

func (h *Host) start() {
	h.withdraw()
	h.party.order(wire.StateToReady)
}

// measure times each member's round trip, and then starts the song.
func (h *Host) measure(now time.Time) time.Time {
	p := h.party
	if p.measuredAt.IsZero() {
		p.measuredAt = now
		p.send(&wire.RequestMeasure{})
	}
	var longest time.Duration
	for m := range p.joined() {
		if !m.measured {
			return h.await(m, p.measuredAt, measureLimit, now)
		}
		longest = max(longest, m.roundTrip)
	}
	for m := range p.joined() {
		m.session.Send(&wire.StartPlay{Longest: longest, Own: m.roundTrip})
		m.since = now
	}
	p.ordered, p.orderedAt = wire.StateSync, now
	h.merge.Begin([...]netip.Addr{p.members[own].mecha.Addr, p.members[guest].mecha.Addr})
	return h.advance(now)
}

func (h *Host) play(now time.Time) (next time.Time) {
	p := h.party
	if !now.Before(p.mergedAt.Add(frame)) && h.merge.Round() {
		p.scores, p.mergedAt = h.merge.Info(), now
		p.send(&p.scores)
	}
	if h.merge.Drained() {
		p.scores = h.merge.Final()
		p.send(&p.scores)
		p.order(wire.StateNews)
		return h.advance(now)
	}
	if h.merge.Ready() {
		next = p.mergedAt.Add(frame)
	}
	for m := range p.joined() {
		since, limit := m.since, reportLimit
		if songLimit := stateRules[wire.StatePlay].limit; p.orderedAt.Add(songLimit).Before(since.Add(limit)) {
			since, limit = p.orderedAt, songLimit
		}
		if m.state != wire.StateFinishPlay {
			next = task.Earliest(next, h.await(m, since, limit, now))
		}
	}
	return next
}
