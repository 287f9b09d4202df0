package hub

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/partylinkd/partylinkd/internal/wlproto"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

func TestLinesCarryTheStreamsOwnEnds(t *testing.T) {
	inWorld(t, Config{}, func(w *world) {
		w.lan.SetFaults(memlan.Faults{Split: 1})
		host, guest, stranger := w.game(), w.game(), w.game()
		guest.say("1,4,6,7,%d,%d,%d,50100", stranger.addr, guestPort, host.addr)
		host.wantConnect(guest, 7)
		guest.say("%s", guest.toHost(host, 7, frame(20, 20))) // before the accept
		guest.say("1,5,6,7")                                  // which only the host can give
		stranger.say("1,5,6,7")
		w.wantDrops(wlproto.ErrUnknownStream, 3)
		host.answer(guest, 7)

		data := frame(2036, 2036)
		guest.say("1,21,6,7,1,2,3,4,,,,,,,,,%s", data)
		host.want("%s", guest.toHost(host, 7, data))
		host.say("1,21,6,7,,,,,,,,,,,,,%s", data)
		guest.want("1,21,6,7,%d,50100,%d,%d,,,,,,,,,%s", host.addr, guest.addr, guestPort, data)

		stranger.say("%s", guest.toHost(host, 7, data))
		stranger.say("1,7,6,7")
		stranger.sayConnect(host, 7)
		stranger.say("1,22,17,,,,,50100,,,,,,,,,%s", data)
		stranger.say("1,99")
		stranger.say("1,4,6,8,0,1,%d,50101", host.addr)
		for _, port := range []uint16{wire.PartyPort, wire.SettingPort, wire.DeliveryPort} {
			stranger.say("1,21,17,,,,%d,%d,,,,,,,,,%s", host.addr, port, data)
		}
		stranger.wantClose(7, wlproto.ErrStreamIDInUse)
		stranger.wantClose(8, wlproto.ErrPortNotRelayed)
		stranger.wantQuiet()
		w.wantDrops(wlproto.ErrStreamIDInUse, 1)
		w.wantDrops(wlproto.ErrCommandNotRelayed, 5)
		guest.wantReaches(host, 7)

		stranger.say("1,21,17,,1,5,%d,50102,,,,,,,,,%s", host.addr, data)
		host.want("1,21,17,,%d,5,%d,50102,,,,,,,,,%s", stranger.addr, host.addr, data)
	})
}

func TestAStreamCannotPoseAsAnotherToTheMod(t *testing.T) {
	inWorld(t, Config{}, func(w *world) {
		host, guest, stranger := w.game(), w.game(), w.game()
		guest.join(host, 100)
		stranger.sayConnect(guest, 100+guestPort-50100) // the same sum of id and port
		w.wantDrops(wlproto.ErrStreamIDInUse, 1)
		guest.wantQuiet()
	})
}

func TestABadLineDropsOnlyItsSender(t *testing.T) {
	const head = "1,21,6,1,,,,,,,,,,,,,"
	good := frame(36, 36)
	for name, c := range map[string]struct {
		line   string
		reason error
	}{
		"blank":             {"", wlproto.ErrBadLine},
		"text":              {"GET / HTTP/1.1", wlproto.ErrBadLine},
		"port":              {"1,4,6,2,0,65536,1,50100", wlproto.ErrBadLine},
		"another keychip":   {"1,1,,,,,,,,,,,,,,,W9999999999", wlproto.ErrBadKeychip},
		"no frame":          {head, wire.ErrTruncated},
		"size 0":            {head + frame(36, 0), wire.ErrSize},
		"size over 2048":    {head + frame(2052, 2052), wire.ErrSize},
		"size too small":    {head + frame(36, 20), wire.ErrSize},
		"size too large":    {head + frame(36, 52), wire.ErrSize},
		"not base64":        {head + good[:20] + "*" + good[21:], wlproto.ErrBadLine},
		"hidden line break": {head + good[:20] + "\r" + good[21:], wlproto.ErrBadLine},
		"datagram":          {"1,21,17,,,,1,50100,,,,,,,,," + frame(36, 4000), wire.ErrSize},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, Config{}, func(w *world) {
				host, guest := w.game(), w.game()
				guest.join(host, 1)
				guest.say("%s", c.line)
				guest.wantDropped()
				host.wantClose(1, wlproto.ErrGuestDisconnected)
				host.wantQuiet()
				w.wantDrops(c.reason, 1)
			})
		})
	}
}

func TestStartComesFirstAndSoon(t *testing.T) {
	inWorld(t, Config{}, func(w *world) {
		hasty, slow, mute := w.connect("10.0.0.1", ""), w.connect("10.0.0.1", "W9123456789"), w.connect("10.0.0.1", "")
		// A mod may first send what it had queued for its last connection.
		for _, g := range []*game{hasty, slow} {
			g.say("\ufeff")
			for range maxEarlyLines/2 - 1 {
				g.say("1,3\r\n1,21,17,,5,-1,6,50100,,,,,,,,,%s", frame(20, 20))
			}
			g.say("1,7,6")
		}
		hasty.say("1,3\r\n1,3")
		hasty.want("1,7,,,,,,,,,,,,,,,no start line")
		time.Sleep(startTimeout - time.Millisecond)
		slow.register().register()
		mute.wantDropped()
		w.wantDrops(wlproto.ErrMissingStartLine, 2)

		w.connect("10.0.0.1", strings.Repeat("k", maxKeychip)).register()
		for _, keychip := range []string{"", strings.Repeat("k", maxKeychip+1)} {
			w.connect("10.0.0.1", keychip).sayStart()
		}
		w.wantDrops(wlproto.ErrBadKeychip, 2)
	})
}

func TestSilenceDropsAClient(t *testing.T) {
	inWorld(t, Config{}, func(w *world) {
		g := w.game()
		time.Sleep(silenceTimeout - time.Millisecond)
		g.wantQuiet()
		time.Sleep(silenceTimeout - time.Millisecond)
		fmt.Fprint(g.conn, "1,") // only whole lines count
		w.wantDrops(wlproto.ErrClientIdleTimeout, 0)
		time.Sleep(time.Millisecond)
		w.wantDrops(wlproto.ErrClientIdleTimeout, 1)
	})
}

func TestAKeychipMovesOnlyOnceItsConnectionIsSilent(t *testing.T) {
	inWorld(t, Config{}, func(w *world) {
		old := w.game()
		time.Sleep(takeoverIdleTimeout - time.Millisecond)
		w.connect("10.9.9.9", old.keychip).sayStart()
		w.wantDrops(wlproto.ErrAddressInUse, 1)
		time.Sleep(time.Millisecond)
		w.connect("10.9.9.9", old.keychip).register()
		old.wantDropped()
	})
}

func TestACollidingKeychipDoesNotTakeTheAddress(t *testing.T) {
	var first, second wlproto.Keychip
	for n, seen := 100_000_000, map[wlproto.Address]wlproto.Keychip{}; first == ""; n++ {
		second = wlproto.Keychip(fmt.Sprint("W9", n))
		first, seen[second.Address()] = seen[second.Address()], second
	}
	inWorld(t, Config{}, func(w *world) {
		owner, twin := w.connect("10.0.0.1", string(first)).register(), w.connect("10.0.0.1", string(second))
		twin.sayStart()
		twin.wantDropped()
		w.wantPost(http.StatusBadRequest, twin.ip, "/recruit/start", twin.body())
		owner.wantQuiet()
	})
}

func TestLineRate(t *testing.T) {
	for _, lifted := range []bool{false, true} {
		inWorld(t, Config{NoRateLimits: lifted}, func(w *world) {
			g, other := w.game(), w.game()
			for range lineBurst - 1 { // the start line was one
				g.wantQuiet()
			}
			for range 2 * lineRate {
				time.Sleep(time.Second / lineRate)
				g.wantQuiet()
			}
			if g.say("1,3"); lifted {
				g.want("1,3")
			} else {
				g.wantDropped()
				w.wantDrops(wlproto.ErrLineRateLimit, 1)
			}
			other.wantQuiet()
		})
	}
}

func TestDatagramsAreChargedToTheirSenderAndGetASmallShareOfAClient(t *testing.T) {
	inWorld(t, Config{}, func(w *world) {
		host, guest := w.game(), w.game()
		for _, wantDrops := range []uint64{1, 2, 3 + unsolicitedBurst} {
			stranger := w.game()
			for range unsolicitedBurst + 1 {
				stranger.say("1,21,17,,,,%d,50102,,,,,,,,,%s", host.addr, frame(20, 20))
			}
			w.wantDrops(wlproto.ErrConnectRateLimit, wantDrops)
		}
		for range strangerBurst {
			host.read()
		}
		guest.join(host, 1)
	})
}

func TestStreamLimit(t *testing.T) {
	inWorld(t, Config{}, func(w *world) {
		host := w.game()
		for id := range maxStreams {
			w.game().sayConnect(host, 2*id)
		}
		synctest.Wait()
		last := w.game()
		last.sayConnect(host, 99)
		last.wantClose(99, wlproto.ErrStreamLimit)

		other := w.game()
		host.sayConnect(other, 101) // those who wait for it do not keep it from joining
		other.wantConnect(host, 101)
	})
	inWorld(t, Config{}, func(w *world) {
		host := w.game()
		for id := range maxStreams {
			w.gameAt("10.9.9.9").sayConnect(host, 2*id)
		}
		w.wantDrops(wlproto.ErrStreamLimit, maxStreams-maxOriginStreams)
		w.game().waitFor(host, 99)
	})
}

func TestClientsPerOrigin(t *testing.T) {
	viaProxy := func(w *world, ip string) *game {
		w.games++
		g := w.connect(proxyIP, fmt.Sprint("W9", w.games))
		g.say("PROXY TCP6 %s 2001:db8::1 40000 20101", ip)
		return g
	}
	inWorld(t, Config{}, func(w *world) {
		var first *game
		for i := range maxOriginClients {
			first = w.gameAt("10.0.0.1")
			viaProxy(w, fmt.Sprintf("2001:db8:1::%x", i+1)).register()
		}
		w.connect("10.0.0.1", "").wantDropped()
		viaProxy(w, "2001:db8:1::ffff").wantDropped()
		w.wantDrops(wlproto.ErrAddressConnectionLimit, 2)

		viaProxy(w, "2001:db8:2::1").register()
		first.conn.Close()
		w.snapshot()
		w.gameAt("10.0.0.1")

		viaProxy(w, "nonsense").wantDropped()
		w.wantDrops(wlproto.ErrBadProxyLine, 1)
		w.connect("10.0.0.2", "").say("PROXY TCP4 10.0.0.3 10.0.0.4 1 2") // from a peer that is no proxy
		w.wantDrops(wlproto.ErrBadProxyLine, 2)
	})
	inWorld(t, Config{NoRateLimits: true}, func(w *world) {
		for range maxOriginClients + 1 {
			w.gameAt("10.0.0.1")
		}
	})
}

// Whatever one client sends, its partner gets only lines that a game survives,
// and the hub holds nothing for it once it has gone.
func FuzzRelay(f *testing.F) {
	f.Add("1,21,6,1,,,,,,,,,,,,," + frame(20, 20) + "\n1,7,6,1\n1,4,6,2,0,0,HOST,50100\n")
	f.Add("1,21,17,,,,HOST,1,,,,,,,,," + frame(36, 36) + "\r\n1,5,6,1\n1,1,,,,,,,,,,,,,,,W9100000002\n")
	f.Fuzz(func(t *testing.T, text string) {
		inWorld(t, Config{}, func(w *world) {
			host, guest := w.game(), w.game()
			guest.join(host, 1)
			fmt.Fprint(guest.conn, strings.ReplaceAll(text, "HOST", fmt.Sprint(host.addr)))
			guest.conn.Close()
			if s := w.snapshot(); s.Clients != 1 || s.Streams != 0 {
				t.Fatalf("left behind: %+v", s)
			}
			host.say("1,3")
			for text, err := host.read(); text != "1,3\n"; text, err = host.read() {
				line, parseErr := wlproto.ParseLine([]byte(text))
				if err = errors.Join(err, parseErr); line.Command == wlproto.CmdSend {
					frame, frameErr := line.Frame(nil)
					err = errors.Join(err, frameErr, frame.Check())
				}
				if err != nil || strings.Contains(text, "\r") || uint32(line.From.Addr) != guest.addr {
					t.Fatalf("the partner got %q (%v)", text, err)
				}
			}
		})
	})
}
