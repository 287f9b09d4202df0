package daemon

import (
	"errors"
	"io"
	"os"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/internal/capture"
	"github.com/partylinkd/partylinkd/internal/config"
)

// TestFiles are the files of --junit and --record for a command that runs tests.
type TestFiles struct {
	Recorder *capture.Recorder // as from [OpenRecorder]
	junit    *os.File          // nil without --junit
}

// OpenTestFiles creates each file whose path is not empty, so that a bad path fails before a long run.
func OpenTestFiles(junitPath, recordPath string, log zerolog.Logger) (_ *TestFiles, err error) {
	files := new(TestFiles)
	if junitPath != "" {
		files.junit, err = os.Create(junitPath)
		if err != nil {
			return nil, config.WrapError(err, "junit")
		}
	}
	files.Recorder, err = OpenRecorder(recordPath, log)
	if err != nil {
		files.junit.Close() // valid on nil
		return nil, err
	}
	return files, nil
}

// Finish ends the recording, writes the JUnit file with writeJUnit, and closes both.
func (f *TestFiles) Finish(writeJUnit func(io.Writer) error) error {
	err := f.Recorder.Close()
	if f.junit == nil {
		return err
	}
	return errors.Join(err, writeJUnit(f.junit), f.junit.Close())
}
