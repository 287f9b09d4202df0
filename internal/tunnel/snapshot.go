package tunnel

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/partylinkd/partylinkd/wire/diag"
)

// A Snapshot is the state of an [Endpoint] at one moment.
type Snapshot struct {
	Name   string         `json:"name,omitempty"`
	Listen netip.AddrPort `json:"listen,omitzero"`
	// Sites has the links, the sites that are down, and then the peers that never responded.
	Sites []Site `json:"sites"`
	Hubs  []Hub  `json:"hubs,omitempty"`
}

// A State is the state of the link to a site.
type State string

const (
	Connecting  State = "connecting" // no link yet
	Connected   State = "connected"
	Interrupted State = "interrupted" // the link waits for a new path
	Down        State = "down"        // the link has ended
)

// A Site is a remote site.
type Site struct {
	ID InstanceID `json:"id,omitzero"`
	// SiteID stays the same when the site restarts, unlike ID.
	SiteID SiteID `json:"site_id,omitzero"`
	// Name is as in [Link.Name], with a number if it is still not unique.
	Name    string         `json:"name"`
	Address netip.AddrPort `json:"address,omitzero"` // of a direct path
	State   State          `json:"state"`
	Since   time.Time      `json:"since,omitzero"` // in that state
	// End is why the link ended, in the state Down.
	End *diag.Diagnostic `json:"end,omitempty"`
	// Cause is why the last attempt to connect failed.
	Cause *diag.Diagnostic `json:"cause,omitempty"`
	Paths []Path           `json:"paths,omitempty"`
	// Others names the sites that are connected to this one, but not to the local site.
	Others       []string    `json:"others,omitempty"`
	Reconnects   int         `json:"reconnects"`
	BacklogBytes int         `json:"backlog_bytes"`
	RoundTrips   []RoundTrip `json:"round_trips"` // of the best path; oldest first, with gaps for outages
}

// A Path is one route to a site. No other of that site has the same kind and address.
type Path struct {
	Kind         PathKind `json:"kind"`
	Address      string   `json:"address"` // the remote site's, or the hub's
	Milliseconds float64  `json:"ms"`      // there and back
	Answering    bool     `json:"answering"`
	// OutboundLoss and InboundLoss are the lost fractions of the last 256 packets each way.
	OutboundLoss float64 `json:"outbound_loss"`
	InboundLoss  float64 `json:"inbound_loss"`
	// Copies is how many copies followed the latest message.
	Copies int `json:"copies"`
}

// A RoundTrip is one sample of the time to a site and back.
type RoundTrip struct {
	At           time.Time `json:"at"`
	Milliseconds float64   `json:"ms"`
}

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

// A Hub is a rendezvous at which this site meets others.
type Hub struct {
	Name string `json:"name"`
	// UDP and WebSocket report the protocols by which this site is registered.
	UDP       bool `json:"udp"`
	WebSocket bool `json:"websocket"`
	// Cause is why it yields no link, or none to some listed site.
	Cause *diag.Diagnostic `json:"cause,omitempty"`
}

// Snapshot returns the endpoint's state. It is safe to call at any time.
func (e *Endpoint) Snapshot() Snapshot {
	s := Snapshot{Name: e.Name(), Listen: e.addr, Sites: e.knownSites()}
	for _, p := range e.peers {
		s.addPeer(p)
	}
	for _, h := range e.hubs {
		state := h.State()
		status := Hub{Name: h.name, UDP: state.UDP, WebSocket: state.WebSocket, Cause: h.problem.Load()}
		s.Hubs = append(s.Hubs, status)
	}
	taken := make(map[string]bool)
	for i := range s.Sites {
		for n, name := 2, s.Sites[i].Name; taken[s.Sites[i].Name]; n++ {
			s.Sites[i].Name = fmt.Sprintf("%s (%d)", name, n)
		}
		taken[s.Sites[i].Name] = true
	}
	return s
}

func newSite(name string) Site {
	return Site{Name: name, State: Connecting, RoundTrips: []RoundTrip{}}
}

// knownSites returns the sites that have or had a link.
func (e *Endpoint) knownSites() []Site {
	e.mu.Lock()
	defer e.mu.Unlock()
	sites, known := []Site{}, e.knownIdentities()
	for _, l := range e.links {
		if site := l.snapshot(); site.State == Connected || site.State == Interrupted {
			site.Others = l.listIndirectSites(known, func(id InstanceID) bool { return id == e.self.ID || e.links[id] != nil })
			sites = append(sites, site)
		}
	}
	for _, site := range e.down {
		site.status.Name = site.identity.displayName(known)
		sites = append(sites, site.status)
	}
	slices.SortFunc(sites, func(a, b Site) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID)) })
	return sites
}

func (s *Snapshot) addPeer(p *peer) {
	remote, problem := p.last()
	i := slices.IndexFunc(s.Sites, func(site Site) bool { return remote.ID != 0 && site.ID == remote.ID })
	if i < 0 { // it may have restarted, and dialled this site
		i = slices.IndexFunc(s.Sites, func(site Site) bool { return remote.Site != 0 && site.SiteID == remote.Site })
	}
	if i < 0 {
		i, s.Sites = len(s.Sites), append(s.Sites, newSite(p.name))
	}
	if problem != nil && s.Sites[i].State != Connected {
		s.Sites[i].Cause = problem
	}
}
