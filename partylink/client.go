package partylink

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"time"

	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/internal/transport"
	"github.com/partylinkd/partylinkd/wire"
)

const (
	// LeadIn is the time from entering Play to the start of the song's clock.
	LeadIn = wire.LeadIn

	// clientExtraWait is how much longer a client waits than its host, which knows
	// better who is stuck.
	clientExtraWait = 15 * time.Second
	// sourceTimeout is how long a recruit's source has to answer before its
	// announced address is tried.
	sourceTimeout = time.Second
)

// A Client plays one song in one party.
type Client struct {
	config  Config
	recruit Recruit
	game    Game

	// Owned by Run.
	session clientSession
	party   Party
	mecha   wire.MechaInfo
	since   time.Time          // when the state was entered
	next    wire.ClientStateID // the state to enter at nextAt
	nextAt  time.Time
	ordered bool // next is on the host's order
	song    song
}

// NewClient returns a client for a recruit from a [Lobby] or from [Host.Open].
// It asks for the music, group and event mode that the recruit has.
func NewClient(config Config, recruit Recruit, game Game) *Client {
	return &Client{config: config.withDefaults(), recruit: recruit, game: game}
}

// Run joins, plays and leaves. It returns the party as it last stood, and no
// error if that is in [wire.StateResult]. When ctx ends, Run tells the host that
// it is leaving and returns the cause. It may be called once.
func (c *Client) Run(ctx context.Context) (Party, error) {
	c.party = Party{Addr: c.config.Network.Prefix().Addr(), Host: c.recruit.Mecha.Addr, Music: c.recruit.Music}
	c.party.Members[0] = c.recruit.Mecha
	c.mecha = wire.MechaInfo{Joined: true, Addr: c.party.Addr, Music: c.recruit.Music, Seats: c.readSeats()}

	c.setState(wire.StateConnect)
	err := c.serve(ctx)
	last := c.party
	c.leave(err)
	if last.State == wire.StateResult {
		return last, nil
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if own := c.recruit.own; own != nil {
		<-own.ended // so that the host is free for the next party
		// These only echo a decision of the host, which knows the cause.
		if _, kicked := errors.AsType[*KickedError](err); kicked || errors.Is(err, ErrPeerClosed) {
			err = own.cause
		}
	}
	return last, err
}

// readSeats returns the game's seats. One with no user id gets [wire.GuestUserID],
// as on a cabinet.
func (c *Client) readSeats() [2]wire.Seat {
	seats := c.game.Seats(c.party)
	for i := range seats {
		seats[i].UserID = cmp.Or(seats[i].UserID, wire.GuestUserID)
	}
	return seats
}

func (c *Client) connect(ctx context.Context) (clientSession, error) {
	if c.recruit.own != nil {
		return &loopbackClient{loopback: c.recruit.own.loopback}, nil
	}
	conn, err := c.dial(ctx)
	if err != nil {
		return nil, err
	}
	return transport.StartSession(conn, transport.SessionConfig{
		Codec: c.config.Codec, Layout: c.recruit.Layout, Drops: c.config.Drops,
	}), nil
}

// dial tries the source first: a game on a PC announces an address that is
// only a setting, and that may well be another machine's.
func (c *Client) dial(ctx context.Context) (net.Conn, error) {
	try := func(addr netip.Addr, limit time.Duration) (net.Conn, error) {
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		return c.config.Network.Dial(ctx, netip.AddrPortFrom(addr, wire.PartyPort))
	}
	if source := c.recruit.Source; source.IsValid() && source != c.party.Host {
		if conn, err := try(source, sourceTimeout); err == nil || c.recruit.sourceOnly {
			return conn, err
		}
	}
	return try(c.party.Host, stateRules[wire.StateConnect].limit)
}

// serve returns nil only when it is time to leave Result.
func (c *Client) serve(ctx context.Context) (err error) {
	if c.session, err = c.connect(ctx); err != nil {
		return &LostError{Cab: c.party.Host, State: wire.StateConnect, Err: err}
	}
	received, timer := c.session.FeedMessages(), task.NewTimer()
	defer timer.Stop()
	c.plan(wire.StateRequest, time.Now())
	for {
		now := time.Now()
		if done := c.advance(now); done {
			return nil
		}
		deadline := c.deadline()
		if task.Expired(deadline, now) {
			return c.stuck(deadline.Sub(c.since))
		}
		timer.Set(task.Earliest(deadline, task.Earliest(c.nextAt, c.song.nextAt)))

		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-timer.C():
		case r, ok := <-received:
			if !ok {
				return &LostError{Cab: c.party.Host, State: c.party.State, Err: c.session.Err()}
			}
			if err := c.receive(r); err != nil {
				return err
			}
			c.session.Recycle(r.Message)
		}
	}
}

// deadline returns when the state has lasted too long. A host's own players wait
// for a guest without end, and the host times the guest that comes.
func (c *Client) deadline() time.Time {
	if c.recruit.own != nil && c.party.State == wire.StateFinishSetting {
		return time.Time{}
	}
	return c.since.Add(stateRules[c.party.State].limit + clientExtraWait)
}

// stuck blames the cab that is furthest behind, or else the side whose move it is.
func (c *Client) stuck(limit time.Duration) error {
	err := &StuckError{Cab: c.party.Host, State: c.party.State, For: limit}
	if partner, ok := c.party.Partner(); !c.nextAt.IsZero() || c.party.State == wire.StatePlay {
		err.Cab = c.party.Addr
	} else if state := c.party.States[partner]; ok && state >= wire.StateJoined && state < c.party.State {
		err.Cab, err.State = c.party.Members[partner].Addr, state
	}
	return err
}

// leave reports the way out as a cabinet does, since a host does not notice a
// closed connection.
func (c *Client) leave(cause error) {
	defer c.setState(wire.StateWait)
	if c.session == nil {
		return
	}
	if _, kicked := errors.AsType[*KickedError](cause); kicked {
		c.enter(wire.StateDisconnected)
	} else {
		c.session.Send(&wire.ClientState{State: wire.StateWait})
	}
	c.session.Close()
	c.session.Wait()
}
