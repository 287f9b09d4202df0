package bridge

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/internal/bridge/translate"
	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/partylink/cabtest"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/diag"
)

// startSites starts one linked site for each of configs. The first is the centre.
func (w *world) startSites(configs ...Config) (sites []*arcade) {
	for _, config := range configs {
		sites = append(sites, w.arcade(config))
	}
	time.Sleep(settle)
	return sites
}

// newPersonConfig returns the config of a cab at which a person plays one song.
func newPersonConfig(role cab.Role, name string, music int32) cab.Config {
	return cab.Config{
		Role: role, Music: music, Songs: 1, SongLength: song,
		Players: []cab.Player{&steady{name: name, score: 990_000}},
	}
}

// startHost starts a cab at a, and returns as soon as a's bridge has its recruit.
func (a *arcade) startHost(config cab.Config) *cabtest.Cab {
	countLocal := func() int {
		return len(slices.DeleteFunc(a.Snapshot().Recruits, func(r Recruit) bool { return !r.Host.IsValid() }))
	}
	previousCount := countLocal()
	host := a.Node().Cab(config)
	for deadline := time.Now().Add(time.Minute); countLocal() == previousCount; time.Sleep(oneWay) {
		if time.Now().After(deadline) {
			a.world.Fatal("the cab did not recruit")
		}
	}
	return host
}

// findRecruit returns b's first recruit that satisfies matches.
func (w *world) findRecruit(b *Bridge, matches func(Recruit) bool) Recruit {
	w.Helper()
	recruits := b.Snapshot().Recruits
	index := slices.IndexFunc(recruits, matches)
	if index < 0 {
		w.Fatalf("no matching recruit in %+v", recruits)
	}
	return recruits[index]
}

func (w *world) selectSong(b *Bridge, music int32, lanName string) error {
	w.Helper()
	return b.SelectRecruit(w.findRecruit(b, func(r Recruit) bool { return r.Music == music }).ID, lanName)
}

func (w *world) requireNoError(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) expectKind(err error, expected diag.Kind) {
	w.Helper()
	d, ok := errors.AsType[*diag.Diagnostic](err)
	if !ok || d.Kind != expected {
		w.Errorf("error is %v, expected kind %s", err, string(expected))
	}
}

// expectHost waits for guest's result, and checks who hosted.
func (w *world) expectHost(guest *cabtest.Cab, expected string) {
	w.Helper()
	if actual := guest.AwaitResult().Players[0].Name; actual != expected {
		w.Errorf("the host was %s, expected %s", actual, expected)
	}
}

// Without a selection B1, who joins first, gets FRED's older recruit.
func TestSelectionPairsPlannedRound(t *testing.T) {
	inWorld(t, func(w *world) {
		sites := w.startSites(Config{}, Config{}, Config{}, Config{})
		a, b := sites[0], sites[1]
		sites[2].startHost(newPersonConfig(cab.Host, "FRED", cabtest.Music))
		time.Sleep(time.Second)
		sites[3].startHost(newPersonConfig(cab.Host, "TINA", cabtest.Music))
		time.Sleep(time.Second)
		for site, opponent := range map[*arcade]string{a: "FRED", b: "TINA"} {
			chosen := w.findRecruit(site.Bridge, func(r Recruit) bool { return r.Players[0] == opponent })
			w.requireNoError(site.SelectRecruit(chosen.ID, ""))
		}
		b1 := b.Node().Cab(newPersonConfig(cab.Join, "B1", 0))
		b1.AwaitState(wire.StatePlay)
		a1 := a.Node().Cab(newPersonConfig(cab.Join, "A1", 0))
		w.expectHost(b1, "TINA")
		w.expectHost(a1, "FRED")
	})
}

func TestSelectionLastsUntilRecruitEnds(t *testing.T) {
	twoSites(t, func(w *world, hosts, guests *arcade) {
		list := guests.listing()
		recruit(hosts.Node(), 1)
		port, info := recruit(hosts.Node(), 2)
		w.wantSongs(list, 1)

		selectedAt := time.Now()
		w.requireNoError(w.selectSong(guests.Bridge, 2, ""))
		w.wantSongs(list, 2)
		if delay := list.last.Sub(selectedAt); delay > time.Millisecond {
			w.Errorf("the broadcast came after %v", delay)
		}
		w.requireNoError(guests.SelectRecruit("", ""))
		w.wantSongs(list, 1)

		w.requireNoError(w.selectSong(guests.Bridge, 2, ""))
		for _, step := range []struct{ joinNumber, expectedSong int32 }{{2, 1}, {1, 2}} {
			info.JoinNumber = step.joinNumber
			port.Broadcast(&wire.StartRecruit{RecruitInfo: info})
			w.wantSongs(list, step.expectedSong)
		}
		port.Broadcast(&wire.FinishRecruit{RecruitInfo: info})
		w.wantSongs(list, 1)
	})
}

func TestSelectionReplacesRecruitsOnSpares(t *testing.T) {
	twoSites(t, func(w *world, hosts, guests *arcade) {
		guests.stop()
		guests.start(guests.NodeAt(spareAddr.String() + "/24"))
		time.Sleep(settle)
		list := guests.listing()
		recruit(hosts.Node(), 1)
		recruit(hosts.Node(), 2)
		w.requireNoError(w.selectSong(guests.Bridge, 2, ""))
		w.wantSongs(list, 2)
	})
}

func TestSelectionErrors(t *testing.T) {
	twoSites(t, func(w *world, hosts, guests *arcade) {
		port, info := recruit(hosts.Node(), 1)
		w.expectKind(guests.SelectRecruit("1-1", ""), translate.RecruitNotFound)
		w.expectKind(w.selectSong(guests.Bridge, 1, "eth9"), translate.LANNotFound)
		w.expectKind(w.selectSong(hosts.Bridge, 1, ""), translate.RecruitNotSelectable)
		info.JoinNumber = 2
		port.Broadcast(&wire.StartRecruit{RecruitInfo: info})
		time.Sleep(time.Second)
		w.expectKind(w.selectSong(guests.Bridge, 1, ""), translate.RecruitNotSelectable)
		w.expectKind(w.arcade(Config{Opaque: true}).SelectRecruit("1-1", ""), SelectionUnsupported)
	})
}

func TestSelectionNeverEndsParty(t *testing.T) {
	for _, state := range []wire.ClientStateID{wire.StateRequest, wire.StateJoined, wire.StateReady, wire.StatePlay} {
		t.Run(state.String(), func(t *testing.T) {
			inWorld(t, func(w *world) {
				sites := w.startSites(Config{}, Config{}, Config{})
				m := w.match(sites[0].Node(), sites[1].Node(), cab.Config{}, cab.Config{})
				sites[2].startHost(newPersonConfig(cab.Host, "OTHER", 834))
				time.Sleep(2 * oneWay)
				m.guest.AwaitState(state)
				w.requireNoError(w.selectSong(sites[1].Bridge, 834, ""))
				m.finish()
				w.expectHost(sites[1].Node().Cab(newPersonConfig(cab.Join, "NEXT", 0)), "OTHER")
			})
		})
	}
}

// The player picked the first recruit before the selection replaced it.
func TestJoinRequestReachesReplacedRecruit(t *testing.T) {
	twoSites(t, func(w *world, hosts, guests *arcade) {
		first, second := hosts.Node(), hosts.Node()
		listener := first.Door(wire.PartyPort)
		w.forbidConnections(second)
		recruit(first, 1)
		recruit(second, 2)
		w.requireNoError(w.selectSong(guests.Bridge, 2, ""))
		session := askBridge(guests.Node(), 1)
		listener.Accept().Send(&wire.JoinResult{Result: wire.JoinSuccess})
		w.wantAnswer(session, wire.JoinSuccess)
	})
}

func TestSelectionAppliesToNamedLAN(t *testing.T) {
	inWorld(t, func(w *world) {
		config := Config{Framing: wire.Encrypted(wire.Key{})}
		var lans []*cabtest.LAN
		for _, name := range []string{"hosts", "left", "right"} {
			on := cabtest.NewLAN(w, encrypted)
			lans, config.LANs = append(lans, on), append(config.LANs, FixedLAN(name, on.NodeAt("192.168.172.50/24")))
		}
		b, _ := w.run(config)
		for _, on := range lans {
			w.prove(on, test.Must(bridgeAddr.Prefix(24)))
		}
		time.Sleep(settle)
		left, right := w.listing(lans[1], "192.168.172.200/24"), w.listing(lans[2], "192.168.172.200/24")
		for music := range int32(3) {
			recruit(lans[0].Node(), music+1)
		}
		w.requireNoError(w.selectSong(b, 2, "right"))
		w.wantSongs(left, 1)
		w.wantSongs(right, 2)
		w.requireNoError(w.selectSong(b, 3, ""))
		w.wantSongs(left, 3)
		w.wantSongs(right, 3)
	})
}

func TestSelectionPicksWorldLinkRecruit(t *testing.T) {
	inWorld(t, func(w *world) {
		connect := w.worldLink()
		gateway := Config{Gateway: &Gateway{Name: "hub", Network: connect()}, Music: []int32{cabtest.Music}}
		gateway.Versions = cabtest.NewLAN(w).Codec().Versions
		a := w.startSites(gateway)[0]
		for _, name := range []string{"FRED", "TINA"} {
			config := newPersonConfig(cab.Host, name, cabtest.Music)
			config.Relayed = true
			w.player(connect()).Cab(config)
			time.Sleep(2 * settle)
		}
		chosen := w.findRecruit(a.Bridge, func(r Recruit) bool { return r.Players[0] == "TINA" })
		w.requireNoError(a.SelectRecruit(chosen.ID, ""))
		w.expectHost(a.Node().Cab(newPersonConfig(cab.Join, "A1", 0)), "TINA")
	})
}
