//go:build unix

package e2e

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/partylinkd/partylinkd/internal/wlproto"
)

// The cab's lobby goes on showing the room as open, as a list that is 10 s old does.
func TestCabShowsWhyTheHubRefusedIt(t *testing.T) {
	m, stale := newHubMachine(t), t.TempDir()
	host := m.game("host", "--song-seconds", "60")
	err := errors.Join(
		os.Mkdir(filepath.Join(stale, "recruit"), 0o755),
		os.WriteFile(filepath.Join(stale, "recruit", "list"), []byte(m.await(hubListURL, `"JoinNumber":1`)), 0o644),
		os.WriteFile(filepath.Join(stale, "info"), []byte(m.get(worldLinkURL+"/info")), 0o644),
	)
	if err != nil {
		t.Fatal(err)
	}
	m.Start("python3", "-u", "-m", "http.server", "--bind", "127.0.0.1", "--directory", stale, "8000").Await("Serving")
	m.game("join", "--song-seconds", "60").Await("<- StartPlay")

	ours := m.Partylinkd("cab", "--worldlink", "http://127.0.0.1:8000", "--role", "join", "--partner", "any",
		"--join-after", "0s", "--json")
	ours.Await(`"detail":"` + string(wlproto.ErrRoomFull) + `"`)
	host.Kill()
	ours.Await(`"detail":"` + string(wlproto.ErrUnknownClient) + `"`)
}

func TestCabReplaysOnlyPeopleFromAHubsHistory(t *testing.T) {
	runs := filepath.Join(t.TempDir(), "runs.jsonl")
	m := newHubMachine(t, "--history", runs)
	// The hub's pseudonym must still show the cab that its partner has an account.
	play := func(score string, ours ...string) lastSong {
		host := m.game("host", "--score", score, "--song-seconds", "2", "--notes", "1", "--user-id", "10420007")
		m.Partylinkd(append([]string{"cab", "--worldlink", worldLinkURL, "--role", "join", "--partner", "any",
			"--join-after", "0s", "--songs", "1"}, ours...)...).Succeed()
		return lastSongOf(t, host)
	}
	const chart = 8 // a late frame can add a note at the end
	if song := play("987654", "--target", "101", "--song-length", "4s"); song.Final.MaxChain > 2*chart+4 {
		t.Errorf("the cab made notes up: %+v", song)
	}
	m.await("file://"+runs, `"finished"`)
	if got := play("900000", "--replay", runs).Final.Member[1].Achieves[0]; got != 987654 {
		t.Errorf("the history was replayed to %v", got)
	}
}
