package e2e

import (
	"encoding/json/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/internal/test/testbed"
)

// A sourceEdit replaces text in one file of a copy of the reference cab.
type sourceEdit struct{ file, original, replacement string }

// startEditedRefcab runs a copy of the reference cab with edits applied.
func startEditedRefcab(t *testing.T, host *testbed.Host, edits []sourceEdit, args string) *testbed.Process {
	directory := t.TempDir()
	err := os.CopyFS(directory, os.DirFS(testbed.NeedRefcab(t)))
	if err != nil {
		t.Fatal(err)
	}
	for _, edit := range edits {
		path := filepath.Join(directory, edit.file)
		source := string(test.Must(os.ReadFile(path)))
		if !strings.Contains(source, edit.original) {
			t.Fatalf("%s does not contain %q", edit.file, edit.original)
		}
		err = os.WriteFile(path, []byte(strings.Replace(source, edit.original, edit.replacement, 1)), 0o600)
		if err != nil {
			t.Fatal(err)
		}
	}
	return host.Start(append([]string{"python3", "-B", directory}, strings.Fields(args)...)...)
}

func TestDecodeCheckReportsBugsOfEditedRefcab(t *testing.T) {
	t.Parallel()
	const hostAddr, guestAddr = "203.0.113.11", "203.0.113.12"
	cumulativeCombo := sourceEdit{"party.py", `(count - self.last["Count"])`, "count"}
	// The guest writes its RequestJoin in two parts, which is valid.
	splitRequest := sourceEdit{"nets.py", "self.sock.sendall(data)", "self.sock.sendall(data[:200]); " +
		"time.sleep(0.5 * (data[12] == 9)); self.sock.sendall(data[200:])"}
	for name, tc := range map[string]struct {
		host, guest         []sourceEdit
		hostArgs, guestArgs string
		violations          []string // each a rule and its sender
		findings            []string
	}{
		"split request": {guest: []sourceEdit{splitRequest}},
		"no FinishRecruit": {
			host:       []sourceEdit{{"party.py", `self.cab.say(PARTY, "FinishRecruit", {"RecruitInfo": self.recruit})`, ""}},
			violations: []string{"missing_finish_recruit " + hostAddr},
		},
		"wrong song accepted": {
			host:       []sourceEdit{{"party.py", `request["MechaInfo"]["MusicID"] != self.recruit["MusicID"]`, "False"}},
			guest:      []sourceEdit{{"__main__.py", `address, recruit["MusicID"])`, "address, 834)"}},
			violations: []string{"wrong_join " + hostAddr},
		},
		"track count of 4": {
			host:     []sourceEdit{{"boot.py", `"_eventModeMusicCount": 3`, `"_eventModeMusicCount": 4`}},
			hostArgs: "--setting host --delivery server", guestArgs: "--setting child",
			violations: []string{"wrong_track_count " + hostAddr},
		},
		"swapped address": {
			guestArgs:  "--announce 12.113.0.203",
			violations: []string{"swapped_address " + guestAddr}, findings: []string{"address_swapped"},
		},
		"game on a PC": {guestArgs: "--announce 192.168.172.11", findings: []string{"address_not_source"}},
		"cumulative combos": {
			host: []sourceEdit{cumulativeCombo}, guest: []sourceEdit{cumulativeCombo},
			hostArgs: "--song-seconds 4", guestArgs: "--song-seconds 4",
			violations: []string{"cumulative_combo " + hostAddr, "cumulative_combo " + guestAddr},
		},
		"partial reads discarded": {
			host: []sourceEdit{{"session.py", "messages = self.cab.messages(self.buffer)", "messages = self.cab.messages(" +
				"self.buffer) if self.buffer[2:4] == bytes(2) else []; self.buffer.clear()"}},
			guest: []sourceEdit{splitRequest}, guestArgs: "--timeout 14",
			violations: []string{"lost_frame " + hostAddr},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testbed.Binary(t)
			lan := testbed.NewSwitch(t)
			first, second := lan.NewHost(hostAddr+"/24"), lan.NewHost(guestAddr+"/24")
			dump, file := startTcpdump(t, first, "-i", "eth0")
			startEditedRefcab(t, first, tc.host, "host --addr "+hostAddr+"/24 "+tc.hostArgs)
			startEditedRefcab(t, second, tc.guest, "join --addr "+guestAddr+"/24 "+tc.guestArgs).Wait()
			dump.Stop()

			status, output := decodeOn(first, file, "--check", "--summary", "--json")
			var summary struct {
				Violations []struct{ Rule, From string }
				LANs       []struct{ Findings []struct{ Kind string } }
			}
			lines := slices.Collect(strings.Lines(output))
			err := json.Unmarshal([]byte(lines[len(lines)-1]), &summary, json.MatchCaseInsensitiveNames(true))
			if err != nil {
				t.Fatal(err)
			}
			var violations, findings []string
			for _, violation := range summary.Violations {
				violations = append(violations, violation.Rule+" "+violation.From)
			}
			for _, finding := range summary.LANs[0].Findings {
				findings = append(findings, finding.Kind)
			}
			slices.Sort(violations)
			if !slices.Equal(slices.Compact(violations), tc.violations) || !slices.Equal(findings, tc.findings) ||
				status != min(len(tc.violations), 1) {
				t.Errorf("status %d, violations %q and findings %q, expected %q and %q:\n%s",
					status, violations, findings, tc.violations, tc.findings, output)
			}
		})
	}
}
