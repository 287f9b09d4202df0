package bridge

import (
	"fmt"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/internal/bridge/translate"
	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/partylink/cabtest"
	"github.com/partylinkd/partylinkd/wire"
)

// twoSites runs a test once two arcades are linked.
func twoSites(t *testing.T, test func(w *world, hosts, guests *arcade)) {
	t.Helper()
	inWorld(t, func(w *world) {
		hosts, guests := w.arcade(Config{}), w.arcade(Config{})
		time.Sleep(settle)
		test(w, hosts, guests)
	})
}

func TestARecruitCrossesAtOnce(t *testing.T) {
	twoSites(t, func(w *world, hosts, guests *arcade) {
		list, own, sent := guests.listing(), hosts.listing(), time.Now()
		recruit(hosts.Node(), 7)
		w.wantSongs(list, 7)
		if delay := list.last.Sub(sent); delay > oneWay+time.Millisecond {
			w.Errorf("it took %v on a path of %v", delay, oneWay)
		}
		if _, ok := list.entries[bridgeAddr]; !ok || own.count() != 1 {
			w.Errorf("want it at the bridge's address and not back home, got %v and %d datagrams", list.entries,
				own.count())
		}
	})
}

func TestARecruitIsWithdrawn(t *testing.T) {
	for name, end := range map[string]func(hosts, guests *arcade, finish func()){
		"when it ends": func(_, _ *arcade, finish func()) { finish() },
		"when it expires": func(*arcade, *arcade, func()) {
			time.Sleep(translate.Lifetime + time.Second)
		},
		"when its link goes":            func(hosts, _ *arcade, _ func()) { hosts.cutOff(4 * time.Second) },
		"when the far bridge stops":     func(hosts, _ *arcade, _ func()) { hosts.stop() },
		"when the near bridge stops":    func(_, guests *arcade, _ func()) { guests.stop() },
		"when the far bridge is killed": func(hosts, _ *arcade, _ func()) { hosts.kill(); time.Sleep(4 * time.Second) },
		"when it ends while the near bridge is dead": func(_, guests *arcade, finish func()) {
			guests.kill()
			finish()
			guests.start()
			time.Sleep(settle)
		},
	} {
		t.Run(name, func(t *testing.T) {
			twoSites(t, func(w *world, hosts, guests *arcade) {
				list := guests.listing()
				port, info := recruit(hosts.Node(), 7)
				w.wantSongs(list, 7)
				end(hosts, guests, func() { port.Broadcast(&wire.FinishRecruit{RecruitInfo: info}) })
				w.wantSongs(list)
			})
		})
	}
}

func TestPlayAfterARestart(t *testing.T) {
	for victim := range 2 {
		twoSites(t, func(w *world, a, b *arcade) {
			m := w.match(a.cabMachine(), b.cabMachine(), cab.Config{SongLength: time.Minute}, cab.Config{})
			m.guest.AwaitState(wire.StatePlay)
			killed := []*arcade{a, b}[victim]
			killed.kill()
			killed.start()
			for _, c := range []*cabtest.Cab{m.host, m.guest} {
				c.AwaitAbort()
			}
			m.host.Stop()
			m.guest.Stop()
			w.playBothWays(a.cabMachine(), b.cabMachine(), cab.Config{})
		})
	}
}

func TestEachAddressShowsOneRecruit(t *testing.T) {
	twoSites(t, func(w *world, hosts, guests *arcade) {
		guests.stop()
		guests.start(guests.NodeAt(spareAddr.String() + "/24"))
		time.Sleep(settle)
		list := guests.listing()
		first, firstInfo := recruit(hosts.Node(), 1)
		second, secondInfo := recruit(hosts.Node(), 2)
		recruit(hosts.Node(), 3)
		recruit(hosts.Node(), 4)
		w.wantSongs(list, 1, 2)

		first.Broadcast(&wire.FinishRecruit{RecruitInfo: firstInfo})
		w.wantSongs(list, 2, 3)
		secondInfo.JoinNumber = 2 // it has filled up at its own site
		second.Broadcast(&wire.StartRecruit{RecruitInfo: secondInfo})
		w.wantSongs(list, 3, 4)
	})
}

// A player sees only the first recruit on the cab's list.
func TestFarRecruitsMakeWayForALocalOne(t *testing.T) {
	twoSites(t, func(w *world, hosts, guests *arcade) {
		list := guests.listing()
		far, farInfo := recruit(hosts.Node(), 1)
		w.wantSongs(list, 1)
		local, localInfo := recruit(guests.Node(), 2)
		w.wantSongs(list, 2)
		far.Broadcast(&wire.StartRecruit{RecruitInfo: farInfo})
		w.wantSongs(list, 2)
		local.Broadcast(&wire.FinishRecruit{RecruitInfo: localInfo})
		w.wantSongs(list, 1)
	})
}

func TestAFullRecruitStaysOnlyWhereItsGuestIs(t *testing.T) {
	twoSites(t, func(w *world, hosts, guests *arcade) {
		others := w.arcade(Config{})
		time.Sleep(settle)
		joined, elsewhere, door := guests.listing(), others.listing(), hosts.cabMachine().Door(wire.PartyPort)
		port, info := recruit(hosts.cabMachine(), 7)
		askBridge(guests.cabMachine(), 7)
		door.Accept().Send(&wire.JoinResult{Result: wire.JoinSuccess})
		for _, members := range []int32{2, 1} {
			info.JoinNumber = members
			port.Broadcast(&wire.StartRecruit{RecruitInfo: info})
			w.wantSongs(joined, 7)
			w.wantSongs(elsewhere, []int32{7}[members-1:]...)
		}
	})
}

func TestNoLoopWithTwoBridgesOnEachLAN(t *testing.T) {
	inWorld(t, func(w *world) {
		a, b := w.arcade(Config{}), w.arcade(Config{})
		w.linkedBridge(a.LAN, "192.168.172.60/24", Config{})
		w.linkedBridge(b.LAN, "192.168.172.40/24", Config{})
		home, away := a.listing(), b.listing()
		host := a.cabMachine().Cab(cab.Config{Role: cab.Host})
		time.Sleep(time.Minute)
		w.wantSongs(home, cabtest.Music)
		w.wantSongs(away, cabtest.Music)
		host.Stop()
		w.wantSongs(home)
		w.wantSongs(away)
		before := home.count() + away.count()
		time.Sleep(time.Minute)
		if after := home.count() + away.count(); before > 40 || after != before {
			w.Errorf("%d datagrams for a minute's recruiting, and %d more after it", before, after-before)
		}
		w.playBothWays(a.cabMachine(), b.cabMachine(), cab.Config{})
	})
}

// A bridge that starts late first hears of its own LAN's recruit from the far side.
func TestALateBridgeYieldsToTheHost(t *testing.T) {
	twoSites(t, func(w *world, a, _ *arcade) {
		home := a.listing()
		port, info := recruit(a.NodeAt("192.168.172.99/24"), 7)
		w.linkedBridge(a.LAN, "192.168.172.40/24", Config{})
		for range 4 {
			time.Sleep(settle)
			port.Broadcast(&wire.StartRecruit{RecruitInfo: info})
		}
		w.wantSongs(home, 7)
	})
}

func TestTheLimitOnRecruits(t *testing.T) {
	twoSites(t, func(w *world, hosts, guests *arcade) {
		for i := range translate.MaxRecruits + 1 {
			if dropped := hosts.Snapshot().Drops; len(dropped) > 0 {
				w.Fatalf("after %d recruits: %v", i, dropped)
			}
			from := hosts.NodeAt(fmt.Sprintf("192.168.172.%d/24", 100+i))
			from.Port(wire.PartyPort).Broadcast(&wire.StartRecruit{RecruitInfo: recruitAt(from.Addr(), int32(i))})
			time.Sleep(5 * oneWay)
		}
		if n, dropped := len(guests.Snapshot().Recruits), hosts.Snapshot().Drops; n != translate.MaxRecruits ||
			dropped["source_recruit_limit"] != 1 {
			w.Errorf("%d recruits crossed, and the drops are %v", n, dropped)
		}
	})
}

func TestAFloodOfRecruitsIsPaced(t *testing.T) {
	twoSites(t, func(w *world, hosts, guests *arcade) {
		list := guests.listing()
		port, info := recruit(hosts.Node(), 7)
		for range 1000 {
			port.Broadcast(&wire.StartRecruit{RecruitInfo: info})
			time.Sleep(time.Millisecond)
		}
		if n := list.count(); n > 45 {
			w.Errorf("%d datagrams in a second, of which a cabinet reads 60", n)
		}
	})
}
