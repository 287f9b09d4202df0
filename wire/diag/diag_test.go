package diag_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/wire/diag"
)

const noRoute, portInUse diag.Kind = "no_route", "port_in_use"

func ExampleSet() {
	set := diag.NewSet(zerolog.New(os.Stdout))
	for range 3 {
		set.Raise(diag.New(portInUse, diag.Fields{"port": 50100}))
	}
	fmt.Println(set.List())
	// Output:
	// {"level":"warn","finding":"port_in_use","details":{"port":50100}}
	// [port in use port=50100]
}

func TestDiagnosticMatchesKindAndCause(t *testing.T) {
	err := fmt.Errorf("dial: %w", diag.Wrap(noRoute, io.EOF, nil))
	if !errors.Is(err, noRoute) || !errors.Is(err, io.EOF) || errors.Is(err, portInUse) {
		t.Errorf("%v: expected a match for %v and EOF only", err, noRoute)
	}
}

func TestSetLogsOncePerOccurrence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log test.Log
		set := diag.NewSet(log.Logger())
		check := func(step string, expectedLines, expectedLength int) {
			t.Helper()
			if lines, length := log.Count("\n"), len(set.List()); lines != expectedLines || length != expectedLength {
				t.Errorf("%s: %d lines and %d entries, expected %d and %d", step, lines, length, expectedLines, expectedLength)
			}
		}
		set.RaiseFor(diag.New(noRoute, nil), time.Minute)
		time.Sleep(59 * time.Second)
		set.RaiseFor(diag.New(noRoute, diag.Fields{"attempt": 2}), time.Minute)
		time.Sleep(59 * time.Second)
		check("refreshed", 1, 1)
		time.Sleep(2 * time.Second)
		check("expired", 1, 0)
		set.Raise(diag.New(noRoute, nil))
		set.Raise(&diag.Diagnostic{Kind: noRoute, Subject: "eth1"})
		check("two subjects", 3, 2)
		set.Replace([]*diag.Diagnostic{diag.New(noRoute, nil)})
		check("replaced", 3, 1)
		set.Raise(&diag.Diagnostic{Kind: noRoute, Minor: true})
		check("now minor", 4, 1)
		set.Clear(noRoute, "")
		for i := range 2 * diag.MaxDiagnostics {
			set.Raise(&diag.Diagnostic{Kind: portInUse, Subject: strconv.Itoa(i)})
		}
		check("full", 4+diag.MaxDiagnostics, diag.MaxDiagnostics)
	})
}
