package hub

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/partylinkd/partylinkd/internal/wlproto"
	"github.com/partylinkd/partylinkd/partylink/worldlink"
	"github.com/partylinkd/partylinkd/wire"
)

func TestInfo(t *testing.T) {
	for _, c := range []struct {
		advertise wlproto.Info
		from      string
		headers   []string
		want      string
	}{
		{from: "10.0.0.1", want: `{"relayHost":"hub.example","relayPort":20101}`},
		{from: "10.0.0.1", headers: []string{"Host: [2001:db8::1]:20100"},
			want: `{"relayHost":"2001:db8::1","relayPort":20101}`},
		{from: "10.0.0.1", headers: []string{"Host:"}, want: `{"relayHost":"203.0.113.1","relayPort":20101}`},
		{from: "10.0.0.1", headers: []string{"X-Forwarded-Host: front.example"},
			want: `{"relayHost":"hub.example","relayPort":20101}`},
		{from: proxyIP, headers: []string{"X-Forwarded-Host: front.example"},
			want: `{"relayHost":"front.example","relayPort":20101}`},
		{from: "10.0.0.1", advertise: wlproto.Info{RelayHost: "relay.example", RelayPort: 7},
			want: `{"relayHost":"relay.example","relayPort":7}`},
	} {
		inWorld(t, Config{Advertise: c.advertise}, func(w *world) {
			if a := w.ask(c.from, "GET", "/info", "", c.headers...); a.text != c.want {
				w.Errorf("with %q: got %s, want %s", c.headers, a.text, c.want)
			}
		})
	}
}

func TestARowIsThePostWithoutWhatIsPrivate(t *testing.T) {
	inWorld(t, Config{}, func(w *world) {
		if list := w.get("/recruit/list"); list != "\n" {
			w.Errorf("an empty lobby lists %q", list)
		}
		newer, older := w.game(), w.game()
		recruits := []string{
			strings.Replace(newer.recruit(someTicks), `"GroupID"`, `"Future":[1,{"a":2}],"GroupID"`, 1),
			strings.Replace(older.recruit(someTicks), `,"UserType":[0,0]`, "", 1),
		}
		pretty := "\ufeff" + strings.ReplaceAll(body(recruits[0], newer.keychip), ",", ",\r\n ") + "\r\n"
		w.wantPost(http.StatusOK, newer.ip, "/recruit/start", pretty)
		w.wantPost(http.StatusOK, older.ip, "/recruit/start", body(recruits[1], older.keychip))

		list := w.get("/recruit/list")
		got := regexp.MustCompile(`"UserIDs":\[\d{15},`).ReplaceAllString(list, `"UserIDs":[`+privateID+",")
		want := fmt.Sprintf("{\"RecruitInfo\":%s}\n{\"RecruitInfo\":%s}", recruits[0], recruits[1])
		if diff := cmp.Diff(want, got); diff != "" || strings.Contains(list, privateID) {
			w.Errorf("the list is %s (-want +got):\n%s", list, diff)
		}
		if got := w.get("/online"); got != `{"totalUsers":2,"activeRecruits":2}` {
			w.Errorf("/online is %s", got)
		}
		room := Room{Music: 834, Cabs: 1, Capacity: 2, ID: formatID(time.Now()),
			Players: []Player{{"ＡＬＩＣＥ", wire.DifficultyMaster, 14021}}}
		if diff := cmp.Diff([]Room{room, room}, w.snapshot().Rooms); diff != "" {
			w.Errorf("rooms (-want +got):\n%s", diff)
		}

		w.wantPost(http.StatusOK, older.ip, "/recruit/start",
			strings.Replace(older.body(), `"JoinNumber":1`, `"JoinNumber":2`, 1))
		if list := w.get("/recruit/list"); !strings.Contains(list, `"JoinNumber":2`) {
			w.Errorf("a change is not listed: %s", list)
		}
	})
}

func TestARecruitThatCouldHarmAGameIsRefused(t *testing.T) {
	inWorld(t, Config{}, func(w *world) {
		g := w.game()
		for old, bad := range map[string]string{
			`"Entrys":[true,false]`: `"Entrys":[true]`,
			`"IconIDs":[1,1]`:       `"IconIDs":null`,
			`"_recvTimeTicks":0`:    `"_recvTimeTicks":-1`,
			`"GroupID":0`:           `"GroupID":0,"GroupID":1`,
			`"PartyStance":0`:       `"Padding":"` + strings.Repeat("x", wire.MaxFrameSize) + `"`,
			`"RecruitInfo"`:         `"Other"`,
		} {
			w.wantPost(http.StatusBadRequest, g.ip, "/recruit/start", strings.Replace(g.body(), old, bad, 1))
		}
		padded := strings.Repeat(" ", maxPostBytes-len(g.body())) + g.body()
		w.wantPost(http.StatusRequestEntityTooLarge, g.ip, "/recruit/start", " "+padded)
		w.wantRows("", 0)
		w.wantPost(http.StatusOK, g.ip, "/recruit/start", padded)
		w.post(g, "/recruit/start", `"FumenDifs":[3,-1]`, `"FumenDifs":[5,-1,0]`) // which only surprises
	})
}

func TestARoomGoes(t *testing.T) {
	inWorld(t, Config{}, func(w *world) {
		g := w.game()
		w.start(g)
		idle(20, g)
		w.start(g)
		idle(29, g)
		w.wantRows("", 1)
		idle(1, g)
		w.wantRows("", 0) // when it is not repeated

		w.start(g)
		w.wantPost(http.StatusOK, g.ip, "/recruit/finish", g.body())
		w.wantRows("", 0) // when it is finished
		w.wantPost(http.StatusNotFound, g.ip, "/recruit/finish", g.body())

		idle(3, g)
		w.start(g)
		w.wantRows("", 1)
		g.conn.Close()
		w.wantRows("", 0) // with its owner
		w.wantPost(http.StatusForbidden, g.ip, "/recruit/start", g.body())
	})
}

func TestPostsMayOvertakeEachOther(t *testing.T) {
	inWorld(t, Config{}, func(w *world) {
		g := w.connect("10.0.0.1", "W9123456789")
		time.AfterFunc(100*time.Millisecond, g.sayStart)
		w.start(g)
		w.wantPost(http.StatusOK, g.ip, "/recruit/finish", g.body())
		w.start(g)
		w.wantRows("", 0)

		w.wantPost(http.StatusOK, g.ip, "/recruit/start", body(g.recruit(someTicks+1), g.keychip))
		w.wantPost(http.StatusNotFound, g.ip, "/recruit/finish", g.body())
		w.wantRows("", 1)
	})
}

func TestOwnersBehindProxiesAndNAT(t *testing.T) {
	inWorld(t, Config{}, func(w *world) {
		one, two := w.gameAt("10.0.0.1"), w.gameAt("10.0.0.1")
		w.wantPost(http.StatusOK, proxyIP, "/recruit/start", one.body(), "X-Forwarded-For: 10.6.6.6",
			"X-Forwarded-For: 10.0.0.1:4711, "+proxyIP)
		w.wantPost(http.StatusBadRequest, two.ip, "/recruit/finish", body(one.recruit(someTicks), two.keychip))

		// The second reaches the lobby over IPv6, from changing addresses.
		w.wantPost(http.StatusOK, proxyIP, "/recruit/start", two.body(), "X-Forwarded-For: 2001:db8:1::a")
		w.wantPost(http.StatusOK, proxyIP, "/recruit/start", two.body(), "X-Forwarded-For: 2001:db8:1::b")
		w.wantPost(http.StatusForbidden, proxyIP, "/recruit/start", two.body(), "X-Forwarded-For: 2001:db8:2::a")
		w.start(two)
		w.wantPost(http.StatusForbidden, proxyIP, "/recruit/start", two.body(), "X-Forwarded-For: 2001:db8:1::a")

		three := w.connect(proxyIP, "W9333333333")
		three.say("PROXY TCP4 10.0.0.3 %s 40000 20101", proxyIP)
		w.wantPost(http.StatusOK, "10.0.0.3", "/recruit/start", three.register().body())
		w.wantRows("", 3)

		// The fourth has its HTTP go through a web proxy, and dials the relay directly.
		four := w.game()
		w.wantPost(http.StatusOK, "198.51.100.80", "/recruit/start", four.body())
		w.wantPost(http.StatusForbidden, "198.51.100.81", "/recruit/finish", four.body())
		w.wantPost(http.StatusOK, "198.51.100.80", "/recruit/finish", four.body())
	})
}

func TestUnlistedLobbies(t *testing.T) {
	inWorld(t, Config{}, func(w *world) {
		g, longest := w.game(), "/r/"+strings.Repeat("n", maxLobbyName)
		w.wantPost(http.StatusOK, g.ip, "/r/friends//recruit/start", g.body())
		w.wantPost(http.StatusNotFound, g.ip, "/recruit/finish", body(g.recruit(1), g.keychip))
		w.game() // in no lobby
		if online := w.get("/r/friends/online"); online != `{"totalUsers":1,"activeRecruits":1}` {
			w.Errorf("/online of the unlisted lobby is %s", online)
		}
		for lobby, rows := range map[string]int{"": 0, "/r/friends": 1, "/r/friends/": 1, "/r/friend": 0, longest: 0} {
			w.wantRows(lobby, rows)
			if got := strings.Count(w.get(lobby+"/rooms.json"), "ＡＬＩＣＥ"); got != rows {
				w.Errorf("the page of %q has %d rooms, want %d", lobby, got, rows)
			}
		}
		if s := w.snapshot(); len(s.Rooms) != 0 || s.UnlistedLobbies != 1 || s.UnlistedRooms != 1 {
			w.Errorf("snapshot: %+v", s)
		}
		if a := w.ask(g.ip, "GET", longest+"n/recruit/list", ""); a.StatusCode != http.StatusNotFound {
			w.Errorf("a name that is too long: %s", a.Status)
		}
		if a := w.ask(g.ip, "GET", "/r/a%20b", ""); a.Header.Get("Location") != "./a%20b/" {
			w.Errorf("the page without its slash: %s %v", a.Status, a.Header)
		}
		g.conn.Close()
		if s := w.snapshot(); s.UnlistedLobbies != 0 {
			w.Errorf("an empty lobby is kept: %+v", s)
		}
	})
}

func TestMethodsAndCORS(t *testing.T) {
	inWorld(t, Config{}, func(w *world) {
		for request, status := range map[string]int{
			"GET /": 200, "GET /recruit/list?x=1": 200, "OPTIONS /recruit/list": 204, "GET /recruit/start": 405,
			"POST /info": 405, "GET /debug": 404,
		} {
			method, path, _ := strings.Cut(request, " ")
			if a := w.ask("10.0.0.1", method, path, ""); a.StatusCode != status ||
				a.Header.Get("Access-Control-Allow-Origin") != "*" {
				w.Errorf("%s: %s %v, want %d for any origin", request, a.Status, a.Header, status)
			}
		}
	})
}

func TestRoomLimits(t *testing.T) {
	inWorld(t, Config{}, func(w *world) {
		for range maxOriginRooms {
			w.start(w.gameAt("10.9.9.9"))
		}
		w.wantPost(http.StatusTooManyRequests, "10.9.9.9", "/recruit/start", w.gameAt("10.9.9.9").body())
		for range wlproto.MaxRooms - maxOriginRooms {
			w.start(w.game())
		}
		g := w.game()
		w.wantPost(http.StatusTooManyRequests, g.ip, "/recruit/start", g.body())
		w.wantPost(http.StatusOK, g.ip, "/r/other/recruit/start", g.body())
		w.wantRows("", wlproto.MaxRooms)
	})
}

func TestLobbyConnectionsPerOrigin(t *testing.T) {
	inWorld(t, Config{}, func(w *world) {
		for i := range maxOriginLobbyConns + 1 {
			for from, limited := range map[string]bool{"10.0.0.1": true, proxyIP: false} {
				_, err := exchange(w.dial(from, worldlink.LobbyPort), "GET", "/online", "")
				if refused := err != nil; refused != (limited && i == maxOriginLobbyConns) {
					w.Fatalf("connection %d from %s: %v", i+1, from, err)
				}
			}
		}
		time.Sleep(time.Minute) // the idle ones are closed
		w.ask("10.0.0.1", "GET", "/online", "")
	})
}

func TestFinishWithoutMatchingRoomIsNotFound(t *testing.T) {
	inWorld(t, Config{}, func(w *world) {
		host, roomless, offline := w.game(), w.game(), newGame(w.T, nil, "W91")
		w.start(host)
		w.wantPost(http.StatusNotFound, host.ip, "/r/other/recruit/finish", host.body())
		w.wantPost(http.StatusNotFound, roomless.ip, "/recruit/finish", roomless.body())
		w.wantPost(http.StatusNotFound, host.ip, "/recruit/finish", offline.body())
		w.wantRows("", 1)
	})
}
