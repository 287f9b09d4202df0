// Package bridge lets cabs on different LANs play together.
//
// A bridge joins sides: LANs, other sites beyond a link, and a WorldLink server.
// Recruits and party sessions cross; Setting, Advertise and DeliveryChecker never
// do. This package keeps the sides attached. What crosses is decided by a table,
// in package translate if frames can be read and otherwise in package opaque.
// Package relay carries the sessions, and package sitemux is what sites say to each
// other.
package bridge

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/partylinkd/partylinkd/internal/bridge/opaque"
	"github.com/partylinkd/partylinkd/internal/bridge/relay"
	"github.com/partylinkd/partylinkd/internal/bridge/sitemux"
	"github.com/partylinkd/partylinkd/internal/bridge/translate"
	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/internal/wlproto"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire/diag"
	"github.com/partylinkd/partylinkd/wire/drops"
	"github.com/partylinkd/partylinkd/wire/lan"
)

// A table is what the two modes have in common, as sites see them.
type table interface {
	AddSite(*sitemux.Mux)
	RemoveSite(*sitemux.Mux)
	Hear(*sitemux.Mux, sitemux.Message) error
	Route(*sitemux.Mux, relay.Target, relay.Peer) relay.Peer
	Tick(time.Time)
}

// A Bridge joins its sides while [Bridge.Run] runs.
type Bridge struct {
	config      Config
	drops       *drops.Counter
	diagnostics *diag.Set
	surprises   *relay.Surprises
	table       table // a *translate.RecruitTable or an *opaque.HostTable
	lans        []*lanSide
	lobby       *translate.Ports
	gateway     atomic.Pointer[GatewayStatus] // as last seen
	siteEvents  *sitePublisher
	sites       sync.Map // a set of *site
}

// New checks config and returns a bridge. A LAN's ports are bound when it is
// attached, since it may not be up yet.
func New(config Config) (*Bridge, error) {
	if err := config.validate(); err != nil {
		return nil, err
	}
	b := &Bridge{
		config: config, drops: cmp.Or(config.Drops, drops.New(config.Log)), diagnostics: diag.NewSet(config.Log),
	}
	b.surprises = &relay.Surprises{Log: config.Log}
	b.siteEvents = newSitePublisher(config.Activity)
	if config.Opaque {
		b.table = opaque.NewHostTable(opaque.Config{
			Borrow: config.Borrow, Log: config.Log, Drops: b.drops, Diagnostics: b.diagnostics,
			Activity: config.Activity, PublishParty: b.publishParty,
			LocalFirst: config.LocalFirst,
		})
	} else {
		var onParty func(record.Party)
		if config.OnParty != nil {
			onParty = func(p record.Party) { config.OnParty(b.withSiteName(p)) }
		}
		b.table = translate.NewRecruitTable(translate.Config{
			MixVersions: config.MixVersions, Music: config.Music, Log: config.Log, Drops: b.drops,
			Diagnostics: b.diagnostics, Surprises: b.surprises, OnParty: onParty, Titles: config.Titles,
			Activity: config.Activity, PublishParty: b.publishParty,
			Pseudonym: cmp.Or(config.PseudonymKey, wlproto.NewPseudonymKey()).Pseudonym,
			SiteName:  config.Endpoint.Name, // called only for a session or a recruit across a link
			PlayWith:  config.PlayWith, LocalFirst: config.LocalFirst,
		})
	}
	for _, l := range config.LANs {
		b.lans = append(b.lans, newLANSide(b, l))
	}
	if g := config.Gateway; g != nil {
		var err error
		lobby := b.table.(*translate.RecruitTable).AddLobby(g.Name)
		if b.lobby, err = lobby.Open([]lan.Network{g.Network}, ""); err != nil {
			return nil, err
		}
	}
	return b, nil
}

// Run bridges until ctx ends and returns nil, or until the link or every LAN fails.
// Either way it first withdraws its recruits and ends its parties. It runs only once.
func (b *Bridge) Run(ctx context.Context) error {
	group := task.NewGroup(ctx)
	for _, l := range b.lans {
		group.Go(l.run)
	}
	if b.lobby != nil {
		group.Go(func(ctx context.Context) error {
			defer b.lobby.Close()
			return b.lobby.Serve(ctx)
		})
	}
	if endpoint := b.config.Endpoint; endpoint != nil {
		group.Support(endpoint.Run)
		group.Support(b.acceptSites)
	}
	group.Go(func(ctx context.Context) error {
		task.Every(ctx, time.Second, b.tick)
		return nil
	})
	return group.Wait()
}

// SelectRecruit is [translate.RecruitTable.Select]. It is safe to call at any time.
func (b *Bridge) SelectRecruit(id, lanName string) error {
	table, ok := b.table.(*translate.RecruitTable)
	if !ok {
		return diag.New(SelectionUnsupported, nil)
	}
	return table.Select(id, lanName)
}

func (b *Bridge) tick() {
	b.table.Tick(time.Now())
	b.gatewayStatus()
	for _, s := range b.linkedSites() {
		s.review()
	}
}
