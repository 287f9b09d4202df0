package status

import (
	"cmp"
	"net/netip"

	"github.com/partylinkd/partylinkd/internal/boot/standin"
	"github.com/partylinkd/partylinkd/internal/bridge"
	"github.com/partylinkd/partylinkd/internal/bridge/relay"
	"github.com/partylinkd/partylinkd/internal/explain"
	"github.com/partylinkd/partylinkd/internal/tunnel"
	"github.com/partylinkd/partylinkd/wire/diag"
	"github.com/partylinkd/partylinkd/wire/drops"
)

// A Link is a bridge's own end of its links to other sites.
type Link struct {
	Name   string         `json:"name"`
	Listen netip.AddrPort `json:"listen,omitzero"`
	Hubs   []LinkHub      `json:"hubs,omitempty"`
	// Passing counts the parties between two other sites that the bridge carries unread.
	Passing int `json:"passing"`
}

// A LinkHub is a rendezvous that the bridge uses. Problem words its Cause.
type LinkHub struct {
	tunnel.Hub
	Problem string `json:"problem,omitempty"`
}

// A Site is a remote site. Problem words its Cause, or else its End.
type Site struct {
	bridge.SiteStatus
	Problem string `json:"problem,omitempty"`
}

// Bridge shows a bridge, with its LANs, its WorldLink server and far sites.
func Bridge(snapshot func() bridge.Snapshot) Source {
	return func(s *Status) {
		b := snapshot()
		s.readsNoParty = len(b.LANs) == 0 || b.Mode == bridge.Opaque
		for _, l := range b.LANs {
			s.addLAN(l.Name, l.Survey, describeError(l.Err), bootServices(*cmp.Or(l.StandIn, &standin.Snapshot{})))
		}
		if g := b.Gateway; g != nil {
			s.addServer(LAN{Name: g.Name, Since: g.Since}, "the WorldLink server", g.Connected, g.Err)
		}
		s.addDiagnostics("bridge", b.Findings...)
		if len(b.Surprises) > 0 { // one finding for all, since a new build brings several at once
			s.addDiagnostics("bridge", relay.NewSurpriseDiagnostic(b.Surprises...))
		}
		if b.Listen.IsValid() || len(b.Sites)+len(b.Hubs) > 0 {
			s.Link = &Link{Name: b.Name, Listen: b.Listen, Passing: b.PassingParties}
			for _, hub := range b.Hubs {
				s.Link.Hubs = append(s.Link.Hubs, LinkHub{hub, describeDiagnostic(hub.Cause)})
			}
		}
		for _, site := range b.Sites {
			s.Sites = append(s.Sites, Site{site, describeDiagnostic(cmp.Or(site.Cause, site.End))})
		}
		for _, r := range b.Recruits {
			from := r.From
			if b.Gateway == nil || r.From != b.Gateway.Name {
				from = formatOrigin(r.Host, r.From)
			}
			s.addRecruit(Recruit{
				ID: r.ID, From: from, Music: r.Music, Players: r.Players, Full: r.Full, ShownAt: r.ShownAt,
				Difficulties: r.Difficulties, Virtual: r.Virtual, EventMode: r.EventMode, Local: r.Local,
				SelectableOn: r.SelectableOn, SelectedOn: r.SelectedOn,
			})
		}
		for _, live := range b.Parties {
			if live.Outcome == "" { // the others are among the recent ones
				party := partyOf(live.Party)
				party.Stall = detectStall(live, b.Sites, s.Now)
				s.Parties = append(s.Parties, party)
			}
		}
		s.Drops = drops.Sum(s.Drops, b.Drops)
	}
}

// describeError words err, which may be nil.
func describeError(err error) string {
	if err == nil {
		return ""
	}
	return explain.Error(err)
}

// describeDiagnostic words d, which may be nil.
func describeDiagnostic(d *diag.Diagnostic) string {
	if d == nil {
		return ""
	}
	return explain.Error(d)
}
