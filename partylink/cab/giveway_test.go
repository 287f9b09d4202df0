package cab_test

import (
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/partylink"
	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/partylink/cabtest"
	"github.com/partylinkd/partylinkd/wire"
)

// listedSongs returns the songs in a cab's list, in the order that a player sees.
func listedSongs(c *cabtest.Cab) (songs []int32) {
	for _, r := range c.Snapshot().Recruits {
		songs = append(songs, r.Music)
	}
	return songs
}

func TestHostsGiveWayAndOneComesBack(t *testing.T) {
	onLAN(t, func(t *testing.T, lan *cabtest.LAN) {
		player := lan.Node().Cab(cab.Config{})
		expect := func(after time.Duration, when string, want ...int32) {
			t.Helper()
			time.Sleep(after)
			if diff := cabtest.Diff(want, listedSongs(player)); diff != "" {
				t.Errorf("%s: %s", when, diff)
			}
		}
		first := startCab(t, lan, cab.Config{Role: cab.Host, Music: 1})
		startCab(t, lan, cab.Config{Role: cab.Host, Music: 2})
		startCab(t, lan, cab.Config{Role: cab.Host, Music: 3})
		if time.Sleep(10 * time.Second); len(listedSongs(player)) != 1 {
			t.Errorf("three hosts that start together list %v", listedSongs(player))
		}

		cabinet := lan.Host(cab.Config{Music: 9})
		cabinet.AwaitState(wire.StateJoined)
		expect(1100*time.Millisecond, "a cabinet recruits", 9)
		startCab(t, lan, cab.Config{Role: cab.Host, Music: 4})
		expect(time.Minute, "it still recruits", 9)
		if got := first.Status().GivingWay; got != cabinet.Node.Addr() {
			t.Errorf("it gives way to %v", got)
		}
		cabinet.Stop()
		if time.Sleep(2 * time.Second); len(listedSongs(player)) != 1 {
			t.Errorf("when it has stopped, the list is %v", listedSongs(player))
		}
	})
}

func TestAHostComesBackWhenARecruitFallsSilent(t *testing.T) {
	onLAN(t, func(t *testing.T, lan *cabtest.LAN) {
		host, cabinet := startCab(t, lan, cab.Config{Role: cab.Host, Music: 1}), lan.Node()
		port := cabinet.Port(wire.PartyPort)
		cabtest.Expect[*wire.StartRecruit](port)

		otherMode := recruitOf(cabinet, 1)
		otherMode.EventMode = true
		port.Broadcast(otherMode)
		if time.Sleep(2 * time.Second); host.Status().GivingWay.IsValid() {
			t.Error("it gave way to a recruit that is in no list with its own")
		}

		port.Broadcast(recruitOf(cabinet, 2))
		start := time.Now()
		cabtest.Expect[*wire.FinishRecruit](port)
		cabtest.Expect[*wire.StartRecruit](port)
		if took := time.Since(start).Truncate(time.Second); took != partylink.RecruitInterval+time.Second {
			t.Errorf("it came back after %v", took)
		}
	})
}
