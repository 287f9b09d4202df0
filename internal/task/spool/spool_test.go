package spool_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/partylinkd/partylinkd/internal/task/spool"
)

// stalled returns a queue of two that writes one item for each value sent on allow.
func stalled() (q *spool.Queue[string], allow chan struct{}, out *strings.Builder) {
	allow, out = make(chan struct{}), new(strings.Builder)
	write := func(item string) {
		<-allow
		out.WriteString(item)
	}
	return spool.New(2, write, func(lost int) { fmt.Fprintf(out, "(%d)", lost) }), allow, out
}

func TestEachGapIsCountedAtItsPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, allow, out := stalled()
		var taken string
		add := func(items string) {
			for item := range strings.SplitSeq(items, "") {
				if synctest.Wait(); q.Add(item) {
					taken += item
				}
			}
		}
		add("abcde")
		allow <- struct{}{}
		add("fghi")
		close(allow)
		synctest.Wait()
		if want := "abc(2)f(3)"; out.String() != want || taken != "abcf" {
			t.Errorf("took %q and wrote %q; want %q", taken, out, want)
		}
		if err := q.Close(t.Context()); err != nil || q.Add("j") {
			t.Errorf("Close: %v, or it took an item afterwards", err)
		}
	})
}

func TestCloseWaitsForAReaderUntilToldToStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, allow, out := stalled()
		q.Add("a")
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		start := time.Now()
		if err := q.Close(ctx); !errors.Is(err, spool.ErrStalled) || time.Since(start) != 61*time.Second {
			t.Errorf("got %v after %v", err, time.Since(start))
		}
		close(allow)
		if err := q.Close(ctx); err != nil || out.String() != "a" {
			t.Errorf("got %v and %q", err, out)
		}
	})
}
