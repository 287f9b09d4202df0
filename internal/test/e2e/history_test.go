package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/internal/test/testbed"
	"github.com/partylinkd/partylinkd/partylink/record"
)

func partiesIn(t *testing.T, host *testbed.Host, path string) (parties []record.Party, warnings string) {
	t.Helper()
	p := host.Partylinkd("history", path, "--json")
	p.Succeed()
	var summary struct{ Parties []record.Party }
	if err := json.Unmarshal([]byte(p.Stdout()), &summary); err != nil {
		t.Fatal(err)
	}
	return summary.Parties, p.Stderr()
}

func TestAHealthySongLeavesAHistoryAndACalmDatedLog(t *testing.T) {
	inBothRoles(t, func(t *testing.T, role string) {
		d, path := newDuet(t, true), filepath.Join(t.TempDir(), "history.jsonl")
		cab := d.cab(role, "--songs", "1", "--history", path)
		d.refcab(role, "--song-seconds", "2", "--name", "ALICE", "--user-id", "12345678", "--score", "1002345",
			"--delivery", "server", "--setting", "host").Finish()
		cab.Succeed()

		for line := range strings.Lines(cab.Stderr()) {
			if !regexp.MustCompile(`^\d{4}-\d\d-\d\d [\d:]{8} INF `).MatchString(line) ||
				strings.Contains(line, "fix=") {
				t.Errorf("logged %q", line)
			}
		}
		if mode := test.Must(os.Stat(path)).Mode(); mode != 0o600 ||
			bytes.Contains(test.Must(os.ReadFile(path)), []byte("12345678")) {
			t.Errorf("the history has mode %v, or a user id", mode)
		}
		out := d.ours.Run(testbed.Binary(t), "history", path, "--player", "alice", "--since", "1h")
		want := regexp.MustCompile(`(?s)Parties \(1\).*VIRTUAL \(virtual\).*Best results.*\nALICE .*100\.2345%`)
		if !want.MatchString(out) {
			t.Errorf("history printed:\n%s", out)
		}
	})
}

func TestAFullDiskCostsTheHistoryOneLine(t *testing.T) {
	t.Parallel()
	machine, path := testbed.NewHost(t), filepath.Join(t.TempDir(), "history.jsonl")
	decode := []string{
		testbed.Binary(t), "decode", testbed.Path("testdata", "session-encrypted.pcap"),
		"--key-file", testbed.KeyFile(), "--summary", "--history", path,
	}
	machine.Run(decode...)
	limit := fmt.Sprint("--fsize=", test.Must(os.Stat(path)).Size()+100)
	if machine.Start(append([]string{testbed.NeedProgram(t, "prlimit"), limit}, decode...)...).Wait() == 0 {
		t.Error("a write that failed was not reported")
	}
	machine.Run(decode...)
	if lines := bytes.Split(test.Must(os.ReadFile(path)), []byte("\n")); len(lines) != 4 || !bytes.Equal(lines[0], lines[2]) {
		t.Errorf("expected the party, a truncated line and the party again, got %d lines", len(lines)-1)
	}
	if parties, warnings := partiesIn(t, machine, path); len(parties) != 1 || !strings.Contains(warnings, "line 2 ") {
		t.Errorf("%d parties, and the warnings %q", len(parties), warnings)
	}
}

func TestADiskWithNoRoomForAHistoryStopsNoStart(t *testing.T) {
	t.Parallel()
	const script = `mount -t tmpfs -o nr_inodes=1 none "$0" && exec "$1" hub --history "$0/history.jsonl"`
	hub := testbed.NewHost(t).Start(testbed.NeedProgram(t, "unshare"), "--mount", "sh", "-c", script,
		t.TempDir(), testbed.Binary(t))
	hub.Await("until the disk has room")
	hub.Await("the hub is listening")
	hub.Stop()
}

func TestAnOpaqueBridgeSaysThatItsHistoryStaysEmpty(t *testing.T) {
	t.Parallel()
	machine := testbed.NewSwitch(t).NewHost("10.1.0.50/24")
	testbed.NewSwitch(t).Plug(machine, "eth1", "10.2.0.50/24")
	bridge := machine.Partylinkd("bridge", "--lan", "eth0", "--lan", "eth1", "--opaque",
		"--history", filepath.Join(t.TempDir(), "history.jsonl"))
	bridge.Await("--history stays empty")
	bridge.Stop()
}
