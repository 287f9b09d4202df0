package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/partylinkd/partylinkd/internal/test/testbed"
)

// inMemory runs a command that needs no network, and returns its stdout and status.
func inMemory(t *testing.T, args ...string) (string, int) {
	t.Parallel()
	cmd := exec.CommandContext(t.Context(), testbed.Binary(t), args...)
	cmd.Stderr = t.Output()
	out, _ := cmd.Output()
	return string(out), cmd.ProcessState.ExitCode()
}

func TestDemoPlaysASongAtBothSites(t *testing.T) {
	if out, status := inMemory(t, "demo"); status != 0 || strings.Count(out, "result: #1 ALICE") != 2 {
		t.Errorf("status %d:\n%s", status, out)
	}
}

func TestSimPairsOffTwoHundredCabs(t *testing.T) {
	if out, status := inMemory(t, "sim", "--cabs", "200", "--song-length", "3s"); status != 0 ||
		!strings.Contains(out, "100 of 100 parties finished") {
		t.Errorf("status %d:\n%s", status, out)
	}
}

func TestSimReportsAFailedExpectation(t *testing.T) {
	scenario, junit := filepath.Join(t.TempDir(), "lonely.toml"), filepath.Join(t.TempDir(), "report.xml")
	os.WriteFile(scenario, []byte("\ufefftimeout = '1s'\r\n[[Cab]]\r\nName = 'ALICE'\r\nROLE = 'Host'\r\n"), 0o600)
	out, status := inMemory(t, "sim", scenario, "--json", "--junit", junit)
	var report struct{ Ending string }
	written, _ := os.ReadFile(junit)
	if err := json.Unmarshal([]byte(out), &report); status != 1 || err != nil || report.Ending != "timeout" ||
		!strings.Contains(string(written), "<failure") {
		t.Errorf("status %d, %v:\n%s\n%s", status, err, out, written)
	}
}

func TestSimMusicIsOnlyForHostsThatNameNone(t *testing.T) {
	scenario := filepath.Join(t.TempDir(), "song.toml")
	os.WriteFile(scenario, []byte("cab = [{name = 'A', role = 'host', music = 834, song_length = '1s'}, "+
		"{name = 'B', role = 'join'}]"), 0o600)
	if out, status := inMemory(t, "sim", scenario, "--music", "11692"); status != 0 {
		t.Errorf("status %d:\n%s", status, out)
	}
}

func TestSimOnARealLAN(t *testing.T) {
	t.Parallel()
	host, recording := testbed.NewSwitch(t).NewHost("10.0.0.1/24", "10.0.0.2/24"),
		filepath.Join(t.TempDir(), "sim.pcapng")
	host.Partylinkd("sim", "--cabs", "2", "--song-length", "1s", "--music", "1", "--plain", "--lan", "10.0.0.1/24",
		"--lan", "10.0.0.2/24",
		"--rom-version", "1.55.00", "--data-version", "1.55.03", "--record", recording).Succeed()
	host.Partylinkd("decode", recording).Await("FinishNews")
}

// The examples of docs/testing.md must pass as written, in a module of their own,
// and so must those that were released.
func TestTheKitFromAnotherModule(t *testing.T) {
	t.Parallel()
	for _, path := range []string{"docs/testing.md", "testdata/format1/kit-examples.md"} {
		runGoExamples(t, testbed.Path(path))
	}
}

func runGoExamples(t *testing.T, path string) {
	page, err := os.ReadFile(path)
	examples := regexp.MustCompile("(?s)```go\n(package .*?)```").FindAllSubmatch(page, -1)
	if err != nil || len(examples) == 0 {
		t.Fatalf("no example in %s: %v", path, err)
	}
	sums, _ := os.ReadFile(testbed.Path("go.sum"))
	dir, files := t.TempDir(), map[string]string{"go.sum": string(sums),
		"go.mod": "module example.com/mod\n\ngo 1.27.0\n\n" +
			"require github.com/partylinkd/partylinkd v0.0.0\n\nreplace github.com/partylinkd/partylinkd => \"" +
			filepath.ToSlash(testbed.Path()) + "\"\n"}
	for i, example := range examples {
		files[string(rune('a'+i))+"_test.go"] = string(example[1])
	}
	for name, source := range files {
		os.WriteFile(filepath.Join(dir, name), []byte(source), 0o600)
	}
	cmd := exec.CommandContext(t.Context(), "go", "test", "-mod=mod", "-v", ".")
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil || strings.Count(string(out), "--- PASS") < len(examples) {
		t.Errorf("%s: %v:\n%s", path, err, out)
	}
}

// The hub has its usual limits, which allow one address fewer clients than these.
func TestSimThroughAHub(t *testing.T) {
	t.Parallel()
	machine := testbed.NewHost(t)
	hub := startWorldLinkHub(machine)
	sim := machine.Partylinkd("sim", "--worldlink", worldLinkURL, "--cabs", "100", "--song-length", "2s")
	sim.Succeed()
	for _, want := range []string{"50 of 50 parties finished", " 0 violations", "reports through the server: median"} {
		sim.Await(want)
	}

	hub.Kill()
	junit := filepath.Join(t.TempDir(), "report.xml")
	sim = machine.Partylinkd("sim", "--worldlink", worldLinkURL, "--cabs", "2", "--json", "--junit", junit)
	if sim.Await("no connection to the WorldLink server"); sim.Wait() != 1 {
		t.Error("the status is not 1")
	}
	written, _ := os.ReadFile(junit)
	if !strings.Contains(string(written), `<failure message="no connection`) || !json.Valid([]byte(sim.Stdout())) {
		t.Errorf("a dead server left no report:\n%s\n%s", written, sim.Stdout())
	}
}

func TestSimSendsACaptureToDecode(t *testing.T) {
	t.Parallel()
	out, err := exec.Command(testbed.Binary(t), "sim",
		testbed.Path("testdata", "session-encrypted.pcap")).CombinedOutput()
	if err == nil || !strings.Contains(string(out), "is a capture, not a scenario") {
		t.Errorf("%v: %s", err, out)
	}
}
