package bridge

import (
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/internal/boot/standin"
	"github.com/partylinkd/partylinkd/internal/bridge/translate"
	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/partylink/cabtest"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan"
)

// A cab that is delivery server and setting host fails beside a rival.
func TestSitesWithTheSameAddresses(t *testing.T) {
	inWorld(t, func(w *world) {
		a, b := w.arcade(Config{}), w.arcade(Config{})
		w.playBothWays(a.cabMachine(), b.cabMachine(), cab.Config{
			Setting: cab.SettingHost, Delivery: cab.DeliveryServer,
		})
		w.wantNoDrops(a.Bridge, b.Bridge)
	})
}

func TestSitesWithDifferentFramings(t *testing.T) {
	inWorld(t, func(w *world) {
		a, b := w.arcade(Config{}), w.arcade(Config{}, cabtest.WithFraming(wire.Plain()))
		w.playBothWays(a.cabMachine(), b.cabMachine(), cab.Config{})
	})
}

// onPC makes a machine announce the address of a default install.
func onPC(machine *cabtest.Node) *cabtest.Node {
	machine.Network = pc{machine.Network}
	return machine
}

type pc struct{ lan.Network }

func (pc) Prefix() netip.Prefix { return netip.MustParsePrefix("192.168.172.11/24") }

func TestGamesOnPCs(t *testing.T) {
	inWorld(t, func(w *world) {
		a, b := w.arcade(Config{}), w.arcade(Config{})
		w.playBothWays(onPC(a.NodeAt("192.168.172.21/24")), onPC(b.NodeAt("192.168.172.21/24")), cab.Config{})
	})
}

func TestGamesOnPCsBesideOneBridge(t *testing.T) {
	inWorld(t, func(w *world) {
		l := cabtest.NewLAN(w, encrypted)
		w.run(Config{LANs: []LAN{FixedLAN("lan", l.NodeAt("192.168.172.50/24"))}, Framing: l.Codec().Framing})
		w.playBothWays(onPC(l.NodeAt("192.168.172.21/24")), onPC(l.NodeAt("192.168.172.22/24")), cab.Config{})
	})
}

func TestTwoSubnetsOfOneMachine(t *testing.T) {
	inWorld(t, func(w *world) {
		left, right := cabtest.NewLAN(w), cabtest.NewLAN(w)
		b, _ := w.run(Config{Framing: wire.Plain(), LANs: []LAN{
			FixedLAN("left", left.NodeAt("192.168.172.50/24")), FixedLAN("right", right.NodeAt("10.2.2.50/24")),
		}})
		// In virtual time, a guest could otherwise join before the survey has read the first recruit.
		w.prove(left, netip.MustParsePrefix("192.168.172.0/24"))
		w.prove(right, netip.MustParsePrefix("10.2.2.0/24"))
		cabL, cabR := left.Node(), right.NodeAt("10.2.2.11/24")
		w.playBothWays(cabL, cabR, cab.Config{})
		m := w.match(cabL, cabR, cab.Config{}, cab.Config{})
		m.guest.AwaitState(wire.StatePlay)
		if parties := b.Snapshot().Parties; len(parties) != 1 {
			w.Errorf("want the party listed once, got %+v", parties)
		}
	})
}

func TestStarCarriesTwoPartiesAtOnce(t *testing.T) {
	inWorld(t, func(w *world) {
		centre, east, west := w.arcade(Config{}), w.arcade(Config{}), w.arcade(Config{})
		through := w.match(east.Node(), west.Node(), cab.Config{SongLength: time.Minute, Music: 1}, cab.Config{})
		through.guest.AwaitState(wire.StatePlay)
		direct := w.match(west.Node(), centre.Node(), cab.Config{SongLength: time.Minute, Music: 2}, cab.Config{})
		direct.guest.AwaitState(wire.StatePlay)
		if parties := west.Snapshot().Parties; len(parties) != 2 {
			w.Errorf("want two parties under way, got %+v", parties)
		}
		through.finish()
		direct.finish()
		w.wantNoDrops(centre.Bridge, east.Bridge, west.Bridge)
	})
}

func TestALANThatFlapsLeavesTheOthersAlone(t *testing.T) {
	inWorld(t, func(w *world) {
		one, two, flapping := cabtest.NewLAN(w), cabtest.NewLAN(w), cabtest.NewLAN(w)
		node, steadied := flapping.NodeAt("192.168.172.50/24"), time.Now().Add(30*time.Second)
		flaps := func(ctx context.Context, serve func(context.Context, Attachment) error) (err error) {
			for err == nil && ctx.Err() == nil {
				up := time.Hour
				if time.Now().Before(steadied) {
					up = 6 * time.Second
				}
				ctx, down := context.WithTimeout(ctx, up)
				err = serve(ctx, Attachment{Networks: []lan.Network{node}})
				down()
			}
			return err
		}
		b, _ := w.run(Config{Framing: wire.Plain(), Versions: one.Codec().Versions, LANs: []LAN{
			FixedLAN("one", one.NodeAt("192.168.172.50/24")), FixedLAN("two", two.NodeAt("192.168.172.50/24")),
			{Name: "flapping", Keep: flaps},
		}})
		time.Sleep(time.Second)
		stray, _ := flapping.NodeAt("192.168.172.99/24").ListenPacket(wire.SettingPort)
		stray.Broadcast([]byte("no frame"))
		defer func() {
			if dropped := b.Snapshot().Drops; dropped[string(wire.ErrSize)] != 1 {
				w.Errorf("a drop on the LAN's first attachment is lost: %v", dropped)
			}
		}()
		first := one.Node()
		w.match(first, two.Node(), cab.Config{SongLength: 30 * time.Second}, cab.Config{}).finish()
		w.playBothWays(first, flapping.Node(), cab.Config{})
	})
}

func TestOtherVersionsAreExplained(t *testing.T) {
	inWorld(t, func(w *world) {
		a, b := w.arcade(Config{}), w.arcade(Config{}, olderBuild)
		list := b.listing() // fails on a frame of other versions
		b.Node().Cab(cab.Config{Setting: cab.SettingHost})
		time.Sleep(2 * settle)
		a.Host(cab.Config{})
		time.Sleep(2 * settle)
		w.wantSongs(list)
		for _, site := range []*arcade{a, b} {
			f := w.wantFinding(site.Bridge, translate.SiteVersions)
			versions := []string{fmt.Sprint(f.Fields["local_versions"]), fmt.Sprint(f.Fields["remote_versions"])}
			slices.Sort(versions)
			if !strings.Contains(versions[0], "1.40.07") || !strings.Contains(versions[1], "1.55.03") {
				w.Errorf("the diagnostic lacks a version: %v", f)
			}
		}
	})
}

func TestMixVersions(t *testing.T) {
	inWorld(t, func(w *world) {
		newer := w.arcade(Config{MixVersions: true})
		older := w.arcade(Config{MixVersions: true, Music: []int32{cabtest.Music}}, olderBuild)
		oldCab := cab.Config{Layout: wire.LayoutOld, Setting: cab.SettingHost}
		w.match(newer.cabMachine(), older.cabMachine(), cab.Config{}, oldCab).finish()
		// This song is let in because the newer cab has recruited for it.
		w.match(older.cabMachine(), newer.cabMachine(), oldCab, cab.Config{}).finish()

		time.Sleep(time.Second)
		list := older.listing()
		recruit(newer.Node(), 99999)
		w.wantSongs(list)
		w.wantFinding(older.Bridge, translate.UnknownSong)
	})
}

func TestMixVersionsWaitsForTheLANsVersions(t *testing.T) {
	inWorld(t, func(w *world) {
		a, b := w.arcade(Config{}), w.arcade(Config{MixVersions: true, Music: []int32{7}}, olderBuild)
		list := b.listing()
		time.Sleep(settle)
		recruit(a.Node(), 7)
		w.wantSongs(list)
		w.wantFinding(b.Bridge, translate.UnknownVersions)
		b.Node().Cab(cab.Config{Setting: cab.SettingHost})
		time.Sleep(2 * settle)
		w.wantSongs(list, 7)
	})
}

func TestStandInBootsALoneCab(t *testing.T) {
	inWorld(t, func(w *world) {
		versions := cabtest.NewLAN(w).Codec().Versions
		children := []netip.Addr{firstCab, secondCab}
		a, b := w.arcade(Config{}), w.arcade(Config{StandIn: standin.Options{StandIn: true, Children: children}, Versions: versions})
		w.match(a.Node(), b.Node(), cab.Config{},
			cab.Config{Setting: cab.SettingChild, Delivery: cab.DeliveryClient}).finish()
	})
}

func TestSilenceBesideAnotherFraming(t *testing.T) {
	inWorld(t, func(w *world) {
		a, stock := w.arcade(Config{}), cabtest.NewLAN(w, encrypted)
		stock.Node().Cab(cab.Config{Setting: cab.SettingHost, Delivery: cab.DeliveryServer})
		time.Sleep(2 * settle)
		b := w.linkedBridge(stock, "192.168.172.50/24", Config{})
		b.stop()
		b.LAN = cabtest.NewLAN(w) // so that it starts with --plain
		b.start()
		list := w.listing(stock, "192.168.172.200/24")
		a.Host(cab.Config{})
		time.Sleep(4 * settle)
		if n := list.count(); n > 0 {
			w.Errorf("%d plain datagrams reached an encrypted LAN", n)
		}
	})
}

func TestSnapshotShowsAPartyWithoutUserIDs(t *testing.T) {
	inWorld(t, func(w *world) {
		a, b := w.arcade(Config{}), w.arcade(Config{})
		m := w.match(a.Node(), b.Node(), cab.Config{}, cab.Config{})
		m.guest.AwaitState(wire.StatePlay)
		time.Sleep(3 * time.Second)
		s := b.Snapshot()
		if len(s.Sites) != 1 || s.Sites[0].Mode != Translating || s.Sites[0].Sessions != 1 ||
			s.Sites[0].Versions != a.Codec().Versions {
			w.Errorf("sites: %+v", s.Sites)
		}
		if len(s.Parties) != 1 || len(s.Parties[0].Members) != 2 {
			w.Fatalf("parties: %+v", s.Parties)
		}
		if m := s.Parties[0].Members; m[0].Site == m[1].Site || m[0].Addr.IsValid() == m[1].Addr.IsValid() {
			w.Errorf("want one local cab and one far, got %+v", m)
		}
		if host := s.Parties[0].Members[0]; host.State != wire.StatePlay || host.Players[0].Name != "HOST" ||
			host.Players[0].Achievement == 0 {
			w.Errorf("the host: %+v", host)
		}
		if text, err := json.Marshal(s); err != nil || strings.Contains(string(text), "user_id") {
			w.Errorf("as JSON: %s, %v", text, err)
		}
	})
}
