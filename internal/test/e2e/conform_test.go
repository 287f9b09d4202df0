package e2e

import (
	"encoding/json/v2"
	"encoding/xml"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/partylinkd/partylinkd/internal/conform"
	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/internal/test/testbed"
)

// refcabRoleArguments keep the reference cab in each role. A child that has not booted
// within its timeout exits, which makes a failed boot visible from outside.
var refcabRoleArguments = map[conform.Role]string{
	conform.Host:   "host --songs 99 --timeout 600",
	conform.Guest:  "join --songs 99 --timeout 600",
	conform.Parent: "idle --setting host --delivery server --advertise 3 --stay 600",
	conform.Child:  "idle --setting child --delivery client --advertise 3 --stay 600 --timeout 10",
}

func formatRefcabCommand(directory string, role conform.Role) string {
	return fmt.Sprintf("python3 -B '%s' --addr 127.0.0.9/8 %s", directory, refcabRoleArguments[role])
}

func listConformArguments(role conform.Role, extra ...string) []string {
	return slices.Concat(strings.Fields("conform --lan 127.0.0.2/8 --target 127.0.0.9 --plain --json "+
		"--rom-version 1.55.00 --data-version 1.55.03"), []string{"--role", string(role)}, extra)
}

type conformReport struct {
	OK    bool             `json:"ok"`
	Error string           `json:"error"`
	Cases []conform.Result `json:"cases"`
}

func awaitConformReport(t *testing.T, process *testbed.Process, expectedStatus int) (report conformReport) {
	t.Helper()
	status := process.Wait()
	if err := json.Unmarshal([]byte(process.Stdout()), &report); err != nil || status != expectedStatus {
		t.Fatalf("exit status %d, expected %d; report error: %v", status, expectedStatus, err)
	}
	return report
}

func TestConformPassesReferenceCab(t *testing.T) {
	t.Parallel()
	for role, name := range map[conform.Role]string{conform.Host: "song", conform.Child: "other-parents"} {
		t.Run(string(role), func(t *testing.T) {
			t.Parallel()
			junitPath, capturePath := filepath.Join(t.TempDir(), "report.xml"), filepath.Join(t.TempDir(), "run.pcapng")
			host := testbed.NewHost(t)
			report := awaitConformReport(t, host.Partylinkd(listConformArguments(role, "--case", name,
				"--run", formatRefcabCommand(testbed.NeedRefcab(t), role), "--junit", junitPath, "--record", capturePath)...), 0)
			if !report.OK || len(report.Cases) != 1 || report.Cases[0].Status != conform.Passed {
				t.Errorf("report %+v, expected one case that passed", report)
			}
			var junit struct {
				Tests    int `xml:"tests,attr"`
				Failures int `xml:"failures,attr"`
			}
			err := xml.Unmarshal(test.Must(os.ReadFile(junitPath)), &junit)
			if err != nil || junit.Tests != 1 || junit.Failures != 0 {
				t.Errorf("JUnit report %+v, error %v", junit, err)
			}
			if timeline := host.Run(testbed.Binary(t), "decode", capturePath); !strings.Contains(timeline, "127.0.0.9") {
				t.Errorf("the capture lacks the target:\n%s", timeline)
			}
			if sockets := host.Run("cat", "/proc/net/udp"); strings.Count(sockets, "\n") != 1 {
				t.Errorf("the target outlived the suite:\n%s", sockets)
			}
		})
	}
}

func TestConformExitsWith1ForFailure(t *testing.T) {
	t.Parallel()
	command := formatRefcabCommand(testbed.NeedRefcab(t), conform.Parent) + " --announce 9.0.0.127"
	process := testbed.NewHost(t).Partylinkd(listConformArguments(conform.Parent, "--fail-fast", "--run", command)...)
	report := awaitConformReport(t, process, 1)
	if len(report.Cases) != 1 || report.Cases[0].Failure == nil || len(report.Cases[0].Failure.Frames) == 0 {
		t.Errorf("report %+v, expected one failure with frames", report)
	}
}

func TestConformExitsWith2WhenItCannotRun(t *testing.T) {
	t.Parallel()
	t.Run("unknown case", func(t *testing.T) {
		t.Parallel()
		status := testbed.NewHost(t).Partylinkd(listConformArguments(conform.Host, "--case", "none")...).Wait()
		if status != 2 {
			t.Errorf("exit status %d, expected 2", status)
		}
	})
	t.Run("unproven framing", func(t *testing.T) {
		t.Parallel()
		process := testbed.NewHost(t).Partylinkd(listConformArguments(conform.Guest, "--timeout", "1ms")...)
		if report := awaitConformReport(t, process, 2); len(report.Cases) != 0 {
			t.Errorf("report %+v, expected no case", report)
		}
	})
	t.Run("missing program", func(t *testing.T) {
		t.Parallel()
		process := testbed.NewHost(t).Partylinkd(listConformArguments(conform.Guest, "--run", "./missing")...)
		if report := awaitConformReport(t, process, 2); report.OK || report.Error == "" {
			t.Errorf("report %+v, expected an error", report)
		}
	})
}
