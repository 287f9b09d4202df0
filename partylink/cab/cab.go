// Package cab is a whole virtual cabinet: Party with simulated players and, if
// asked for, Setting, Advertise and DeliveryChecker.
//
// It is made to stand beside a real one. It listens for 4 to 6 s before it
// first transmits, learns the LAN's versions, and stays silent beside a neighbour
// in another framing or key.
package cab

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/partylinkd/partylinkd/internal/boot/standin"
	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/setting"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/claim"
	"github.com/partylinkd/partylinkd/wire/drops"
	"github.com/partylinkd/partylinkd/wire/lan"
	"github.com/partylinkd/partylinkd/wire/survey"
)

// Why a cab ends a party of its own accord.
var (
	ErrLeft    = errors.New("the cab left the party")
	ErrStopped = errors.New("the cab was stopped")
)

// These end the services without being failures.
var (
	errSongsDone       = errors.New("all songs are played")
	errVersionsChanged = errors.New("the LAN's versions changed")
)

// A Cab is a virtual cabinet. Its methods are safe for concurrent use.
type Cab struct {
	config Config
	boot   *standin.Services
	proof  survey.Memory
	drops  *drops.Counter

	watching atomic.Pointer[survey.Watcher]
	running  atomic.Pointer[services]

	mu      sync.Mutex
	readers []reader
	status  Status
	tracker *record.Tracker         // nil while the cab has no partner
	seated  bool                    // the tracker's party has had both cabs in its roster
	leave   context.CancelCauseFunc // of the latest party
}

// New checks config and returns a cab that is not yet on a network.
func New(config Config) (*Cab, error) {
	if err := config.validate(); err != nil {
		return nil, err
	}
	if len(config.Players) == 0 {
		config.Players = []Player{Bot{}}
	}
	config.JoinAfter = max(cmp.Or(config.JoinAfter, DefaultJoinAfter), 0)
	c := &Cab{config: config, proof: survey.Memory{Dir: config.StateDir}, drops: drops.New(config.Log)}
	c.status = Status{Role: config.Role, Phase: Offline, EventMode: config.Settings.EventMode}
	c.status.Party.State, c.leave = wire.StateSetup, func(error) {}
	c.boot = &standin.Services{
		SettingHost: config.Setting == SettingHost, DeliveryServer: config.Delivery == DeliveryServer,
		StandIn: config.StandIn, Retake: config.Retake, Settings: config.Settings,
		HasFixedVersions: config.Versions != wire.Versions{}, Log: config.Log, Drops: c.drops,
		HostChanged:   func(e setting.HostEvent) { c.emit(Event{Kind: SettingServed, SettingHost: &e}) },
		ServerChanged: func(s claim.Status) { c.emit(Event{Kind: DeliveryServed, DeliveryServer: &s}) },
	}
	return c, nil
}

// Run puts the cab on a network until ctx ends or its songs are played. It then
// says goodbye to its party and returns nil. Run may be called again afterwards,
// as [lan.Keep] does, and the count of songs carries on.
func (c *Cab) Run(ctx context.Context, network lan.Network) error {
	if c.songsDone() {
		return nil
	}
	c.update(func(s *Status) { s.Addr = network.Prefix().Addr() })
	defer c.update(func(s *Status) { s.Phase = Offline })
	var err error
	if c.config.Relayed {
		codec := wire.Codec{Framing: c.config.Framing, Versions: c.config.Versions, AnyVersion: true}
		err = c.serve(ctx, network, codec, nil)
	} else {
		err = c.listenAndServe(ctx, network)
	}
	if errors.Is(err, errSongsDone) || ctx.Err() != nil {
		return nil
	}
	return err
}

func (c *Cab) listenAndServe(ctx context.Context, network lan.Network) error {
	watcher, err := survey.Listen(network, survey.Config{
		Framing: c.config.Framing, Versions: c.config.Versions, StandIn: c.config.StandIn,
		Children: c.config.Children, Memory: &c.proof, NewMonitor: c.config.NewMonitor,
		Drops: c.drops, Log: c.config.Log,
	})
	if err != nil {
		return err
	}
	c.watching.Store(watcher)
	defer c.watching.Store(nil)
	if c.config.Role != Idle && c.config.Setting != SettingChild {
		watcher.SetEventMode(c.config.Settings.EventMode)
	}
	network = watcher.Guard(network)
	group := task.NewGroup(ctx)
	group.Support(watcher.Run)
	// The boot roles come before the versions are known, and outlast a change of them.
	startBoot := sync.OnceValue(func() error { return c.boot.Start(group, network, watcher) })
	group.Go(func(ctx context.Context) error {
		for {
			if err := c.awaitAndServe(ctx, network, watcher, startBoot); !errors.Is(err, errVersionsChanged) {
				return err
			}
		}
	})
	return group.Wait()
}

func (c *Cab) awaitAndServe(ctx context.Context, network lan.Network, watcher *survey.Watcher,
	startBoot func() error) error {
	c.setPhase(Listening)
	early, err := listenEarly(network)
	if err != nil {
		return err
	}
	defer early.close()
	if err := startBoot(); err != nil {
		return err
	}
	codec, err := watcher.Ready(ctx)
	if err != nil {
		return err
	}
	return c.serve(ctx, early, codec, watcher)
}

// Drops returns the counter behind [Snapshot.Drops], so that the cab's network can
// count its own drops there too.
func (c *Cab) Drops() *drops.Counter { return c.drops }

// Leave takes the cab out of its party, if it is in one, as a player who walks
// away. The cab carries on with the next.
func (c *Cab) Leave() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.leave(ErrLeft)
}
