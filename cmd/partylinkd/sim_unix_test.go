//go:build unix

package main

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func namedPipe(t *testing.T) (path string) {
	path = filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAMistakeInAPipedScenarioIsLocated(t *testing.T) {
	pipe := namedPipe(t)
	go os.WriteFile(pipe, []byte("\n[[cab]]\nname = 'ALICE'\n"), 0o600)
	if _, _, stderr := runForUsage(t, "sim "+pipe); !strings.Contains(stderr, "line 2: a cab needs a name and a role") {
		t.Errorf("got %q", stderr)
	}
}

func TestASignalEndsTheWaitForALogsReader(t *testing.T) {
	stopped, stop := context.WithCancel(t.Context())
	stop()
	var stderr strings.Builder
	pipe := namedPipe(t)
	run(stopped, []string{"partylinkd", "sim", "--cabs", "2", "--log-file", pipe}, nil, io.Discard, &stderr)
	if !strings.Contains(stderr.String(), "--log-file: stopped") {
		t.Fatalf("got %q", &stderr)
	}
	// This waits for the abandoned open, which could otherwise create the file again during cleanup.
	reader, err := os.Open(pipe)
	if err != nil {
		t.Fatal(err)
	}
	reader.Close()
}
