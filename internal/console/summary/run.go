package summary

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/partylinkd/partylinkd/internal/explain"
	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/partylink/history"
	"github.com/partylinkd/partylinkd/partylink/music"
	"github.com/partylinkd/partylinkd/partylink/record"
)

// maxLineWarnings is how many skipped lines get a warning of their own.
const maxLineWarnings = 10

// Options select the parties and the output format, which is tables by default.
type Options struct {
	Titles    music.Catalog // overrides the recorded titles, and may be nil
	Filter    Filter
	JSON, CSV bool // at most one
}

// An Input is one history.
type Input struct {
	Name string // for warnings and errors
	io.Reader
}

// Run writes one summary of all inputs to stdout, in which each party counts once.
// It reports skipped lines on stderr.
func Run(ctx context.Context, inputs []Input, stdout, stderr io.Writer, options Options) error {
	write := WriteTables
	switch {
	case options.JSON:
		write = WriteJSON
	case options.CSV:
		write = WriteCSV
	}
	readers := make([]Reader, len(inputs))
	histories := make([]iter.Seq[record.Party], len(inputs))
	for i, input := range inputs {
		readers[i] = Reader{InputName: input.Name, Titles: options.Titles, Warnings: stderr}
		histories[i] = readers[i].Parties(ctx, history.ReadResults(input))
	}
	err := write(stdout, history.Merge(histories...), options.Filter)
	for i := range readers {
		err = errors.Join(err, readers[i].Finish(ctx))
	}
	return err
}

// A Reader gives the parties of a history their titles, and reports the lines that it skips.
type Reader struct {
	InputName string
	Titles    music.Catalog // may be nil
	Warnings  io.Writer

	// ReadCount is how many parties have been yielded.
	ReadCount int

	skippedCount int
	err          error
}

// Parties yields the readable parties of lines, until ctx is canceled.
func (r *Reader) Parties(ctx context.Context, lines iter.Seq2[record.Party, error]) iter.Seq[record.Party] {
	return func(yield func(record.Party) bool) {
		for party, err := range lines {
			if ctx.Err() != nil {
				return
			}
			if err != nil {
				r.handleError(err)
				continue
			}
			r.ReadCount++
			party.Title = cmp.Or(r.Titles.Title(party.Music), party.Title)
			if !yield(party) {
				return
			}
		}
	}
}

func (r *Reader) handleError(err error) {
	if _, ok := errors.AsType[*history.LineError](err); !ok {
		r.err = err
		return
	}
	r.skippedCount++
	if r.skippedCount <= maxLineWarnings {
		fmt.Fprintf(r.Warnings, "partylinkd: %s: %s; it is skipped\n", r.InputName, text.Clean(explain.Error(err)))
	}
}

// Finish returns an error if [Reader.Parties] stopped early, or skipped every line.
func (r *Reader) Finish(ctx context.Context) error {
	switch {
	case ctx.Err() != nil:
		return fmt.Errorf("stopped before the end of %s", r.InputName)
	case r.err == nil && r.ReadCount == 0 && r.skippedCount > 0:
		return fmt.Errorf("%s holds no party that can be read: give a file that --history wrote", r.InputName)
	case r.skippedCount > maxLineWarnings:
		fmt.Fprintf(r.Warnings, "partylinkd: %s: skipped %d lines in all\n", r.InputName, r.skippedCount)
	}
	return r.err
}
