package main

import (
	"fmt"
	"math"
	"slices"

	"github.com/partylinkd/partylinkd/internal/config"
	"github.com/partylinkd/partylinkd/internal/conform"
	"github.com/partylinkd/partylinkd/internal/conform/cli"
	"github.com/partylinkd/partylinkd/internal/daemon"
	"github.com/partylinkd/partylinkd/wire/lan"
)

const conformName = "conform"

func newConformCommand() *command {
	c := &command{
		Name:  conformName,
		usage: "test another implementation of the protocol, in any language",
		description: `The suite plays the peers of the implementation at --target, and addresses nothing else. It
refuses to run beside another cab. The exit status is 1 if a case fails, and 2 if the suite
could not run.

Examples:
   partylinkd conform --list
   partylinkd conform --role guest --lan 127.0.0.2/8 --target 127.0.0.9 --plain \
      --rom-version 1.55.00 --data-version 1.55.03 --run 'python3 mycab.py join 127.0.0.9'
   partylinkd conform --role host --lan eth1 --target 192.168.172.11 --plain --case song`,
	}
	var options cli.Options
	c.Flags = slices.Concat([]config.Flag{
		config.Parsed(&options.Role, "role", "the implementation's `ROLE`: host, guest, parent or child",
			conform.ParseRole),
		config.List(&options.LANs, "lan",
			"the suite's own address, as `CIDR|INTERFACE`; a few cases need a second, which loopback always has",
			lan.ParseSpec),
		config.Parsed(&options.Target, "target", "the implementation's `ADDRESS`", daemon.ParseHostAddr),
		config.Value(&options.Command, "run",
			"start the implementation for each case with this shell `COMMAND`; without it, follow the prompts"),
		bindKeyFile(&options.Framing),
		bindPlain(&options.Framing),
		config.Value(&options.AssumeFraming, "assume-framing",
			"send to a guest or child that has not proved its framing; a wrong one jams a cabinet"),
	}, bindVersions(&options.Versions), []config.Flag{
		config.Int(&options.Music, "music", "offer a guest the song with id `N`; required for a game on a LAN",
			1, math.MaxInt32).WithDefault(conform.DefaultMusic),
		config.Value(&options.Timeout, "timeout",
			"wait this `TIME` for the implementation's start, and for its players").
			WithDefault(fmt.Sprintf("%v with --run, otherwise %v", conform.DefaultTimeout, cli.InteractiveTimeout)),
		config.Value(&options.List, "list", "list the cases and their rules, and run none"),
		config.Strings(&options.CaseNames, "case", "run only the case called `NAME`; repeat it for several"),
		config.Value(&options.FailFast, "fail-fast", "stop after the first case that fails"),
		config.Value(&c.output.JSON, "json", "write the report to stdout as JSON, and the progress to stderr"),
		config.Path(&options.JUnitFile, "junit", "also write the report to `FILE` as JUnit XML"),
		bindRecord(&options.RecordFile),
	})
	c.Alternatives = [][]string{framingAlternatives}
	c.run = bindOptions(&options, cli.Run)
	return c
}
