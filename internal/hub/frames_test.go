package hub

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/internal/wlproto"
	"github.com/partylinkd/partylinkd/wire"
)

func idBytes(id wire.UserID) []byte { return binary.LittleEndian.AppendUint64(nil, uint64(id)) }

func holdsID(frame wire.Frame, id wire.UserID) bool {
	return bytes.Contains(frame.Body, idBytes(id)) || bytes.Contains(frame.Body, fmt.Append(nil, int64(id)))
}

func jsonFrame(command wire.Command, format string, args ...any) wire.Frame {
	return wire.Frame{Versions: versions, Command: command, Body: fmt.Appendf(nil, format, args...)}
}

// oddRoster has the members' ids and names in a layout that no build has.
func oddRoster(ids ...wire.UserID) wire.Frame {
	body := bytes.Repeat([]byte{7}, 150)
	for _, id := range ids {
		body = append(append(body, idBytes(id)...), "\x03\x00\x00\x00BOB\x07\x07"...)
	}
	return wire.Frame{Command: wire.CmdPartyMemberInfo, Body: body}
}

func TestNoPlayerReceivesAnothersRealID(t *testing.T) {
	inWorld(t, Config{}, func(w *world) {
		host, guest := w.game(), w.game()
		w.post(host, "/recruit/start", `"GroupID"`, `"Owner":`+privateID+`,"Tag":"`+privateID+`","GroupID"`)
		list := w.get("/recruit/list")
		listed, _, _ := wlproto.ParseRecruit([]byte(list))
		hostAs := listed.Info.Mecha.Seats[0].UserID
		guest.join(host, 1)
		guest.ask(1)
		var request wire.RequestJoin
		host.nextFrame(1).DecodeInto(&request)
		guestAs := request.Mecha.Seats[0].UserID
		if strings.Contains(list, privateID) || guestAs == guestID || min(int32(guestAs), int32(hostAs)) < 1<<30 {
			w.Fatalf("the list is %s, and the host knows the guest as %d", list, int64(guestAs))
		}

		roster := func(hosts, guests wire.UserID) *wire.PartyMemberInfo {
			members := [2]wire.MechaInfo{host.mecha("A", hosts), guest.mecha("B", guests)}
			return &wire.PartyMemberInfo{Members: members, Layout: wire.LayoutNew}
		}
		host.send(1, roster(hostID, guestAs))
		guest.wantMessage(1, roster(hostAs, guestID))
		host.sendFrame(1, oddRoster(hostID, guestAs))
		if got, want := guest.nextFrame(1).Body, oddRoster(hostAs, guestID).Body; !bytes.HasPrefix(got, want) {
			w.Errorf("a roster in an unknown layout:\n got %x\nwant %x", got, want)
		}

		for id, ends := range map[wire.UserID][2]*game{hostID: {host, guest}, guestID: {guest, host}} {
			mecha := ends[0].mecha("A", id)
			longer := func(m wire.Message) wire.Frame {
				frame := test.Must(wire.NewFrame(versions, m))
				frame.Body = append(frame.Body, idBytes(id)...)
				return frame
			}
			for _, frame := range []wire.Frame{
				test.Must(wire.NewFrame(versions, &wire.UpdateMechaInfo{Mecha: mecha})),
				test.Must(wire.NewFrame(versions, &wire.Kick{Mecha: mecha})),
				longer(&wire.ClientPlayInfo{}), longer(&wire.PartyPlayInfo{}),
				jsonFrame(wire.CmdHeartBeatRequest, `{"Who":%d}`, int64(id)),
				jsonFrame(wire.CmdHeartBeatRequest, `{"Who":"%d"}`, int64(id)),
				jsonFrame(99, `{"Who":[%d]}`, int64(id)), {Command: 99, Body: idBytes(id)},
			} {
				ends[0].sendFrame(1, frame)
				if got := ends[1].nextFrame(1); !holdsID(frame, id) || holdsID(got, id) {
					w.Errorf("%v arrived as %q", frame.Command, got.Body)
				}
			}
			sealed := test.Must(wire.Plain().Seal(nil, wire.Frame{Command: 99, Body: idBytes(id)}))
			to := wlproto.Endpoint{Addr: wlproto.Address(ends[1].addr), Port: wire.AdvertisePort}
			ends[0].conn.Write(wlproto.Line{Protocol: wlproto.UDP, To: to}.WithFrame(sealed).Append(nil))
			if holdsID(ends[1].nextFrame(0), id) {
				w.Error("a datagram arrived with the id")
			}
		}
	})
}

func TestAPseudonymCannotBeLookedUpByClaimingTheID(t *testing.T) {
	inWorld(t, Config{}, func(w *world) {
		w.start(w.game())
		w.start(w.game()) // with the same id
		ids := regexp.MustCompile(`"UserIDs":\[\d+`).FindAllString(w.get("/recruit/list"), -1)
		if len(ids) != 2 || ids[0] == ids[1] {
			w.Errorf("the list has %q", ids)
		}
	})
}

// Anyone may make the first post for a client, in case it is behind a web proxy.
func TestAPseudonymCannotBeLookedUpByPostingForItsOwner(t *testing.T) {
	inWorld(t, Config{}, func(w *world) {
		listed := func() wire.UserID {
			recruit, _, _ := wlproto.ParseRecruit([]byte(w.get("/recruit/list")))
			return recruit.Info.Mecha.Seats[0].UserID
		}
		owner, stranger := w.game(), w.game()
		w.wantPost(http.StatusOK, stranger.ip, "/recruit/start", owner.body())
		guessed := listed()
		owner.join(stranger, 1)
		owner.send(1, &wire.RequestJoin{Mecha: owner.mecha("A", hostID)})
		if holdsID(stranger.nextFrame(1), guessed) {
			w.Error("the request to join confirms the guess")
		}
		if w.start(owner); listed() == guessed {
			w.Error("the owner's recruit confirms the guess")
		}
	})
}

// The host would repeat it in a roster, perhaps in a field too short to be found.
func TestAGuestCannotHaveTheHostsIDRestored(t *testing.T) {
	inWorld(t, Config{}, func(w *world) {
		host, guest := w.game(), w.game()
		w.start(host)
		listed, _, _ := wlproto.ParseRecruit([]byte(w.get("/recruit/list")))
		guest.join(host, 1)
		guest.send(1, &wire.RequestJoin{Mecha: guest.mecha("", listed.Info.Mecha.Seats[0].UserID)})
		if frame := host.nextFrame(1); holdsID(frame, hostID) {
			w.Errorf("the host got %s", frame.Body)
		}
	})
}

func TestARosterThatCannotBeMaskedIsNotRelayed(t *testing.T) {
	for name, c := range map[string]struct {
		posts  bool
		roster wire.Frame
	}{
		"no recruit":         {false, oddRoster(hostID)},
		"ahead of its post":  {true, oddRoster(hostID + 1)},
		"id in another form": {true, oddRoster(hostID | 7<<32)},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, Config{}, func(w *world) {
				host, guest := w.game(), w.game()
				if c.posts {
					w.start(host)
				}
				guest.join(host, 1)
				host.sendFrame(1, c.roster)
				guest.wantClose(1, wlproto.ErrUnmaskableRoster)
			})
		})
	}
}

func TestAnOpenStreamIsMaskedByTheHostsLatestRecruit(t *testing.T) {
	for _, id := range []wire.UserID{hostID + 1, wire.GuestUserID} {
		inWorld(t, Config{}, func(w *world) {
			host, guest := w.game(), w.game()
			w.start(host)
			guest.join(host, 1)
			next := strings.Replace(host.recruit(someTicks+1), privateID, fmt.Sprint(int64(id)), 1)
			w.wantPost(http.StatusOK, host.ip, "/recruit/start", body(next, host.keychip))
			host.sendFrame(1, oddRoster(id))
			if holdsID(guest.nextFrame(1), id) == id.IsReal() {
				w.Errorf("%d was not masked as it should be", int64(id))
			}
		})
	}
}

func TestAFrameThatHarmsEndsItsStreamAndReachesNobody(t *testing.T) {
	for name, frame := range map[string]wire.Frame{
		"short array":     jsonFrame(wire.CmdRequestJoin, `{"MechaInfo":{"UserIDs":[1]}}`),
		"undefined state": jsonFrame(wire.CmdClientState, `{"State":20}`),
		"bad ticks":       jsonFrame(wire.CmdKick, `{"RecruitInfo":{"_startTimeTicks":-1}}`),
		"short report":    {Command: wire.CmdPartyPlayInfo, Body: make([]byte, 100)},
		"no JSON":         {Command: wire.CmdHeartBeatRequest},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, Config{}, func(w *world) {
				for range 2 {
					host, guest := w.game(), w.game()
					guest.join(host, 1)
					map[bool]*game{true: host, false: guest}[w.games == 2].sendFrame(1, frame)
					reason := frame.Check()
					host.wantClose(1, reason)
					guest.wantClose(1, reason)
					idle(1, host, guest)
				}
			})
		})
	}
}

func TestAFrameThatOnlySurprisesPassesAsItCame(t *testing.T) {
	inWorld(t, Config{}, func(w *world) {
		party := startParty(w.game(), w.game(), 1)
		for _, frame := range []wire.Frame{
			jsonFrame(wire.CmdPartyMemberState, `{"StateList":[5,5,0],"New":"x"}`),
			jsonFrame(wire.CmdJoinResult, `{"ResultID":77}`),
			{Command: wire.CmdPartyPlayInfo, Body: bytes.Repeat([]byte{0x7f}, 300)},
			{Command: 99, Body: []byte("anything")},
		} {
			party.host.sendFrame(1, frame)
			if got := party.guest.nextFrame(1); !bytes.Equal(bytes.TrimRight(got.Body, "\x00"), frame.Body) {
				w.Errorf("%q arrived as %q", frame.Body, got.Body)
			}
		}
	})
}
