package hub

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/partylinkd/partylinkd/internal/activity"
	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/internal/test/modcab"
	"github.com/partylinkd/partylinkd/internal/wlproto"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/partylink/worldlink"
	"github.com/partylinkd/partylinkd/wire"
)

// connectModel connects a model of the mod, whose player is named P1, P2 and so on.
func (w *world) connectModel(isFour bool, text string) *modcab.Cab {
	w.games++
	ip := fmt.Sprint("10.1.0.", w.games)
	dialLobby := func(context.Context, string, string) (net.Conn, error) { return w.dial(ip, worldlink.LobbyPort), nil }
	return modcab.Connect(w.T, modcab.Config{
		Dial:   func() (net.Conn, error) { return w.dial(ip, worldlink.RelayPort), nil },
		Client: &http.Client{Transport: &http.Transport{DialContext: dialLobby, DisableKeepAlives: true}},
		Name:   fmt.Sprint("P", w.games), UserID: int64(31_415_000 + w.games), IsFour: isFour, Text: text,
		LobbyURL: "http://hub.example",
	})
}

// fillRoomOfFour seats three guests, each with text in its second seat.
func (w *world) fillRoomOfFour(text string) (*modcab.Room, []*modcab.Cab) {
	cabs := []*modcab.Cab{w.connectModel(true, "")}
	room := cabs[0].Recruit()
	for range 3 {
		guest := w.connectModel(true, text)
		room.Join(guest)
		cabs = append(cabs, guest)
	}
	return room, cabs
}

func expectJoinResult(t *testing.T, guest *modcab.Cab, expected wire.JoinResultID) {
	t.Helper()
	body := guest.Receive(guest.Stream(), modcab.JoinResult)
	if !bytes.HasPrefix(body, fmt.Appendf(nil, `{"ResultID":%d}`, expected)) {
		t.Errorf("JoinResult is %q, expected %d", body, expected)
	}
}

func listScores(party record.Party) (scores []string) {
	for _, player := range party.Players() {
		scores = append(scores, fmt.Sprintf("%s #%d %d", player.Name, player.Rank, player.Achievement))
	}
	return scores
}

func TestRoomOfFourFinishesAsOneParty(t *testing.T) {
	var records []record.Party
	inWorld(t, Config{OnParty: func(p record.Party) { records = append(records, p) }}, func(w *world) {
		room, cabs := w.fillRoomOfFour(strings.Repeat("x", 5000)) // a roster of over 15,000 bytes
		fifth := w.connectModel(true, "")
		room.Request(fifth, false)
		expectJoinResult(t, fifth, wire.JoinFull)
		if rooms := w.snapshot().Rooms; !rooms[0].Full || rooms[0].Cabs != 4 {
			w.Errorf("rooms are %+v", rooms)
		}

		room.Leave(cabs[1])
		if w.snapshot().Rooms[0].Full {
			w.Error("a room of three is full")
		}
		room.Join(fifth)
		room.Start()
		room.Play(1)
		time.Sleep(2 * partyTimeout)
		room.Play(2)
		expected := []string{"P1 #4 200000", "P3 #3 202000", "P4 #2 204000", "P5 #1 206000"}
		if s := w.snapshot(); s.PartyCount != 1 || !cmp.Equal(listScores(s.Parties[0]), expected) {
			w.Errorf("parties are %+v", s.Parties)
		}

		room.Finish(2)
		synctest.Wait()
		if len(records) != 1 || records[0].Outcome != record.Finished || !cmp.Equal(listScores(records[0]), expected) {
			w.Errorf("records are %+v", records)
		}
		cabs = append(cabs, fifth)
		for i, receiver := range cabs {
			for j, owner := range cabs {
				if isExpected := i == j && i > 0; receiver.HasReceived(owner.UserID) != isExpected {
					w.Errorf("cab %d received the id of cab %d: %v", i, j, !isExpected)
				}
			}
		}
	})
}

func TestRoomOfFourMasksIDsInModText(t *testing.T) {
	inWorld(t, Config{}, func(w *world) {
		var cabs []*modcab.Cab
		for range 3 {
			cab := w.connectModel(true, "")
			cab.Text = fmt.Sprintf("v1|%d|15000", cab.UserID)
			cabs = append(cabs, cab)
		}
		room := cabs[0].Recruit()
		room.Join(cabs[1])
		room.Join(cabs[2])
		list := w.get("/recruit/list")
		if strings.Contains(list, fmt.Sprint(cabs[0].UserID)) || !strings.Contains(list, "|15000") {
			w.Errorf("the list is %s", list)
		}
		for i, receiver := range cabs {
			for j, owner := range cabs {
				if i != j && receiver.HasReceived(owner.UserID) {
					w.Errorf("cab %d received the id of cab %d", i, j)
				}
			}
			if i > 0 && !bytes.Contains(receiver.Received, []byte(receiver.Text)) {
				w.Errorf("the roster of guest %d lacks its text", i)
			}
		}
	})
}

func TestRoomOfFourPublishesOnePairWithAllCabs(t *testing.T) {
	for name, testCase := range map[string]struct {
		play     func(*modcab.Room, []*modcab.Cab)
		expected []string
	}{
		"finished": {
			func(room *modcab.Room, _ []*modcab.Cab) { room.Start(); room.Play(1); room.Finish(1) },
			[]string{"party_started 4 ", "party_ended 4 finished"},
		},
		"first guest leaves": {
			func(room *modcab.Room, cabs []*modcab.Cab) { room.Leave(cabs[1]); room.Start(); room.Finish(1) },
			[]string{"party_started 3 ", "party_ended 3 finished"},
		},
		"no song": {
			func(_ *modcab.Room, cabs []*modcab.Cab) { cabs[0].Quit() },
			[]string{"party_started 4 broken", "party_ended 4 broken"},
		},
	} {
		feed := activity.NewFeed()
		subscription := test.Must(feed.Subscribe())
		inWorld(t, Config{Activity: feed}, func(w *world) {
			testCase.play(w.fillRoomOfFour(""))
			synctest.Wait()
		})
		events, _ := subscription.Take()
		var actual []string
		ids := make(map[string]bool)
		for _, event := range events {
			if party := event.Party; party != nil {
				actual = append(actual, fmt.Sprintf("%s %d %s", event.Kind, len(party.Members), party.Outcome))
				ids[event.ID] = true
			}
		}
		if !cmp.Equal(actual, testCase.expected) || len(ids) != 1 {
			t.Errorf("%s: events are %q with %d ids, expected %q", name, actual, len(ids), testCase.expected)
		}
	}
}

func TestRoomOfFourMarksGuestThatQuitInSong(t *testing.T) {
	var records []record.Party
	inWorld(t, Config{OnParty: func(p record.Party) { records = append(records, p) }}, func(w *world) {
		room, cabs := w.fillRoomOfFour("")
		room.Start()
		room.Play(1)
		room.Drop(cabs[3])
		for i, member := range w.snapshot().Parties[0].Members {
			if isExpected := i == 3; (member.State == wire.StateDisconnected) != isExpected {
				w.Errorf("member %d is in state %v", i, member.State)
			}
		}
		room.Finish(9)
		synctest.Wait()
		if len(records) != 1 || !records[0].Final || len(records[0].Members) != 4 {
			w.Fatalf("records are %+v", records)
		}
		for i, member := range records[0].Members {
			if isExpected := i == 3; member.Players[0].Skipped != isExpected {
				w.Errorf("member %d is %+v", i, member)
			}
		}
	})
}

func TestRoomOfFourRecordsFirstCause(t *testing.T) {
	var records []record.Party
	inWorld(t, Config{OnParty: func(p record.Party) { records = append(records, p) }}, func(w *world) {
		room, cabs := w.fillRoomOfFour("")
		room.Leave(cabs[1])
		room.Start()
		room.Play(1)
		cabs[3].Quit()
		time.Sleep(time.Second)
		cabs[0].Quit()
		synctest.Wait()
		if len(records) != 1 || len(records[0].Members) != 3 || records[0].Cause.Player != "P4" {
			w.Errorf("records are %+v", records)
		}
	})
}

func TestRoomOfFourRejectsHarmfulFrames(t *testing.T) {
	for name, frame := range map[string]struct {
		command uint32
		body    []byte
	}{
		"two states":      {modcab.PartyMemberState, []byte(`{"StateList":[5,5]}`)},
		"undefined state": {modcab.PartyMemberState, []byte(`{"StateList":[5,5,5,99]}`)},
		"two scores":      {modcab.PartyPlayInfo, make([]byte, 183)},
		"two members":     {modcab.PartyMemberInfo, make([]byte, 166)},
		"short report":    {modcab.ClientPlayInfo, make([]byte, 8)},
	} {
		inWorld(t, Config{}, func(w *world) {
			_, cabs := w.fillRoomOfFour("")
			cabs[0].Send(cabs[2].Stream(), frame.command, frame.body)
			if s := w.snapshot(); s.Drops[string(wire.ErrMalformed)]+s.Drops[string(wire.ErrRange)] != 1 || s.Streams != 2 {
				w.Errorf("%s: %d streams, drops %v", name, s.Streams, s.Drops)
			}
		})
	}
}

func TestRoomOfFourRejectsOrdinaryMod(t *testing.T) {
	inWorld(t, Config{}, func(w *world) {
		guest := w.connectModel(false, "")
		w.connectModel(true, "").Recruit().Request(guest, true)
		expectJoinResult(t, guest, wire.JoinDifferentGroup)
		w.wantDrops(wlproto.ErrRoomOfFour, 1)
	})
}

func TestLargeFrameNeverReachesOrdinaryMod(t *testing.T) {
	for name, isHostFour := range map[string]bool{"room of four": true, "ordinary room": false} {
		inWorld(t, Config{}, func(w *world) {
			host, guest := w.game(), w.game()
			w.post(host, "/recruit/start", `"GroupID":0`, fmt.Sprint(`"GroupID":`, int(wire.GroupFour)))
			if !isHostFour {
				w.start(host)
			}
			guest.join(host, 1)
			host.say("%s", host.toHost(guest, 1, frame(2068, 2068)))
			guest.next(wlproto.CmdClose, 1)
			if w.snapshot().Drops[string(wire.ErrSize)] != 1 {
				w.Errorf("%s: drops are %v", name, w.snapshot().Drops)
			}
		})
	}
}

func TestRecentClientsExpire(t *testing.T) {
	inWorld(t, Config{}, func(w *world) {
		party := startParty(w.game(), w.game(), 1)
		party.guest.conn.Close()
		for range 3 {
			w.gameAt("10.9.9.9").conn.Close()
			synctest.Wait()
		}
		recent := w.snapshot().RecentClients
		if len(recent) != 2 || recent[1].Address.String() != party.guest.ip || recent[1].State != "in a party" {
			w.Fatalf("recent clients are %+v", recent)
		}
		time.Sleep(recentClientTTL - time.Second)
		if recent := w.snapshot().RecentClients; len(recent) != 3 { // the host has timed out since
			w.Errorf("before the TTL: %+v", recent)
		}
		time.Sleep(time.Minute)
		if recent := w.snapshot().RecentClients; len(recent) != 0 {
			w.Errorf("after the TTL: %+v", recent)
		}
	})
}
