package e2e

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/partylinkd/partylinkd/internal/test/testbed"
)

// Two named sites play through a centre that has no LAN and no key.
func TestAPureCentreJoinsNamedSites(t *testing.T) {
	star := newBridgeStar(t)
	star.sites++
	centre := star.internet.NewHost("203.0.113.1/24").
		Partylinkd("bridge", "--secret-file", star.secret, "--listen", starCentre, "--site-name", "centre")
	history := filepath.Join(t.TempDir(), "history.jsonl")
	songs := filepath.Join(t.TempDir(), "songs.csv")
	os.WriteFile(songs, []byte("id,title\n11692,Tune\n"), 0o600)
	east := star.keyedSite("--site-name", "east")
	west := star.keyedSite("--site-name", "west", "--history", history, "--music-file", songs)
	song := startBridgedSong(newBridgedCab(east.lan, stockCab), newBridgedCab(west.lan, stockCab),
		"--delivery", "server", "--setting", "host")
	host, guest := song.finish(t)
	skew := math.Abs(host.Songs[0].Started - guest.Songs[0].Started)
	if t.Logf("the songs start %.3f s apart", skew); skew > 0.5 { // on a loaded machine
		t.Error("that is too far")
	}
	for p, wants := range map[*testbed.Process][]string{
		east.bridge: {"far=west", "skew=", "song_finished=true"},
		west.bridge: {"from=east", "far=east", "title=Tune", "skew=", "song_finished=true"},
		centre:      {"pure centre"},
	} {
		for _, want := range wants {
			p.Await(want)
		}
		if log := p.Stderr(); strings.Contains(log, "WRN") || strings.Contains(log, "ERR") ||
			strings.Contains(log, "fix=") {
			t.Errorf("a healthy start and song log what reads as a fault:\n%s", log)
		}
	}
	west.bridge.Stop()
	for line := range strings.Lines(west.bridge.Stderr()) {
		if strings.Contains(line, "music=") != strings.Contains(line, "title=Tune") {
			t.Errorf("a song and its title do not go together: %s", line)
		}
	}
	line, err := os.ReadFile(history)
	for _, want := range []string{`"outcome":"finished"`, `"site":"east"`, `"site":"west"`, `"achievement":970000`} {
		if strings.Count(string(line), want) != 1 {
			t.Errorf("want %s once in the history, got %s, %v", want, line, err)
		}
	}
}
