package survey

import (
	"net/netip"
	"slices"
	"time"

	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/diag"
)

// A Report is a LAN as its traffic shows it.
type Report struct {
	Cabs     []Cab              `json:"cabs"` // by source address
	Findings []*diag.Diagnostic `json:"findings"`
}

// A Cab is one source of frames. What it has not revealed is zero or nil.
type Cab struct {
	Source    netip.Addr `json:"source"`
	Announced netip.Addr `json:"announced,omitzero"` // inside its messages, which is where cabs answer
	Ours      bool       `json:"ours,omitempty"`     // an address of this program
	Framing   Framing    `json:"framing"`

	// Versions never come from the delivery port, where any will do.
	Versions         wire.Versions `json:"versions,omitzero"`
	DeliveryVersions wire.Versions `json:"delivery_versions,omitzero"`

	Roles     []Role      `json:"roles"`
	Group     *wire.Group `json:"group,omitempty"`
	EventMode *bool       `json:"event_mode,omitempty"`
	Recruit   *Recruit    `json:"recruit,omitempty"`
	// Sizes has the size of the latest frame on each UDP port.
	Sizes     map[uint16]int `json:"frame_sizes,omitempty"`
	LastHeard time.Time      `json:"last_heard,omitzero"`
}

// A Role is what a cab does on one port. The port alone reveals it.
type Role string

// The roles.
const (
	PartyHost      Role = "party_host"
	SettingHost    Role = "setting_host"
	Advertiser     Role = "advertiser"
	DeliveryServer Role = "delivery_server"
)

// roles is in the order of ports.
var roles = [len(ports)]Role{PartyHost, SettingHost, Advertiser, DeliveryServer}

// A Recruit is a cab's latest invitation. It holds no user ids.
type Recruit struct {
	Music   int32    `json:"music"`
	Players []string `json:"players"`
	Full    bool     `json:"full"`
	Ended   bool     `json:"ended"`
}

// A view is the part of a survey that a report is about.
type view struct {
	now      time.Time
	listened time.Duration
	whole    bool      // all that was ever heard, and not only what still holds
	sources  []*source // by address
	// absent has the sources that were listed once, and have been silent for less than mismatchTTL.
	absent []*source
}

// Current reports on the LAN as it is now, this program included. What has
// fallen silent is left out, and so are stray datagrams.
func (s *Survey) Current(now time.Time) Report { return s.view(now, false).report() }

// Summary reports on all that others sent between the survey's start and end.
func (s *Survey) Summary(end time.Time) Report { return s.view(end, true).report() }

func (s *Survey) view(now time.Time, whole bool) *view {
	v := &view{now: now, listened: now.Sub(s.since), whole: whole}
	for _, src := range s.sources {
		if v.shows(src) || src.addr == s.pinned {
			v.sources = append(v.sources, src)
		} else if v.isAbsent(src) {
			v.absent = append(v.absent, src)
		}
	}
	slices.SortFunc(v.sources, compareAddresses)
	return v
}

func compareAddresses(a, b *source) int { return a.addr.Compare(b.addr) }

func (v *view) shows(src *source) bool {
	switch {
	case v.whole:
		return !src.ours
	case src.ours:
		return src.framing != ""
	case src.isForeign:
		return src.staysForeign(v.now)
	case src.framing == NoKey && !src.heard.repeated():
		return false
	}
	return src.heard.within(cabMemory, v.now)
}

// holds reports whether something that a cab keeps repeating is part of the view.
func (v *view) holds(heard span) bool {
	return !heard.last.IsZero() && (v.whole || heard.within(maxRepeat, v.now))
}

func (v *view) report() Report {
	report := Report{Cabs: make([]Cab, 0, len(v.sources)), Findings: v.findings()}
	for _, src := range v.sources {
		report.Cabs = append(report.Cabs, v.cab(src))
	}
	return report
}

// cab shares the source's pointers: it replaces their values and never edits them.
func (v *view) cab(src *source) Cab {
	cab := Cab{
		Source: src.addr, Announced: src.announced, Ours: src.ours, Framing: src.framing,
		Versions: src.versions, DeliveryVersions: src.deliveryVersions,
		Roles: []Role{}, Group: src.group, EventMode: src.eventMode, Sizes: make(map[uint16]int),
		LastHeard: src.heard.last,
	}
	for i := range src.services {
		sv := &src.services[i]
		if !v.holds(sv.heard) {
			continue
		}
		if roles[i] == PartyHost {
			if src.recruit != nil && src.recruit.Ended && !v.whole {
				continue
			}
			cab.Recruit = src.recruit
		}
		cab.Roles, cab.Sizes[ports[i]] = append(cab.Roles, roles[i]), sv.size
	}
	return cab
}
