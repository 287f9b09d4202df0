package e2e

import (
	"encoding/json/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/partylinkd/partylinkd/internal/standings"
	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/internal/test/testbed"
	"github.com/partylinkd/partylinkd/partylink/record"
)

func TestTwoSitesHistoriesGiveOneTableOfStandings(t *testing.T) {
	star, directory := newBridgeStar(t), t.TempDir()
	eastFile, westFile := filepath.Join(directory, "east"), filepath.Join(directory, "west")
	east, west := star.keyedSite("--history", eastFile), star.keyedSite("--history", westFile)
	alice, bob := newBridgedCab(east.lan, stockCab, "--name", "ALICE"), newBridgedCab(west.lan, stockCab, "--name", "BOB")
	playBothWays(t, alice, bob) // the host wins
	startBridgedSong(alice, bob).finish(t)
	east.bridge.Stop()
	west.bridge.Stop()

	var actual struct {
		Parties   []record.Party  `json:"parties"`
		Standings []standings.Row `json:"standings"`
	}
	output := east.machine.Run(testbed.Binary(t), "history", eastFile, westFile, "--json")
	if err := json.Unmarshal([]byte(output), &actual); err != nil {
		t.Fatal(err)
	}
	expected := []standings.Row{
		{Player: "ALICE", Parties: 3, Wins: 2, Losses: 1}, {Player: "BOB", Parties: 3, Wins: 1, Losses: 2},
	}
	if diff := cmp.Diff(expected, actual.Standings); diff != "" || len(actual.Parties) != 3 {
		t.Errorf("%d parties, expected 3; standings: %s", len(actual.Parties), diff)
	}
	if recordCount := strings.Count(string(test.Must(os.ReadFile(westFile))), "\n"); recordCount != 3 {
		t.Errorf("the second site recorded %d parties, expected 3", recordCount)
	}
}

func TestCabReplaysPartnersOwnBestAndAnnouncesGain(t *testing.T) {
	d, runs := newDuet(t, true), filepath.Join(t.TempDir(), "runs.jsonl")
	cab := d.cab("join", "--songs", "3", "--history", runs, "--replay", runs, "--json")
	d.refcab("join", "--name", "VISITOR", "--score", "1005000", "--song-seconds", "1").Finish()
	d.refcab("join", "--name", "ALICE", "--score", "900000", "--song-seconds", "1").Finish()
	if scores := d.guestScores(cab, "--name", "ALICE", "--score", "912500", "--song-seconds", "1"); scores[0] != 900000 {
		t.Errorf("replayed to %v, expected 900000", scores)
	}
	if log := cab.Stderr(); strings.Count(log, `"gain":`) != 1 || !strings.Contains(log, `"gain":"+1.2500%"`) {
		t.Errorf("expected one gain of 1.25 %% in %s", log)
	}
	cab = d.cab("join", "--songs", "1", "--replay", runs, "--replay-player", "ANY")
	if scores := d.guestScores(cab, "--name", "ALICE", "--song-seconds", "1"); scores[0] != 1005000 {
		t.Errorf("with any player, replayed to %v, expected 1005000", scores)
	}
}
