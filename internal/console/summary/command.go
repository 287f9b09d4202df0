package summary

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/partylinkd/partylinkd/internal/config"
	"github.com/partylinkd/partylinkd/internal/console"
	"github.com/partylinkd/partylinkd/internal/input"
)

// CommandOptions are the settings of the history command.
type CommandOptions struct {
	Filter    Filter
	CSV       bool
	MusicFile string
	// Operands are paths, of which one may be "-" for stdin.
	Operands []string
}

// RunCommand opens the files that options name, and calls [Run].
func RunCommand(ctx context.Context, out *console.Console, options CommandOptions) error {
	switch {
	case len(options.Operands) == 0:
		return errors.New("give a history to read: one or more files, or - for stdin. See 'partylinkd history --help'")
	case out.JSON && options.CSV:
		return config.NewError("--json and --csv exclude each other: give one", "json", "csv")
	}
	titles, err := config.LoadMusic(ctx, options.MusicFile, out.BlockingLogger())
	if err != nil {
		return err
	}
	var inputs []Input
	for i, operand := range options.Operands {
		if slices.Contains(options.Operands[:i], operand) {
			continue
		}
		name, source, err := openOperand(ctx, operand, out.Stdin)
		if err != nil {
			return err
		}
		defer source.Close()
		inputs = append(inputs, Input{name, source})
	}
	return Run(ctx, inputs, out.Stdout, out.Stderr, Options{
		Titles: titles, Filter: options.Filter, JSON: out.JSON, CSV: options.CSV,
	})
}

func openOperand(ctx context.Context, operand string, stdin io.Reader) (name string, _ io.ReadCloser, err error) {
	if operand == "-" {
		return "stdin", input.WithContext(ctx, io.NopCloser(stdin)), nil
	}
	file, err := input.Open(ctx, operand)
	return operand, file, err
}
