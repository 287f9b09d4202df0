package tunnel

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
)

// An InstanceID identifies one run of a process. Zero is none.
type InstanceID uint64

// MarshalText keeps all 64 bits for JavaScript, whose numbers do not.
func (id InstanceID) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "%016x", uint64(id)), nil }

// UnmarshalText is the reverse of [InstanceID.MarshalText].
func (id *InstanceID) UnmarshalText(digits []byte) error {
	n, err := strconv.ParseUint(string(digits), 16, 64)
	*id = InstanceID(n)
	return err
}

// A SiteID identifies a site across restarts. Clones of one disk may share it.
type SiteID uint64

// MarshalText is as [InstanceID.MarshalText].
func (id SiteID) MarshalText() ([]byte, error) { return InstanceID(id).MarshalText() }

// UnmarshalText is the reverse of [SiteID.MarshalText].
func (id *SiteID) UnmarshalText(digits []byte) error { return (*InstanceID)(id).UnmarshalText(digits) }

// A linkID identifies one endpoint's half of a link. Zero is none.
type linkID uint64

func newID[T InstanceID | SiteID | linkID]() T { return T(rand.Uint64() | 1) }

// An identity is what a process states about itself.
type identity struct {
	ID   InstanceID `json:"id"`
	Name string     `json:"name"`
	Site SiteID     `json:"site,omitzero"`
	// Predecessor is the instance that last ran from the same state file. Unlike
	// Site, it differs between clones once each has run.
	Predecessor InstanceID `json:"prev,omitzero"`
}

// displayName returns the name, followed by a tag if another site in known has the
// same. The tag is the start of the site ID or, between clones, of the instance ID.
func (i identity) displayName(known []identity) string {
	const tagShift = 48 // leaves four hexadecimal digits
	isDuplicate, tag := false, uint64(i.Site)>>tagShift
	for _, other := range known {
		if other.Name != i.Name || other.ID == i.ID || other.Predecessor == i.ID || other.isSupersededIn(known) {
			continue
		}
		isDuplicate = true
		if other.Site>>tagShift == i.Site>>tagShift {
			tag = uint64(i.ID) >> tagShift
		}
	}
	if !isDuplicate || i.Name == "" {
		return i.Name
	}
	return fmt.Sprintf("%s#%04x", i.Name, tag)
}

func (i identity) isSupersededIn(known []identity) bool {
	return slices.ContainsFunc(known, func(other identity) bool { return other.Predecessor == i.ID })
}

// knownIdentities returns this site, the sites that have or had a link, and the
// sites that those report. The caller holds e.mu.
func (e *Endpoint) knownIdentities() []identity {
	known := []identity{e.self}
	for _, l := range e.links {
		known = append(known, l.remote)
	}
	for _, site := range e.down {
		known = append(known, site.identity)
	}
	for _, l := range e.links {
		_, remote, _ := l.peerInfos()
		for _, site := range remote.Sites {
			if !slices.ContainsFunc(known, func(other identity) bool { return other.ID == site.ID }) {
				known = append(known, site)
			}
		}
	}
	return known
}

// updateNames recomputes the display name of each link. The caller holds e.mu.
func (e *Endpoint) updateNames() {
	known := e.knownIdentities()
	for _, l := range e.links {
		l.name.Store(new(l.remote.displayName(known)))
	}
}

// Name returns this site's name as [Link.Name] returns it at other sites.
func (e *Endpoint) Name() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.self.displayName(e.knownIdentities())
}
