package main

import (
	"os"
	"time"

	"github.com/partylinkd/partylinkd/internal/config"
	"github.com/partylinkd/partylinkd/internal/scan"
	"github.com/partylinkd/partylinkd/wire/lan"
)

func newScanCommand() *command {
	c := &command{
		Name:  "scan",
		usage: "find the cabs, say why they would not link, and what to type next",
		description: `Without --lan a scan listens on every adapter. As root on Linux it also hears cabs in
another subnet, and on an adapter with no address. It sends nothing, unless --ping is given.

A child cabinet is silent, so switch it on or start a recruit meanwhile. Without the key a
scan reports what ports and sizes reveal. It exits 1 if it has a finding.

Examples:
   sudo partylinkd scan
   partylinkd scan --lan eth1 --key-file key.toml --for 1m`,
	}
	options := scan.CommandOptions{Program: os.Args[0], Duration: 10 * time.Second}
	c.Flags = append([]config.Flag{
		config.Parsed(&options.LAN, "lan", lanUsage, lan.ParseSpec),
		bindKeyFile(&options.Framing),
		config.Value(&options.Duration, "for", "listen for this `DURATION`").WithDefault(options.Duration),
		config.Value(&c.output.JSON, "json", "write the report as one JSON object"),
		config.Value(&options.Ping, "ping", "time round trips to virtual cabs that run --advertise, as known "+
			"cabinets do not; needs --lan, and --key-file or --plain"),
		bindPlain(&options.Framing),
	}, bindVersions(&options.Versions)...)
	c.Alternatives = [][]string{framingAlternatives}
	c.run = bindOptions(&options, scan.RunCommand)
	return c
}
