package decode

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strings"

	"github.com/partylinkd/partylinkd/internal/config"
	"github.com/partylinkd/partylinkd/internal/console"
	"github.com/partylinkd/partylinkd/internal/input"
)

// CommandOptions are the settings of the decode command. [RunCommand] fills in the
// Framing, Songs, InputName and JSON of its Options.
type CommandOptions struct {
	Options
	Key       config.Framing
	MusicFile string
	// Operands are a path, "-" for stdin, or a frame in hex.
	Operands []string
}

// RunCommand opens the files that options name, and calls [Run].
func RunCommand(ctx context.Context, out *console.Console, options CommandOptions) (err error) {
	options.JSON = out.JSON
	options.Framing, err = options.Key.Load(ctx)
	if err != nil {
		return err
	}
	options.Songs, err = config.LoadMusic(ctx, options.MusicFile, out.BlockingLogger())
	if err != nil {
		return err
	}
	name, source, err := openOperands(ctx, options.Operands, out.Stdin)
	if err != nil {
		return err
	}
	defer source.Close()
	options.InputName = name
	err = Run(ctx, source, out.Stdout, options.Options)
	if errors.Is(err, ErrFindings) {
		return console.ErrReported
	}
	return err
}

// hexOperand requires the length of the smallest frame, so that it matches no likely file name.
var hexOperand = regexp.MustCompile(`^[[:xdigit:]xX\\:,\s-]{32,}$`)

func openOperands(ctx context.Context, operands []string, stdin io.Reader) (name string, _ io.ReadCloser, err error) {
	joined := strings.Join(operands, " ")
	_, statErr := os.Stat(joined)
	switch {
	case joined == "" && !console.IsTerminal(stdin), joined == "-":
		return "stdin", input.WithContext(ctx, io.NopCloser(stdin)), nil
	case statErr != nil && hexOperand.MatchString(joined):
		return "the hex", io.NopCloser(strings.NewReader(joined)), nil
	case len(operands) != 1:
		return "", nil, errors.New("give one capture to decode: a file, - for stdin, or a frame in hex. " +
			"See 'partylinkd decode --help'")
	}
	file, err := input.Open(ctx, joined)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w: give a capture file, - for stdin, or a whole frame in hex", err)
	}
	return joined, file, err
}
