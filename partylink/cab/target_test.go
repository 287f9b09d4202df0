package cab_test

import (
	"slices"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/partylink"
	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/partylink/cabtest"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

// A race collects the merged scores of each cab's first player.
type race struct {
	partylink.Game
	rounds [][2]wire.Score
	last   wire.PartyPlayInfo
}

func (r *race) wrap(g partylink.Game) partylink.Game {
	r.Game = g
	return r
}

func (r *race) Observe(p partylink.Party) {
	if r.Game.Observe(p); p.Scores.History != r.last.History {
		r.rounds = append(r.rounds,
			[2]wire.Score{p.Scores.Members[0].Seats[0].Score, p.Scores.Members[1].Seats[0].Score})
		r.last = p.Scores
	}
}

func TestATargetIsMetAfterARace(t *testing.T) {
	for text, want := range map[string]wire.Achievement{
		"99.5": 995_000, "80": 800_000, "101%": 1_010_000, "+0.2": 1_002_000, "-1": 990_000, "+0": 1_000_000,
		"+5": 1_010_000,
	} {
		for _, length := range []time.Duration{5 * time.Second, 40 * time.Second} {
			onLAN(t, func(t *testing.T, lan *cabtest.LAN) {
				var bot cab.Bot
				if err := bot.Target.UnmarshalText([]byte(text)); err != nil {
					t.Fatal(err)
				}
				var r race
				host := lan.Host(cab.Config{SongLength: length, Songs: 1, Players: []cab.Player{person{}},
					WrapGame: r.wrap})
				got := lan.Join(playing(0, bot)).AwaitResult().Players[1].Achievement
				host.AwaitExit()

				leads, falls := make(map[bool]int), 0
				for i, round := range r.rounds[1:] {
					if round[0].Achievement != round[1].Achievement {
						leads[round[1].Achievement > round[0].Achievement]++
					}
					if round[1].Achievement < r.rounds[i][1].Achievement {
						falls++
					}
				}
				// Five seconds leave no time to lead on the way to a far lower score.
				raced := len(leads) == 2 || text == "80" && length == 5*time.Second
				if got != want || !raced || falls > 0 {
					t.Errorf("%s in %v: ended at %v, want %v; led %v, fell %d times", text, length, got, want, leads,
						falls)
				}
			})
		}
	}
}

func TestAMarginHoldsBesideAWeakPartner(t *testing.T) {
	for _, partner := range []expert{5_000, 400_000, 2_020_000} {
		onLAN(t, func(t *testing.T, lan *cabtest.LAN) {
			lan.Host(playing(10*time.Second, partner))
			bot := cab.Bot{Target: cab.Target{Achievement: -10_000, Relative: true}}
			got := lan.Join(playing(0, bot)).AwaitResult().Players[1].Achievement
			if want := max(wire.Achievement(partner)-10_000, 0); got != want {
				t.Errorf("ended at %v; want %v", got, want)
			}
		})
	}
}

func TestAScoreNeverFallsBesideAWeakPartner(t *testing.T) {
	for _, partner := range []expert{300_000, 500_000, 700_000} {
		for seed, margin := range []wire.Achievement{0, -10_000, -10_000, -50_000, -200_000} {
			onLAN(t, func(t *testing.T, lan *cabtest.LAN) {
				var r race
				host := lan.Host(cab.Config{
					SongLength: 100 * time.Second, Songs: 1, Players: []cab.Player{partner}, WrapGame: r.wrap,
				})
				target := cab.Target{Achievement: margin, Relative: true}
				lan.Join(playing(0, cab.Bot{Seed: uint64(seed), Target: target}))
				host.AwaitExit()
				led := slices.ContainsFunc(r.rounds, func(s [2]wire.Score) bool {
					return s[1].Achievement > s[0].Achievement
				})
				rose := slices.IsSortedFunc(r.rounds, func(a, b [2]wire.Score) int {
					return int(a[1].Achievement - b[1].Achievement)
				})
				if !led || !rose {
					t.Errorf("beside %d with a margin of %d: led %v, only rose %v", partner, margin, led, rose)
				}
			})
		}
	}
}

func TestAMarginIsExactOverASlowPath(t *testing.T) {
	onLAN(t, func(t *testing.T, lan *cabtest.LAN) {
		lan.Host(playing(5*time.Second, person{}))
		guest := lan.Join(playing(0, cab.Bot{Target: cab.Target{Achievement: 1, Relative: true}}))
		guest.Node.Memory().SetFaults(memlan.Faults{Delay: 300 * time.Millisecond})
		if players := guest.AwaitResult().Players; players[1].Achievement != players[0].Achievement+1 {
			t.Errorf("got %+v", players)
		}
	})
}

func TestBadTargets(t *testing.T) {
	for _, text := range []string{"", "0", "101.0001", "+102", "99,5", "1e2", "NaN", "99.12345", "--1"} {
		if err := new(cab.Target).UnmarshalText([]byte(text)); err == nil {
			t.Errorf("%q is accepted", text)
		}
	}
}

func TestReMasterNeedsAPartnerWhoHasIt(t *testing.T) {
	const basic, master, reMaster = wire.DifficultyBasic, wire.DifficultyMaster, wire.DifficultyReMaster
	for _, test := range []struct{ asked, partner, want wire.Difficulty }{
		{basic, reMaster, basic}, {master, basic, master}, {reMaster, master, master}, {reMaster, reMaster, reMaster},
	} {
		got := cab.Bot{Difficulty: &test.asked}.Seat(wire.Seat{Entry: true, Difficulty: test.partner}).Difficulty
		if got != test.want {
			t.Errorf("%+v: got %v", test, got)
		}
	}
}
