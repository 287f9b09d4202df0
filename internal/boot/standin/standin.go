// Package standin runs the two services that a LAN needs for its cabinets to
// boot, the delivery server and the setting host, for the cab and the bridge.
package standin

import (
	"context"
	"errors"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/delivery"
	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/setting"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/claim"
	"github.com/partylinkd/partylinkd/wire/diag"
	"github.com/partylinkd/partylinkd/wire/drops"
	"github.com/partylinkd/partylinkd/wire/lan"
	"github.com/partylinkd/partylinkd/wire/survey"
)

// Options is what the user asked for. The zero value runs nothing.
type Options struct {
	// SettingHost and DeliveryServer take a role outright: a rival that is there
	// first is an error.
	SettingHost, DeliveryServer bool
	// StandIn supplies each role that is not taken outright, if the LAN lacks it.
	// It announces by unicast, to [survey.Watcher.Recipients] only.
	StandIn bool
	// Children is [survey.Config.Children], for the caller to pass to the watcher.
	Children []netip.Addr
	// Retake is [claim.Policy.Retake].
	Retake   bool
	Settings setting.Settings
}

// Services are the boot services of one LAN. They remember how each role was
// settled from one run to the next, so that a pulled cable does not end a silence.
type Services struct {
	Options
	// HasFixedVersions is set if the user gave the versions. Unless it is a stand-in, the
	// setting host then ignores a child of other versions, as a cabinet does.
	HasFixedVersions bool

	Log   zerolog.Logger
	Drops *drops.Counter // optional
	// HostChanged and ServerChanged, if set, are told what happens.
	HostChanged   func(setting.HostEvent)
	ServerChanged func(claim.Status)

	host                       atomic.Pointer[setting.Host]
	server                     atomic.Pointer[delivery.Server]
	hostOutcome, serverOutcome outcome
}

// Snapshot is the [Services] at one moment. A role that is not running is nil.
type Snapshot struct {
	SettingHost    *setting.HostSnapshot    `json:"setting_host,omitzero"`
	DeliveryServer *delivery.ServerSnapshot `json:"delivery_server,omitzero"`
}

// Snapshot may be called from any goroutine.
func (s *Services) Snapshot() (snapshot Snapshot) {
	if server := s.server.Load(); server != nil {
		snapshot.DeliveryServer = new(server.Snapshot())
	}
	if host := s.host.Load(); host != nil {
		snapshot.SettingHost = new(host.Snapshot())
	}
	return snapshot
}

// Start waits until the watcher allows it, opens the ports, and serves until the
// group stops. If a role that is taken outright has a rival, the error wraps a
// [*claim.RivalError], and nothing has been sent. Runs must not overlap.
func (s *Services) Start(group *task.Group, network lan.Network, watcher *survey.Watcher) error {
	if !s.StandIn && !s.SettingHost && !s.DeliveryServer {
		return nil
	}
	// A stand-in is for a LAN that has nobody else to speak first.
	err := watcher.Listened(group.Context())
	if !s.StandIn {
		_, err = watcher.Ready(group.Context())
	}
	if err != nil {
		return nil // the group has stopped
	}
	codec, _ := watcher.Codec()
	codec.AnyVersion = s.StandIn || !s.HasFixedVersions
	unicast := unicastNetwork{Network: network, watcher: watcher, options: s.Options}
	if s.StandIn {
		network = unicast
	}
	stamped := network
	if codec.AnyVersion {
		stamped = restamped(network, watcher)
	}
	policy := func(outright bool, port uint16, last *outcome) claim.Policy {
		// A role that was taken outright and met a rival stays silent for good,
		// as a stand-in does that has yielded and may not retake.
		return claim.Policy{
			StandIn: !outright || !last.rival.IsZero(), Retake: s.Retake && !outright,
			Earlier: func() claim.Heard { return last.amend(watcher.Heard(port)) },
		}
	}
	var server *delivery.Server
	if s.DeliveryServer || s.StandIn {
		if server, err = delivery.NewServer(delivery.ServerConfig{
			Network: stamped, Codec: codec, Log: s.Log, Drops: s.Drops,
			Policy: policy(s.DeliveryServer, wire.DeliveryPort, &s.serverOutcome),
		}); err != nil {
			return diagnoseConflict(err)
		}
	}
	if s.SettingHost || s.StandIn {
		sender := &settingSender{log: s.Log, network: unicast, watcher: watcher, server: server}
		hostPolicy := policy(s.SettingHost, wire.SettingPort, &s.hostOutcome)
		hostPolicy.LastSent = sender.lastSent
		host, err := setting.NewHost(setting.HostConfig{
			Network: stamped, Codec: codec, Log: s.Log, Drops: s.Drops, Settings: s.Settings,
			Policy: hostPolicy,
		})
		if err != nil {
			if server != nil {
				server.Close()
			}
			return diagnoseConflict(err)
		}
		s.host.Store(host)
		if s.StandIn {
			sender.host = host
			group.Go(sender.run)
		}
		handleEvent := func(event setting.HostEvent) {
			if event.Kind == setting.ChildJoined {
				watcher.RecordChild(event.Child)
			}
			if s.HostChanged != nil {
				s.HostChanged(event)
			}
		}
		run(group, host.Run, host.Events(), handleEvent,
			func() { s.hostOutcome.record(s.host.Swap(nil).Snapshot().Status) })
	}
	if server != nil {
		s.server.Store(server)
		run(group, server.Run, server.Events(), s.ServerChanged,
			func() { s.serverOutcome.record(s.server.Swap(nil).Snapshot().Status) })
	}
	return nil
}

// run starts a role, tells of its events, and calls ended after the last.
func run[E any](group *task.Group, task task.Func, events <-chan E, tell func(E), ended func()) {
	group.Go(func(ctx context.Context) error { return diagnoseConflict(task(ctx)) })
	group.Go(func(context.Context) error {
		defer ended()
		for event := range events {
			if tell != nil {
				tell(event)
			}
		}
		return nil
	})
}

// diagnoseConflict wraps a [*claim.RivalError] in a diagnostic, and returns any other error unchanged.
func diagnoseConflict(err error) error {
	if conflict, ok := errors.AsType[*claim.RivalError](err); ok {
		return diag.Wrap(claim.RoleTaken, err, diag.Fields{"role": conflict.Role, "holder": conflict.Rival})
	}
	return err
}

// An outcome is how a role stood when a run ended.
type outcome struct {
	rival       claim.Rival // that silenced it
	servedUntil time.Time
}

func (o *outcome) record(status claim.Status) {
	switch status.State {
	case claim.Serving:
		*o = outcome{servedUntil: time.Now()}
	case claim.Yielded, claim.Duplicate:
		*o = outcome{rival: status.Rival}
	}
}

// amend corrects what the watcher has heard by what earlier runs made of it.
func (o *outcome) amend(heard claim.Heard) claim.Heard {
	// A role that was serving had outlasted every rival up to then. The margin
	// is for one that spoke as the run ended, and that only the watcher heard.
	if heard.Rival.HeardAt.Before(o.servedUntil.Add(-claim.ListenTime)) {
		heard.Rival = claim.Rival{}
	}
	if o.rival.HeardAt.After(heard.Rival.HeardAt) {
		heard.Rival = o.rival
	}
	return heard
}
