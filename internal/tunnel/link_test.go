package tunnel

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

const reportInterval = 250 * time.Millisecond

// A pair is two linked sites.
type pair struct {
	*internet
	listener, dialler *site
	a, b              *Link // of the listener and the dialler
}

func withPair(t *testing.T, test func(*testing.T, pair)) {
	synctest.Test(t, func(t *testing.T) {
		n := newInternet(t)
		p := pair{internet: n, listener: n.listener(), dialler: n.dialler()}
		p.a, p.b = p.listener.link(), p.dialler.link()
		test(t, p)
	})
}

func TestMessageSizes(t *testing.T) {
	withPair(t, func(t *testing.T, p pair) {
		if err := p.a.Send(make([]byte, MaxMessage+1)); err != ErrTooLarge {
			t.Errorf("one byte too many: got %v", err)
		}
		for _, size := range []int{0, 1, maxFragment - 1, maxFragment, maxFragment + 1, MaxMessage} {
			message := bytes.Repeat([]byte("abc"), size)[:size]
			p.a.Send(message)
			if got := within(t, oneWay+5*time.Millisecond, p.b.Messages()); !bytes.Equal(got, message) {
				t.Errorf("%d bytes came out as %d others", size, len(got))
			}
			time.Sleep(reportInterval)
		}
	})
}

func TestMessagesSurviveLossDuplicationAndReordering(t *testing.T) {
	withPair(t, func(t *testing.T, p pair) {
		p.SetFaults(memlan.Faults{Delay: oneWay, Loss: 0.2, Duplicate: 0.1, Reorder: 0.1, Jitter: oneWay})
		there, back := play(t, p.a, p.b, 600, 300, reportInterval), play(t, p.b, p.a, 600, 100, reportInterval)
		if worst := slices.Max(append(there(), back()...)); worst > 3*time.Second {
			t.Errorf("a message took %v", worst)
		}
	})
}

func TestFailedSendIsALostPacket(t *testing.T) {
	withPair(t, func(t *testing.T, p pair) {
		p.listener.setRouter(router{failEvery: 5})
		p.dialler.setRouter(router{failEvery: 5})
		there, back := play(t, p.a, p.b, 100, 300, reportInterval), play(t, p.b, p.a, 100, 100, reportInterval)
		if worst := slices.Max(append(there(), back()...)); worst > 2*oneWay {
			t.Errorf("a message took %v", worst)
		}
		if s := p.dialler.Snapshot(); s.Sites[0].Reconnects > 0 || p.dialler.counter.Counts()[string(dropNotSent)] == 0 {
			t.Errorf("the dialler shows %+v", s)
		}
	})
}

func TestDiallerReportsFailedSend(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dialler := newInternet(t).dialler()
		dialler.setRouter(router{failEvery: 1})
		time.Sleep(5 * time.Second)
		if problem := dialler.Snapshot().Sites[0].Cause; kindOf(problem) != PeerSendFailed ||
			!errors.Is(problem, os.ErrPermission) {
			t.Errorf("the problem is shown as %q", problem)
		}
	})
}

func TestCopiesFollowLoss(t *testing.T) {
	withPair(t, func(t *testing.T, p pair) {
		packetsFor := func(messages int) int {
			before := p.dialler.packetsSent()
			play(t, p.b, p.a, messages, 100, reportInterval)()
			return p.dialler.packetsSent() - before
		}
		fresh, _, clean := packetsFor(40), packetsFor(80), packetsFor(40)
		p.SetFaults(memlan.Faults{Delay: oneWay, Loss: 0.2})
		packetsFor(40)
		p.SetFaults(memlan.Faults{Delay: oneWay})
		if lossy := packetsFor(40); fresh < 2*40 || clean >= 2*40 || lossy < 3*40 {
			t.Errorf("40 messages took %d packets at first, %d on a clean path and %d after loss", fresh, clean, lossy)
		}
	})
}

func TestBulkOutrunsTheBacklog(t *testing.T) {
	withPair(t, func(t *testing.T, p pair) {
		play(t, p.a, p.b, 3*MaxBacklog/MaxMessage, MaxMessage, 4*time.Millisecond)()
	})
}

func TestOutage(t *testing.T) {
	for _, outage := range []time.Duration{time.Second, 2 * time.Second, 4 * time.Second, 30 * time.Second,
		30400 * time.Millisecond, 30800 * time.Millisecond, MaxOutage} {
		t.Run(outage.String(), func(t *testing.T) {
			withPair(t, func(t *testing.T, p pair) {
				count := int(outage/reportInterval) + 20
				there, back := play(t, p.a, p.b, count, 300, reportInterval),
					play(t, p.b, p.a, count, 100, reportInterval)
				time.Sleep(time.Second)
				p.Partition(p.dialler.node)
				time.AfterFunc(outage, p.Heal)
				if worst := slices.Max(append(there(), back()...)); worst > outage+time.Second {
					t.Errorf("resumed %v after the outage", worst-outage)
				}
				p.listener.assertNoLink()
				p.dialler.assertNoLink()
			})
		})
	}
}

func TestOutageIsSignalled(t *testing.T) {
	withPair(t, func(t *testing.T, p pair) {
		expected := func(connected bool, state State, limit time.Duration) {
			t.Helper()
			time.Sleep(limit)
			for site, link := range map[*site]*Link{p.listener: p.a, p.dialler: p.b} {
				within(t, time.Millisecond, link.Changed())
				if sites := site.Snapshot().Sites; link.Connected() != connected || len(sites) != 1 ||
					sites[0].State != state {
					t.Fatalf("connected is %v and the sites are %+v, want %s", link.Connected(), sites, state)
				}
			}
		}
		time.Sleep(1100 * time.Millisecond)
		p.Partition(p.dialler.node)
		expected(false, Interrupted, 3500*time.Millisecond)
		p.Heal()
		expected(true, Connected, time.Second)
	})
}

func TestOutagePastTheLimit(t *testing.T) {
	withPair(t, func(t *testing.T, p pair) {
		p.Partition(p.dialler.node)
		p.a.Send([]byte("of the old link"))
		assertEnd(t, p.a, MaxOutage+4*time.Second, ErrOutage)
		assertEnd(t, p.b, 2*time.Second, ErrOutage)
		time.Sleep(time.Hour / 6)
		p.Heal()
		assertEcho(t, p.listener.link(), p.dialler.link(), time.Second)
		if n := countFindings(p.dialler.log, PeerTimeout); n != 1 {
			t.Errorf("%d warnings in eleven minutes", n)
		}
	})
}

func TestBacklogLimit(t *testing.T) {
	withPair(t, func(t *testing.T, p pair) {
		p.Partition(p.dialler.node)
		time.Sleep(5 * time.Second)
		for range MaxBacklog / 1024 {
			if err := p.a.Send(make([]byte, 1024-headerSize)); err != nil {
				t.Fatal(err)
			}
		}
		if err := p.a.Send(nil); err != ErrBacklog {
			t.Fatalf("past the limit: got %v", err)
		}
		// The far site must not take a new link for the old one.
		p.Heal()
		assertEnd(t, p.b, 2*time.Second, ErrRemoteAborted)
		assertEcho(t, p.listener.link(), p.dialler.link(), time.Second)
	})
}

func TestSlowReaderLosesNothing(t *testing.T) {
	withPair(t, func(t *testing.T, p pair) {
		const count = 3 * maxUnread
		for i := range count {
			p.a.Send(fmt.Appendf(nil, "%1000d", i))
		}
		time.Sleep(10 * time.Second)
		if !p.a.Connected() {
			t.Error("a slow reader was taken for an outage")
		}
		p.Partition(p.dialler.node)
		time.Sleep(10 * time.Second)
		p.Heal()
		time.Sleep(10 * time.Second)
		for i := range count {
			if got := within(t, 5*time.Second, p.b.Messages()); string(got) != fmt.Sprintf("%1000d", i) {
				t.Fatalf("message %d is %s", i, bytes.TrimSpace(got))
			}
		}
	})
}

func TestDiallerChangesAddress(t *testing.T) {
	withPair(t, func(t *testing.T, p pair) {
		there, back := play(t, p.a, p.b, 40, 300, reportInterval), play(t, p.b, p.a, 40, 100, reportInterval)
		time.Sleep(2 * time.Second)
		p.dialler.moveTo("10.0.2.1")
		if worst := slices.Max(append(there(), back()...)); worst > time.Second {
			t.Errorf("a message took %v", worst)
		}
		if got := p.listener.Snapshot().Sites[0].Address.Addr(); got != p.dialler.node.Addr() {
			t.Errorf("the site is shown at %v", got)
		}
	})
}

func TestListenerChangesAddress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newInternet(t)
		var record atomic.Value
		record.Store("10.0.0.1")
		lookup := func(context.Context, string, string) ([]netip.Addr, error) {
			return []netip.Addr{netip.MustParseAddr(record.Load().(string))}, nil
		}
		listener, dialler := n.listener(), n.start("10.0.1.1",
			Config{Peers: []string{"arcade.example:50200"}, Lookup: lookup})
		a, b := listener.link(), dialler.link()
		there, back := play(t, a, b, 80, 300, reportInterval), play(t, b, a, 80, 100, reportInterval)
		time.Sleep(2 * time.Second)
		listener.moveTo("10.0.2.1")
		time.Sleep(10 * time.Second)
		record.Store("10.0.2.1")
		if worst := slices.Max(append(there(), back()...)); worst > 12*time.Second {
			t.Errorf("a message took %v", worst)
		}
	})
}

func TestGracefulCloseFollowsTheLastMessage(t *testing.T) {
	withPair(t, func(t *testing.T, p pair) {
		for range 20 {
			p.b.Send(make([]byte, MaxMessage))
		}
		p.dialler.stop()
		assertEnd(t, p.a, time.Millisecond, ErrRemoteClosed)
		count := 0
		for range p.a.Messages() {
			count++
		}
		if err := p.b.Send(nil); count != 20 || !errors.Is(err, ErrClosed) {
			t.Errorf("%d of 20 messages came, and Send returns %v", count, err)
		}
	})
}

func TestClosedLinkIsReplaced(t *testing.T) {
	withPair(t, func(t *testing.T, p pair) {
		p.a.Close()
		assertEnd(t, p.b, time.Second, ErrRemoteClosed)
		assertEnd(t, p.a, time.Second, ErrClosed)
		assertEcho(t, p.listener.link(), p.dialler.link(), time.Second)
	})
}

func TestRestart(t *testing.T) {
	for _, down := range []time.Duration{0, 10 * time.Second} {
		t.Run(fmt.Sprint("listener after ", down), func(t *testing.T) {
			withPair(t, func(t *testing.T, p pair) {
				p.listener.kill()
				time.Sleep(down)
				again := p.internet.listener()
				assertEnd(t, p.b, 1500*time.Millisecond, ErrRestarted)
				assertEcho(t, again.link(), p.dialler.link(), time.Second)
			})
		})
		t.Run(fmt.Sprint("dialler after ", down), func(t *testing.T) {
			withPair(t, func(t *testing.T, p pair) {
				p.dialler.kill()
				time.Sleep(down)
				again := p.internet.dialler()
				assertEnd(t, p.a, 3500*time.Millisecond, ErrRestarted)
				assertEcho(t, p.listener.link(), again.link(), time.Second)
			})
		})
	}
}

// Which of the two connections comes first depends on the moment of the restart.
func TestRestartAsADiallerToo(t *testing.T) {
	for down := 5 * time.Second; down < 6*time.Second; down += 250 * time.Millisecond {
		synctest.Test(t, func(t *testing.T) {
			n := newInternet(t)
			listener, both := n.listener(), n.start("10.0.2.1", Config{Listen: ":50200", Peers: []string{listenerAddr}})
			old := both.link()
			listener.kill()
			time.Sleep(down)
			again := n.start("10.0.0.1", Config{Listen: ":50200", Peers: []string{"10.0.2.1:50200"}})
			assertEnd(t, old, 1500*time.Millisecond, ErrRestarted)
			assertEcho(t, again.link(), both.link(), time.Second)
		})
	}
}

func TestIdleLink(t *testing.T) {
	withPair(t, func(t *testing.T, p pair) {
		const seconds = 2 * historySize
		time.Sleep(seconds * time.Second)
		if sent := p.dialler.packetsSent(); sent > 2*seconds+seconds/5+20 {
			t.Errorf("%d packets in %d idle seconds", sent, seconds)
		}
		for _, s := range []*site{p.listener, p.dialler} {
			site := s.Snapshot().Sites[0]
			if len(site.RoundTrips) != historySize || site.Reconnects != 0 {
				t.Fatalf("%d round trips and %d reconnects", len(site.RoundTrips), site.Reconnects)
			}
			if ms := site.RoundTrips[historySize-1].Milliseconds; ms < 40 || ms > 42 {
				t.Errorf("a round trip of 40 ms shows as %v", ms)
			}
		}
	})
}
