package bridge

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/partylink/cabtest"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

// recorded returns a config that sends ended parties to a channel.
func recorded(config Config) (Config, chan record.Party) {
	parties := make(chan record.Party, 8)
	config.OnParty = func(p record.Party) { parties <- p }
	return config, parties
}

func TestEachSiteRecordsAPartyOnce(t *testing.T) {
	inWorld(t, func(w *world) {
		east, atEast := recorded(Config{})
		west, atWest := recorded(Config{})
		hosts, guests := w.arcade(east), w.arcade(west)
		time.Sleep(settle)
		w.wantAnswer(askBridge(guests.Node(), 7), wire.JoinNoRecruit) // no party
		w.match(hosts.Node(), guests.Node(), cab.Config{}, cab.Config{}).finish()
		time.Sleep(time.Minute)
		for local, parties := range []chan record.Party{atEast, atWest} {
			if len(parties) != 1 {
				w.Fatalf("site %d records %d parties", local, len(parties))
			}
			p := <-parties
			guest := p.Members[1].Players[0]
			if p.Outcome != record.Finished || guest.Achievement != 970_000 || guest.Reports.Len() < 20 {
				w.Errorf("site %d records %+v", local, p)
			}
			m := p.Members
			if m[0].Site != "site 1" || m[1].Site != "site 2" || !m[local].Addr.IsValid() || m[1-local].Addr.IsValid() {
				w.Errorf("site %d places the cabs at %+v", local, p.Members)
			}
		}
	})
}

func TestABrokenPartyIsRecordedWithItsReason(t *testing.T) {
	inWorld(t, func(w *world) {
		config, parties := recorded(Config{})
		hosts, guests := w.arcade(config), w.arcade(Config{})
		m := w.match(hosts.Node(), guests.Node(), cab.Config{SongLength: time.Minute}, cab.Config{})
		m.guest.AwaitState(wire.StatePlay)
		time.Sleep(5 * time.Second)
		guests.kill()
		if p := <-parties; p.Outcome != record.Broken || p.Final || p.Cause.Code != record.LinkLost {
			w.Errorf("got %+v", p)
		}
	})
}

func TestALANThatFailsLeavesTheOthersAlone(t *testing.T) {
	inWorld(t, func(w *world) {
		one, two, three := cabtest.NewLAN(w), cabtest.NewLAN(w), cabtest.NewLAN(w)
		var mended atomic.Bool
		bad := FixedLAN("bad", three.NodeAt("192.168.172.50/24"))
		keep := bad.Keep
		bad.Keep = func(ctx context.Context, serve func(context.Context, Attachment) error) error {
			if !mended.Load() {
				return errors.New("its port is taken")
			}
			return keep(ctx, serve)
		}
		config, parties := recorded(Config{Framing: wire.Plain(), Versions: one.Codec().Versions, LANs: []LAN{
			FixedLAN("one", one.NodeAt("192.168.172.50/24")), FixedLAN("two", two.NodeAt("192.168.172.50/24")), bad,
		}})
		b, _ := w.run(config)
		first := one.Node()
		w.match(first, two.Node(), cab.Config{}, cab.Config{}).finish()
		if problem := b.Snapshot().LANs[2].Err; fmt.Sprint(problem) != "its port is taken" || len(parties) != 1 {
			w.Errorf("the problem is %q, and %d parties are recorded", problem, len(parties))
		}
		mended.Store(true)
		w.match(first, three.Node(), cab.Config{}, cab.Config{}).finish()

		mended.Store(false)
		alone, err := New(Config{Framing: wire.Plain(), LANs: []LAN{bad}})
		if err != nil || alone.Run(w.Context()) == nil {
			w.Errorf("a bridge with no usable LAN keeps running: %v", err)
		}
	})
}

func TestAGatewaySaysWhenItsServerIsGone(t *testing.T) {
	inWorld(t, func(w *world) {
		client := w.worldLink()()
		gateway := &Gateway{Name: "hub", Network: client, Status: client.Snapshot}
		a := w.arcade(Config{Gateway: gateway})
		time.Sleep(settle)
		if g := a.Snapshot().Gateway; !g.Connected || g.Problem != "" {
			w.Errorf("with a server: %+v", g)
		}
		w.internet.SetFaults(memlan.Faults{Delay: time.Hour})
		time.Sleep(time.Minute)
		if g := a.Snapshot().Gateway; g.Connected || g.Problem == "" || time.Since(g.Since) < 40*time.Second {
			w.Errorf("a minute without one: %+v", g)
		}
	})
}
