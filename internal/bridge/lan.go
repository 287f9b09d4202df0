package bridge

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/internal/boot/standin"
	"github.com/partylinkd/partylinkd/internal/bridge/opaque"
	"github.com/partylinkd/partylinkd/internal/bridge/relay"
	"github.com/partylinkd/partylinkd/internal/bridge/translate"
	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/diag"
	"github.com/partylinkd/partylinkd/wire/lan"
	"github.com/partylinkd/partylinkd/wire/survey"
)

const retryInterval = 5 * time.Second

// The kinds of diagnostic that a bridge logs about one of its LANs.
const (
	LANFailed          diag.Kind = "bridge_lan_failed"
	LANVersionsPending diag.Kind = "bridge_lan_versions_pending"
)

// ports are a LAN's Party ports, in either mode.
type ports interface {
	Serve(context.Context) error
	Parties() []relay.LiveParty
	Close()
}

// A lanSide runs all that the bridge does on one LAN.
type lanSide struct {
	LAN
	bridge     *Bridge
	log        zerolog.Logger
	translated *translate.LAN // nil in opaque mode
	standIn    *standin.Services
	proof      survey.Memory
	failure    atomic.Pointer[error] // until it is attached again
	reported   *diag.Set             // logs a failure once

	mu    sync.Mutex
	state lanState
}

// A lanState is what exists only while the LAN is attached.
type lanState struct {
	networks []lan.Network
	watcher  *survey.Watcher
	ports    ports
	serving  bool
	versions wire.Versions
}

func newLANSide(b *Bridge, l LAN) *lanSide {
	side := &lanSide{LAN: l, bridge: b, log: b.config.Log, proof: survey.Memory{Dir: b.config.StateDir}}
	if len(b.config.LANs) > 1 {
		side.log = side.log.With().Str("on", l.Name).Logger()
	}
	if table, ok := b.table.(*translate.RecruitTable); ok {
		side.translated = table.AddLAN(l.Name, b.config.Framing)
	}
	side.reported = diag.NewSet(side.log)
	side.standIn = &standin.Services{Options: b.config.StandIn, Log: side.log, Drops: b.drops}
	return side
}

func (l *lanSide) update(change func(*lanState)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change(&l.state)
}

func (l *lanSide) current() lanState {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.state
}

// run keeps the LAN attached. One that fails is tried again, so that it does not
// take the parties of the others with it.
func (l *lanSide) run(ctx context.Context) error {
	for {
		err := l.Keep(ctx, l.serve)
		if _, final := errors.AsType[finalError](err); final || err == nil {
			return err
		}
		l.failure.Store(&err)
		if !slices.ContainsFunc(l.bridge.lans, func(other *lanSide) bool { return other.failure.Load() == nil }) {
			return err
		}
		l.reported.Raise(&diag.Diagnostic{Kind: LANFailed, Subject: l.Name, Err: err})
		if !task.Sleep(ctx, retryInterval) {
			return nil
		}
	}
}

// attachError returns why the LAN is not attached, or nil if that is unknown.
func (l *lanSide) attachError() error {
	if failure := l.failure.Load(); failure != nil {
		return *failure
	}
	if l.Probe == nil {
		return nil
	}
	return l.Probe()
}

// serve runs one attachment. Nothing is sent until the survey allows it.
func (l *lanSide) serve(ctx context.Context, a Attachment) error {
	config := l.bridge.config
	watcher, err := survey.Listen(a.Networks[0], survey.Config{
		Framing: config.Framing, Versions: config.Versions, VersionsOptional: true, StandIn: config.StandIn.StandIn,
		Children: config.StandIn.Children, Memory: &l.proof, NewMonitor: config.NewMonitor,
		Drops: l.bridge.drops, Log: l.log,
	})
	if err != nil {
		return err
	}
	p := lanState{watcher: watcher}
	for _, network := range a.Networks {
		p.networks = append(p.networks, watcher.Guard(network))
	}
	if table, ok := l.bridge.table.(*opaque.HostTable); ok {
		p.ports, err = table.Open(opaque.LANConfig{
			Name: l.Name, Networks: p.networks, Borrow: a.Borrow, Survey: watcher.Snapshot, StateDir: config.StateDir,
		})
	} else {
		l.translated.SetProof(false, wire.Versions{})
		p.ports, err = l.translated.Open(p.networks, config.StateDir)
	}
	if err != nil {
		watcher.Close()
		return err
	}
	l.failure.Store(nil)
	l.reported.Clear(LANFailed, l.Name)
	l.update(func(now *lanState) { *now = p })
	defer l.update(func(now *lanState) { *now = lanState{} })

	group := task.NewGroup(ctx)
	group.Go(watcher.Run)
	group.Go(func(ctx context.Context) error {
		defer p.ports.Close()
		if watcher.Listened(ctx) != nil {
			return nil // ctx has ended
		}
		if err := l.standIn.Start(group, p.networks[0], watcher); err != nil {
			return err
		}
		group.Go(func(ctx context.Context) error { return l.followVersions(ctx, p) })
		l.update(func(now *lanState) { now.serving = true })
		l.log.Info().Str("lan", l.Name).Str("mode", string(l.bridge.mode())).Msg("bridging")
		return p.ports.Serve(ctx)
	})
	return group.Wait()
}

// followVersions lets far recruits onto the LAN once that is safe, and keeps the
// table in step with its cabs' versions.
func (l *lanSide) followVersions(ctx context.Context, p lanState) error {
	for {
		codec, err := p.watcher.Ready(ctx)
		if err != nil {
			return nil // ctx has ended
		}
		if l.translated != nil {
			l.translated.SetProof(true, codec.Versions)
		}
		l.update(func(now *lanState) { now.versions = codec.Versions })
		if l.translated != nil && codec.Versions == (wire.Versions{}) {
			pending := diag.Diagnostic{Kind: LANVersionsPending, Subject: l.Name, Minor: true}
			pending.Log(l.log)
		}
		select {
		case <-p.watcher.VersionsChanged():
		case <-ctx.Done():
			return nil
		}
	}
}
