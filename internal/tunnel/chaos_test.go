package tunnel

import (
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

// A talker is a site that counts aloud on each link that it gets, and checks
// that what it hears there is one link's count, from 0 and without a gap.
type counterSite struct {
	*site
	receivedCount atomic.Int64
	last          atomic.Pointer[Link]
}

func (n *internet) counterSite(addr string, config Config) *counterSite {
	s := &counterSite{site: n.start(addr, config)}
	test.Run(n.t, func(ctx context.Context) error {
		var tasks sync.WaitGroup
		defer tasks.Wait()
		for {
			select {
			case link := <-s.Links():
				s.last.Store(link)
				tasks.Go(func() { s.count(ctx, link) })
			case <-ctx.Done():
				return nil
			}
		}
	})
	return s
}

func (s *counterSite) count(ctx context.Context, link *Link) {
	tick := time.NewTicker(reportInterval)
	defer tick.Stop()
	message := func(from linkID, n uint64) []byte {
		return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(make([]byte, n%3*700), uint64(from)), n)
	}
	for sentCount, receivedCount := uint64(0), uint64(0); ; {
		select {
		case <-tick.C:
			link.Send(message(link.id, sentCount))
			sentCount++
		case got, open := <-link.Messages():
			if !open {
				return
			}
			if string(got) != string(message(link.hello().receiver, receivedCount)) {
				s.t.Errorf("message %d is out of turn, or another link's", receivedCount)
			}
			receivedCount++
			s.receivedCount.Add(1)
		case <-ctx.Done():
			return
		}
	}
}

func TestRandomFaultsEndInOneWorkingLink(t *testing.T) {
	for name, configs := range map[string][2]Config{
		"one dials": {{Listen: ":50200"}, {Peers: []string{listenerAddr}}},
		"both dial": {{Listen: ":50200", Peers: []string{"10.0.1.1:50200"}},
			{Listen: ":50200", Peers: []string{listenerAddr}}},
		"by UDP": {named("east", byUDP), named("west", byUDP)},
		"by URL": {named("east", byURL), named("west", byURL)},
	} {
		for seed := range uint64(4) {
			t.Run(fmt.Sprint(name, "/", seed), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					injectRandomFaults(newInternet(t), configs,
						rand.New(rand.NewPCG(seed, 0)))
				})
			})
		}
	}
}

func newRandomRouter(rng *rand.Rand) router {
	return router{stateful: rng.IntN(2) == 0, noDirect: rng.IntN(2) == 0, noHub: rng.IntN(2) == 0}
}

// Paths come and go, but one that was there before is always left.
func TestNoMessageWaitsWhilePathsComeAndGo(t *testing.T) {
	for seed := range uint64(3) {
		withMeeting(t, byURL, nat, nat, func(t *testing.T, m meeting) {
			rng := rand.New(rand.NewPCG(seed, 0))
			worst := m.worstDelay(t, 90*time.Second, func() {
				for range 20 {
					[]*site{m.east, m.west}[rng.IntN(2)].setRouter(newRandomRouter(rng))
					time.Sleep(time.Duration(rng.Int64N(int64(8 * time.Second))))
				}
			})
			if worst > 2*oneWay+5*time.Millisecond {
				t.Errorf("seed %d: a message took %v", seed, worst)
			}
		})
	}
}

func injectRandomFaults(n *internet, configs [2]Config, rng *rand.Rand) {
	hub := n.hub(hubAddr)
	start := func(i int) *counterSite { return n.counterSite(fmt.Sprintf("10.0.%d.1", i), configs[i]) }
	sites := [2]*counterSite{start(0), start(1)}
	n.SetFaults(memlan.Faults{Delay: oneWay, Jitter: oneWay, Loss: 0.2, Duplicate: 0.1, Reorder: 0.1})
	for range 8 {
		time.Sleep(time.Duration(rng.ExpFloat64() * float64(time.Second)))
		switch i := rng.IntN(2); rng.IntN(9) {
		case 0:
			sites[i].kill()
			sites[i] = start(i)
		case 1:
			sites[i].stop()
			sites[i].node.Remove()
			sites[i] = start(i)
		case 2:
			if link := sites[i].last.Load(); link != nil {
				link.Close()
			}
		case 3: // about as long as the link waits, so that one end may give up alone
			n.Partition(sites[i].node)
			time.Sleep(MaxOutage + time.Duration(rng.Int64N(int64(2*pathIdleTimeout))))
			n.Heal()
		case 4, 5:
			sites[i].setRouter(newRandomRouter(rng))
		case 6:
			hub.kill()
			hub = n.hub(hubAddr)
		default:
			n.Partition(sites[i].node)
			time.Sleep(time.Duration(rng.Int64N(int64(2 * pathIdleTimeout))))
			n.Heal()
		}
	}
	n.SetFaults(memlan.Faults{Delay: oneWay})
	for _, s := range sites {
		s.setRouter(router{})
	}
	time.Sleep(10 * time.Second)
	for i, s := range sites {
		s.receivedCount.Store(0)
		time.Sleep(time.Second)
		if shown := s.Snapshot().Sites; len(shown) != 1 || shown[0].State != Connected || s.receivedCount.Load() < 3 {
			n.t.Errorf("site %d heard %d messages in a second, and shows %+v", i, s.receivedCount.Load(), shown)
		}
	}
}
