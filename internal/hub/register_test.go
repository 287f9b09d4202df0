package hub

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/partylinkd/partylinkd/internal/wlproto"
)

func TestDuplicateKeychipFromSameOriginKeepsLiveClient(t *testing.T) {
	inWorld(t, Config{}, func(w *world) {
		host := w.game()
		w.start(host)
		party := startParty(w.game(), host, 1)
		for attempt := range uint64(3) {
			neighbour := w.connect(host.ip, host.keychip)
			neighbour.sayStart()
			neighbour.sayStart()
			neighbour.say("1,7,6,1")
			party.play(5)
			neighbour.want("1,7,,,,,,,,,,,,,,,%s", wlproto.FormatReason(wlproto.ErrAddressInUse))
			w.wantDrops(wlproto.ErrAddressInUse, attempt+1)
		}
		w.wantRows("", 1)
	})
}

func TestRedialReplacesOldConnection(t *testing.T) {
	const closeDelay = 20 * time.Millisecond
	for name, c := range map[string]struct {
		afterRedial   func(old *game)
		expectedDelay time.Duration
	}{
		"close arrives after the redial": {func(old *game) {
			time.Sleep(closeDelay)
			old.say("1,3")
			old.conn.Close()
		}, closeDelay},
		"idle": {func(*game) {}, redialIdleTimeout},
		"idle after a line in flight": {func(old *game) {
			time.Sleep(inFlightTimeout)
			old.say("1,3")
		}, inFlightTimeout + redialIdleTimeout},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, Config{}, func(w *world) {
				old := w.game()
				redial, began := w.connect(old.ip, old.keychip), time.Now()
				redial.sayStart()
				c.afterRedial(old)
				redial.want("1,1,,,,,,,,,,,,,,,version=1")
				if delay := time.Since(began); delay != c.expectedDelay {
					w.Errorf("registered after %v, expected %v", delay, c.expectedDelay)
				}
				idle(25, redial)
				startParty(w.game(), redial, 1)
			})
		})
	}
}

func TestLatestRedialWins(t *testing.T) {
	inWorld(t, Config{}, func(w *world) {
		old := w.game()
		first, second := w.connect(old.ip, old.keychip), w.connect(old.ip, old.keychip)
		first.sayStart()
		synctest.Wait()
		second.register()
		first.wantDropped()
		old.wantDropped()
		second.wantQuiet()
	})
}

func TestAbandonedRedialIsNotRegistered(t *testing.T) {
	inWorld(t, Config{}, func(w *world) {
		old := w.game()
		redial := w.connect(old.ip, old.keychip)
		redial.sayStart()
		redial.conn.Close()
		time.Sleep(2 * redialIdleTimeout)
		old.wantQuiet()
		old.conn.Close()
		if clientCount := w.snapshot().Clients; clientCount != 0 {
			w.Errorf("%d clients remain, expected 0", clientCount)
		}
	})
}
