package scenario

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/partylinkd/partylinkd/internal/config"
	"github.com/partylinkd/partylinkd/internal/sim/monitor"
	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/partylink/fault"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

// ErrMusicRequired rejects a run that would advertise the default song to real players.
var ErrMusicRequired = errors.New("the server has no unlisted lobbies at this URL, so real players see the " +
	"run's rooms, and a song that they lack can crash their game: give --music with a song that all of them have")

// needsMusic reports whether c is a host with no song of its own.
func (c Cab) needsMusic() bool { return c.Role == cab.Host && c.Music == 0 }

// setUp makes the run's network, and puts the cabs on it.
func (r *runner) setUp(ctx context.Context) (err error) {
	if !r.onLAN() {
		r.Codec.Framing = cmp.Or(r.Codec.Framing, wire.Plain())
		r.Codec.Versions = cmp.Or(r.Codec.Versions, wire.Versions{ROM: 1_055_000, Data: 1_055_003})
	}
	switch {
	case !r.onLAN() && r.WorldLink == nil:
		r.memory, r.path = memlan.New(r.Seed), r.Network.over(memlan.Faults{})
		r.memory.SetFaults(r.path)
	case r.onLAN() && len(r.Networks) != len(r.Cabs):
		return fmt.Errorf("%d cabs need %[1]d addresses, and %d were given", len(r.Cabs), len(r.Networks))
	case r.Network != Path{} || slices.ContainsFunc(r.Faults, func(f Fault) bool { return f.ofNetwork() }):
		return config.NewError("faults of the network work only in memory: "+
			"take them out of the scenario, or leave out --lan and --worldlink", "lan", "worldlink")
	case r.WorldLink != nil:
		if r.server, err = openServer(ctx, &r.Options, len(r.Cabs)); err != nil {
			return err
		}
		if r.server.lobby == "" && slices.ContainsFunc(r.Cabs, Cab.needsMusic) {
			return ErrMusicRequired
		}
	}
	for i := range r.Cabs {
		if err := r.add(i); err != nil {
			return fmt.Errorf("cab %s: %w", r.Cabs[i].Name, err)
		}
	}
	return nil
}

// onLAN reports whether the run is on a real LAN.
func (r *runner) onLAN() bool { return len(r.Networks) > 0 }

func (r *runner) add(i int) (err error) {
	c := &r.Cabs[i]
	config := c.config(r.Codec, r.Seed<<16+uint64(i), r.onLAN())
	config.Relayed, config.Log = r.server != nil, r.Log.With().Str("cab", c.Name).Logger()
	a := &simCab{songs: config.Songs, start: c.Start}
	if a.Cab, err = fault.NewCab(config); err != nil {
		return err
	}
	if err := r.attach(a, i); err != nil {
		return err
	}
	if r.Tap != nil {
		a.network = r.Tap(a.network)
	}
	if c.Role != cab.Idle {
		r.running++
	}
	a.report = CabReport{Name: c.Name, Role: c.Role, Address: a.network.Prefix().Addr()}
	r.cabs, r.byName[text.NameKey(c.Name)] = append(r.cabs, a), a
	return nil
}

// attach gives the ith cab its network, with a monitor on it.
func (r *runner) attach(a *simCab, i int) (err error) {
	address := r.Cabs[i].Address.Prefix
	if r.server != nil {
		m, err := r.server.attach(a, i, address.Masked())
		r.monitors = append(r.monitors, m)
		return err
	}
	if len(r.monitors) == 0 {
		r.monitors = append(r.monitors, monitor.New(r.Codec.Framing, nil))
	}
	if r.onLAN() {
		a.network = r.monitors[0].Tap(r.Networks[i])
	} else if a.node, err = r.memory.Add(address); err == nil {
		a.network = r.monitors[0].TapSent(a.node)
	}
	return err
}

func (r *runner) introduction() string {
	switch {
	case r.server == nil:
		return "each cab listens to the LAN first"
	case r.server.lobby == "":
		return "playing in the lobby at that URL, whose players see these rooms but cannot join them"
	}
	return "playing in unlisted lobbies of the server"
}

// stagger returns how much later than its scenario says the last cab starts.
func (r *runner) stagger() time.Duration {
	last := len(r.cabs) - 1
	return r.cabs[last].start - r.Cabs[last].Start
}
