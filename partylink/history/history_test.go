package history_test

import (
	"bytes"
	"errors"
	"io"
	"iter"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/partylink/history"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire"
)

const sample = "../../testdata/format1/history.jsonl"

var addresses = cmpopts.EquateComparable(netip.Addr{})

func party(music int32) record.Party {
	at := time.Date(2026, 3, 14, 20, 15, 0, 0, time.FixedZone("", 9*3600))
	return record.Party{
		Began: at, Started: at.Add(20 * time.Second), Ended: at.Add(150 * time.Second), Music: music,
		Title:   "Night Drive",
		Outcome: record.Finished, Final: true, Chain: 2, MaxChain: 6,
		Members: []record.Member{
			{Addr: netip.MustParseAddr("192.168.172.11"), Site: "home", State: wire.StateResult,
				Players: []record.Player{{
					Name: "ＡＬＩＣＥ", Difficulty: wire.DifficultyReMaster, Rank: 1, Achievement: 1005000,
					FullCombo: wire.FullComboAP,
					Rating:    15000, Reports: "500000,3 505000,1,0,3",
				}}},
			{Site: "arcade", Virtual: true, State: wire.StateResult, Players: []record.Player{{
				Name: `"reports":"x`, Difficulty: wire.DifficultyBasic, Rank: 2,
				Achievement: 7, Misses: 1,
				Reports: "7,3 0,1,1",
			}}},
		},
	}
}

func collect(all iter.Seq2[record.Party, error]) (parties []record.Party, faults []string) {
	for p, err := range all {
		if err != nil {
			faults = append(faults, err.Error())
		} else {
			parties = append(parties, p)
		}
	}
	return parties, faults
}

func contents(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func wantParties(t *testing.T, data []byte, wantFaults int, want ...record.Party) {
	t.Helper()
	got, faults := collect(history.Read(bytes.NewReader(data)))
	if diff := cmp.Diff(want, got, addresses); diff != "" || len(faults) != wantFaults {
		t.Errorf("faults %q, and parties (-want +got):\n%s", faults, diff)
	}
}

func TestFormat1IsReadAndWritten(t *testing.T) {
	wantParties(t, contents(t, sample), 0, party(834))
	path := filepath.Join(t.TempDir(), "history")
	if err := history.Append(path, party(834)); err != nil || !bytes.Equal(contents(t, path), contents(t, sample)) {
		t.Errorf("got %v and %s", err, contents(t, path))
	}
	if info, _ := os.Stat(path); runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the mode is %v", info.Mode())
	}
}

func TestReadResultsLeavesOutOnlyTheReports(t *testing.T) {
	want := party(834)
	for _, player := range want.Players() {
		player.Reports = ""
	}
	got, faults := collect(history.ReadResults(bytes.NewReader(contents(t, sample))))
	if diff := cmp.Diff([]record.Party{want}, got, addresses); diff != "" || faults != nil {
		t.Errorf("faults %q, and (-want +got):\n%s", faults, diff)
	}
}

func TestAWriteThatWasCutShortLosesOnlyItsLine(t *testing.T) {
	whole, path := contents(t, sample), filepath.Join(t.TempDir(), "history")
	for _, cut := range []int{1, 5, 11, 64, 300, len(whole) - 2} {
		for _, zeros := range []int{0, 100} {
			os.WriteFile(path, append(bytes.Clone(whole[:cut]), make([]byte, zeros)...), 0o600)
			if err := history.Append(path, party(2), party(3)); err != nil {
				t.Fatalf("cut at %d: %v", cut, err)
			}
			wantParties(t, contents(t, path), 1, party(2), party(3))
		}
	}
}

func TestEachBadLineIsNamedAndSkipped(t *testing.T) {
	good := strings.TrimSpace(string(contents(t, sample)))
	file := strings.Join([]string{
		"\ufeff" + good + "\r", "", good[:90], `{"format":2,"members":7}`, `{"event":"result"}`, "hello",
		strings.Repeat("x", 3*history.MaxLine), good,
	}, "\n")
	want := []string{
		"line 3 is cut short", "line 4 is in format 2", "line 5 is not a party", "line 6 is damaged",
		"line 7 is longer",
	}
	parties, faults := collect(history.Read(strings.NewReader(file)))
	samePrefix := cmp.Comparer(func(a, b string) bool { return strings.HasPrefix(a, b) || strings.HasPrefix(b, a) })
	if diff := cmp.Diff(want, faults, samePrefix); diff != "" || len(parties) != 2 {
		t.Errorf("%d parties, and faults (-want +got):\n%s", len(parties), diff)
	}
}

func TestAFailingReaderEndsTheRead(t *testing.T) {
	failure := errors.New("input/output error")
	var last error
	for _, last = range history.Read(io.MultiReader(bytes.NewReader(contents(t, sample)), iotest.ErrReader(failure))) {
	}
	if last != failure {
		t.Errorf("got %v", last)
	}
}

func TestAnotherKindOfFileIsLeftAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	for _, other := range []string{"key = \"00\"\n", "{\"time\":1}\n", "{\n  \"a\": 1\n}\n", "\n\r\r\n\x1c\x00"} {
		os.WriteFile(path, []byte(other), 0o600)
		if err := history.Append(path, party(1)); err == nil || string(contents(t, path)) != other {
			t.Errorf("%q: got %v", other, err)
		}
	}
	if _, err := history.Open(os.DevNull, zerolog.Nop()); err == nil {
		t.Error("a device was taken for a history")
	}
}

func TestAWriterGoesOnAfterAFailure(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "state")
	path := filepath.Join(folder, "history")
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		os.Mkdir(folder, 0o700)
		w, err := history.Open(path, zerolog.New(&log))
		if err != nil {
			t.Fatal(err)
		}
		os.RemoveAll(folder)
		w.Add(party(1))
		synctest.Wait()
		os.Mkdir(folder, 0o700)
		w.Add(party(2))
		if err := w.Close(t.Context()); err != nil || strings.Count(log.String(), "missing from the history") != 1 {
			t.Errorf("got %v, and logged %s", err, &log)
		}
	})
	wantParties(t, contents(t, path), 0, party(2))
}

// Whatever the faster reader accepts beside the other, it must read alike.
func FuzzRead(f *testing.F) {
	f.Add(contents(f, sample))
	f.Fuzz(func(t *testing.T, data []byte) {
		whole, faults := collect(history.Read(bytes.NewReader(data)))
		results, resultFaults := collect(history.ReadResults(bytes.NewReader(data)))
		diff := cmp.Diff(whole, results, addresses, cmpopts.IgnoreTypes(record.Reports("")))
		if faults == nil && resultFaults == nil && diff != "" {
			t.Error(diff)
		}
	})
}
