//go:build unix

package input

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestPipeIsReadUntilContextEnds(t *testing.T) {
	pipe := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	go os.WriteFile(pipe, []byte("text"), 0o600)
	if got, err := Load(t.Context(), pipe, os.ReadFile); string(got) != "text" {
		t.Errorf("got %q, %v", got, err)
	}
	stopped, stop := context.WithCancel(t.Context())
	stop()
	if _, err := Open(stopped, pipe); !errors.Is(err, context.Canceled) {
		t.Errorf("with no writer: %v", err)
	}
}
