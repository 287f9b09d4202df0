package hub

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/partylinkd/partylinkd/internal/wlproto"
	"github.com/partylinkd/partylinkd/wire"
)

// startDrain returns a channel that receives the duration of Drain.
func (w *world) startDrain(timeout time.Duration) <-chan time.Duration {
	duration := make(chan time.Duration, 1)
	synctest.Wait()
	go func() {
		ctx, cancel := context.WithTimeout(w.Context(), timeout)
		defer cancel()
		began := time.Now()
		w.hub.Drain(ctx)
		duration <- time.Since(began)
	}()
	synctest.Wait()
	return duration
}

// requestJoin returns a session whose RequestJoin has reached the host.
func requestJoin(guest, host *game) session {
	guest.Helper()
	guest.join(host, 1)
	guest.ask(1)
	host.nextFrame(1)
	return session{guest, host, 1}
}

func TestDrainAnswersPendingJoin(t *testing.T) {
	// Each case returns what the guest does once the drain has begun.
	for name, setUp := range map[string]func(w *world, guest, host *game) func(){
		"host does not respond": func(_ *world, guest, host *game) func() {
			requestJoin(guest, host)
			return func() {}
		},
		"host does not accept": func(_ *world, guest, host *game) func() {
			guest.sayConnect(host, 1)
			return func() {
				guest.wantClose(1, wlproto.ErrHubStopping)
				guest.want("1,5,6,1,%d,50100,%d,%d", host.addr, guest.addr, guestPort)
				guest.ask(1)
			}
		},
		"request is in flight": func(_ *world, guest, host *game) func() {
			guest.join(host, 1)
			return func() {
				time.Sleep(300 * time.Millisecond)
				guest.ask(1)
			}
		},
		"guest waits for the seat": func(w *world, guest, host *game) func() {
			w.game().join(host, 2)
			guest.waitFor(host, 1)
			return func() {}
		},
	} {
		for _, timeout := range []time.Duration{0, time.Minute} {
			t.Run(name+"/"+timeout.String(), func(t *testing.T) {
				inWorld(t, Config{}, func(w *world) {
					guest := w.game()
					resume := setUp(w, guest, w.game())
					duration := w.startDrain(timeout)
					resume()
					guest.wantMessage(1, &wire.JoinResult{Result: wire.JoinNoRecruit})
					guest.wantClose(1, wlproto.ErrHubStopping)
					if len(duration) > 0 {
						w.Error("Drain returned before the guest had read its JoinResult")
					}
					limit := min(timeout, joinTimeout) + lateJoinTimeout + joinResultDelay
					if actual := <-duration; actual > limit {
						w.Errorf("Drain took %v, expected at most %v", actual, limit)
					}
				})
			})
		}
	}
}

func TestDrainWaitsForPartyOfAcceptedJoin(t *testing.T) {
	inWorld(t, Config{}, func(w *world) {
		party := requestJoin(w.game(), w.game())
		duration := w.startDrain(time.Hour)
		party.play(1)
		party.fromHost(&wire.JoinResult{Result: wire.JoinSuccess})
		party.play(30)
		party.fromHost(&wire.StartClientState{State: wire.StateResult})
		if actual := <-duration; actual < 31*time.Second {
			w.Errorf("Drain returned after %v, during the song", actual)
		}
	})
}

func TestPendingJoinIsAnsweredWhenHostDisconnects(t *testing.T) {
	inWorld(t, Config{}, func(w *world) {
		s := requestJoin(w.game(), w.game())
		s.host.conn.Close()
		s.guest.wantMessage(1, &wire.JoinResult{Result: wire.JoinNoRecruit})
		s.guest.wantClose(1, wlproto.ErrHostDisconnected)
	})
}

func TestJoinRejectedByHostGetsNoSecondResult(t *testing.T) {
	inWorld(t, Config{}, func(w *world) {
		s := requestJoin(w.game(), w.game())
		s.fromHost(&wire.JoinResult{Result: wire.JoinFull})
		s.host.conn.Close()
		s.guest.wantClose(1, wlproto.ErrHostDisconnected)
	})
}
