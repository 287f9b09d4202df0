package cabtest_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/partylinkd/partylinkd/partylink"
	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/partylink/cabtest"
	"github.com/partylinkd/partylinkd/partylink/fault"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

var seeds = flag.Uint64("seeds", 300, "how many random schedules of faults to run")

// TestRandomFaults throws a random schedule of faults at a few cabs, and then
// lets the LAN recover. Synctest fails the test if a goroutine is left behind.
func TestRandomFaults(t *testing.T) {
	var finished, aborted int
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				for _, outcome := range runSchedule(t, seed) {
					if outcome.Err == nil {
						finished++
					} else {
						aborted++
					}
				}
			})
		})
	}
	t.Logf("%d outcomes were results, and %d were not", finished, aborted)
}

func runSchedule(t *testing.T, seed uint64) (all []cab.Outcome) {
	dice := rand.New(rand.NewPCG(seed, 0))
	lan := cabtest.NewLAN(t, cabtest.WithSeed(seed), cabtest.FailOnViolation())
	var cabs []*cabtest.Cab
	for i, n := 0, 2+dice.IntN(3); i < n; i++ {
		// Each host has a song of its own, which tells its results from the other's.
		config := cab.Config{SongLength: time.Duration(1+dice.IntN(12)) * time.Second}
		if i == 0 || i == 3 {
			config.Music = int32(100 + i)
			cabs = append(cabs, lan.Host(config))
			continue
		}
		config.SongLength *= time.Duration(dice.IntN(2))
		cabs = append(cabs, lan.Join(config))
	}

	for range 1 + dice.IntN(8) {
		time.Sleep(time.Duration(dice.Int64N(int64(6 * time.Second))))
		addFault(dice, lan, cabs[dice.IntN(len(cabs))])
	}
	time.Sleep(time.Duration(dice.Int64N(int64(15 * time.Second))))
	lan.Memory().Heal()
	lan.Memory().SetFaults(memlan.Faults{})
	for _, c := range cabs {
		c.SetFaults(fault.Faults{})
	}

	// Whatever was under way must end by itself, with nothing left hanging.
	for _, c := range cabs {
		before := c.Status()
		if _, hasPartner := before.Party.Partner(); !hasPartner {
			continue
		}
		for waited := time.Duration(0); ; waited += time.Second {
			now := c.Status()
			if _, hasPartner := now.Party.Partner(); !hasPartner ||
				now.Songs+now.Aborted > before.Songs+before.Aborted {
				break
			}
			if waited > partylink.MaxSongLength+2*time.Minute {
				t.Fatalf("%s hangs in %v", c.Name, now.Party.State)
			}
			time.Sleep(time.Second)
		}
	}
	// And the LAN must be able to play again.
	for before, waited := totalSongs(cabs), 0; totalSongs(cabs) < before+2; waited++ {
		if time.Sleep(time.Second); waited > 20*60 {
			t.Fatal("no song was finished after the faults ended")
		}
	}
	for _, c := range cabs {
		c.Stop()
	}
	return checkOutcomes(t, cabs)
}

func totalSongs(cabs []*cabtest.Cab) (songs int) {
	for _, c := range cabs {
		songs += c.Status().Songs
	}
	return songs
}

func addFault(dice *rand.Rand, lan *cabtest.LAN, target *cabtest.Cab) {
	sometimes := func(most float64) float64 { return float64(dice.IntN(2)) * dice.Float64() * most }
	upTo := func(most time.Duration) time.Duration { return time.Duration(sometimes(float64(most))) }
	switch dice.IntN(12) {
	case 0, 1, 2:
		lan.Memory().SetFaults(memlan.Faults{
			Delay: upTo(400 * time.Millisecond), Jitter: upTo(200 * time.Millisecond), Loss: sometimes(0.4),
			Duplicate: sometimes(0.5),
			Reorder:   sometimes(0.5), Split: sometimes(1), Join: sometimes(1), Reset: sometimes(0.02),
		})
	case 3:
		lan.Memory().Partition(target.Node.Memory())
	case 4:
		lan.Memory().Heal()
	case 5:
		target.Node.Memory().Reset()
	case 6:
		target.Leave()
	case 7, 8:
		target.SetFaults(fault.Faults{StallIn: wire.StateConnect +
			wire.ClientStateID(dice.IntN(int(wire.StateResult-wire.StateWait)))})
	case 9:
		target.SetFaults(fault.Faults{SkipEvery: 1 + dice.IntN(5), LeaveAt: upTo(5 * time.Second)})
	case 10:
		target.SetFaults(fault.Faults{DropHeartbeats: true})
	case 11:
		wrong := dice.IntN(3)
		target.SetFaults(fault.Faults{WrongVersion: wrong == 0, WrongGroup: wrong == 1, WrongMusic: wrong == 2})
	}
}

// checkOutcomes requires that every party ended in Result or with a reason, and
// that the cabs which finished one agree on it.
func checkOutcomes(t *testing.T, cabs []*cabtest.Cab) (all []cab.Outcome) {
	// A host numbers its rounds across songs, so the last number names a party.
	type partyID struct{ music, lastPacket int32 }
	results := make(map[partyID]cab.Result)
	for _, c := range cabs {
		status := c.Status()
		if status.Party.State != wire.StateWait {
			t.Errorf("%s ended in %v", c.Name, status.Party.State)
		}
		for range status.Songs + status.Aborted {
			outcome := c.AwaitOutcome()
			all = append(all, outcome)
			party := &outcome.Party
			if outcome.Err != nil {
				if outcome.Err.Error() == "" || party.State == wire.StateResult {
					t.Errorf("%s gave up in %v with the reason %q", c.Name, party.State, outcome.Err)
				}
				continue
			}
			if party.State != wire.StateResult || party.Scores.CalcStatus != wire.CalcFinal {
				t.Errorf("%s finished in %v with %+v", c.Name, party.State, party.Scores)
			}
			id := partyID{music: party.Music}
			for _, link := range party.Scores.History {
				id.lastPacket = max(id.lastPacket, link.Packet)
			}
			if other, ok := results[id]; ok {
				if diff := cmp.Diff(other, cab.ResultOf(party)); diff != "" {
					t.Errorf("%s disagrees with its partner:\n%s", c.Name, diff)
				}
			}
			results[id] = cab.ResultOf(party)
		}
	}
	return all
}
