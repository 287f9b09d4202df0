// Package sim runs the sim and demo commands.
package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/internal/capture"
	"github.com/partylinkd/partylinkd/internal/config"
	"github.com/partylinkd/partylinkd/internal/console"
	"github.com/partylinkd/partylinkd/internal/daemon"
	"github.com/partylinkd/partylinkd/internal/input"
	"github.com/partylinkd/partylinkd/internal/sim/scenario"
	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan"
)

// DefaultSongLength is the length of the song of [Options.Cabs].
const DefaultSongLength = 10 * time.Second

// Options are the settings of the sim command.
type Options struct {
	// ScenarioFiles must hold one path, unless Cabs is set.
	ScenarioFiles []string
	// Cabs is the number of cabs to pair off for one song, of SongLength if that is set.
	Cabs       int
	SongLength *time.Duration
	// Music is the song of each host that names none.
	Music int32
	// Seed, if set, replaces the scenario's seed.
	Seed *uint64

	// The cabs run in memory unless LANs or WorldLink is set.
	LANs      []lan.Spec
	WorldLink *url.URL
	Framing   config.Framing
	Versions  wire.Versions

	JUnitFile, RecordFile string
}

// Run plays a scenario and writes its report. It returns [console.ErrReported] if the
// scenario fails.
func Run(ctx context.Context, out *console.Console, options Options) error {
	if err := options.validate(); err != nil {
		return err
	}
	plan, err := options.loadScenario(ctx)
	if err != nil {
		return err
	}
	runOptions, err := options.openNetworks(ctx, out)
	if err != nil {
		return err
	}
	files, err := daemon.OpenTestFiles(options.JUnitFile, options.RecordFile, out.Logger())
	if err != nil {
		return err
	}
	runOptions.Tap = func(network lan.Network) lan.Network { return files.Recorder.Tap("sim", network) }

	report, err := scenario.Run(ctx, plan, runOptions)
	err = errors.Join(err, files.Finish(report.WriteJUnit))
	if out.JSON {
		err = errors.Join(err, text.WriteJSON(out.Stdout, report))
	} else if len(report.Cabs) > 0 {
		err = errors.Join(err, report.WriteText(out.Stdout))
	}
	if err == nil && !report.OK {
		return console.ErrReported
	}
	return err
}

func (o *Options) validate() error {
	fileCount := len(o.ScenarioFiles)
	switch {
	case o.Cabs > 0 && fileCount > 0, o.Cabs == 0 && fileCount != 1:
		return config.NewError("give one scenario file, or --cabs N to pair cabs off without one", "cabs")
	case o.Cabs == 0 && o.SongLength != nil:
		return config.NewError("--song-length goes with --cabs; in a scenario, give a cab its song_length",
			"song-length")
	case o.WorldLink != nil && (len(o.LANs) > 0 || o.Framing.KeyFile != ""):
		return config.NewError("--worldlink needs no LAN, and its frames are plain: leave out --lan and --key-file",
			"worldlink", "lan", "key-file")
	case len(o.LANs) > 0 && !o.Framing.IsSet():
		return config.ErrNoFraming
	}
	return config.ValidateVersions(o.Versions)
}

func (o *Options) loadScenario(ctx context.Context) (plan *scenario.Scenario, err error) {
	switch {
	case o.Cabs > 0:
		songLength, seed := cmp.Or(o.SongLength, new(DefaultSongLength)), cmp.Or(o.Seed, new(uint64(1)))
		plan, err = scenario.Pairs(o.Cabs, *songLength, *seed)
		err = config.Attribute(err, "cabs", "song-length")
	case capture.IsCapture(o.ScenarioFiles[0]):
		err = fmt.Errorf("%s is a capture, not a scenario: read it with `partylinkd decode`", o.ScenarioFiles[0])
	default:
		plan, err = input.Load(ctx, o.ScenarioFiles[0], scenario.Load)
	}
	if err != nil {
		return nil, err
	}
	if o.Seed != nil {
		plan.Seed = *o.Seed
	}
	for i := range plan.Cabs {
		if host := &plan.Cabs[i]; host.Role == cab.Host { // a guest's music would restrict whom it joins
			host.Music = cmp.Or(host.Music, o.Music)
		}
	}
	return plan, nil
}

// openNetworks returns where the scenario runs, and where it writes its progress.
func (o *Options) openNetworks(ctx context.Context, out *console.Console) (run scenario.Options, err error) {
	run = scenario.Options{WorldLink: o.WorldLink, Progress: out.Stdout, Log: out.Logger()}
	if out.JSON {
		run.Progress = out.Stderr
	}
	if len(o.LANs) == 0 {
		run.Log = out.LoggerWithDefault(zerolog.WarnLevel) // every cab would log that it listens
	}
	for _, spec := range o.LANs {
		network, err := lan.Open(spec)
		if err != nil {
			return run, config.Attribute(err, "lan")
		}
		run.Networks = append(run.Networks, network)
	}
	run.Codec.Versions = o.Versions
	run.Codec.Framing, err = o.Framing.Load(ctx)
	return run, err
}
