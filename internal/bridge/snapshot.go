package bridge

import (
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/partylinkd/partylinkd/internal/boot/standin"
	"github.com/partylinkd/partylinkd/internal/bridge/opaque"
	"github.com/partylinkd/partylinkd/internal/bridge/relay"
	"github.com/partylinkd/partylinkd/internal/bridge/translate"
	"github.com/partylinkd/partylinkd/internal/tunnel"
	"github.com/partylinkd/partylinkd/partylink/check"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/diag"
	"github.com/partylinkd/partylinkd/wire/survey"
)

// A Mode is how a bridge treats frames.
type Mode string

// The modes.
const (
	Translating Mode = "translating"
	Opaque      Mode = "opaque"
)

func modeOf(opaque bool) Mode {
	if opaque {
		return Opaque
	}
	return Translating
}

func (b *Bridge) mode() Mode { return modeOf(b.config.Opaque) }

// A Recruit is one that some side has. An opaque bridge knows only its side and
// its host.
type Recruit = translate.Recruit

// A Snapshot is a [Bridge] at one moment. It holds no user ids.
type Snapshot struct {
	Mode        Mode           `json:"mode"`
	MixVersions bool           `json:"mix_versions"`
	LANs        []LANStatus    `json:"lans"`
	Gateway     *GatewayStatus `json:"gateway,omitzero"`
	// Name is what this site calls itself, if it has a link.
	Name     string            `json:"name,omitempty"`
	Hubs     []tunnel.Hub      `json:"hubs,omitempty"`
	Listen   netip.AddrPort    `json:"listen,omitzero"`
	Sites    []SiteStatus      `json:"sites"`
	Recruits []Recruit         `json:"recruits"`
	Parties  []relay.LiveParty `json:"parties"`
	// PassingParties counts the parties between two other sites that the bridge carries unread.
	PassingParties int `json:"passing_parties"`
	// Findings are the bridge's own. Each LAN has more in its survey.
	Findings []*diag.Diagnostic `json:"findings"`
	// Surprises are what the bridge has carried although no known build sends it.
	Surprises []check.Finding `json:"surprises"`
	// Drops are those of the bridge, its LANs and its links.
	Drops map[string]uint64 `json:"drops"`
}

// GatewayStatus is the WorldLink server.
type GatewayStatus struct {
	Name      string    `json:"name"`
	Connected bool      `json:"connected"`
	Since     time.Time `json:"since"`             // in that state, to the second
	Problem   string    `json:"problem,omitempty"` // why not
	Err       error     `json:"-"`                 // the cause behind Problem
}

// LANStatus is one LAN. While it is not attached it has only Name and Err.
type LANStatus struct {
	Name string `json:"name"`
	Err  error  `json:"-"` // why it is not attached, if that is known
	// Bridging is set once the LAN has been listened to, and recruits cross.
	Bridging  bool              `json:"bridging"`
	Addresses []netip.Addr      `json:"addresses"`
	Survey    *survey.Snapshot  `json:"survey,omitzero"`
	StandIn   *standin.Snapshot `json:"stand_in,omitzero"`
}

// SiteStatus is one far site. What it has not told is zero.
type SiteStatus struct {
	tunnel.Site
	Mode        Mode          `json:"mode,omitempty"`
	MixVersions bool          `json:"mix_versions"`
	Versions    wire.Versions `json:"versions,omitzero"`
	// Sessions counts the party sessions on its link, those passing through too.
	Sessions int `json:"sessions"`
	// StartSkew is how far apart the cabs began the latest song across it.
	StartSkew *time.Duration `json:"start_skew_ns,omitzero"`
}

// Snapshot returns the bridge's state. It is safe to call at any time.
func (b *Bridge) Snapshot() Snapshot {
	s := Snapshot{
		Mode: b.mode(), MixVersions: b.config.MixVersions, Recruits: b.recruits(), Findings: b.diagnostics.List(),
		Drops:     b.drops.Counts(),
		Surprises: b.surprises.All(), Gateway: b.gatewayStatus(),
	}
	for _, l := range b.lans {
		s.addLAN(l)
	}
	for i, party := range s.Parties {
		s.Parties[i].Party = b.withSiteName(party.Party)
	}
	if b.config.Endpoint != nil {
		s.addSites(b.config.Endpoint.Snapshot(), b.linkedSites())
		s.Findings = append(s.Findings, b.config.Endpoint.Rejections()...)
	}
	return s
}

// gatewayStatus also notes when the state changes. It is nil without a gateway.
func (b *Bridge) gatewayStatus() *GatewayStatus {
	g := b.config.Gateway
	if g == nil || g.Status == nil {
		return nil
	}
	client := g.Status()
	now := GatewayStatus{Name: g.Name, Connected: client.Reachable(), Since: time.Now(), Problem: client.Problem}
	now.Err = client.Err
	if before := b.gateway.Load(); before != nil && before.Connected == now.Connected {
		now.Since = before.Since
	}
	b.gateway.Store(new(now))
	return &now
}

// withSiteName puts the local cab at this site, where its only LAN's name says nothing.
func (b *Bridge) withSiteName(p record.Party) record.Party {
	if b.config.Endpoint == nil || len(b.lans) != 1 {
		return p
	}
	name := b.config.Endpoint.Name()
	for i, member := range p.Members {
		if member.Addr.IsValid() && name != "" {
			p.Members[i].Site = name
		}
	}
	return p
}

func (b *Bridge) recruits() (all []Recruit) {
	table, ok := b.table.(*opaque.HostTable)
	if !ok {
		return b.table.(*translate.RecruitTable).Recruits()
	}
	hosts := table.Hosts()
	for _, side := range slices.Sorted(maps.Keys(hosts)) {
		for _, host := range slices.SortedFunc(slices.Values(hosts[side]), netip.Addr.Compare) {
			all = append(all, Recruit{From: side, Host: host})
		}
	}
	return all
}

func (s *Snapshot) addLAN(l *lanSide) {
	p := l.current()
	status := LANStatus{Name: l.Name, Bridging: p.serving}
	for _, network := range p.networks {
		status.Addresses = append(status.Addresses, network.Prefix().Addr())
	}
	if p.watcher != nil {
		status.Survey = new(p.watcher.Snapshot())
		s.Parties = append(s.Parties, p.ports.Parties()...)
	} else {
		status.Err = l.attachError()
	}
	if boot := l.standIn.Snapshot(); boot != (standin.Snapshot{}) {
		status.StandIn = &boot
	}
	s.LANs = append(s.LANs, status)
}

func (s *Snapshot) addSites(links tunnel.Snapshot, sites []*site) {
	s.Name, s.Hubs, s.Listen = links.Name, links.Hubs, links.Listen
	for _, site := range sites {
		s.PassingParties += site.mux.ForwardedSessions()
	}
	for _, link := range links.Sites {
		status := SiteStatus{Site: link}
		if i := slices.IndexFunc(sites, func(s *site) bool { return s.link.ID() == link.ID }); i >= 0 {
			hello := sites[i].hello()
			status.MixVersions, status.Versions = hello.MixVersions, hello.Versions
			status.Sessions, status.StartSkew = sites[i].mux.Sessions(), sites[i].mux.StartSkew()
			if hello.Protocol != 0 {
				status.Mode = modeOf(hello.Opaque)
			}
		}
		s.Sites = append(s.Sites, status)
	}
}
