package hub

import (
	"bytes"
	"encoding/json"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/internal/wlproto"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire"
)

func scores(host, guest *game, achievement wire.Achievement) *wire.PartyPlayInfo {
	m := &wire.PartyPlayInfo{History: [10]wire.ChainLink{{Packet: 1}}}
	for i, g := range []*game{host, guest} {
		m.Members[i] = wire.MemberScore{Addr: wlproto.Address(g.addr).IP(), Active: true}
		m.Members[i].Seats[0].Achievement = achievement + wire.Achievement(i)
	}
	return m
}

func TestTheOperatorSeesClientsAndLiveParties(t *testing.T) {
	records := make(chan record.Party, 9)
	config := Config{Titles: map[int32]string{834: "A SONG"}, OnParty: func(p record.Party) { records <- p }}
	inWorld(t, config, func(w *world) {
		var games [3]*game
		var want []Connection
		for i := range games {
			games[i] = w.game()
			want = append(want, Connection{Address: netip.MustParseAddr(games[i].ip), State: "idle", Since: time.Now()})
			time.Sleep(time.Second)
		}
		host, guest := games[1], games[2]
		w.start(host)
		if public := w.get("/rooms.json"); !strings.Contains(public, `"title":"A SONG"`) ||
			strings.Contains(public, "10.0.") {
			w.Errorf("rooms.json is %s", public)
		}
		party := startParty(guest, host, 1)
		party.fromHost(&wire.PartyMemberState{States: [2]wire.ClientStateID{wire.StatePlay, wire.StateSync}})
		party.fromHost(scores(host, guest, 2_020_000-1))
		party.fromGuest(scores(host, guest, 5)) // a guest cannot write the record

		s := w.snapshot()
		for i, name := range []string{"ＡＬＩＣＥ", "ＢＯＢ"} {
			c := &want[1+i]
			c.Name, c.State, c.Room, c.Music = name, "in a party", "public", 834
			m := s.Parties[0].Members[i]
			if m.Site != c.Address.String() || m.Addr.IsValid() || m.State != wire.StatePlay-wire.ClientStateID(i) ||
				m.Players[0].Name != name || m.Players[0].Achievement != wire.Achievement(2_019_999+i) {
				w.Errorf("member %d is %+v", i, m)
			}
		}
		if diff := cmp.Diff(want, s.Connections, cmpopts.EquateComparable(netip.Addr{})); diff != "" {
			w.Errorf("clients (-want +got):\n%s", diff)
		}

		party.fromHost(&wire.StartClientState{State: wire.StateResult})
		if s := w.snapshot(); s.Streams != 1 || s.PartyCount+len(s.Parties) != 0 {
			w.Errorf("after the song: %+v", s)
		}
		party.guest.conn.Close()
		if synctest.Wait(); len(records) != 1 {
			w.Fatalf("%d records, want 1", len(records))
		}
		got := <-records
		if text := test.Must(json.Marshal(got)); got.Outcome != record.Finished || got.Title != "A SONG" ||
			bytes.Contains(text, []byte("site")) || bytes.Contains(text, []byte("address")) {
			w.Errorf("the record is %s", text)
		}
	})
}

func TestAPartyEndsWhenEitherGameFallsSilent(t *testing.T) {
	var got record.Party
	inWorld(t, Config{OnParty: func(p record.Party) { got = p }}, func(w *world) {
		party := startParty(w.game(), w.game(), 1)
		for range 10 {
			idle(1, party.host, party.guest)
			party.fromHost(&wire.HeartBeatRequest{})
		}
		idle(1, party.guest)
		party.host.wantClose(1, wlproto.ErrGuestHeartbeatTimeout)
		if w.snapshot().PartyCount != 0 || got.Outcome != record.Broken ||
			got.Cause.Code != record.NoHeartbeat ||
			got.Cause.Role != record.Guest {
			w.Errorf("the record is %+v", got)
		}
	})
}

func TestDrainingEndsNoSongAndStartsNone(t *testing.T) {
	inWorld(t, Config{}, func(w *world) {
		host, other, late := w.game(), w.game(), w.game()
		w.start(host)
		w.start(other)
		party := startParty(w.game(), host, 1)
		var took time.Duration
		var draining sync.WaitGroup
		draining.Go(func() {
			began := time.Now()
			w.hub.Drain(w.Context())
			took = time.Since(began)
		})

		w.wantRows("", 0)
		w.start(other)
		if rooms := w.get("/rooms.json"); w.get("/recruit/list") != "\n" || !strings.Contains(rooms, `"rooms":[]`) {
			w.Errorf("rooms are still shown: %s", rooms)
		}
		late.sayConnect(other, 2)
		late.wantRefused(2, wire.JoinNoRecruit, wlproto.ErrHubStopping)
		party.play(90, other)
		party.fromHost(&wire.StartClientState{State: wire.StateResult})
		if draining.Wait(); took < 90*time.Second || took > 90*time.Second+lastFramesTime+drainInterval {
			w.Errorf("it took %v", took)
		}
	})
	inWorld(t, Config{}, func(w *world) {
		w.game().join(w.game(), 1) // a stream is no party
		time.Sleep(joinTimeout)
		began := time.Now()
		if w.hub.Drain(w.Context()); time.Since(began) != 0 {
			w.Errorf("with no party it took %v", time.Since(began))
		}
	})
}
