package advertise_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/advertise"
	"github.com/partylinkd/partylinkd/internal/test"
	bt "github.com/partylinkd/partylinkd/internal/test/boottest"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/drops"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

const ms = time.Millisecond

func start(t *testing.T, node *memlan.Node, config advertise.Config) *advertise.Service {
	config.Network, config.Codec = node, bt.Codec()
	service := test.Must(advertise.New(config))
	test.Start(t, service.Run)
	return service
}

func sender(n int) wire.Advertiser {
	return wire.Advertiser{Addr: bt.Addr(n), Kind: wire.KindAdvertise}
}

func TestCabsAtDifferentDistancesGoTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, began := memlan.New(1), time.Now()
		config := advertise.Config{Wait: time.Minute,
			Kinds: []wire.AdvertiseKind{wire.KindAdvertise, wire.KindRanking}, Rounds: 2}
		var followers []*advertise.Service
		for n, delay := range []time.Duration{5 * ms, 40 * ms} {
			node := bt.Node(l, n+2)
			node.SetFaults(memlan.Faults{Delay: delay})
			followers = append(followers, start(t, node, config))
		}
		config.Wait = 5 * time.Second
		leader := start(t, bt.Node(l, 1), config)
		for n, kind := range config.Kinds {
			led := <-leader.Events()
			bt.Equal(t, "time of the event", time.Since(began), time.Duration(n+1)*(6*time.Second+40*ms))
			bt.Equal(t, "kind", led.Kind, kind)
			bt.Equal(t, "peers", [2]advertise.Peer(led.Peers), [2]advertise.Peer{
				{Source: bt.Addr(2), Announced: bt.Addr(2), RoundTrip: 10 * ms},
				{Source: bt.Addr(3), Announced: bt.Addr(3), RoundTrip: 80 * ms},
			})
			for i, follower := range followers {
				followed := <-follower.Events()
				bt.Equal(t, "gap", followed.Go.Sub(led.Go), 0)
				bt.Equal(t, "leader", followed.Peers[0],
					advertise.Peer{Source: bt.Addr(1), Announced: bt.Addr(1), RoundTrip: led.Peers[i].RoundTrip})
			}
		}
		_, more := <-leader.Events()
		bt.Equal(t, "a third round", more, false)
		bt.Equal(t, "rounds", leader.Snapshot().Rounds, 2)
	})
}

func TestCabsWithTheSameWaitKeepMeeting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := memlan.New(1)
		l.SetFaults(memlan.Faults{Delay: ms, Duplicate: 0.5})
		a, b := start(t, bt.Node(l, 1), advertise.Config{Wait: time.Second}),
			start(t, bt.Node(l, 2), advertise.Config{Wait: time.Second})
		for range 10 {
			first, second := <-a.Events(), <-b.Events()
			bt.Equal(t, "peers", len(first.Peers)+len(second.Peers), 2)
			bt.Equal(t, "gap", first.Go.Sub(second.Go), 0)
		}
	})
}

func TestWhatAWaitingCabAnswersAndObeys(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		counter := drops.New(zerolog.Nop())
		l := memlan.New(1)
		service := start(t, bt.Node(l, 1), advertise.Config{Drops: counter, Wait: time.Hour})
		pc := bt.NewPeer(bt.Node(l, 2), wire.AdvertisePort, bt.Codec())
		order := func(from wire.Advertiser, longest time.Duration) {
			pc.Send(bt.Addr(1), &wire.AdvertiseGo{Advertiser: from, Longest: longest})
		}
		for _, other := range []wire.Advertiser{{Addr: bt.Addr(2), Kind: wire.KindRanking},
			{Addr: bt.Addr(2), Group: wire.GroupOff, Kind: wire.KindAdvertise}} {
			pc.Broadcast(&wire.AdvertiseRequest{Advertiser: other})
			order(other, 0)
		}
		order(sender(11), 2*time.Second+time.Microsecond)
		bt.Sleep(time.Minute)
		bt.Equal(t, "answers to another kind or group", len(pc.Heard()), 0)
		bt.Equal(t, "rounds", service.Snapshot().Rounds, 0)

		for range advertise.MaxPeers + 1 {
			pc.Broadcast(&wire.AdvertiseRequest{Advertiser: sender(11)})
		}
		order(sender(11), 2*time.Second)
		bt.Sleep(time.Second)
		bt.Equal(t, "answers at the source", len(pc.Heard()), advertise.MaxPeers)
		bt.Equal(t, "leader", service.Snapshot().Last.Peers[0],
			advertise.Peer{Source: bt.Addr(2), Announced: bt.Addr(11)})

		order(sender(11), 0)
		bt.Sleep(0)
		order(sender(11), 0)
		bt.Sleep(0)
		snapshot := service.Snapshot()
		bt.Equal(t, "rounds after one more order and its copy", snapshot.Rounds, 2)
		for _, reason := range []string{"advertise_round_trip_out_of_range", "advertise_request_limit",
			"duplicate_advertise_go"} {
			bt.Equal(t, reason, counter.Counts()[reason], 1)
		}
	})
}

func TestALeaderTakesFirstResponsesFromABoundedNumberOfPeers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		counter := drops.New(zerolog.Nop())
		l := memlan.New(1)
		service := start(t, bt.Node(l, 100), advertise.Config{Drops: counter})
		for n := range advertise.MaxPeers + 1 {
			peer := bt.NewPeer(bt.Node(l, n+1), wire.AdvertisePort, bt.Codec())
			for range 2 {
				bt.Sleep(ms)
				peer.Send(bt.Addr(100), &wire.AdvertiseResponse{Advertiser: sender(n + 1)})
			}
		}
		round := <-service.Events()
		bt.Equal(t, "peers", len(round.Peers), advertise.MaxPeers)
		bt.Equal(t, "first round trip", round.Peers[0].RoundTrip, ms)
		bt.Equal(t, "drops", counter.Counts()["advertise_peer_limit"], 2)
	})
}

func TestBadConfigs(t *testing.T) {
	node := bt.Node(memlan.New(1), 1)
	for name, config := range map[string]advertise.Config{
		"group OFF":  {Network: node, Codec: bt.Codec(), Group: wire.GroupOff},
		"kind None":  {Network: node, Codec: bt.Codec(), Kinds: []wire.AdvertiseKind{wire.KindNone}},
		"no framing": {Network: node},
	} {
		if _, err := advertise.New(config); err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
}
