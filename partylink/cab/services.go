package cab

import (
	"context"
	"sync"
	"time"

	"github.com/partylinkd/partylinkd/advertise"
	"github.com/partylinkd/partylinkd/delivery"
	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/partylink"
	"github.com/partylinkd/partylinkd/setting"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan"
	"github.com/partylinkd/partylinkd/wire/survey"
)

// services are a cab's roles, for as long as the network and the versions last.
type services struct {
	*Cab
	group   *task.Group
	link    partylink.Config
	watcher *survey.Watcher // nil on a relayed network

	lobby *partylink.Lobby
	host  *partylink.Host

	// These are nil unless they were asked for.
	child     *setting.Client
	booted    chan struct{} // closed once the child has its settings
	delivery  *delivery.Client
	advertise *advertise.Service
}

// serve runs all roles until ctx ends or one of them fails.
func (c *Cab) serve(ctx context.Context, network lan.Network, codec wire.Codec, watcher *survey.Watcher) error {
	s := &services{
		Cab: c, group: task.NewGroup(ctx), watcher: watcher,
		link: partylink.Config{
			Network: network, Codec: codec, Log: c.config.Log, Drops: c.drops, OnRecruit: c.config.OnRecruit,
		},
	}
	c.update(func(status *Status) { status.Versions = codec.Versions })
	if learned := c.config.Versions == (wire.Versions{}); learned && watcher != nil {
		s.group.Go(s.awaitNewVersions)
	}
	s.group.Go(func(ctx context.Context) error {
		for _, start := range []func() error{s.startParty, s.startChild, s.startDelivery, s.startAdvertise} {
			if err := start(); err != nil {
				return err
			}
		}
		c.running.Store(s)
		return s.playParties(ctx)
	})
	defer c.running.Store(nil)
	return s.group.Wait()
}

// awaitNewVersions returns errVersionsChanged if that happens before ctx ends.
// It lets a party that is under way finish.
func (s *services) awaitNewVersions(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return nil
	case <-s.watcher.VersionsChanged():
	}
	for s.hasPartner() && task.Sleep(ctx, time.Second) {
	}
	return errVersionsChanged
}

// runWithEvents starts a role, and passes each of its events to handle.
func runWithEvents[E any](group *task.Group, run task.Func, events <-chan E, handle func(E)) {
	group.Go(run)
	group.Go(func(context.Context) error {
		for event := range events {
			handle(event)
		}
		return nil
	})
}

func (s *services) startParty() (err error) {
	if s.lobby, err = partylink.NewLobby(s.link); err != nil {
		return err
	}
	s.group.Go(s.lobby.Run)
	if s.host, err = partylink.NewHost(s.link); err != nil {
		return err
	}
	s.group.Go(s.host.Run)
	return nil
}

func (s *services) startChild() (err error) {
	if s.config.Setting != SettingChild {
		return nil
	}
	config := setting.ClientConfig{Network: s.link.Network, Codec: s.link.Codec, Log: s.link.Log, Drops: s.drops}
	if s.child, err = setting.NewClient(config); err != nil {
		return err
	}
	s.booted = make(chan struct{})
	boot := sync.OnceFunc(func() { close(s.booted) })
	runWithEvents(s.group, s.child.Run, s.child.Events(), func(status setting.ClientStatus) {
		if status.Known {
			s.setEventMode(status.Settings.EventMode)
			s.watcher.SetEventMode(status.Settings.EventMode)
			defer boot()
		}
		s.emit(Event{Kind: SettingHeard, Setting: &status})
	})
	return nil
}

func (s *services) startDelivery() (err error) {
	if s.config.Delivery != DeliveryClient {
		return nil
	}
	config := delivery.ClientConfig{Network: s.link.Network, Codec: s.link.Codec, Log: s.link.Log, Drops: s.drops}
	if s.delivery, err = delivery.NewClient(config); err != nil {
		return err
	}
	runWithEvents(s.group, s.delivery.Run, s.delivery.Events(), func(e delivery.ClientEvent) {
		s.emit(Event{Kind: DeliveryHeard, Delivery: &e})
	})
	return nil
}

func (s *services) startAdvertise() (err error) {
	if s.config.AdvertiseWait == 0 {
		return nil
	}
	s.advertise, err = advertise.New(advertise.Config{
		Network: s.link.Network, Codec: s.link.Codec, Log: s.link.Log, Drops: s.drops, Wait: s.config.AdvertiseWait,
	})
	if err != nil {
		return err
	}
	runWithEvents(s.group, s.advertise.Run, s.advertise.Events(), func(round advertise.Round) {
		s.emit(Event{Kind: Advertised, Advertise: &round})
	})
	return nil
}
