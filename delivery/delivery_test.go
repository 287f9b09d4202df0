package delivery_test

import (
	"errors"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/delivery"
	"github.com/partylinkd/partylinkd/internal/test"
	bt "github.com/partylinkd/partylinkd/internal/test/boottest"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/claim"
	"github.com/partylinkd/partylinkd/wire/drops"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

const ms = time.Millisecond

// A scene is our server as machine 1 and a cabinet as machine 2.
type scene struct {
	lan     *memlan.LAN
	server  *delivery.Server
	stop    func() error
	cabinet bt.Peer
	drops   *drops.Counter
}

func play(t *testing.T, policy claim.Policy, script func(*testing.T, scene)) {
	synctest.Test(t, func(t *testing.T) {
		s := scene{lan: memlan.New(1), drops: drops.New(zerolog.Nop())}
		s.cabinet = bt.NewPeer(bt.Node(s.lan, 2), wire.DeliveryPort, bt.Codec())
		s.server = test.Must(delivery.NewServer(delivery.ServerConfig{Network: bt.Node(s.lan, 1), Codec: bt.Codec(),
			Policy: policy, Drops: s.drops}))
		s.stop = test.Start(t, s.server.Run)
		script(t, s)
	})
}

func (s scene) rivalSpeaks() { s.cabinet.Broadcast(&wire.AdvocateDelivery{Addr: bt.Addr(2)}) }

func TestServerListensAndThenAnnouncesEveryTwoSeconds(t *testing.T) {
	play(t, claim.Policy{}, func(t *testing.T, s scene) {
		bt.Sleep(10*time.Second - ms)
		bt.Equal(t, "active after three", s.server.Snapshot().Active, false)
		bt.Sleep(ms)
		bt.Equal(t, "active after four", s.server.Snapshot().Active, true)
		heard := s.cabinet.Heard()
		bt.Equal(t, "announcements", len(heard), 4)
		for i, h := range heard {
			bt.Equal(t, "time", h.After, time.Duration(4+2*i)*time.Second)
			bt.Equal(t, "address", h.Message.(*wire.AdvocateDelivery).Addr, bt.Addr(1))
		}
		bt.Equal(t, "error", s.stop(), nil)
	})
}

func TestServerRefusesToStartBesideARival(t *testing.T) {
	for name, announced := range map[string]int{"cabinet": 2, "PC": 11, "PC that announces our address": 1} {
		t.Run(name, func(t *testing.T) {
			play(t, claim.Policy{}, func(t *testing.T, s scene) {
				otherVersion := bt.Codec()
				otherVersion.Versions.Data++
				bt.Sleep(claim.ListenTime - ms)
				bt.NewPeer(s.cabinet.Node, wire.DeliveryPort,
					otherVersion).Broadcast(&wire.AdvocateDelivery{Addr: bt.Addr(announced)})
				bt.Sleep(time.Minute)
				refusal, ok := errors.AsType[*claim.RivalError](s.stop())
				if !ok || refusal.Rival.Source != bt.Addr(2) || refusal.Rival.Announced != bt.Addr(announced) {
					t.Errorf("the refusal is %v", refusal)
				}
				bt.Equal(t, "announcements", len(s.cabinet.Heard()), 0)
			})
		})
	}
}

func TestALaterRivalSilencesUsForGood(t *testing.T) {
	for want, policy := range map[claim.State]claim.Policy{claim.Duplicate: {Retake: true},
		claim.Yielded: {StandIn: true}} {
		play(t, policy, func(t *testing.T, s scene) {
			bt.Sleep(8*time.Second - ms)
			s.cabinet.Heard()
			s.rivalSpeaks()
			bt.Sleep(time.Hour)
			bt.Equal(t, "announcements", len(s.cabinet.Heard()), 0)
			events := bt.Drain(s.server.Events())
			bt.Equal(t, "events", len(events), 3)
			bt.Equal(t, "state", events[2].State, want)
			bt.Equal(t, "rival", events[2].Rival.Source, bt.Addr(2))
			bt.Equal(t, "error", s.stop(), nil)
		})
	}
}

// Whenever a cabinet starts, crossing our announcement or not, it never hears us.
func TestACabinetThatStartsLaterNeverHearsAStandIn(t *testing.T) {
	for _, retake := range []bool{false, true} {
		for start := 3 * ms; start < 9*time.Second; start += 37 * ms {
			play(t, claim.Policy{StandIn: true, Retake: retake}, func(t *testing.T, s scene) {
				bt.Sleep(start)
				s.cabinet.Heard()
				for range 10 {
					s.rivalSpeaks()
					bt.Sleep(delivery.AnnounceInterval)
				}
				if heard, state := s.cabinet.Heard(), s.server.Snapshot().State; len(heard) > 0 ||
					state != claim.Yielded {
					t.Errorf("a cabinet that started after %v heard %v, and we are %v", start, heard, state)
				}
			})
		}
	}
}

func TestRetake(t *testing.T) {
	play(t, claim.Policy{StandIn: true, Retake: true}, func(t *testing.T, s scene) {
		s.rivalSpeaks()
		bt.Sleep(claim.RetakeTime - ms)
		bt.Equal(t, "state just before", s.server.Snapshot().State, claim.Yielded)
		bt.Sleep(ms)
		bt.Equal(t, "status", s.server.Snapshot().Status, claim.Status{State: claim.Serving, Announcements: 1})
	})
}

func TestFramesUnderAnotherKeyDelayTheStartButDoNotEndTheService(t *testing.T) {
	play(t, claim.Policy{}, func(t *testing.T, s scene) {
		stranger := bt.NewPeer(s.cabinet.Node, wire.DeliveryPort, wire.Codec{Framing: wire.Plain()})
		for range 10 {
			stranger.Broadcast(&wire.AdvocateDelivery{Addr: bt.Addr(2)})
			bt.Sleep(delivery.AnnounceInterval)
		}
		bt.Equal(t, "announcements beside it", len(s.cabinet.Heard()), 0)
		bt.Sleep(2 * time.Second)
		stranger.Broadcast(&wire.AdvocateDelivery{Addr: bt.Addr(2)})
		bt.Sleep(2 * time.Second)
		bt.Equal(t, "announcements after it", len(s.cabinet.Heard()), 2)
		bt.Equal(t, "kinds of drop", len(s.drops.Counts()), 1)
	})
}

func standIns(t *testing.T, l *memlan.LAN, count int, before func(*memlan.Node)) (serving func() int) {
	var servers []*delivery.Server
	for n := range count {
		node := bt.Node(l, n+1)
		before(node)
		servers = append(servers, test.Must(delivery.NewServer(delivery.ServerConfig{Network: node, Codec: bt.Codec(),
			Policy: claim.Policy{StandIn: true}})))
		test.Start(t, servers[n].Run)
	}
	return func() (serving int) {
		for _, server := range servers {
			if server.Snapshot().State == claim.Serving {
				serving++
			}
		}
		return serving
	}
}

func TestStandInsStartedTogetherEndWithOneServing(t *testing.T) {
	for seed := range uint64(300) {
		synctest.Test(t, func(t *testing.T) {
			dice, l := rand.New(rand.NewPCG(seed, 0)), memlan.New(seed)
			upTo := func(limit int) time.Duration { return time.Duration(dice.IntN(limit)) * ms }
			l.SetFaults(memlan.Faults{Delay: upTo(3) * 20, Jitter: upTo(10), Duplicate: 0.1})
			serving := standIns(t, l, 2+dice.IntN(4), func(*memlan.Node) { time.Sleep(upTo(3) * 10) })
			for range 2 {
				bt.Sleep(15 * time.Second)
				if serving() != 1 {
					t.Fatalf("seed %d: %d are serving", seed, serving())
				}
			}
		})
	}
}

func TestStandInsThatMeetLateAndInStepEndWithOneServing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := memlan.New(1)
		l.SetFaults(memlan.Faults{Delay: ms})
		serving := standIns(t, l, 2, func(node *memlan.Node) { l.Partition(node) })
		bt.Sleep(31 * time.Second)
		bt.Equal(t, "serving while apart", serving(), 2)
		l.Heal()
		bt.Sleep(15 * time.Second)
		bt.Equal(t, "serving", serving(), 1)
	})
}

func TestClientFindsAndLosesServers(t *testing.T) {
	play(t, claim.Policy{}, func(t *testing.T, s scene) {
		client := test.Must(delivery.NewClient(delivery.ClientConfig{Network: bt.Node(s.lan, 3), Codec: bt.Codec()}))
		test.Start(t, client.Run)
		bt.Sleep(3 * time.Second)
		bt.Equal(t, "ready", client.Snapshot().Ready, false)
		bt.Sleep(2 * time.Second)
		s.rivalSpeaks()
		bt.Sleep(0)
		bt.Equal(t, "servers", len(client.Snapshot().Servers), 2)
		bt.Sleep(delivery.LostAfter - ms)
		bt.Equal(t, "servers just before the second is lost", len(client.Snapshot().Servers), 1)
		bt.Sleep(ms)
		bt.Equal(t, "servers at the end", len(client.Snapshot().Servers), 0)
		bt.Equal(t, "ready", client.Snapshot().Ready, true)
		events := bt.Drain(client.Events())
		bt.Equal(t, "events", len(events), 4)
		bt.Equal(t, "first event", events[0].Kind, delivery.ServerFound)
		bt.Equal(t, "last event", events[3].Kind, delivery.ServerLost)
	})
}

func TestClientKeepsABoundedNumberOfServers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		counter := drops.New(zerolog.Nop())
		l := memlan.New(1)
		config := delivery.ClientConfig{Drops: counter, Network: bt.Node(l, 100), Codec: bt.Codec()}
		client := test.Must(delivery.NewClient(config))
		test.Start(t, client.Run)
		for n := range delivery.MaxServers + 1 {
			bt.NewPeer(bt.Node(l, n+1), wire.DeliveryPort,
				bt.Codec()).Broadcast(&wire.AdvocateDelivery{Addr: bt.Addr(11)})
		}
		bt.Sleep(0)
		bt.Equal(t, "servers", len(client.Snapshot().Servers), delivery.MaxServers)
		bt.Equal(t, "drops", counter.Counts()["delivery_server_limit"], 1)
	})
}
