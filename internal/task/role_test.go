package task

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

// slowGoodbye is a task that takes a second to stop.
func slowGoodbye(ctx context.Context) error {
	<-ctx.Done()
	time.Sleep(time.Second)
	return nil
}

func TestSupportOutlastsTheGoodbyes(t *testing.T) {
	errBroken := errors.New("broken")
	for name, c := range map[string]struct {
		second  func(*Group, Func)
		stopped time.Duration
		want    error
	}{
		"the context ends":  {func(*Group, Func) {}, time.Minute + time.Second, nil},
		"a main task fails": {(*Group).Go, time.Second, errBroken},
		"a support fails":   {(*Group).Support, time.Second, errBroken},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			start, g := time.Now(), NewGroup(ctx)
			var stopped time.Duration
			g.Support(func(ctx context.Context) error {
				<-ctx.Done()
				stopped = time.Since(start)
				return nil
			})
			g.Go(slowGoodbye)
			c.second(g, func(context.Context) error { return errBroken })
			if err := g.Wait(); err != c.want || stopped != c.stopped {
				t.Errorf("%s: the support stopped after %v with %v, want %v and %v", name, stopped, err, c.stopped, c.want)
			}
		})
	}
}

func TestBesideEndsWithItsMainTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		err := Beside(func(context.Context) error { return nil }, slowGoodbye)(t.Context())
		if err != nil || time.Since(start) != time.Second {
			t.Errorf("returned %v after %v, want nil after the support's goodbye", err, time.Since(start))
		}
	})
}

func TestLingerEndsLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		late, stop := Linger(ctx, time.Second)
		defer stop()
		ticks := 0
		Every(late, 10*time.Second, func() { ticks++ })
		if time.Since(start) != 61*time.Second || ticks != 6 {
			t.Errorf("ended after %v and %d ticks, want 61 s and 6", time.Since(start), ticks)
		}
	})
}

func TestTimerIsNeverLate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, timer := time.Now(), NewTimer()
		at := func(seconds time.Duration) time.Time { return start.Add(seconds * time.Second) }
		expect := func(want time.Time) {
			t.Helper()
			if got := <-timer.C(); !got.Equal(want) {
				t.Errorf("fired after %v, want %v", got.Sub(start), want.Sub(start))
			}
		}
		timer.Set(at(5))
		timer.Set(at(2))
		timer.Set(at(3))
		timer.Set(time.Time{})
		expect(at(2))
		timer.Set(at(4))
		timer.Stop()
		timer.Set(at(6))
		expect(at(6))
	})
}

func TestNotificationsNeverBlockAndCountOnce(t *testing.T) {
	s := NewSignal()
	s.Notify()
	s.Notify()
	if len(s) != 1 {
		t.Errorf("%d notifications are pending, want 1", len(s))
	}
}
