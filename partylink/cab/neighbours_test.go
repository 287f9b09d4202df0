package cab_test

import (
	"context"
	"errors"
	"net/netip"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/partylink/cabtest"
	"github.com/partylinkd/partylinkd/setting"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/claim"
)

// learner runs a cab that is given no versions, which the kit would fill in.
func learner(t *testing.T, lan *cabtest.LAN, config cab.Config) *cab.Cab {
	config.Framing, config.JoinAfter = lan.Codec().Framing, -1
	c, err := cab.New(config)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	node, done := lan.Node(), make(chan error)
	go func() { done <- c.Run(ctx, node) }()
	t.Cleanup(func() {
		cancel()
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
	return c
}

// firstNodes are the addresses of the first two nodes of a cabtest LAN.
var firstNodes = []netip.Addr{netip.MustParseAddr("192.168.172.11"), netip.MustParseAddr("192.168.172.12")}

func TestItListensBeforeItSpeaks(t *testing.T) {
	onLAN(t, func(t *testing.T, lan *cabtest.LAN) {
		lan.Host(cab.Config{StandIn: true, Children: firstNodes, AdvertiseWait: time.Millisecond})
		if time.Sleep(4*time.Second - 1); lan.Timeline() != "" {
			t.Error("it spoke in its first 4 s")
		}
		if time.Sleep(time.Millisecond); lan.Timeline() == "" {
			t.Error("it did not speak after them")
		}
	})
}

func TestItIsSilentBesideAnotherFraming(t *testing.T) {
	onLAN(t, func(t *testing.T, lan *cabtest.LAN) {
		neighbour := lan.Node().Cab(cab.Config{Framing: wire.Encrypted(wire.Key{}), Delivery: cab.DeliveryServer})
		neighbour.AwaitState(wire.StateWait)
		host := lan.Host(cab.Config{})
		time.Sleep(time.Minute)
		if got := host.Snapshot(); got.Phase != cab.Listening || !got.LAN.Muted || len(neighbour.Snapshot().Drops) > 0 {
			t.Errorf("got %+v", got)
		}
		neighbour.Stop()
		if time.Sleep(time.Hour); !host.Snapshot().LAN.Muted {
			t.Error("silence ended the mute")
		}
		probe := lan.Node()
		probe.Port(wire.DeliveryPort).Broadcast(&wire.AdvocateDelivery{Addr: probe.Addr()})
		host.AwaitState(wire.StateJoined)
	})
}

func TestItLearnsVersionsAndFollowsAnUpdate(t *testing.T) {
	onLAN(t, func(t *testing.T, lan *cabtest.LAN) {
		guest, machine := learner(t, lan, cab.Config{Role: cab.Join}), lan.Node()
		lan.Node().Cab(cab.Config{Versions: wire.Versions{ROM: 9, Data: 9}, Delivery: cab.DeliveryServer})
		if time.Sleep(time.Minute); guest.Status().Phase != cab.Listening {
			t.Fatal("it learned versions from the delivery port")
		}
		for _, versions := range []wire.Versions{{ROM: 1_050_000, Data: 1_050_001}, {ROM: 1_050_000, Data: 1_050_002}} {
			host := machine.Cab(cab.Config{Role: cab.Host, Versions: versions, SongLength: time.Second, Songs: 1})
			if host.AwaitResult(); guest.Status().Versions != versions {
				t.Errorf("it has %v; want %v", guest.Status().Versions, versions)
			}
			host.Stop()
		}
	})
}

func TestAChildPlaysInItsHostsEventMode(t *testing.T) {
	onLAN(t, func(t *testing.T, lan *cabtest.LAN) {
		child := lan.Join(cab.Config{Setting: cab.SettingChild, Delivery: cab.DeliveryClient,
			AdvertiseWait: time.Minute})
		if time.Sleep(time.Minute / 2); child.Status().Phase != cab.Booting {
			t.Fatalf("with no setting host it is %v", child.Status().Phase)
		}
		settings := setting.Settings{EventMode: true, EventTracks: 2}
		parent := lan.Host(cab.Config{SongLength: 20 * time.Second, StandIn: true, Settings: settings,
			Children:      firstNodes,
			AdvertiseWait: 5 * time.Second})
		child.AwaitResult()
		got := child.Snapshot()
		if !got.EventMode || got.Setting.Settings != settings || !got.Delivery.Ready || got.Advertise.Rounds == 0 {
			t.Errorf("got %+v", got)
		}
		if got := parent.Snapshot(); got.SettingHost.MemberCount != 2 || !got.DeliveryServer.Active {
			t.Errorf("got %+v", got)
		}
	})
}

func TestARoleIsRefusedBesideARival(t *testing.T) {
	for _, config := range []cab.Config{{Setting: cab.SettingHost}, {Delivery: cab.DeliveryServer}} {
		onLAN(t, func(t *testing.T, lan *cabtest.LAN) {
			first := lan.Node().Cab(config)
			first.AwaitState(wire.StateWait)
			err := lan.Host(config).AwaitExit()
			if refusal, ok := errors.AsType[*claim.RivalError](err); !ok || refusal.Rival.Source != first.Node.Addr() {
				t.Errorf("got %v", err)
			}
		})
	}
}
