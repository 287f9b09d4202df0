package hub

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/internal/wlproto"
)

// One test for each known fault of worldlinkd and NyanLink.

func TestOnlyTheOwnerChangesARecruit(t *testing.T) {
	inWorld(t, Config{}, func(w *world) {
		owner, other := w.game(), w.game()
		w.start(owner)
		before := w.get("/recruit/list")
		forged := strings.ReplaceAll(owner.recruit(someTicks), "834", "999")
		for _, path := range []string{"/recruit/start", "/recruit/finish"} {
			w.wantPost(http.StatusBadRequest, other.ip, path, body(forged, other.keychip))
			w.wantPost(http.StatusBadRequest, owner.ip, path, body(forged, ""))
			// The right keychip, guessed from the address, is not enough.
			w.wantPost(http.StatusForbidden, other.ip, path, body(forged, owner.keychip))
			w.wantPost(http.StatusForbidden, other.ip, path, body(forged, owner.keychip), "X-Forwarded-For: "+owner.ip)
			w.wantPost(http.StatusForbidden, proxyIP, path, body(forged, owner.keychip),
				"X-Forwarded-For: "+owner.ip+", "+other.ip)
			w.wantPost(http.StatusForbidden, proxyIP, path, body(forged, owner.keychip), "X-Forwarded-For: 2001:db8::1")
		}
		w.wantPost(http.StatusForbidden, other.ip, "/r/elsewhere/recruit/start", body(forged, owner.keychip))

		// Nor does the keychip take over the relay connection.
		thief := w.connect(other.ip, owner.keychip)
		thief.sayStart()
		thief.wantDropped()
		owner.wantQuiet()
		if after := w.get("/recruit/list"); after != before {
			w.Errorf("the list changed to %s", after)
		}
	})
}

func TestStreamsAreFreed(t *testing.T) {
	inWorld(t, Config{}, func(w *world) {
		host, guest := w.game(), w.game()
		wantStreams := func(want int) {
			w.Helper()
			if got := w.snapshot().Streams; got != want {
				w.Fatalf("%d streams, want %d", got, want)
			}
		}

		guest.join(host, 1)
		guest.say("1,7,6") // the mod's close, which may mean any session
		guest.wantReaches(host, 1)
		idle(60, host, guest)
		wantStreams(1)
		idle(1, host)
		wantStreams(0)
		guest.want("1,7,6,1,%d,50100,%d,%d,,,,,,,,,the session was idle", host.addr, guest.addr, guestPort)
		host.wantClose(1, wlproto.ErrSessionIdleTimeout)

		guest = w.game()
		guest.join(host, 2)
		guest.say("1,7,6,2")
		host.wantClose(2, wlproto.ErrGuestClosed)
		host.say("1,21,6,2,,,,,,,,,,,,,%s", frame(20, 20)) // as the mod does, which is no fault
		w.wantDrops(wlproto.ErrUnknownStream, 0)
		wantStreams(0)
	})
}

func TestUnansweredConnectsCostNobodyTheirConnection(t *testing.T) {
	inWorld(t, Config{}, func(w *world) {
		guest := w.game()
		for id := 1; id <= 20; id++ {
			guest.sayConnect(w.game(), id)
		}
		idle(11, guest)
		for id := 1; id <= 20; id++ {
			guest.wantClose(id, wlproto.ErrHostResponseTimeout)
		}
		guest.wantQuiet()
	})
}

func TestAReplacedConnectionLeavesItsReplacementAlone(t *testing.T) {
	inWorld(t, Config{}, func(w *world) {
		old, guest := w.game(), w.game()
		host := w.connect(old.ip, old.keychip).register()
		w.start(host)
		old.wantDropped()
		old.conn.Close()
		idle(25, host, guest)
		guest.join(host, 1)
		guest.wantReaches(host, 1)
		w.wantRows("", 1)
	})
}

func TestAClientThatStopsReadingBlocksNobody(t *testing.T) {
	inWorld(t, Config{}, func(w *world) {
		stalled, sender, bystander := w.game(), w.game(), w.game()
		startParty(sender, stalled, 1)
		startParty(sender, bystander, 2)
		began := time.Now()
		for range 200 {
			sender.say("%s", sender.toHost(stalled, 1, frame(2036, 2036)))
			sender.wantReaches(bystander, 2)
		}
		if waited := time.Since(began); waited != 0 {
			w.Errorf("the others waited for %v", waited)
		}
		w.wantDrops(wlproto.ErrReceiverQueueFull, 1)
		sender.wantClose(1, wlproto.ErrReceiverQueueFull)
		for range 6 {
			stalled.say("1,3")
			idle(1, sender, bystander)
		}
		w.wantDrops(wlproto.ErrClientStalled, 1)
		if got := w.snapshot().Clients; got != 2 {
			w.Errorf("%d clients are left, want 2", got)
		}
	})
}

func TestLinesHaveALengthLimit(t *testing.T) {
	inWorld(t, Config{}, func(w *world) {
		heartbeatOf := func(length int) string { return "1,3" + strings.Repeat(",", length-len("1,3\r\n")) }
		g := w.game()
		g.say("%s", heartbeatOf(wlproto.MaxLineLength))
		g.want("1,3")
		g.say("%s", heartbeatOf(wlproto.MaxLineLength+1))
		g.wantDropped()

		endless := w.game()
		fmt.Fprint(endless.conn, strings.Repeat("1", wlproto.MaxLineLength))
		endless.wantDropped()
		w.wantDrops(wlproto.ErrLongLine, 2)
	})
}

func TestKeychipsIDsAndPayloadsAreNeitherLoggedNorListed(t *testing.T) {
	inWorld(t, Config{}, func(w *world) {
		host, guest, friend := w.game(), w.game(), w.game()
		w.start(host)
		w.wantPost(http.StatusOK, friend.ip, "/r/our-secret/recruit/start", friend.body())
		guest.join(host, 1)
		guest.wantReaches(host, 1)
		shown := w.get("/recruit/list") + w.get("/rooms.json") + w.get("/online") + w.get("/")
		snapshot, _ := json.Marshal(w.snapshot())

		// Every way of being refused, each with something private in it.
		w.wantPost(http.StatusForbidden, guest.ip, "/r/our-secret/recruit/start", friend.body())
		w.wantPost(http.StatusBadRequest, host.ip, "/recruit/start",
			strings.Replace(host.body(), privateID, privateID+".5", 1))
		w.wantPost(http.StatusBadRequest, host.ip, "/recruit/start", host.body()+"}")
		w.connect(guest.ip, host.keychip).sayStart()
		w.connect(guest.ip, "").say("1,%s", host.keychip)
		guest.say("%s", guest.toHost(host, 1, frame(20, 20)+"!"))
		guest.wantDropped()

		everything := shown + string(snapshot) + w.log.String()
		for _, private := range []string{"W9", privateID, "our-secret", frame(20, 20)[8:]} {
			if strings.Contains(everything, private) {
				w.Errorf("%q appears in:\n%s\n%s", private, snapshot, &w.log)
			}
		}
		if w.log.Count(string(wlproto.ErrRecruitAddressMismatch)) == 0 || !strings.Contains(shown, "ＡＬＩＣＥ") {
			w.Errorf("the log or the list is missing:\n%s", &w.log)
		}
	})
}

func TestInfoNamesThePortThatIsBound(t *testing.T) {
	h := startOnLoopback(t, Config{})
	response, err := http.Get("http://" + h.config.Lobby.Addr().String() + "/info")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	var info wlproto.Info
	json.NewDecoder(response.Body).Decode(&info)
	if got, want := fmt.Sprintf("%s:%d", info.RelayHost, info.RelayPort), h.config.Relay.Addr().String(); got != want {
		t.Errorf("/info names %s, but the relay is at %s", got, want)
	}
}
