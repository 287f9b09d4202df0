package cab_test

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/partylinkd/partylinkd/partylink"
	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/partylink/cabtest"
	"github.com/partylinkd/partylinkd/partylink/music"
	"github.com/partylinkd/partylinkd/wire"
)

func onLAN(t *testing.T, test func(*testing.T, *cabtest.LAN), options ...cabtest.Option) {
	synctest.Test(t, func(t *testing.T) { test(t, cabtest.NewLAN(t, options...)) })
}

// expert is a program's own player: always on Expert, and always at one score.
type expert wire.Achievement

func (expert) Seat(wire.Seat) wire.Seat {
	return wire.Seat{Name: "ＯＷＮ", Difficulty: wire.DifficultyExpert}
}

func (e expert) Play(m cab.Moment) wire.Score {
	return wire.Score{Achievement: wire.Achievement(m.Progress * float64(e)), Combo: 1}
}

func TestABotFollowsItsPartner(t *testing.T) {
	const length = 90 * time.Second
	leader := cab.Config{Players: []cab.Player{expert(700_000)}, SongLength: length}
	for name, configs := range map[string][2]cab.Config{"as guest": {leader, {}}, "as host": {{}, leader}} {
		t.Run(name, func(t *testing.T) {
			onLAN(t, func(t *testing.T, lan *cabtest.LAN) {
				host, guest := lan.Host(configs[0]), lan.Join(configs[1])
				host.AwaitState(wire.StatePlay)
				start := time.Now()
				host.AwaitState(wire.StateNews)
				if late := time.Since(start) - partylink.LeadIn - length; late < 0 || late > 3*wire.ReportInterval {
					t.Errorf("the song ended %v late", late)
				}
				for _, player := range guest.AwaitResult().Players {
					if player.Difficulty != wire.DifficultyExpert || player.Achievement < 680_000 ||
						player.Achievement > 700_000 {
						t.Errorf("got %+v", player)
					}
				}
			})
		})
	}
}

func TestTwoFollowersStopAfterFiveMinutes(t *testing.T) {
	onLAN(t, func(t *testing.T, lan *cabtest.LAN) {
		host, _ := lan.Pair(0)
		host.AwaitState(wire.StatePlay)
		start, result := time.Now(), host.AwaitResult()
		if took := time.Since(start).Round(10 * time.Second); took != cab.FollowLimit ||
			result.Players[1].Achievement < 980_000 {
			t.Errorf("after %v: %+v", took, result)
		}
	})
}

func TestSkillShows(t *testing.T) {
	onLAN(t, func(t *testing.T, lan *cabtest.LAN) {
		lan.Host(cab.Config{SongLength: 2 * time.Minute,
			Players: []cab.Player{cab.Bot{Name: "Ace", Skill: 1}, cab.Bot{Name: "で☆", Skill: 0.1}}})
		players := lan.Join(cab.Config{}).AwaitResult().Players
		want := cab.PlayerResult{Name: "Ace", Rank: 1, Achievement: wire.MaxAchievement,
			FullCombo: wire.FullComboAPPlus}
		if diff := cmp.Diff(want, players[0]); diff != "" {
			t.Error(diff)
		}
		if weak := players[1]; len(players) != 3 || weak.Rank != 3 || weak.Misses < 20 ||
			weak.FullCombo != wire.FullComboNone {
			t.Errorf("got %+v", players)
		}
	})
}

func TestSongAfterSongAndThenOut(t *testing.T) {
	onLAN(t, func(t *testing.T, lan *cabtest.LAN) {
		host, guest := lan.Host(cab.Config{SongLength: time.Second, Songs: 3}), lan.Join(cab.Config{})
		if err := host.AwaitExit(); err != nil || host.Status().Songs != 3 {
			t.Errorf("got %v after %d songs", err, host.Status().Songs)
		}
		for range 3 {
			if diff := cmp.Diff(host.AwaitResult(), guest.AwaitResult()); diff != "" {
				t.Error(diff)
			}
		}
	})
}

func TestAGuestLeavesPeopleTheFirstSeconds(t *testing.T) {
	onLAN(t, func(t *testing.T, lan *cabtest.LAN) {
		host := lan.Host(cab.Config{SongLength: time.Minute})
		patient := lan.Join(cab.Config{JoinAfter: cab.DefaultJoinAfter})
		host.AwaitState(wire.StateJoined)
		time.Sleep(4 * time.Second)
		person := lan.Join(cab.Config{Songs: 1}) // listens for 4 s, and takes the seat after 8
		person.AwaitResult()

		host.AwaitState(wire.StateJoined)
		start := time.Now()
		if patient.AwaitState(wire.StateConnect); time.Since(start) != cab.DefaultJoinAfter {
			t.Errorf("it joined after %v", time.Since(start))
		}
	})
}

func TestAGuestIsChoosy(t *testing.T) {
	for name, test := range map[string]struct {
		guest cab.Config
		joins bool
	}{
		"partner in another case and width": {cab.Config{Partner: "alice"}, true},
		"partner in the second seat":        {cab.Config{Partner: "ＢＯＢ"}, true},
		"another partner":                   {cab.Config{Partner: "ALI"}, false},
		"that song":                         {cab.Config{Music: cabtest.Music}, true},
		"another song":                      {cab.Config{Music: 1}, false},
		"another version":                   {cab.Config{Versions: wire.Versions{ROM: 1, Data: 1}}, false},
	} {
		onLAN(t, func(t *testing.T, lan *cabtest.LAN) {
			lan.Host(cab.Config{SongLength: time.Second,
				Players: []cab.Player{cab.Bot{Name: "ALICE"}, cab.Bot{Name: "bob"}}})
			guest := lan.Join(test.guest)
			time.Sleep(time.Minute)
			if got := guest.Status(); (got.Songs > 0) != test.joins || got.Aborted > 0 {
				t.Errorf("%s: %d songs, %d aborted", name, got.Songs, got.Aborted)
			}
		})
	}
}

// The host of a recruit whose end was lost may be playing, and a connection
// would end its party.
func TestAStaleRecruitIsNotDialed(t *testing.T) {
	onLAN(t, func(t *testing.T, lan *cabtest.LAN) {
		host, guest := lan.Node(), lan.Join(cab.Config{JoinAfter: cab.DefaultJoinAfter})
		guest.AwaitState(wire.StateWait)
		recruit := wire.RecruitInfo{Mecha: wire.MechaInfo{Addr: host.Addr()}}
		host.Port(wire.PartyPort).Broadcast(&wire.StartRecruit{RecruitInfo: recruit})
		time.Sleep(30 * time.Second)
		if got := guest.Snapshot(); len(got.Recruits) != 1 || got.Aborted > 0 {
			t.Errorf("got %+v", got)
		}
	})
}

func TestAnIdleCabAnswersNoRecruit(t *testing.T) {
	onLAN(t, func(t *testing.T, lan *cabtest.LAN) {
		idle := lan.Node().Cab(cab.Config{})
		idle.AwaitState(wire.StateWait)
		s := lan.Node().Connect(idle.Node.Addr(), wire.PartyPort)
		s.Send(&wire.RequestJoin{})
		if got := cabtest.Expect[*wire.JoinResult](s).Result; got != wire.JoinNoRecruit {
			t.Errorf("got %v", got)
		}
	})
}

func TestStoppingSaysGoodbye(t *testing.T) {
	onLAN(t, func(t *testing.T, lan *cabtest.LAN) {
		host, guest := lan.Pair(time.Minute)
		guest.AwaitState(wire.StatePlay)
		host.Stop()
		if _, kicked := errors.AsType[*partylink.KickedError](guest.AwaitAbort()); !kicked ||
			host.AwaitAbort() != cab.ErrStopped {
			t.Errorf("got %+v and %+v", guest.Status().Last.Err, host.Status().Last.Err)
		}

		host = lan.Host(cab.Config{})
		heard := lan.Node().Port(wire.PartyPort)
		cabtest.Expect[*wire.StartRecruit](heard)
		host.Stop()
		cabtest.Expect[*wire.FinishRecruit](heard)
	})
}

func TestConfigErrors(t *testing.T) {
	bots := func(bots ...cab.Player) cab.Config { return cab.Config{Role: cab.Join, Players: bots} }
	for want, config := range map[string]cab.Config{
		"join, host, idle":           {},
		cab.ErrMusicRequired.Error(): {Role: cab.Host},
		"music=3":                    {Role: "HOST", Music: 3, Catalog: music.Catalog{1: ""}},
		"music=2":                    {Role: cab.Host, Music: 2, Catalog: music.Catalog{1: ""}},
		"out of reach":               bots(cab.Bot{Target: cab.Target{Achievement: -1}}),
		"plays no songs":             {Role: cab.Idle, Songs: 1},
		"0 to 15m":                   {Role: cab.Join, SongLength: partylink.MaxSongLength + 1},
		"only Party":                 {Role: cab.Join, Relayed: true, StandIn: true},
		"host, child":                {Role: cab.Join, Setting: "parent"},
		"two seats":                  bots(cab.Bot{}, cab.Bot{}, cab.Bot{}),
		"at most 8":                  bots(cab.Bot{Name: "NINECHARS"}),
		"printable":                  bots(cab.Bot{Name: "\x1b[2J"}),
		"at most 1":                  bots(cab.Bot{Skill: 90}),
		"must be 0 to 99999":         bots(cab.Bot{Rating: -1}),
	} {
		config.Framing = wire.Plain()
		if _, err := cab.New(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want %q", err, want)
		}
	}
	if _, err := cab.New(cab.Config{Role: cab.Idle}); err != wire.ErrNoFraming {
		t.Errorf("with no framing: %v", err)
	}
}
