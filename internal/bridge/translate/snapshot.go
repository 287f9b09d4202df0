package translate

import (
	"net/netip"

	"github.com/partylinkd/partylinkd/wire"
)

// A Recruit is one that some side has.
type Recruit struct {
	// ID is for [RecruitTable.Select].
	ID      string     `json:"id,omitempty"`
	From    string     `json:"from"`          // a LAN or a site
	Host    netip.Addr `json:"host,omitzero"` // if that is a LAN
	Music   int32      `json:"music"`
	Started wire.Ticks `json:"started,omitzero,string"` // the same at every site
	Players []string   `json:"players"`
	// Difficulties has one element for each of Players.
	Difficulties []wire.Difficulty `json:"difficulties,omitempty"`
	Full         bool              `json:"full"`
	Virtual      bool              `json:"virtual,omitzero"`
	EventMode    bool              `json:"event_mode,omitzero"`
	// Local is set if the host is on one of the bridge's LANs.
	Local    bool          `json:"local,omitzero"`
	Versions wire.Versions `json:"versions,omitzero"`
	// ShownAt has the bridge's address for it on each LAN that shows it.
	ShownAt map[string]netip.Addr `json:"shown_at"`
	// SelectableOn and SelectedOn have names of LANs.
	SelectableOn []string `json:"selectable_on,omitempty"`
	SelectedOn   []string `json:"selected_on,omitempty"`
}

// isReported reports whether r is in snapshots and events. A bridge with a LAN omits
// the recruits that an [Audience] excludes.
func (t *RecruitTable) isReported(r *recruit) bool { return len(t.lans) == 0 || t.isForLocalCabs(r) }

// Recruits returns the current recruits, oldest first.
func (t *RecruitTable) Recruits() []Recruit {
	t.mu.Lock()
	defer t.mu.Unlock()
	var all []Recruit
	for _, r := range t.oldestFirst() {
		if t.isReported(r) {
			all = append(all, t.describeRecruit(r))
		}
	}
	return all
}

func (t *RecruitTable) describeRecruit(r *recruit) Recruit {
	result := Recruit{
		ID: r.publicID(), From: r.from(), Host: r.source, Music: r.info.Music, Started: r.info.StartTicks,
		Players: r.info.Mecha.Names(), Full: r.info.Full(), Virtual: r.isVirtual(), EventMode: r.info.EventMode,
		Local: r.isLocal(), Versions: r.frame.Versions, ShownAt: make(map[string]netip.Addr),
	}
	for _, seat := range r.info.Mecha.Seats {
		if !seat.Entry {
			continue
		}
		if seat.Difficulty < wire.DifficultyNone || seat.Difficulty > wire.DifficultyReMaster {
			seat.Difficulty = wire.DifficultyNone
		}
		result.Difficulties = append(result.Difficulties, seat.Difficulty)
	}
	for _, l := range t.lans {
		if s := l.slotOf(r); s != nil {
			result.ShownAt[l.name] = s.addr
		}
		if l.canSelect(r) {
			result.SelectableOn = append(result.SelectableOn, l.name)
		}
		if l.selected == r {
			result.SelectedOn = append(result.SelectedOn, l.name)
		}
	}
	return result
}
