package conformtest_test

import (
	"context"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/partylink/conformtest"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan"
)

func newCabTarget(config cab.Config) func(context.Context, lan.Network, wire.Codec) error {
	return func(ctx context.Context, network lan.Network, codec wire.Codec) error {
		config.Framing, config.Versions = codec.Framing, codec.Versions
		c, err := cab.New(config)
		if err != nil {
			return err
		}
		return c.Run(ctx, network)
	}
}

func TestCabPassesEveryRole(t *testing.T) {
	encrypted := wire.Codec{Framing: wire.Encrypted(wire.NewKey([16]byte{1}, [16]byte{2}))}
	twoPlayers := []cab.Player{cab.Bot{Name: "ONE", Seed: 1}, cab.Bot{Name: "TWO", Seed: 2}}
	for _, test := range []struct {
		name  string
		role  conformtest.Role
		codec wire.Codec
		cab   cab.Config
	}{
		{name: "host", role: conformtest.Host, cab: cab.Config{Role: cab.Host, Music: conformtest.Music}},
		{name: "host-two-players", role: conformtest.Host, codec: encrypted, cab: cab.Config{
			Role: cab.Host, Music: 8, SongLength: 20 * time.Second, Players: twoPlayers, Layout: wire.LayoutOld}},
		{name: "guest", role: conformtest.Guest, cab: cab.Config{Role: cab.Join}},
		{name: "guest-two-players", role: conformtest.Guest, codec: encrypted, cab: cab.Config{
			Role: cab.Join, JoinAfter: -1, SongLength: 20 * time.Second, Players: twoPlayers}},
		{name: "parent", role: conformtest.Parent, cab: cab.Config{
			Role: cab.Idle, Setting: cab.SettingHost, Delivery: cab.DeliveryServer, AdvertiseWait: 5 * time.Second}},
		{name: "child", role: conformtest.Child, codec: encrypted, cab: cab.Config{
			Role: cab.Idle, Setting: cab.SettingChild, Delivery: cab.DeliveryClient, AdvertiseWait: 5 * time.Second}},
	} {
		t.Run(test.name, func(t *testing.T) {
			conformtest.Run(t, conformtest.Config{Role: test.role, Codec: test.codec, Target: newCabTarget(test.cab)})
		})
	}
}
