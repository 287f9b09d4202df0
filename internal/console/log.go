package console

import (
	"bytes"
	"fmt"
	"io"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/internal/explain"
	"github.com/partylinkd/partylinkd/internal/task/spool"
	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/wire/diag"
)

// logQueueSize is the number of lines that are buffered while stderr is blocked.
const logQueueSize = 4096

// zerolog has no per-logger setting for the text of Event.Err.
func init() {
	zerolog.ErrorMarshalFunc = func(err error) any {
		if err == nil {
			return nil
		}
		return explain.Error(err)
	}
}

// ParseLevel parses the value of --log-level.
func ParseLevel(name string) (*zerolog.Level, error) {
	names := []string{"debug", "info", "warn", "error"}
	if !slices.Contains(names, strings.ToLower(name)) {
		return nil, fmt.Errorf("%q is not one of %s", name, strings.Join(names, ", "))
	}
	level, err := zerolog.ParseLevel(name)
	return &level, err
}

// Logger returns the command's logger, whose default level is info. It never blocks,
// so it is safe under a lock.
func (c *Console) Logger() zerolog.Logger { return c.LoggerWithDefault(zerolog.InfoLevel) }

// LoggerWithDefault is like [Console.Logger], with level in the absence of --log-level.
func (c *Console) LoggerWithDefault(level zerolog.Level) zerolog.Logger {
	if c.logger == nil {
		c.logger = new(c.startLogger())
	}
	if c.LogLevel != nil {
		level = *c.LogLevel
	}
	return c.logger.Level(level)
}

// BlockingLogger returns a logger that writes straight to stderr, at every level.
func (c *Console) BlockingLogger() zerolog.Logger { return newLogger(c.newLogWriter(c.Stderr)) }

func (c *Console) startLogger() zerolog.Logger {
	// A closed pipe must not kill the process before it withdraws its recruit.
	signal.Ignore(syscall.SIGPIPE)
	stderr, _ := wrapTerminal(c.Stderr)
	if c.printer != nil {
		stderr = c.printer.Above(stderr)
	}
	writer := c.newLogWriter(stderr)
	blocking := newLogger(writer)
	queue := spool.New(logQueueSize, func(line logLine) { writer.WriteLevel(line.level, line.json) }, func(lost int) {
		blocking.Warn().Int("lines", lost).Msg("lines are missing here, because the log was not being read")
	})
	c.Defer(queue.Close)
	return newLogger(queueWriter{queue})
}

func (c *Console) newLogWriter(out io.Writer) logWriter {
	if c.JSON {
		return logWriter{Writer: out}
	}
	_, supportsEscapes := wrapTerminal(c.Stderr)
	format := &zerolog.ConsoleWriter{
		NoColor: !supportsEscapes, TimeFormat: time.DateTime, FieldsExclude: []string{diag.DetailsFieldName},
		// ConsoleWriter quotes fields, but not the message.
		FormatMessage: func(message any) string {
			raw, _ := message.(string)
			return text.Clean(raw)
		},
	}
	if IsTerminal(c.Stderr) {
		format.TimeFormat = time.TimeOnly
	}
	return logWriter{out, format}
}

func newLogger(out io.Writer) zerolog.Logger {
	return zerolog.New(out).With().Timestamp().Logger().Hook(zerolog.HookFunc(explain.LogHook))
}

// A logWriter formats lines. It passes their level on to a [zerolog.LevelWriter], such
// as the Windows event log.
type logWriter struct {
	io.Writer
	format *zerolog.ConsoleWriter // nil for JSON
}

func (w logWriter) WriteLevel(level zerolog.Level, json []byte) (int, error) {
	line := json
	if w.format != nil {
		var formatted bytes.Buffer
		format := *w.format
		format.Out = &formatted
		format.Write(json)
		line = formatted.Bytes()
	}
	if out, ok := w.Writer.(zerolog.LevelWriter); ok {
		out.WriteLevel(level, line)
	} else {
		w.Write(line)
	}
	return len(json), nil // zerolog would report an error straight to stderr
}

type logLine struct {
	level zerolog.Level
	json  []byte
}

type queueWriter struct{ queue *spool.Queue[logLine] }

func (w queueWriter) Write(json []byte) (int, error) { return w.WriteLevel(zerolog.NoLevel, json) }

func (w queueWriter) WriteLevel(level zerolog.Level, json []byte) (int, error) {
	w.queue.Add(logLine{level, bytes.Clone(json)})
	return len(json), nil
}
