package survey

import (
	"context"
	"errors"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

// A fixture is a running watcher at 192.168.172.50, in virtual time.
type fixture struct {
	*Watcher
	t       *testing.T
	lan     *memlan.LAN
	nodes   map[netip.Addr]*memlan.Node
	guarded lan.PacketConn
	began   time.Time
	log     test.Log
}

func watch(t *testing.T, config Config, run func(*fixture)) {
	synctest.Test(t, func(t *testing.T) {
		b := &fixture{t: t, lan: memlan.New(1), nodes: make(map[netip.Addr]*memlan.Node), began: time.Now()}
		config.Log = b.log.Logger()
		var err error
		if b.Watcher, err = Listen(b.node(host(50)), config); err != nil {
			t.Fatal(err)
		}
		b.guarded, _ = b.Guard(b.node(host(50))).ListenPacket(wire.PartyPort)
		test.Run(t, b.Run)
		run(b)
	})
}

func (b *fixture) wantLogged(text string, times int) {
	b.t.Helper()
	synctest.Wait()
	if got := b.log.Count(text); got != times {
		b.t.Errorf("%q is logged %d times, want %d:\n%s", text, got, times, &b.log)
	}
}

func (b *fixture) node(addr netip.Addr) *memlan.Node {
	if b.nodes[addr] == nil {
		b.nodes[addr] = b.lan.MustAdd(addr.String() + "/24")
	}
	return b.nodes[addr]
}

// start has a model broadcast from now on.
func (b *fixture) start(m model) {
	conns := make(map[uint16]lan.PacketConn)
	for _, port := range ports {
		conns[port], _ = b.node(m.source).ListenPacket(port)
	}
	go func() {
		for second := 0; b.t.Context().Err() == nil; second++ {
			for _, message := range m.says(second) {
				conns[message.Command().UDPPort()].Broadcast(m.seal(message))
			}
			select {
			case <-b.t.Context().Done():
			case <-time.After(time.Second):
			}
		}
	}()
}

// junk sends one well-sized frame under another key.
func (b *fixture) junk(from netip.Addr) {
	conn, _ := b.node(from).ListenPacket(wire.PartyPort)
	defer conn.Close()
	conn.Broadcast(stranger().seal(&wire.AdvocateDelivery{Addr: from}))
}

func stranger() model { return child(66).with(func(m *model) { m.codec.Framing = otherKey }) }

func (b *fixture) wantReady(at time.Duration, versions wire.Versions) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.t.Context(), time.Hour)
	defer cancel()
	codec, err := b.Ready(ctx)
	if err != nil || time.Since(b.began) != at || codec.Versions != versions {
		b.t.Fatalf("Ready = %v, %v after %v; want %v after %v", codec.Versions, err, time.Since(b.began), versions, at)
	}
	b.wantSending(nil)
}

func (b *fixture) wantSending(want error) {
	b.t.Helper()
	synctest.Wait()
	frame := child(50).seal(&wire.FinishRecruit{RecruitInfo: child(50).recruit()})
	if err := b.guarded.Send(host(200), frame); !errors.Is(err, want) {
		b.t.Fatalf("after %v, Send = %v, want %v", time.Since(b.began), err, want)
	}
	if snapshot := b.Snapshot(); snapshot.Muted != (want != nil) || snapshot.Muted == (snapshot.MutedReason == nil) {
		b.t.Fatalf("muted is %t, %v", snapshot.Muted, snapshot.MutedReason)
	}
	if want != nil {
		_, dialErr := b.Guard(b.node(host(50))).Dial(b.t.Context(), netip.AddrPortFrom(host(11), wire.PartyPort))
		if broadcastErr := b.guarded.Broadcast(frame); !errors.Is(dialErr, want) || !errors.Is(broadcastErr, want) {
			b.t.Fatalf("Dial = %v and Broadcast = %v, want %v", dialErr, broadcastErr, want)
		}
	}
}

func (b *fixture) changedVersions() bool {
	synctest.Wait()
	select {
	case <-b.VersionsChanged():
		return true
	default:
		return false
	}
}
