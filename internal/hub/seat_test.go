package hub

import (
	"context"
	"io"
	"math/rand/v2"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/internal/wlproto"
	"github.com/partylinkd/partylinkd/wire"
)

func TestOfTwoGuestsAtOnceOnlyOneReachesTheHost(t *testing.T) {
	inWorld(t, Config{}, func(w *world) {
		host, winner, loser, late := w.game(), w.game(), w.game(), w.game()
		w.start(host)
		winner.sayConnect(host, 1)
		host.wantConnect(winner, 1)
		loser.waitFor(host, 2)
		host.answer(winner, 1)
		winner.ask(1)
		host.nextFrame(1)
		party := session{winner, host, 1}
		party.fromHost(&wire.JoinResult{Result: wire.JoinSuccess})
		loser.wantMessage(2, &wire.JoinResult{Result: wire.JoinFull})
		loser.wantClose(2, wlproto.ErrRoomFull)

		late.sayConnect(host, 3)
		late.wantRefused(3, wire.JoinFull, wlproto.ErrRoomFull)
		w.post(host, "/recruit/finish", "", "")
		party.play(30, late)
		for id, g := range map[int]*game{4: late, 5: winner} { // not even the guest itself ends the song
			g.sayConnect(host, id)
			g.wantRefused(id, wire.JoinFull, wlproto.ErrRoomFull)
		}
		party.play(1)
		if s := w.snapshot(); s.Streams != 1 || s.PartyCount != 1 {
			w.Errorf("%d streams and %d parties, want one of each", s.Streams, s.PartyCount)
		}
	})
}

func TestAGuestWaitsUntilTheHostHasLostTheLastSession(t *testing.T) {
	inWorld(t, Config{}, func(w *world) {
		host, first, next := w.game(), w.game(), w.game()
		w.start(host)
		first.join(host, 1)
		first.conn.Close()
		host.wantClose(1, wlproto.ErrGuestDisconnected) // which the mod ignores

		next.waitFor(host, 2)
		for range 2 {
			idle(3, host, next)
			next.send(2, &wire.HeartBeatRequest{})
			next.wantMessage(2, &wire.HeartBeatRequest{})
		}
		idle(1, next)
		host.wantConnect(next, 2)
		host.say("1,5,6,2")
		next.wantMessage(2, &wire.HeartBeatRequest{})
		if frame := host.nextFrame(2); frame.Command != wire.CmdRequestJoin {
			w.Errorf("the host got %v first", frame.Command)
		}
		session{next, host, 2}.fromHost(&wire.JoinResult{Result: wire.JoinSuccess})
	})
}

func TestTheSeatIsFreeAtOnceWhenTheHostShowsThatItIs(t *testing.T) {
	for name, show := range map[string]func(*world, session){
		"it closes": func(_ *world, s session) {
			s.host.say("1,7,6,1")
			s.guest.wantClose(1, wlproto.ErrHostClosed)
		},
		"it has room again": func(w *world, s session) {
			s.fromGuest(&wire.ClientState{State: wire.StateWait})
			w.start(s.host)
			s.wantEnded(wlproto.ErrHostClosed)
		},
		"it recruits anew": func(w *world, s session) {
			s.fromHost(&wire.StartClientState{State: wire.StateResult})
			w.post(s.host, "/recruit/start", "308001", "308002")
			s.wantEnded(wlproto.ErrHostClosed)
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, Config{}, func(w *world) {
				host := w.game()
				w.start(host)
				party := startParty(w.game(), host, 1)
				w.post(host, "/recruit/start", `"JoinNumber":1`, `"JoinNumber":2`)
				show(w, party)
				startParty(w.game(), host, 2)
			})
		})
	}
}

func TestAClientThatKeepsConnectingShutsNobodyOut(t *testing.T) {
	for _, asks := range []bool{false, true} {
		inWorld(t, Config{}, func(w *world) {
			host, pest, guest := w.game(), w.game(), w.game()
			w.start(host)
			go io.Copy(io.Discard, pest.conn)
			pest.conn.SetDeadline(time.Time{})
			test.Run(w, func(ctx context.Context) error {
				for id := 1000; task.Sleep(ctx, 40*time.Millisecond); id += 2 {
					if pest.sayConnect(host, id); asks {
						pest.ask(id)
					}
					pest.say("1,3")
				}
				return nil
			})
			time.Sleep(5 * time.Second)
			guest.waitFor(host, 1)

			// The host never seats the other, and must be rid of it for 6 s before the guest comes.
			began, pestAt := time.Now(), time.Time{}
			for host.say("1,3"); ; {
				text, err := host.read()
				line, _ := wlproto.ParseLine([]byte(text))
				if err != nil || time.Since(began) > sessionLifetime+joinTimeout {
					w.Fatalf("asks: %v; the guest has not reached the host after %v (%v)", asks, time.Since(began), err)
				}
				if line.Command == wlproto.CmdConnect && line.Stream == 1 {
					break
				}
				if line.Command == wlproto.CmdConnect {
					pestAt = began
				}
				if line.Command == wlproto.CmdHeartbeat {
					time.AfterFunc(time.Second, func() { host.say("1,3") })
				}
			}
			if asks && time.Since(pestAt) < wire.HeartbeatTimeout {
				w.Errorf("the guest came %v after the other", time.Since(pestAt))
			}
			if w.snapshot().Drops[string(wlproto.ErrConnectRateLimit)] == 0 {
				w.Error("the other was never charged")
			}
			time.Sleep(time.Second)
		})
	}
}

func TestAGuestThatNeverJoinsLosesTheSeat(t *testing.T) {
	inWorld(t, Config{}, func(w *world) {
		host, squatter, guest := w.game(), w.game(), w.game()
		squatter.join(host, 1)
		session{squatter, host, 1}.play(10)
		guest.waitFor(host, 2)
		squatter.wantClose(1, wlproto.ErrSeatTaken)
		host.wantClose(1, wlproto.ErrSeatTaken)
		idle(6, host, guest)
		idle(1, guest)
		host.wantConnect(guest, 2)
	})
}

func TestEveryConnectThatFailsGetsACloseWithAReason(t *testing.T) {
	inWorld(t, Config{}, func(w *world) {
		host, guest := w.game(), w.game()
		guest.say("1,4,6,1,0,%d,7,50100", guestPort)
		guest.want("1,7,6,1,7,50100,%d,%d,,,,,,,,,no such client", guest.addr, guestPort)
		guest.say("1,4,6,2,0,%d,%d,50101", guestPort, host.addr)
		guest.wantClose(2, wlproto.ErrPortNotRelayed)

		connect := func(id int) {
			w.Helper()
			guest.sayConnect(host, id)
			host.wantConnect(guest, id)
		}
		connect(3)
		idle(10, host, guest)
		idle(1, guest)
		guest.wantClose(3, wlproto.ErrHostResponseTimeout)
		host.wantClose(3, wlproto.ErrHostResponseTimeout)

		guest = w.game()
		connect(4)
		guest.say("1,7,6,4")
		host.wantClose(4, wlproto.ErrGuestClosed)

		idle(7, host)
		guest = w.game()
		connect(5)
		host.say("1,7,6,5")
		guest.wantClose(5, wlproto.ErrHostClosed)

		w.start(host)
		w.post(host, "/recruit/finish", "", "")
		guest.waitFor(host, 6)
		idle(1, guest)
		guest.wantMessage(6, &wire.JoinResult{Result: wire.JoinNoRecruit})
		guest.wantClose(6, wlproto.ErrHostNotRecruiting)

		host = w.game()
		connect(7)
		host.conn.Close()
		guest.wantClose(7, wlproto.ErrHostDisconnected)
		if got := w.snapshot().Streams; got != 0 {
			w.Errorf("%d streams are left", got)
		}
	})
}

// Whatever its guests do, a host that ignores every close never has the sessions
// of two of them at once, and the hub keeps nothing once they have gone.
func TestAHostNeverHasTwoSessions(t *testing.T) {
	for seed := range uint64(20) {
		inWorld(t, Config{NoRateLimits: true}, func(w *world) {
			random, host := rand.New(rand.NewPCG(seed, 0)), w.game()
			guests, ids := []*game{w.game(), w.game(), w.game()}, make([]int, 3)
			for _, g := range guests {
				g.conn.SetDeadline(time.Time{})
				go io.Copy(io.Discard, g.conn)
			}
			var last wlproto.Address
			var lastAt time.Time
			for step := 1; step <= 400; step++ {
				i := random.IntN(len(guests))
				switch g := guests[i]; random.IntN(8) {
				case 0:
					ids[i] = step
					g.sayConnect(host, step)
				case 1, 2:
					g.ask(ids[i])
				case 3:
					g.send(ids[i], &wire.ClientState{State: wire.StateWait})
				case 4:
					g.say("1,7,6,%d", ids[i])
				default:
					time.Sleep(time.Duration(random.IntN(3000)) * time.Millisecond)
				}
				for _, g := range guests {
					g.say("1,3")
				}
				synctest.Wait()
				host.say("1,22") // a line, so that it stays connected
				for synctest.Wait(); ; synctest.Wait() {
					host.conn.SetReadDeadline(time.Now().Add(time.Millisecond))
					text, err := host.lines.ReadBytes('\n')
					if err != nil {
						break
					}
					line, _ := wlproto.ParseLine(text)
					if line.Command == wlproto.CmdClose {
						continue
					}
					if line.From.Addr != last && time.Since(lastAt) <= wire.HeartbeatTimeout {
						w.Fatalf("seed %d, step %d: %q came %v after another guest", seed, step, text,
							time.Since(lastAt))
					}
					last, lastAt = line.From.Addr, time.Now()
					if line.Command == wlproto.CmdConnect {
						host.say("1,5,6,%d", line.Stream)
					} else if frame, _ := line.Frame(nil); frame.Command == wire.CmdRequestJoin {
						host.send(int(line.Stream), &wire.JoinResult{Result: wire.JoinResultID(1 + random.IntN(2))})
					}
				}
			}
			for _, g := range guests {
				g.conn.Close()
			}
			if s := w.snapshot(); s.Clients != 1 || s.Streams != 0 || s.PartyCount != 0 || !last.IP().IsValid() {
				w.Errorf("seed %d: afterwards %+v", seed, s)
			}
		})
	}
}

func TestAPostThatComesLateDoesNotFreeTheSeatOfAParty(t *testing.T) {
	inWorld(t, Config{}, func(w *world) {
		host, late := w.game(), w.game()
		w.start(host)
		party := startParty(w.game(), host, 1)
		w.post(host, "/recruit/start", "308001", "308002")
		late.sayConnect(host, 2)
		late.wantRefused(2, wire.JoinFull, wlproto.ErrRoomFull)
		party.play(1)
	})
}

func TestGuestFromOldRowReachesReopenedRoom(t *testing.T) {
	inWorld(t, Config{}, func(w *world) {
		host, guest := w.game(), w.game()
		w.start(host)
		w.post(host, "/recruit/finish", "", "")
		guest.waitFor(host, 1)
		time.Sleep(reopenTimeout / 2)
		w.post(host, "/recruit/start", "308001", "308002")
		host.wantConnect(guest, 1)
	})
}

func TestLatePostsOfOldRecruitKeepReopenedRoom(t *testing.T) {
	inWorld(t, Config{}, func(w *world) {
		host := w.game()
		w.start(host)
		w.post(host, "/recruit/start", "308001", "308002")
		w.start(host)
		w.wantPost(http.StatusNotFound, host.ip, "/recruit/finish", host.body())
		w.wantRows("", 1)
		startParty(w.game(), host, 1)
	})
}

func TestAStrangerCannotCrowdOutASongOrAJoin(t *testing.T) {
	for _, inSong := range []bool{false, true} {
		inWorld(t, Config{}, func(w *world) {
			guest, stranger := w.game(), w.game()
			stranger.join(guest, 2) // an idle game accepts connections too
			var party session
			if inSong {
				party = startParty(guest, w.game(), 1)
			}
			for range joinFrames + strangerBurst {
				stranger.wantReaches(guest, 2)
			}
			stranger.send(2, &wire.HeartBeatRequest{})
			session{stranger, guest, 2}.wantEnded(wlproto.ErrUnjoinedFrameLimit)
			if !inSong {
				party = startParty(guest, w.game(), 1)
			}
			party.play(1)
		})
	}
}
