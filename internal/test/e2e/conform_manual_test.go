//go:build manual

package e2e

import (
	"encoding/json/v2"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/internal/conform"
	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/internal/test/testbed"
)

var (
	bugsPath     = flag.String("bugs", "testdata/bugs/first.json", "the JSON `file` of bugs to plant")
	bugsParallel = flag.Int("bugs-parallel", 12, "how many copies of the reference cab to test at once")
)

const (
	requiredCatchRate = 0.95
	// roleTimeout allows for a busy machine, on which cases are repeated.
	roleTimeout = 10 * time.Minute
)

// A plantedBug replaces one text in one file of the reference cab.
type plantedBug struct {
	Name    string       `json:"name"`
	Role    conform.Role `json:"role"`
	File    string       `json:"file"`
	Find    string       `json:"find"`
	Replace string       `json:"replace"`
}

// plant returns the directory of a copy of the reference cab that has the bug.
func (b plantedBug) plant(t *testing.T) string {
	directory := t.TempDir()
	if err := os.CopyFS(directory, os.DirFS(testbed.NeedRefcab(t))); err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(directory, filepath.Base(b.File))
	source := string(test.Must(os.ReadFile(path)))
	if count := strings.Count(source, b.Find); count != 1 {
		t.Fatalf("%s has the text to replace %d times, expected once", b.File, count)
	}
	if err := os.WriteFile(path, []byte(strings.Replace(source, b.Find, b.Replace, 1)), 0o600); err != nil {
		t.Fatal(err)
	}
	return directory
}

// runConformRole runs a role in a new namespace until its first failure.
func runConformRole(t *testing.T, role conform.Role, command string) (status int, last conform.Result) {
	process := testbed.NewHost(t).Partylinkd(listConformArguments(role, "--fail-fast", "--run", command)...)
	status = process.WaitFor(roleTimeout)
	var report conformReport
	if err := json.Unmarshal([]byte(process.Stdout()), &report); err != nil || status > 1 {
		t.Fatalf("the suite could not run: exit status %d, report error %v", status, err)
	}
	return status, report.Cases[len(report.Cases)-1]
}

func TestConformCatchesPlantedBugs(t *testing.T) {
	var file struct {
		Bugs []plantedBug `json:"bugs"`
	}
	if err := json.Unmarshal(test.Must(os.ReadFile(*bugsPath)), &file); err != nil {
		t.Fatal(err)
	}
	var subtests sync.WaitGroup
	slots := make(chan struct{}, *bugsParallel)
	startSubtest := func(name string, run func(*testing.T)) {
		slots <- struct{}{}
		subtests.Go(func() {
			defer func() { <-slots }()
			t.Run(name, run)
		})
	}
	for _, role := range conform.Roles() {
		startSubtest("control-"+string(role), func(t *testing.T) {
			if status, last := runConformRole(t, role, formatRefcabCommand(testbed.NeedRefcab(t), role)); status != 0 {
				t.Errorf("the unmodified cab fails %s:\n%s", last.Name, last.Details())
			}
		})
	}
	var mu sync.Mutex
	var missed []string
	bugCount := 0
	for _, bug := range file.Bugs {
		startSubtest(bug.Name, func(t *testing.T) {
			isCaught := false
			defer func() {
				mu.Lock()
				defer mu.Unlock()
				bugCount++
				if !isCaught {
					missed = append(missed, bug.Name)
				}
			}()
			status, last := runConformRole(t, bug.Role, formatRefcabCommand(bug.plant(t), bug.Role))
			if isCaught = status == 1; isCaught {
				t.Logf("caught by %s: expected %s; actual: %s", last.Name, last.Failure.Expected, last.Failure.Actual)
			}
		})
	}
	subtests.Wait()
	slices.Sort(missed)
	rate := float64(bugCount-len(missed)) / float64(max(bugCount, 1))
	fmt.Printf("caught %d of %d bugs (%.1f %%); missed: %v\n", bugCount-len(missed), bugCount, 100*rate, missed)
	if bugCount > 0 && rate < requiredCatchRate {
		t.Errorf("the rate is %.3f, expected at least %v", rate, requiredCatchRate)
	}
}

func TestConformPassesBuiltCab(t *testing.T) {
	for role, arguments := range map[conform.Role]string{
		conform.Host:   "--role host --music 11692 --song-length 3s",
		conform.Guest:  "--role join --join-after 0s --song-length 3s",
		conform.Parent: "--role idle --setting host --delivery server --advertise 3s",
		conform.Child:  "--role idle --setting child --delivery client --advertise 3s",
	} {
		t.Run(string(role), func(t *testing.T) {
			t.Parallel()
			command := fmt.Sprintf("'%s' cab --lan 127.0.0.9/8 --plain --rom-version 1.55.00 --data-version 1.55.03 %s",
				testbed.Binary(t), arguments)
			if status, last := runConformRole(t, role, command); status != 0 {
				t.Errorf("the cab fails %s:\n%s", last.Name, last.Details())
			}
		})
	}
}
