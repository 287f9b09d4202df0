// Package test has the helpers that the tests of every package share. All other
// test support is in the folders below it, and no product code imports any of it.
package test

import (
	"context"
	"strings"
	"sync"
	"testing"

	"github.com/rs/zerolog"
)

// Must returns value, and panics on an error. It is for set-up that is not under test.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Start runs a role in the background until the end of the test, or until stop,
// which returns its error.
func Start(t testing.TB, run func(context.Context) error) (stop func() error) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- run(ctx) }()
	stop = sync.OnceValue(func() error {
		cancel()
		return <-done
	})
	t.Cleanup(func() { stop() })
	return stop
}

// Run is [Start] for a role that must not fail.
func Run(t testing.TB, run func(context.Context) error) (stop func()) {
	result := Start(t, run)
	stop = sync.OnceFunc(func() {
		if err := result(); err != nil {
			t.Errorf("Run: %v", err)
		}
	})
	t.Cleanup(stop)
	return stop
}

// A Log collects output from any number of goroutines. The zero value is ready.
type Log struct {
	mu   sync.Mutex
	text strings.Builder
}

// Logger returns a logger that writes JSON lines to l.
func (l *Log) Logger() zerolog.Logger { return zerolog.New(l) }

func (l *Log) Write(data []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(data)
}

// String returns all that has been written.
func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// Count returns how often text has been written.
func (l *Log) Count(text string) int { return strings.Count(l.String(), text) }
