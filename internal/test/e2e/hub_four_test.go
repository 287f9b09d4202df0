package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/internal/hub"
	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/internal/test/modcab"
	"github.com/partylinkd/partylinkd/internal/test/testbed"
	"github.com/partylinkd/partylinkd/partylink/record"
)

// A loopbackHub is the built hub, with a party in mid-song.
type loopbackHub struct {
	*testbed.Process
	lobbyURL string
	room     *modcab.Room
	cabs     []*modcab.Cab
}

func startSongOnLoopbackHub(t *testing.T, cabCount int, args ...string) loopbackHub {
	args = append([]string{"hub", "--lobby", "127.0.0.1:0", "--relay", "127.0.0.1:0"}, args...)
	h := loopbackHub{Process: testbed.NewLoopbackHost(t).Partylinkd(args...)}
	h.Await("the hub is listening")
	findAddr := func(name string) string {
		return regexp.MustCompile(name + `\W+(127\.0\.0\.1:\d+)`).FindStringSubmatch(h.Stderr())[1]
	}
	h.lobbyURL = "http://" + findAddr("lobby")
	for i := range cabCount {
		h.cabs = append(h.cabs, modcab.ConnectLoopback(t, h.lobbyURL, findAddr("relay"), i+1, cabCount > 2))
	}
	h.room = h.cabs[0].Recruit()
	for _, guest := range h.cabs[1:] {
		h.room.Join(guest)
	}
	return h
}

func (h loopbackHub) fetchText(path string) string {
	response := test.Must(http.Get(h.lobbyURL + path))
	defer response.Body.Close()
	return string(test.Must(io.ReadAll(response.Body)))
}

func TestHubFinishesPartyOfFour(t *testing.T) {
	t.Parallel()
	historyPath := filepath.Join(t.TempDir(), "history.jsonl")
	h := startSongOnLoopbackHub(t, 4, "--history", historyPath)
	output := h.fetchText("/recruit/list")
	h.room.Start()
	for round := range 9 {
		h.room.Play(round + 1)
	}
	output += h.fetchText("/rooms.json")
	if !strings.Contains(output, `"JoinNumber":4`) || !strings.Contains(output, `"party_count":1`) {
		t.Errorf("the lobby shows %s", output)
	}
	h.room.Finish(9)
	h.Stop()

	history := test.Must(os.ReadFile(historyPath))
	var party record.Party
	if err := json.Unmarshal(history, &party); err != nil || party.Outcome != record.Finished || len(party.Members) != 4 {
		t.Fatalf("the history is %s: %v", history, err)
	}
	output += string(history) + h.Stdout() + h.Stderr()
	for i, owner := range h.cabs {
		player := party.Members[i].Players[0]
		if player.Name != owner.Name || int32(player.Achievement) != modcab.Score(9, i) || player.Reports.Len() != 9 {
			t.Errorf("player %d is %+v", i, player)
		}
		if strings.Contains(output, fmt.Sprint(owner.UserID)) {
			t.Errorf("the id of cab %d is in the lobby, the history or the log", i)
		}
		for j, receiver := range h.cabs {
			if i != j && receiver.HasReceived(owner.UserID) {
				t.Errorf("cab %d received the id of cab %d", j, i)
			}
		}
	}
}

func TestHubAnnouncesStopAndLogsAbortedSong(t *testing.T) {
	t.Parallel()
	const drainTimeout = 4 * time.Second
	h := startSongOnLoopbackHub(t, 2, "--drain", drainTimeout.String())
	h.room.Start()
	signaledAt := time.Now()
	h.Signal(syscall.SIGTERM)
	h.Await(string(hub.Draining))
	var view struct {
		Stopping bool      `json:"stopping"`
		StopsBy  time.Time `json:"stops_by"`
	}
	err := json.Unmarshal([]byte(h.fetchText("/rooms.json")), &view)
	if err != nil || !view.Stopping || view.StopsBy.Sub(signaledAt) < drainTimeout || time.Until(view.StopsBy) > drainTimeout {
		t.Errorf("rooms.json has %+v: %v", view, err)
	}
	h.Succeed()
	if !strings.Contains(h.Stderr(), string(hub.DrainAborted)) {
		t.Errorf("the log lacks %s", hub.DrainAborted)
	}
}
