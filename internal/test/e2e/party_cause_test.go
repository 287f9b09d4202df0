package e2e

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/internal/test/testbed"
	"github.com/partylinkd/partylinkd/partylink/history"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire"
)

// awaitFirstParty returns the first party that is appended to the history at path.
func awaitFirstParty(t *testing.T, path string) record.Party {
	t.Helper()
	for deadline := time.Now().Add(90 * time.Second); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		data, _ := os.ReadFile(path)
		for party, err := range history.Read(bytes.NewReader(data)) {
			if err == nil {
				return party
			}
		}
	}
	t.Fatalf("%s has no party", path)
	return record.Party{}
}

// expectCause checks the first party of each history.
func expectCause(t *testing.T, expected record.Cause, paths ...string) {
	t.Helper()
	for _, path := range paths {
		party := awaitFirstParty(t, path)
		t.Logf("%s: %s", filepath.Base(path), party.Reason)
		if party.Cause != expected || party.Reason == "" || party.Reason == expected.Error() {
			t.Errorf("%s: got %#v worded as %q, expected %#v", filepath.Base(path), party.Cause, party.Reason, expected)
		}
	}
}

// A recordedSong is under way between ALICE, the host at east, and BOB at west.
type recordedSong struct {
	bridgedSong
	east, west               *bridgeSite
	eastHistory, westHistory string
}

func startRecordedSong(t *testing.T) recordedSong {
	star, directory := newBridgeStar(t), t.TempDir()
	s := recordedSong{eastHistory: filepath.Join(directory, "east"), westHistory: filepath.Join(directory, "west")}
	s.east = star.keyedSite("--site-name", "east", "--history", s.eastHistory)
	s.west = star.keyedSite("--site-name", "west", "--history", s.westHistory)
	awaitBridging(s.east, s.west)
	s.bridgedSong = startBridgedSong(newBridgedCab(s.east.lan, stockCab, "--name", "ALICE"),
		newBridgedCab(s.west.lan, stockCab, "--name", "BOB"), "--song-seconds", "80", "--verbose")
	s.guest.AwaitCount("<- PartyPlayInfo", 2)
	return s
}

func newCauseInPlay(code record.Code, role record.Role) record.Cause {
	if role == record.Host {
		return record.Cause{Code: code, Role: role, Player: "ALICE", Site: "east", State: wire.StatePlay}
	}
	return record.Cause{Code: code, Role: role, Player: "BOB", Site: "west", State: wire.StatePlay}
}

func TestBothSitesNameKilledGuest(t *testing.T) {
	song := startRecordedSong(t)
	song.guest.Kill()
	expectCause(t, newCauseInPlay(record.ConnectionClosed, record.Guest), song.eastHistory, song.westHistory)
	song.east.bridge.Await("BOB at west")
}

func TestBothSitesNameKilledHost(t *testing.T) {
	song := startRecordedSong(t)
	song.host.Kill()
	expectCause(t, newCauseInPlay(record.ConnectionClosed, record.Host), song.eastHistory, song.westHistory)
}

func TestBothSitesNameStoppedBridge(t *testing.T) {
	song := startRecordedSong(t)
	song.west.bridge.Stop()
	expectCause(t, newCauseInPlay(record.BridgeStopped, record.Guest), song.eastHistory, song.westHistory)
}

func TestHubAndBothPlayersRecordBan(t *testing.T) {
	t.Parallel()
	internet, directory := testbed.NewSwitch(t), t.TempDir()
	path := func(name string) string { return filepath.Join(directory, name) }
	test.Must(0, os.WriteFile(path("bans"), nil, 0o600))
	internet.NewHost("203.0.113.1/24").Partylinkd("hub", "--ban-file", path("bans"), "--history", path("hub"))
	startCab := func(prefix, role, name string, flags ...string) *testbed.Process {
		return internet.NewHost(prefix).Partylinkd(append([]string{
			"cab", "--worldlink", "http://203.0.113.1:20100", "--role", role, "--name", name, "--history", path(role),
		}, flags...)...)
	}
	startCab("203.0.113.2/24", "host", "ALICE", "--music", "834")
	startCab("203.0.113.3/24", "join", "BOB", "--partner", "any", "--join-after", "0s").Await("scores:")
	test.Must(0, os.WriteFile(path("bans"), []byte("203.0.113.3\n"), 0o600))
	expected := record.Cause{Code: record.Banned, Role: record.Guest, Player: "ＢＯＢ", State: wire.StatePlay}
	expectCause(t, expected, path("hub"), path("host"), path("join"))
}
