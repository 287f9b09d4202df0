// Package console holds the standard streams of a command, with its logger and its
// scoreboard, and flushes them when the command ends.
package console

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/mattn/go-colorable"
	"github.com/rs/zerolog"
	"golang.org/x/term"

	"github.com/partylinkd/partylinkd/internal/appendfile"
	"github.com/partylinkd/partylinkd/internal/config"
	"github.com/partylinkd/partylinkd/internal/console/scoreboard"
	"github.com/partylinkd/partylinkd/internal/input"
	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/internal/task/spool"
)

// ErrReported makes a command fail without a message, because its output has the cause.
var ErrReported = errors.New("see the report")

// Options are the settings of a [Console].
type Options struct {
	// JSON selects JSON lines for the log and for events.
	JSON bool
	// LogLevel is the minimum level to log, or nil for the command's default.
	LogLevel *zerolog.Level
	// LogFile, if set, replaces stderr.
	LogFile string
}

// A Console is the input and output of one command. Its methods are for the command's
// main goroutine.
type Console struct {
	Options
	Stdin          io.Reader
	Stdout, Stderr io.Writer

	printer *scoreboard.Printer
	logger  *zerolog.Logger
	closers []task.Func
}

// Run opens the log file, calls command, and then calls the functions of [Console.Defer].
func (c *Console) Run(ctx context.Context, command task.Func) error {
	if c.LogFile == "" {
		return c.runAndFlush(ctx, command)
	}
	file := appendfile.New(c.LogFile, os.O_WRONLY)
	// An empty write opens the file, so that a bad path fails at the start.
	_, err := input.Load(ctx, c.LogFile, func(string) (int, error) { return file.Write(nil) })
	if appendfile.IsDiskFull(err) {
		new(c.BlockingLogger()).Error().Err(err).Msg("--log-file: lines are lost while the disk is full")
	} else if err != nil {
		return config.WrapError(err, "log-file")
	}
	defer file.Close()
	c.Stderr = file
	err = c.runAndFlush(ctx, command)
	if err != nil && !errors.Is(err, ErrReported) {
		new(c.BlockingLogger()).Error().Msg(config.Origins(nil).Explain(err)) // a service has no stderr
	}
	return err
}

// runAndFlush returns the error of command, or else the first error of a closer.
func (c *Console) runAndFlush(ctx context.Context, command task.Func) error {
	err := command(ctx)
	for _, closer := range slices.Backward(c.closers) {
		closeErr := closer(ctx)
		// Reporting a stalled output would block on that output.
		if err == nil && !errors.Is(closeErr, spool.ErrStalled) {
			err = closeErr
		}
	}
	return err
}

// Defer schedules closer for the end of the command, in last-in, first-out order. It
// receives the command's context, so a signal ends its wait for a stalled reader.
func (c *Console) Defer(closer task.Func) { c.closers = append(c.closers, closer) }

// OpenPrinter returns the event printer for stdout. Call it before [Console.Logger], so
// that log lines appear above the scoreboard.
func (c *Console) OpenPrinter() *scoreboard.Printer {
	colorable.EnableColorsStdout(nil) // enables escape sequences on a Windows console
	stdout, supportsEscapes := wrapTerminal(c.Stdout)
	style := scoreboard.Plain
	if c.JSON {
		style = scoreboard.JSON
	} else if supportsEscapes {
		style = scoreboard.Live
	}
	c.printer = scoreboard.New(stdout, style)
	c.Defer(c.printer.Close)
	return c.printer
}

// IsTerminal reports whether stream is a terminal.
func IsTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// wrapTerminal returns a writer for w, and whether it supports escape sequences. For
// the classic Windows console, the writer translates them into API calls.
func wrapTerminal(w io.Writer) (_ io.Writer, supportsEscapes bool) {
	if !IsTerminal(w) || os.Getenv("TERM") == "dumb" {
		return w, false
	}
	return colorable.NewColorable(w.(*os.File)), true
}
