package cab_test

import (
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/partylink"
	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/partylink/cabtest"
	"github.com/partylinkd/partylinkd/partylink/fault"
	"github.com/partylinkd/partylinkd/wire"
)

// A person hits one note in each report, and may skip the track.
type person struct {
	id     wire.UserID
	skipAt time.Duration
}

func (p person) Seat(wire.Seat) wire.Seat {
	return wire.Seat{Name: "ＰＥＲＳＯＮ", UserID: p.id, Difficulty: wire.DifficultyMaster}
}

func (p person) Play(m cab.Moment) wire.Score {
	if p.skipAt > 0 && m.Clock >= p.skipAt {
		return wire.Score{Achievement: m.Previous.Achievement, GameOver: true}
	}
	return wire.Score{Achievement: wire.Achievement(m.Progress * 1_000_000), Combo: 1}
}

func playing(length time.Duration, players ...cab.Player) cab.Config {
	return cab.Config{SongLength: length, Players: players}
}

var perfect = cab.Bot{Skill: 1}

func TestItSkipsOnlyWhenAllPartnersHave(t *testing.T) {
	skipper := person{skipAt: 2 * time.Second}
	for name, test := range map[string]struct {
		partner, ours cab.Config
		skips         bool
	}{
		"following":       {playing(10*time.Second, skipper), playing(0, perfect, perfect), true},
		"its own length":  {playing(10*time.Second, skipper), playing(time.Minute, perfect), true},
		"one seat of two": {playing(10*time.Second, skipper, person{}), playing(0, perfect), false},
		"both seats skip": {playing(10*time.Second, skipper, skipper), playing(0, perfect), true},
	} {
		onLAN(t, func(t *testing.T, lan *cabtest.LAN) {
			lan.Host(test.partner)
			players := lan.Join(test.ours).AwaitResult().Players
			for _, ours := range players[len(test.partner.Players):] {
				if ours.Skipped != test.skips || ours.Skipped && ours.FullCombo != wire.FullComboNone {
					t.Errorf("%s: got %+v", name, players)
				}
			}
		})
	}
}

func TestItPlaysNoMoreNotesThanItsPartner(t *testing.T) {
	const length, notes = 15 * time.Second, 60
	for name, test := range map[string]struct {
		ours      cab.Config
		skipEvery int
		want      int32
	}{
		"a bot": {playing(0, perfect), 0, 2 * notes},
		"on an easier chart": {playing(0, cab.Bot{Skill: 1, Difficulty: new(wire.DifficultyAdvanced)}), 0,
			notes + notes/4},
		"with a target":            {playing(0, cab.Bot{Target: cab.Target{Achievement: 1_005_000}}), 0, 2 * notes},
		"two bots":                 {playing(0, perfect, perfect), 0, 3 * notes},
		"beside late reports":      {playing(0, perfect), 3, 2 * notes},
		"a longer song of its own": {playing(time.Minute, perfect), 0, 2 * notes},
	} {
		onLAN(t, func(t *testing.T, lan *cabtest.LAN) {
			lan.Host(playing(length, person{id: 10420007})).SetFaults(fault.Faults{SkipEvery: test.skipEvery})
			result := lan.Join(test.ours).AwaitResult()
			if result.MaxChain != test.want || result.Players[1].FullCombo == wire.FullComboNone {
				t.Errorf("%s: got %+v; want a chain of %d and a full combo", name, result, test.want)
			}
		})
	}
}

// A fixedCombo reports that many notes each time, whatever it is told.
type fixedCombo int32

func (fixedCombo) Seat(wire.Seat) wire.Seat { return wire.Seat{Difficulty: wire.DifficultyMaster} }

func (n fixedCombo) Play(cab.Moment) wire.Score { return wire.Score{Combo: int32(n)} }

func TestAProgramsOwnNotesAreCutOnlyBesideAnAccount(t *testing.T) {
	for id, cut := range map[wire.UserID]bool{10420007: true, wire.GuestUserID: false} {
		onLAN(t, func(t *testing.T, lan *cabtest.LAN) {
			const notes = 20
			lan.Host(playing(notes*wire.ReportInterval, person{id: id}))
			if chain := lan.Join(playing(0, fixedCombo(10))).AwaitResult().MaxChain; cut != (chain <= 2*notes) {
				t.Errorf("beside %v the chain is %d", id, chain)
			}
		})
	}
}

// The partner's song is long over while the bot plays on.
func TestItMissesNoNoteThatTheChartLacks(t *testing.T) {
	onLAN(t, func(t *testing.T, lan *cabtest.LAN) {
		const notes = 8
		lan.Host(playing(notes*wire.ReportInterval, person{id: 10420007}))
		ours := lan.Join(playing(3*time.Minute, cab.Bot{Skill: 0.01})).AwaitResult().Players[1]
		if ours.Misses > notes {
			t.Errorf("got %+v", ours)
		}
	})
}

func TestItClaimsNoFullComboForPartOfASong(t *testing.T) {
	for _, length := range []time.Duration{0, time.Second} {
		onLAN(t, func(t *testing.T, lan *cabtest.LAN) {
			lan.Host(playing(cab.FollowLimit+time.Minute, person{id: 10420007}))
			ours := lan.Join(playing(length, perfect)).AwaitResult().Players[1]
			if ours.FullCombo != wire.FullComboNone {
				t.Errorf("with a length of %v: got %+v", length, ours)
			}
		})
	}
}

// A guest whose timer runs out joins with a difficulty that the song may lack.
func TestAHostFollowsALateDifficultyBeforeTheSongLoads(t *testing.T) {
	onLAN(t, func(t *testing.T, lan *cabtest.LAN) {
		loading := make(chan partylink.Party, 1)
		watch := func(g partylink.Game) partylink.Game { return loadWatcher{g, loading} }
		host, guest := lan.Host(cab.Config{WrapGame: watch}), lan.Node()
		host.AwaitState(wire.StateFinishSetting)
		mecha := wire.MechaInfo{Joined: true, Addr: guest.Addr(), Music: cabtest.Music}
		mecha.Seats[0] = wire.Seat{Entry: true, Difficulty: wire.DifficultyReMaster}
		s := guest.Connect(host.Node.Addr(), wire.PartyPort)
		s.Send(&wire.RequestJoin{Mecha: mecha}, &wire.ClientState{State: wire.StateFinishSetting})
		host.AwaitState(wire.StateBeginPlay)
		cabtest.Expect[*wire.StartClientState](s)

		mecha.Seats[0].Difficulty = wire.DifficultyMaster
		s.Send(&wire.UpdateMechaInfo{Mecha: mecha}, &wire.ClientState{State: wire.StateBeginPlay})
		cabtest.Expect[*wire.StartClientState](s)
		if got := (<-loading).Members[0].Seats[0].Difficulty; got != wire.DifficultyMaster {
			t.Errorf("the song was loaded with the host on %v", got)
		}
	})
}

// loadWatcher passes on the party as it stands when the song is loaded.
type loadWatcher struct {
	partylink.Game
	loading chan<- partylink.Party
}

func (w loadWatcher) Observe(p partylink.Party) {
	if w.Game.Observe(p); p.State == wire.StateAllBeginPlay && len(w.loading) == 0 {
		w.loading <- p
	}
}
