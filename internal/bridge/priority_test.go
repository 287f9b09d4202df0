package bridge

import (
	"context"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/partylink/cabtest"
	"github.com/partylinkd/partylinkd/wire"
)

// The third site's cabs are silent, so its bridge cannot know their mode.
func TestEachEventModeGetsItsOwnRecruit(t *testing.T) {
	for _, eventHostSite := range []int{0, 2} {
		inWorld(t, func(w *world) {
			sites := w.startSites(Config{}, Config{}, Config{})
			eventHost, eventGuest := newPersonConfig(cab.Host, "EVENT", 1), newPersonConfig(cab.Join, "C2", 0)
			eventHost.Settings.EventMode, eventGuest.Settings.EventMode = true, true
			sites[eventHostSite].startHost(eventHost)
			time.Sleep(time.Second)
			sites[1].startHost(newPersonConfig(cab.Host, "NORMAL", 2))
			time.Sleep(time.Second)
			w.expectHost(sites[2].Node().Cab(newPersonConfig(cab.Join, "C1", 0)), "NORMAL")
			w.expectHost(sites[2].Node().Cab(eventGuest), "EVENT")
		})
	}
}

func TestOtherGroupHidesNoRecruit(t *testing.T) {
	inWorld(t, func(w *world) {
		sites := w.startSites(Config{}, Config{}, Config{})
		node := sites[0].Node()
		info := recruitAt(node.Addr(), 1)
		info.Group = wire.GroupOff
		node.Port(wire.PartyPort).Broadcast(&wire.StartRecruit{RecruitInfo: info})
		time.Sleep(time.Second)
		list := sites[2].listing()
		recruit(sites[1].Node(), 2)
		w.wantSongs(list, 2)
	})
}

func TestPersonPrecedesVirtualCab(t *testing.T) {
	inWorld(t, func(w *world) {
		sites := w.startSites(Config{}, Config{}, Config{})
		besideVirtual, elsewhere := sites[0].listing(), sites[2].listing()
		// A cab from package cabtest would not yield to another recruit.
		codec, node := sites[0].Codec(), sites[0].Node()
		virtualCab := test.Must(cab.New(cab.Config{
			Framing: codec.Framing, Versions: codec.Versions, Role: cab.Host, Music: cabtest.Music,
		}))
		test.Run(w, func(ctx context.Context) error { return virtualCab.Run(ctx, node) })
		time.Sleep(settle)
		expectSong := func(music int32) {
			w.Helper()
			time.Sleep(2 * time.Second)
			w.wantSongs(besideVirtual, music)
			w.wantSongs(elsewhere, music)
		}
		expectSong(cabtest.Music)
		person := sites[1].startHost(newPersonConfig(cab.Host, "TINA", 2))
		expectSong(2)
		person.Stop()
		time.Sleep(wire.RecruitInterval)
		expectSong(cabtest.Music)
	})
}

func TestRemoteVirtualCabYieldsToLocalOne(t *testing.T) {
	twoSites(t, func(w *world, a, b *arcade) {
		listA, listB := a.listing(), b.listing()
		a.startHost(cab.Config{Role: cab.Host, Music: 1})
		time.Sleep(time.Second)
		b.startHost(cab.Config{Role: cab.Host, Music: 2})
		time.Sleep(2 * settle)
		w.wantSongs(listA, 1)
		w.wantSongs(listB, 2)
	})
}
