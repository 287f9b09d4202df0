// Package decode is the decode command. [Decode] turns a capture, WorldLink relay
// lines or a frame in hex into a timeline, the outcome of each party, and the
// findings of packages survey and check. [Run] prints them as text, as JSON lines
// or as a report that is safe to publish.
package decode

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/partylinkd/partylinkd/internal/config"
	"github.com/partylinkd/partylinkd/internal/explain"
	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/partylink/music"
	"github.com/partylinkd/partylinkd/wire"
)

// ErrFindings is the result of a check that has listed violations or surprises.
var ErrFindings = errors.New("the input has violations or surprises")

// Options select how the input is read and printed.
type Options struct {
	// Framing holds the key, if there is one. Plain frames are always read.
	Framing wire.Framing
	// RelayPort is the TCP port of WorldLink relays. Zero selects the default.
	RelayPort uint16
	// UserIDs shows user ids, and the unredacted bodies of rejected frames, in the timeline only.
	UserIDs bool
	// Songs gives the titles, and may be nil.
	Songs music.Catalog
	// HistoryPath, if set, keeps each player's reports in the parties, which [Run] appends to that file.
	HistoryPath string

	// Only [Run] uses the remaining fields.

	InputName   string // for error messages
	Version     string // of the program, for the report
	SummaryOnly bool   // omit the timeline
	Check       bool   // list violations and surprises, and fail if there is any
	Report      bool   // write only the public report
	JSON        bool
}

// Run decodes input and prints the result to stdout as it goes. Canceling ctx ends
// the input. The caller must interrupt a Read that blocks.
func Run(ctx context.Context, input io.Reader, stdout io.Writer, options Options) error {
	if options.UserIDs && options.Report {
		return config.NewError("--report and --show-user-ids exclude each other, since a report is for the public",
			"report", "show-user-ids")
	}
	out := bufio.NewWriterSize(stdout, 64<<10)
	sink, err := withHistory(newPrinter(out, options), options.HistoryPath)
	if err != nil {
		return err
	}
	summary, err := Decode(&liveReader{ctx, input, out}, options, sink)
	if err != nil {
		// An input that a signal has truncated only seems to be empty or damaged.
		return fmt.Errorf("cannot decode %s: %s", options.InputName, explain.Error(cmp.Or(context.Cause(ctx), err)))
	}
	err = errors.Join(sink.finish(summary), out.Flush())
	if err != nil || !options.Check {
		return err
	}
	return checkSummary(summary)
}

func newPrinter(out *bufio.Writer, options Options) printer {
	v := view{out: out, timeline: !options.SummaryOnly, showIDs: options.UserIDs, songs: options.Songs}
	switch {
	case options.Report:
		return &publicReport{out: out, asJSON: options.JSON, Version: options.Version}
	case options.JSON:
		return &timelineJSON{view: v}
	}
	return &timelineText{view: v, listFindings: options.Check}
}

// checkSummary returns the result of [Options.Check]. Input that could not be read fails.
func checkSummary(s Summary) error {
	switch {
	case len(s.Violations)+len(s.Surprises) > 0:
		return ErrFindings
	case s.Sealed > 0:
		return fmt.Errorf("%s could not be opened, and so not checked: give the games' --key-file",
			text.FormatCount(s.Sealed, "frame"))
	case s.Read == 0:
		return errors.New("the input has no frames to check")
	}
	return nil
}

// A liveReader flushes the output before each read, so that a running capture can
// be followed. It returns io.EOF once ctx is canceled or the output has failed.
type liveReader struct {
	ctx   context.Context
	input io.Reader
	out   *bufio.Writer
}

func (r *liveReader) Read(buf []byte) (int, error) {
	err := r.out.Flush() // the final flush returns this error again
	if err != nil || r.ctx.Err() != nil {
		return 0, io.EOF
	}
	return r.input.Read(buf)
}
