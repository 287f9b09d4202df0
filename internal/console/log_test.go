package console

import (
	"bytes"
	"context"
	"encoding/json/v2"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/internal/bridge"
	"github.com/partylinkd/partylinkd/internal/explain"
	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/wire/diag"
)

func TestLoggerCountsLinesLostToBlockedStderr(t *testing.T) {
	const lineCount = 2 * logQueueSize
	reader, writer := io.Pipe()
	logged := make(chan struct{})
	out := &Console{JSON: true, Stderr: writer}
	go func() {
		writer.CloseWithError(out.Run(t.Context(), func(context.Context) error {
			defer close(logged)
			for range lineCount {
				new(out.Logger()).Info().Msg("hello")
			}
			return nil
		}))
	}()
	<-logged // with nothing read yet
	total := 0
	for line := range bytes.Lines(test.Must(io.ReadAll(reader))) {
		var entry struct {
			LostCount int `json:"lines"`
		}
		if err := json.Unmarshal(line, &entry); err != nil {
			t.Fatal(err)
		}
		total += max(entry.LostCount, 1)
	}
	if total != lineCount {
		t.Errorf("%d of %d lines are written or counted", total, lineCount)
	}
}

func TestLogFileHasDatesAndFinalError(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	for range 2 {
		var stderr strings.Builder
		out := &Console{LogFile: path, Stderr: &stderr}
		err := out.Run(t.Context(), func(context.Context) error {
			new(out.Logger()).Info().Msg("hello")
			return errors.New("the end")
		})
		if err == nil || stderr.Len() > 0 {
			t.Errorf("error is %v, and stderr %q", err, &stderr)
		}
	}
	const timestamp = `\d{4}-\d\d-\d\d \d\d:\d\d:\d\d`
	expected := regexp.MustCompile(`^(` + timestamp + ` INF hello\n` + timestamp + ` ERR the end\n){2}$`)
	if actual := test.Must(os.ReadFile(path)); !expected.Match(actual) {
		t.Errorf("log file is %q", actual)
	}
}

func TestLoggerExplainsDiagnostics(t *testing.T) {
	diagnostic := diag.New(bridge.LANCount, diag.Fields{"count": 99, "limit": 8})
	finding := explain.Diagnostic(diagnostic)
	for _, asJSON := range []bool{false, true} {
		var stderr strings.Builder
		log := (&Console{JSON: asJSON, Stderr: &stderr}).BlockingLogger()
		diagnostic.Log(log)
		log.Error().Err(diagnostic).Send()
		hasDetails := strings.Contains(stderr.String(), diag.DetailsFieldName)
		if strings.Count(stderr.String(), finding.Problem) != 2 || hasDetails != asJSON {
			t.Errorf("with JSON %v the log is %s", asJSON, &stderr)
		}
	}
}

type levelRecorder struct {
	io.Writer
	lines []string
}

func (r *levelRecorder) WriteLevel(level zerolog.Level, line []byte) (int, error) {
	r.lines = append(r.lines, level.String()+string(line[len(time.DateTime):]))
	return len(line), nil
}

func TestLevelWriterReceivesLevelOfEachLine(t *testing.T) {
	var recorder levelRecorder
	out := &Console{Stdout: io.Discard, Stderr: &recorder}
	err := out.Run(t.Context(), func(context.Context) error {
		out.OpenPrinter()
		log := out.Logger()
		log.Info().Msg("one")
		log.Warn().Msg("two")
		return nil
	})
	if err != nil || !slices.Equal(recorder.lines, []string{"info INF one\n", "warn WRN two\n"}) {
		t.Errorf("lines are %q, error %v", recorder.lines, err)
	}
}
