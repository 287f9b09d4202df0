// Package status shows a running program: a page that updates live, the same
// as JSON, a health check, Prometheus metrics and a stream of events.
//
// It reads snapshots only on request, and events only for a reader, so it costs nothing while idle.
package status

import (
	"cmp"
	"fmt"
	"net/netip"
	"time"

	"github.com/partylinkd/partylinkd/internal/explain"
	"github.com/partylinkd/partylinkd/internal/standings"
	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/diag"
	"github.com/partylinkd/partylinkd/wire/survey"
)

// Status is a whole program at one moment. It has no field for a user id, a
// keychip or a secret.
type Status struct {
	Command string    `json:"command"`
	Version string    `json:"version"`
	Started time.Time `json:"started"`
	Now     time.Time `json:"now"`

	// Control is set if a holder of the control token can make changes.
	Control bool `json:"control,omitzero"`

	// Problems are what keeps the program from working, and make /healthz fail.
	Problems []string  `json:"problems"`
	Findings []Finding `json:"findings"`
	// Parties has those under way, and then the last that ended, the latest first.
	Parties []Party `json:"parties"`
	// Standings has the people who have played each other since the program started.
	Standings []standings.Row `json:"standings"`
	// Songs is nil for an opaque bridge and a pure centre, which cannot tell how a party ends.
	Songs    *Songs    `json:"songs,omitempty"`
	Recruits []Recruit `json:"recruits"`
	Sites    []Site    `json:"sites"`
	LANs     []LAN     `json:"lans"`
	// Link is set for a bridge that has other sites, or listens for them.
	Link *Link `json:"link,omitempty"`
	// Hub is set for a hub, whose public rooms are among Recruits too.
	Hub   *HubStatus        `json:"hub,omitempty"`
	Drops map[string]uint64 `json:"drops"`

	readsNoParty bool
}

// A Source adds one part of the program to a [Status].
type Source func(*Status)

// A Finding is a problem, and the LAN or bridge that has it.
type Finding struct {
	Where string `json:"where"`
	explain.Finding
}

// kindWorldLinkDown is raised while a WorldLink server is unreachable.
const kindWorldLinkDown diag.Kind = "worldlink_down"

// Down is the state of a LAN whose interface is missing or has no link, and of
// a WorldLink server that does not answer.
const Down survey.State = "down"

// A LAN is one of the program's networks, which may be a WorldLink server.
type LAN struct {
	Name    string       `json:"name"`
	Address netip.Addr   `json:"address,omitzero"`
	State   survey.State `json:"state"`
	// Since is when a gateway entered that state.
	Since time.Time `json:"since,omitzero"`
	// Why says what keeps it from being ready.
	Why      string        `json:"why,omitempty"`
	Versions wire.Versions `json:"versions,omitzero"`
	Cabs     []survey.Cab  `json:"cabs"`
	// Services has the state of each boot role that the program takes there.
	Services map[string]string `json:"services"`
}

// A Recruit is an invitation that is open or full.
type Recruit struct {
	// ID identifies it to /api/recruits/select. Only a translating bridge has one.
	ID      string   `json:"id,omitempty"`
	From    string   `json:"from"`
	Music   int32    `json:"music"`
	Title   string   `json:"title,omitempty"`
	Players []string `json:"players"`
	Full    bool     `json:"full"`
	// Declined says why a virtual cab will not join it.
	Declined string `json:"declined,omitempty"`
	// ShownAt has a bridge's address for it, on each LAN that shows it.
	ShownAt map[string]netip.Addr `json:"shown_at,omitempty"`
	// The rest are as in [bridge.Recruit].
	Difficulties []wire.Difficulty `json:"difficulties,omitempty"`
	Virtual      bool              `json:"virtual,omitzero"`
	EventMode    bool              `json:"event_mode,omitzero"`
	Local        bool              `json:"local,omitzero"`
	SelectableOn []string          `json:"selectable_on,omitempty"`
	SelectedOn   []string          `json:"selected_on,omitempty"`
}

// The values of [Recruit.From] that name no address, LAN or site.
const (
	fromLocalCab    = "this cab"
	fromPublicLobby = "the public lobby"
)

// formatOrigin returns the [Recruit.From] of a host on a network. One of the two may be zero.
func formatOrigin(host netip.Addr, network string) string {
	switch {
	case !host.IsValid():
		return network
	case network == "":
		return host.String()
	}
	return fmt.Sprintf("%v on %s", host, network)
}

// gather asks each source in turn. No list in the JSON is null, so that no reader
// has to check.
func gather(s Status, sources []Source) Status {
	s.Now, s.Drops = time.Now(), make(map[string]uint64)
	s.Problems, s.Findings, s.Parties, s.Recruits = []string{}, []Finding{}, []Party{}, []Recruit{}
	s.Sites, s.LANs = []Site{}, []LAN{}
	s.Standings = []standings.Row{}
	for _, source := range sources {
		source(&s)
	}
	// A far site that is down is no problem here: that is the other operator's to mend.
	for _, l := range s.LANs {
		if l.State == Down || l.State == survey.Muted {
			s.Problems = append(s.Problems, fmt.Sprintf("%s: %s", l.Name, l.Why))
		}
	}
	return s
}

// SetTitles gives a title to each song that is shown so far.
func (s *Status) SetTitles(title func(music int32) string) {
	for i := range s.Parties {
		s.Parties[i].Title = title(s.Parties[i].Music)
	}
	for i := range s.Recruits {
		s.Recruits[i].Title = title(s.Recruits[i].Music)
	}
	if s.Hub != nil {
		for i, client := range s.Hub.Connections {
			s.Hub.Connections[i].Title = title(client.Music)
		}
	}
}

func (s *Status) addParties(parties []record.Party) {
	for _, party := range parties {
		if party.Outcome == "" { // the others are among the recent ones
			s.Parties = append(s.Parties, partyOf(party))
		}
	}
}

func (s *Status) addRecruit(r Recruit) {
	r.Players = append([]string{}, r.Players...)
	s.Recruits = append(s.Recruits, r)
}

// addLAN takes a watcher's snapshot, or nil while the LAN is down.
func (s *Status) addLAN(name string, watched *survey.Snapshot, whyDown string, services map[string]string) {
	l := LAN{Name: name, State: Down, Cabs: []survey.Cab{}, Services: services}
	l.Why = cmp.Or(whyDown, "waiting for the interface to come up")
	if watched != nil {
		l.Address, l.State, l.Why = watched.Address, watched.State, ""
		if watched.MutedReason != nil {
			l.Why = explain.Error(watched.MutedReason)
		}
		l.Versions, l.Cabs = watched.Versions, watched.Cabs
		s.addDiagnostics(name, watched.Findings...)
	}
	s.LANs = append(s.LANs, l)
}

// addServer adds l as the network of a WorldLink server.
func (s *Status) addServer(l LAN, server string, reachable bool, cause error) {
	l.State, l.Cabs, l.Services = survey.Ready, []survey.Cab{}, map[string]string{}
	switch {
	case reachable:
	case cause == nil:
		l.State, l.Why = Down, fmt.Sprintf("no connection to %s: still dialling", server)
	default:
		l.State, l.Why = Down, fmt.Sprintf("no connection to %s: %s", server, text.Clean(explain.Error(cause)))
		s.addDiagnostics(l.Name, diag.Wrap(kindWorldLinkDown, cause, nil))
	}
	s.LANs = append(s.LANs, l)
}

// addDiagnostics adds the diagnostics of the LAN, bridge or hub named by where.
func (s *Status) addDiagnostics(where string, diagnostics ...*diag.Diagnostic) {
	for _, d := range diagnostics {
		s.Findings = append(s.Findings, Finding{where, explain.Diagnostic(d)})
	}
}
