package main

import (
	"github.com/partylinkd/partylinkd/internal/config"
	"github.com/partylinkd/partylinkd/internal/sim"
)

func newDemoCommand() *command {
	c := &command{
		Name:  "demo",
		usage: "watch two cabs play a short song through a bridge, all in memory",
		description: `It needs no root and no network. With --http the cabs play on until you stop them,
and the page is that of the first site's bridge.

Examples:
   partylinkd demo
   partylinkd demo --http 8080`,
	}
	var options sim.DemoOptions
	c.Flags = []config.Flag{bindJSONEvents(&c.output), bindStatus(&options.Status)}
	c.run = bindOptions(&options, sim.RunDemo)
	return c
}
