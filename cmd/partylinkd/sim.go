package main

import (
	"math"
	"slices"

	"github.com/partylinkd/partylinkd/internal/config"
	"github.com/partylinkd/partylinkd/internal/sim"
	"github.com/partylinkd/partylinkd/internal/sim/scenario"
	"github.com/partylinkd/partylinkd/wire/lan"
)

func newSimCommand() *command {
	c := &command{
		Name:     "sim",
		Operands: "[SCENARIO.toml]",
		usage:    "run simulated cabs through a scenario, and check the outcome",
		description: `The cabs play in real time, in memory unless --lan puts them on a real LAN or --worldlink
on a server. The exit status is 1 if an expectation fails, if that server is dead, or on a
violation by any sender that the scenario gave no fault.

Examples:
   partylinkd sim --cabs 200 --song-length 3s
   partylinkd sim examples/bad-network.toml --junit report.xml
   partylinkd sim --worldlink http://hub.example:20100 --cabs 2
   partylinkd sim --cabs 2 --music 11692 --plain --lan 127.0.0.2/8 --lan 127.0.0.3/8 \
      --rom-version 1.55.00 --data-version 1.55.03`,
	}
	var options sim.Options
	c.Flags = slices.Concat([]config.Flag{
		config.Int(&options.Cabs, "cabs", "with no scenario, pair off `N` cabs for one song", 2, scenario.MaxCabs),
		config.Optional(&options.SongLength, "song-length", "with --cabs, the `TIME` that the song takes").
			WithDefault(sim.DefaultSongLength),
		config.Int(&options.Music, "music",
			"host the song with id `N` where a cab names none; required where real players see it", 1, math.MaxInt32),
		config.Optional(&options.Seed, "seed", "the same `NUMBER` gives the same faults and scores").
			WithDefault("the scenario's, or 1"),
		config.List(&options.LANs, "lan",
			"put the next cab on a real LAN, at this `CIDR|INTERFACE`; give one for each cab", lan.ParseSpec),
		bindWorldLink(&options.WorldLink, "play through the WorldLink server at `URL`, in rooms of the run's own"),
		bindKeyFile(&options.Framing),
		bindPlain(&options.Framing),
	}, bindVersions(&options.Versions), []config.Flag{
		config.Value(&c.output.JSON, "json", "write the report to stdout as JSON, and the progress to stderr"),
		config.Path(&options.JUnitFile, "junit", "also write the report to `FILE` as JUnit XML"),
		bindRecord(&options.RecordFile),
	})
	c.Alternatives = worldLinkAlternatives
	c.operands = &options.ScenarioFiles
	c.run = bindOptions(&options, sim.Run)
	return c
}
