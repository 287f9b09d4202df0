package scan

import (
	"context"
	"time"

	"github.com/partylinkd/partylinkd/internal/config"
	"github.com/partylinkd/partylinkd/internal/console"
	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan"
)

// CommandOptions are the settings of the scan command. See [Options].
type CommandOptions struct {
	LAN      lan.Spec
	Framing  config.Framing
	Versions wire.Versions
	Duration time.Duration
	Ping     bool
	Program  string
}

// RunCommand calls [Run] and writes its result. It returns [console.ErrReported] if the
// result has findings.
func RunCommand(ctx context.Context, out *console.Console, options CommandOptions) error {
	framing, err := options.Framing.Load(ctx)
	if err != nil {
		return err
	}
	result, err := Run(ctx, Options{
		LAN: options.LAN, Framing: framing, Versions: options.Versions, Duration: options.Duration, Ping: options.Ping,
		Program: options.Program, KeyFile: options.Framing.KeyFile, Log: out.Logger(),
	})
	if err != nil {
		return err
	}
	if out.JSON {
		err = text.WriteJSON(out.Stdout, result)
	} else {
		err = result.WriteText(out.Stdout)
	}
	if err == nil && result.HasFindings() {
		return console.ErrReported
	}
	return err
}
