package bridge

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/internal/tunnel"
	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/partylink/cabtest"
	"github.com/partylinkd/partylinkd/partylink/fault"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

// Whatever befalls the link, the bridges and the cabs, nothing of it is left
// afterwards. That no goroutine is, synctest checks.
func TestNothingIsLeftAfterRandomFaults(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			inWorld(t, func(w *world) {
				random := rand.New(rand.NewPCG(seed, 0))
				sites := []*arcade{w.arcade(Config{}), w.arcade(Config{}), w.arcade(Config{})}
				random.Shuffle(len(sites), func(i, j int) { sites[i], sites[j] = sites[j], sites[i] })
				hosts, guests := sites[0], sites[1]
				var lists []*listing
				for _, site := range sites {
					site.addDisk()
					lists = append(lists, site.listing())
				}
				cabs := []*cabtest.Cab{
					hosts.cabMachine().Cab(cab.Config{Role: cab.Host, SongLength: song}),
					guests.cabMachine().Cab(cab.Config{Role: cab.Join, SongLength: song}),
				}
				for range 10 {
					time.Sleep(upTo(random, 12*time.Second))
					w.mishap(random, sites[random.IntN(len(sites))], cabs[random.IntN(len(cabs))])
				}

				w.internet.SetFaults(memlan.Faults{Delay: oneWay})
				for _, c := range cabs {
					c.Stop()
				}
				time.Sleep(2 * settle)
				for _, list := range lists {
					w.wantSongs(list)
				}
				time.Sleep(tunnel.MaxOutage)
				for _, site := range sites {
					w.wantIdle(site.Snapshot())
				}
				w.playBothWays(hosts.cabMachine(), guests.cabMachine(), cab.Config{})
			})
		})
	}
}

func upTo(random *rand.Rand, limit time.Duration) time.Duration {
	return time.Duration(random.Int64N(int64(limit)))
}

func (w *world) mishap(random *rand.Rand, site *arcade, c *cabtest.Cab) {
	switch random.IntN(9) {
	case 0:
		site.cutOff(upTo(random, 5*time.Second))
	case 1:
		site.cutOff(upTo(random, tunnel.MaxOutage+10*time.Second))
	case 2:
		site.kill()
		time.Sleep(upTo(random, 10*time.Second))
		site.start()
	case 3:
		site.stop()
		site.start()
	case 4:
		w.internet.SetFaults(memlan.Faults{
			Delay: oneWay, Jitter: upTo(random, time.Second), Loss: 0.3 * random.Float64(),
		})
	case 5:
		c.Node.Memory().Reset()
	case 6:
		c.SetFaults(fault.Faults{
			StallIn: wire.StateConnect + wire.ClientStateID(random.IntN(int(wire.StateResult-wire.StateConnect))),
		})
	case 7:
		c.SetFaults(fault.Faults{LeaveAt: upTo(random, song), DropHeartbeats: random.IntN(2) == 0})
	case 8:
		c.SetFaults(fault.Faults{SkipEvery: 3})
	}
}

func (w *world) wantIdle(s Snapshot) {
	w.Helper()
	sessions := 0
	for _, site := range s.Sites {
		sessions += site.Sessions
	}
	if len(s.Recruits)+len(s.Parties)+sessions > 0 {
		w.Errorf("an idle bridge has the recruits %+v, the parties %+v and %d sessions", s.Recruits, s.Parties,
			sessions)
	}
}
