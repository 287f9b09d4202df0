package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/partylinkd/partylinkd/internal/test/testbed"
)

// guestScores has the reference cab host for our cab, and returns our final score in each song.
func (d duet) guestScores(ours *testbed.Process, theirs ...string) (scores []int) {
	for _, song := range d.refcab("join", theirs...).Finish().Songs {
		scores = append(scores, song.Final.Member[1].Achieves[0])
	}
	ours.Succeed()
	return scores
}

func TestCabReplaysASongThatItRecorded(t *testing.T) {
	d, runs := newDuet(t, true), filepath.Join(t.TempDir(), "runs.jsonl")
	ours := d.cab("join", "--songs", "2", "--history", runs, "--replay", runs, "--target", "101")
	d.refcab("join", "--score", "987654", "--song-seconds", "2").Finish()
	ours.Await("no run to replay")
	if got := d.guestScores(ours, "--score", "900000", "--song-seconds", "2"); got[0] != 987654 {
		t.Errorf("the new best was replayed to %v", got)
	}

	// After a restart it comes from the file, where the cab's own 101 % does not count.
	ours = d.cab("join", "--songs", "1", "--replay", runs, "--replay-player", "refcab")
	if got := d.guestScores(ours, "--score", "987654", "--song-seconds", "2"); got[0] != 987654 {
		t.Errorf("the history was replayed to %v", got)
	}
}

func TestCabReplaysASongThatABridgeRecorded(t *testing.T) {
	star, runs := newBridgeStar(t), filepath.Join(t.TempDir(), "runs.jsonl")
	a, b := star.keyedSite("--history", runs), star.keyedSite()
	startBridgedSong(newBridgedCab(a.lan, stockCab), newBridgedCab(b.lan, stockCab)).finish(t)
	a.bridge.Stop()

	d := duetOn(t, true)
	if got := d.guestScores(d.cab("join", "--songs", "1", "--replay", runs), "--song-seconds", "2"); got[0] != 1002000 {
		t.Errorf("the host's run was replayed to %v", got)
	}
}

func TestCabPlaysForATargetOnItsOwnChart(t *testing.T) {
	d, config := newDuet(t, true), filepath.Join(t.TempDir(), "cab.toml")
	if err := os.WriteFile(config, []byte("target = +0.2\ndifficulty = 'Expert'\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	ours := d.cab("join", "--songs", "1", "--config", config)
	song := d.refcab("join", "--score", "990000", "--delivery", "server", "--setting", "host").Finish().Songs[0]
	if song.Final.Member[1].Achieves[0] != 992000 || song.Roster[1].FumenDifs[0] != 2 {
		t.Errorf("got %+v", song)
	}
	if ours.Succeed(); strings.Contains(ours.Stderr(), "WRN") || strings.Contains(ours.Stderr(), "ERR") {
		t.Errorf("a healthy song logged a fault: %s", ours.Stderr())
	}
}

func TestCabShowsTitlesFromTheGamesData(t *testing.T) {
	d, game := newDuet(t, true), t.TempDir()
	folder, songs := filepath.Join(game, "A000", "music", "music000834"), filepath.Join(game, "songs.csv")
	const song = "<MusicData><name><id>834</id><str>曲, the title</str></name></MusicData>"
	if err := os.MkdirAll(folder, 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(folder, "Music.xml"), []byte(song), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(songs, []byte(d.ours.Run(testbed.Binary(t), "songs", game)), 0o600); err != nil {
		t.Fatal(err)
	}
	refused := d.ours.Partylinkd("cab", "--lan", "eth0", "--plain", "--role", "host", "--music", "1", "--music-file",
		songs)
	if refused.Wait() != 1 || !strings.Contains(refused.Stderr(), "lacks song 1") {
		t.Errorf("got %s", refused.Stderr())
	}
	d.cab("host", "--music-file", songs).Await("曲, the title")
}
