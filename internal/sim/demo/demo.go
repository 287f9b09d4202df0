// Package demo builds two sites in memory whose cabs have the same address, as
// default installs do, and lets them play through a pair of bridges.
package demo

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/internal/activity"
	"github.com/partylinkd/partylinkd/internal/bridge"
	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/internal/tunnel"
	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

// Introduction says what the demo shows.
const Introduction = `Two sites in memory, 40 ms apart. Both cabs have the address 192.168.172.11, and a
bridge at each site lets them play together. Everyone listens for 4 s first.`

// A Site is a LAN with one cab and one bridge.
type Site struct {
	Name   string
	Cab    *cab.Cab
	Bridge *bridge.Bridge
	node   *memlan.Node
}

// A Demo is the host's site and the guest's.
type Demo [2]Site

// Config describes a [Demo].
type Config struct {
	// Songs is how many are played. With zero there is no end of them.
	Songs      int
	SongLength time.Duration
	// OnParty and Activity are as in [bridge.Config], for the first site's bridge.
	OnParty  func(record.Party)
	Activity *activity.Feed
	Log      zerolog.Logger
}

// New makes the sites. [Demo.Run] must be called.
func New(config Config) (*Demo, error) {
	internet, secret := memlan.New(1), tunnel.NewSecret()
	internet.SetFaults(memlan.Faults{Delay: 19 * time.Millisecond, Jitter: 2 * time.Millisecond})
	var key, iv [16]byte
	rand.Read(key[:])
	rand.Read(iv[:])
	framing, versions := wire.Encrypted(wire.NewKey(key, iv)), wire.Versions{ROM: 1_055_000, Data: 1_055_003}

	closeBehind := cab.Target{Achievement: 1_003_000} // with the lead changing hands
	plans := [...]struct {
		name, publicAddr string
		link             tunnel.Config
		onParty          func(record.Party)
		activity         *activity.Feed
		cab              cab.Config
	}{
		{"site A", "198.51.100.1/24", tunnel.Config{Listen: ":50200"}, config.OnParty, config.Activity, cab.Config{
			Role: cab.Host, Music: 11692, Setting: cab.SettingHost, Delivery: cab.DeliveryServer,
			Players: []cab.Player{cab.Bot{Name: "ALICE", Rating: 15000, Skill: 0.95, Seed: 1}},
		}},
		{"site B", "203.0.113.1/24", tunnel.Config{Peers: []string{"198.51.100.1:50200"}}, nil, nil, cab.Config{
			Role: cab.Join, JoinAfter: -1,
			Players: []cab.Player{cab.Bot{Name: "BOB", Rating: 12000, Skill: 0.7, Seed: 2, Target: closeBehind}},
		}},
	}
	var d Demo
	for i, plan := range plans {
		log := config.Log.With().Str("site", plan.name).Logger()
		router, siteLAN := internet.MustAdd(plan.publicAddr), memlan.New(1)
		plan.link.Name, plan.link.Log = plan.name, log
		plan.link.Secret, plan.link.ListenUDP = secret, router.ListenUDP
		endpoint, err := tunnel.New(plan.link)
		if err != nil {
			return nil, err
		}
		d[i] = Site{Name: plan.name, node: siteLAN.MustAdd("192.168.172.11/24")}
		if d[i].Bridge, err = bridge.New(bridge.Config{
			LANs:     []bridge.LAN{bridge.FixedLAN("eth1", siteLAN.MustAdd("192.168.172.50/24"))},
			Endpoint: endpoint, Framing: framing, Versions: versions, Log: log,
			OnParty: plan.onParty, Activity: plan.activity,
		}); err != nil {
			return nil, err
		}
		plan.cab.Framing, plan.cab.Versions, plan.cab.Log = framing, versions, log
		plan.cab.Songs, plan.cab.SongLength = config.Songs, config.SongLength
		if d[i].Cab, err = cab.New(plan.cab); err != nil {
			return nil, err
		}
	}
	return &d, nil
}

// Run returns when the songs are played, or when ctx ends.
func (d *Demo) Run(ctx context.Context) error {
	group := task.NewGroup(ctx)
	for _, site := range d {
		group.Support(site.Bridge.Run)
		group.Go(func(ctx context.Context) error { return site.Cab.Run(ctx, site.node) })
	}
	return group.Wait()
}
