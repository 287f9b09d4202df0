package sim

import (
	"context"
	"fmt"
	"time"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/internal/console"
	"github.com/partylinkd/partylinkd/internal/daemon"
	"github.com/partylinkd/partylinkd/internal/sim/demo"
	"github.com/partylinkd/partylinkd/internal/status"
	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/partylink/cab"
)

// DemoOptions are the settings of the demo command.
type DemoOptions struct {
	// With a status page, the cabs play until the context ends.
	Status daemon.StatusOptions
}

// RunDemo plays a song between two sites in memory, and prints its events.
func RunDemo(ctx context.Context, out *console.Console, options DemoOptions) error {
	printer := out.OpenPrinter()
	parties, err := daemon.OpenPartyLog(out, "", &options.Status, nil)
	if err != nil {
		return err
	}
	cfg := demo.Config{
		Songs: 1, SongLength: 4 * time.Second, OnParty: parties.OnParty, Activity: parties.Activity,
		Log: out.LoggerWithDefault(zerolog.WarnLevel),
	}
	if options.Status.Addr != "" {
		cfg.Songs, cfg.SongLength = 0, 30*time.Second
	}
	sites, err := demo.New(cfg)
	if err != nil {
		return err
	}
	if !out.JSON {
		fmt.Fprintf(out.Stdout, "%s\n\n", demo.Introduction)
	}
	excluded := [][]cab.EventKind{nil, {cab.ScoresChanged}} // both cabs receive the same scores
	var printers []task.Func
	for i, site := range sites {
		events := site.Cab.Events(excluded[i]...)
		printEvents := func(ctx context.Context) error { return printer.Follow(ctx, site.Name+"  ", events) }
		printers = append(printers, printEvents)
	}
	return options.Status.Run(ctx, "demo", out.Logger(), task.Beside(sites.Run, printers...),
		status.Bridge(sites[0].Bridge.Snapshot), parties.Recent)
}
