package cab

import (
	"context"
	"errors"
	"time"

	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/partylink"
	"github.com/partylinkd/partylinkd/wire"
)

// partyGap lets a guest leave its result screen before the next recruit goes out.
const partyGap = time.Second

var errEventModeChanged = errors.New("the setting host changed the event mode")

// playParties hosts or joins one party after another.
func (s *services) playParties(ctx context.Context) error {
	if s.booted != nil {
		s.setPhase(Booting)
		select {
		case <-s.booted:
		case <-ctx.Done():
			return nil
		}
	}
	s.update(func(status *Status) { status.Party.State = wire.StateWait })
	s.setPhase(Running)

	joiner := newJoiner(s)
	next := joiner.next
	if s.config.Role == Host {
		next = s.open
	}
	if s.config.Role == Host && !s.config.KeepRecruiting && !s.config.Relayed {
		s.giveWay(s.otherRecruiter())
		s.group.Go(s.watchRecruiters)
	}
	for {
		recruit, err := next(ctx)
		if err != nil {
			return err
		}
		s.play(ctx, s.link, recruit)
		joiner.left()
		if s.songsDone() {
			return errSongsDone
		}
		if !task.Sleep(ctx, partyGap) {
			return nil
		}
	}
}

func (s *services) open(context.Context) (partylink.Recruit, error) {
	return s.host.Open(partylink.Offer{Music: s.config.Music, EventMode: s.Status().EventMode, Layout: s.config.Layout})
}

func (c *Cab) songsDone() bool { return c.config.Songs > 0 && c.Status().Songs >= c.config.Songs }

// play takes part in one party.
func (c *Cab) play(ctx context.Context, link partylink.Config, recruit partylink.Recruit) {
	partyCtx, leave := context.WithCancelCause(ctx)
	defer leave(nil)
	var g partylink.Game = &game{
		players: c.config.Players, length: c.config.SongLength, song: c.Status().Songs, observe: c.observe,
	}
	if c.config.WrapGame != nil {
		g = c.config.WrapGame(g)
	}
	c.update(func(*Status) { c.leave = leave })
	party, err := partylink.NewClient(link, recruit, g).Run(partyCtx)
	if err != nil && ctx.Err() != nil {
		err = ErrStopped
	}
	recordOutcome, cause := c.classifyEnd(&party, err)
	c.endRecord(recordOutcome, cause)
	outcome := Outcome{Party: party, Err: err, Cause: cause}
	c.update(func(s *Status) {
		s.Last = &outcome
		if err == nil {
			s.Songs++
		} else {
			s.Aborted++
		}
	})
	if err == nil {
		c.emit(Event{Kind: Finished, Party: &party})
	} else {
		c.emit(Event{Kind: Aborted, Party: &party, Err: err, Cause: cause, Reason: err.Error()})
	}
}

func (c *Cab) observe(party partylink.Party) {
	c.track(&party)
	c.mu.Lock()
	defer c.mu.Unlock()
	var kind EventKind
	switch before := &c.status.Party; {
	case party.State != before.State:
		kind = StateChanged
	case party.Members != before.Members:
		kind = MembersChanged
	case party.Scores != before.Scores:
		kind = ScoresChanged
	}
	if c.status.Party = party; party.State == wire.StateWait {
		c.status.Party = partylink.Party{State: wire.StateWait}
	}
	if kind != "" && c.wanted(kind) {
		c.publish(Event{Kind: kind, Party: new(party)})
	}
}

func (c *Cab) hasPartner() bool {
	party := c.Status().Party
	_, ok := party.Partner()
	return ok
}

// setEventMode also withdraws a recruit that nobody could join any more.
func (c *Cab) setEventMode(on bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, hasPartner := c.status.Party.Partner(); on != c.status.EventMode && !hasPartner {
		c.leave(errEventModeChanged)
	}
	c.status.EventMode = on
}
