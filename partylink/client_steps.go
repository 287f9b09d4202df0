package partylink

import (
	"time"

	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/internal/transport"
	"github.com/partylinkd/partylinkd/wire"
)

// minStartWait is the shortest wait worth making for a common start. An idle Go
// program sleeps in whole milliseconds, so a shorter one would only overshoot.
const minStartWait = 500 * time.Microsecond

// setState changes the state without telling the host.
func (c *Client) setState(state wire.ClientStateID) {
	c.party.State, c.since = state, time.Now()
	c.game.Observe(c.party)
}

func (c *Client) enter(state wire.ClientStateID) {
	c.session.Send(&wire.ClientState{State: state})
	c.setState(state)
}

// plan has the client enter a state at the given time plus the game's delay.
func (c *Client) plan(state wire.ClientStateID, at time.Time) {
	c.next, c.nextAt, c.ordered = state, at.Add(c.game.Delay(c.party.State)), false
}

// advance takes the steps that are due, and reports whether the party is over.
func (c *Client) advance(now time.Time) (done bool) {
	if task.Expired(c.song.nextAt, now) {
		c.report(now)
	}
	for task.Expired(c.nextAt, now) {
		if c.next == wire.StateWait {
			return true
		}
		c.step(now)
	}
	return false
}

// step enters the planned state, and plans the next if that is the client's move.
func (c *Client) step(now time.Time) {
	state := c.next
	c.nextAt, c.ordered = time.Time{}, false
	if state == wire.StateNewsEnd {
		entries := [2]bool{c.mecha.Seats[0].Entry, c.mecha.Seats[1].Entry}
		c.session.Send(&wire.FinishNews{Addr: c.mecha.Addr, Valid: entries, GaugeClears: entries})
	}
	c.enter(state)

	switch rule := stateRules[state]; {
	case state == wire.StateRequest:
		r := &c.recruit
		c.session.Send(&wire.RequestJoin{Mecha: c.mecha, Layout: r.Layout, Group: r.Group, EventMode: r.EventMode})
	case state == wire.StateSync && c.party.Started.Sub(now) > minStartWait:
		c.plan(wire.StatePlay, c.party.Started)
	case state == wire.StatePlay:
		c.song.nextAt = c.party.Started.Add(LeadIn + wire.ReportInterval)
	case rule.by == ByClient:
		c.plan(rule.next, now)
	}
}

func (c *Client) receive(r transport.Received) error {
	switch m := r.Message.(type) {
	case *wire.JoinResult:
		if c.party.State != wire.StateRequest {
			return nil
		}
		if m.Result != wire.JoinSuccess {
			return &RefusedError{m.Result}
		}
		if !c.party.Members[guest].Joined && c.recruit.own == nil {
			// The roster was in an unknown layout, so the recruit stands for the host.
			c.party.Members[own].Joined, c.party.Members[guest] = true, c.mecha
		}
		return c.takeOrder(wire.StateJoined, r.At)
	case *wire.StartClientState:
		if m.State == wire.StateSync { // only StartPlay says when
			return &OrderError{From: c.party.State, To: m.State, By: ByHost}
		}
		return c.takeOrder(m.State, r.At)
	case *wire.RequestMeasure:
		c.session.Send(&wire.ResponseMeasure{})
		return nil
	case *wire.StartPlay:
		if c.party.Started.IsZero() {
			c.party.Started = r.At.Add(m.Wait())
		}
		return c.takeOrder(wire.StateSync, r.At)
	case *wire.Kick:
		return &KickedError{By: m.By, State: c.party.State}
	case *wire.PartyMemberInfo:
		c.party.Members = m.Members
		c.updateSeats()
	case *wire.PartyMemberState:
		c.party.States = m.States
	case *wire.PartyPlayInfo:
		if c.party.State >= wire.StateNews {
			return nil // as on a cabinet, the scores are settled by now
		}
		c.party.Scores = *m
	default:
		return nil
	}
	c.game.Observe(c.party)
	return nil
}

func (c *Client) takeOrder(order wire.ClientStateID, at time.Time) error {
	switch {
	case c.ordered || order == c.party.State:
		// The game is still busy with an earlier order, or has carried this one out.
	case Allowed(c.party.State, order, ByHost):
		c.plan(order, at)
		c.ordered = true
	default:
		return &OrderError{From: c.party.State, To: order, By: ByHost}
	}
	return nil
}

// updateSeats lets the players react to their partner, until the song is loaded. A
// guest whose timer ran out corrects its difficulty as late as BeginPlay.
func (c *Client) updateSeats() {
	if c.party.State < wire.StateJoined || c.party.State > wire.StateBeginPlay {
		return
	}
	if seats := c.readSeats(); seats != c.mecha.Seats {
		c.mecha.Seats = seats
		c.session.Send(&wire.UpdateMechaInfo{Mecha: c.mecha, Layout: c.recruit.Layout})
	}
}

// A song is a client's own clock, and the notes that it has not yet reported.
type song struct {
	nextAt time.Time
	unsent wire.ClientPlayInfo
}

// report runs on the client's own clock: to wait for scores would deadlock the
// host's merge.
func (c *Client) report(now time.Time) {
	s, start := &c.song, c.party.Started.Add(LeadIn)
	count := now.Sub(start) / wire.ReportInterval
	s.nextAt = start.Add((count + 1) * wire.ReportInterval)

	report := c.game.Report(c.party, count*wire.ReportInterval)
	s.unsent.Addr, s.unsent.Count = c.mecha.Addr, int32(count)
	for i, score := range report.Scores {
		if c.mecha.Seats[i].Entry {
			s.unsent.Seats[i] = wire.SeatReport{Valid: true, Score: s.unsent.Seats[i].Then(score)}
		}
	}
	if report.Late && !report.Last {
		return
	}
	c.session.Send(&s.unsent)
	s.unsent = wire.ClientPlayInfo{}
	if report.Last {
		s.nextAt = time.Time{}
		c.plan(wire.StateFinishPlay, now)
	}
}
