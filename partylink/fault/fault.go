// Package fault makes a virtual cab misbehave, to see how its partner copes.
// Package cabtest and `partylinkd sim` are built on it. For faults of the
// network, see package memlan.
//
// A cab with faults can hang or end a real cabinet's party. That is its purpose,
// so keep it away from players.
package fault

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/partylinkd/partylinkd/partylink"
	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan"
)

// Faults says how a cab misbehaves. The zero value is a healthy cab.
type Faults struct {
	// StallIn is a state, from Connect to Result, that the cab does not leave
	// until a limit ends the party. Its heartbeats go on. In Play, its reports stop.
	StallIn wire.ClientStateID
	// DropHeartbeats stops its HeartBeatRequests.
	DropHeartbeats bool
	// LeaveAt, if set, is when on the song's clock it walks away.
	LeaveAt time.Duration
	// SkipEvery leaves out every Nth report, as after a late frame.
	SkipEvery int

	// WrongVersion puts another data version on all that it sends.
	WrongVersion bool
	// WrongGroup and WrongMusic make it ask to join with another group or song.
	WrongGroup, WrongMusic bool
}

// A Cab is a [cab.Cab] whose faults can be changed while it runs.
type Cab struct {
	*cab.Cab
	framing   wire.Framing
	faults    atomic.Pointer[Faults]
	hadFaults atomic.Bool
}

// NewCab returns a cab that is healthy until [Cab.SetFaults].
func NewCab(config cab.Config) (_ *Cab, err error) {
	c := &Cab{framing: config.Framing}
	c.SetFaults(Faults{})
	wrap := config.WrapGame
	config.WrapGame = func(g partylink.Game) partylink.Game {
		if wrap != nil {
			g = wrap(g)
		}
		return &game{Game: g, cab: c, held: partylink.Report{Late: true}}
	}
	if c.Cab, err = cab.New(config); err != nil {
		return nil, err
	}
	return c, nil
}

// SetFaults replaces the cab's faults. A stall that has begun runs its course,
// except in Play.
func (c *Cab) SetFaults(f Faults) {
	if f != (Faults{}) {
		c.hadFaults.Store(true)
	}
	c.faults.Store(&f)
}

// HadFaults reports whether the cab has ever been given a fault.
func (c *Cab) HadFaults() bool { return c.hadFaults.Load() }

// Faults returns the cab's faults.
func (c *Cab) Faults() Faults { return *c.faults.Load() }

// Run is [cab.Cab.Run].
func (c *Cab) Run(ctx context.Context, network lan.Network) error {
	return c.Cab.Run(ctx, lan.Wrap(network, c.hooks()))
}

// RunWith is [Cab.Run] that passes each event to handle before it returns, except
// the many of scores, members and recruits.
func (c *Cab) RunWith(ctx context.Context, network lan.Network, handle func(cab.Event)) error {
	events, ended := c.Events(cab.ScoresChanged, cab.MembersChanged, cab.RecruitHeard), make(chan error)
	go func() { ended <- c.Run(ctx, network) }()
	for {
		select {
		case event := <-events:
			handle(event)
		case err := <-ended:
			for range len(events) {
				handle(<-events)
			}
			return err
		}
	}
}

// game has the faults of a cab's players.
type game struct {
	partylink.Game
	cab  *Cab
	held partylink.Report // while stalled in Play
}

func (g *game) Delay(from wire.ClientStateID) time.Duration {
	const longerThanAnyLimit = 24 * time.Hour
	if from == g.cab.Faults().StallIn {
		return longerThanAnyLimit
	}
	return g.Game.Delay(from)
}

func (g *game) Report(p partylink.Party, clock time.Duration) partylink.Report {
	faults := g.cab.Faults()
	if faults.LeaveAt > 0 && clock >= faults.LeaveAt {
		g.cab.Leave()
	}
	if faults.StallIn == wire.StatePlay {
		return g.held
	}
	report := g.Game.Report(p, clock)
	g.held = partylink.Report{Scores: [2]wire.Score{report.Scores[0].Idle(), report.Scores[1].Idle()}, Late: true}
	if faults.SkipEvery > 0 && int(clock/wire.ReportInterval)%faults.SkipEvery == 0 {
		report.Late = true
	}
	return report
}
