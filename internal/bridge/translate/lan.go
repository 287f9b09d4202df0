package translate

import (
	"fmt"
	"net/netip"

	"github.com/partylinkd/partylinkd/wire"
)

// MaxSongs is how many songs a LAN can be known to have.
const MaxSongs = 1 << 16

// A LAN is a side on which the bridge appears as one cab for each address. It
// keeps what it has learned while its network comes and goes.
type LAN struct {
	table   *RecruitTable
	name    string
	framing wire.Framing
	// pseudonym is set on a WorldLink server, where strangers play.
	pseudonym func(wire.UserID) wire.UserID

	// Guarded by the table's lock.
	versions wire.Versions // zero if unknown
	layout   wire.Layout   // of the latest local recruit
	songs    map[int32]bool
	proven   bool     // recruits may be broadcast
	ports    *Ports   // nil unless they are being served
	selected *recruit // nil while the choice is automatic
}

// AddLAN adds a LAN of cabs.
func (t *RecruitTable) AddLAN(name string, framing wire.Framing) *LAN {
	l := &LAN{table: t, name: name, framing: framing, songs: make(map[int32]bool)}
	for _, music := range t.config.Music {
		l.songs[music] = true
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lans = append(t.lans, l)
	return l
}

// AddLobby adds a WorldLink server, which receives pseudonyms instead of user ids.
func (t *RecruitTable) AddLobby(name string) *LAN {
	l := t.AddLAN(name, wire.Plain())
	l.pseudonym, l.songs, l.proven = t.config.Pseudonym, nil, true
	return l
}

// Name returns what the LAN is called.
func (l *LAN) Name() string { return l.name }

func (l *LAN) isLobby() bool { return l.pseudonym != nil }

func isLobby(s side) bool {
	l, ok := s.(*LAN)
	return ok && l.isLobby()
}

// SetProof says whether the LAN has proved its framing, and what versions its cabs
// have, or zero. Until then no recruit is shown there, but guests are answered.
func (l *LAN) SetProof(proven bool, versions wire.Versions) {
	l.table.mu.Lock()
	defer l.table.mu.Unlock()
	if l.proven, l.versions = proven, versions; l.ports != nil {
		l.refresh()
	}
}

// learn notes what a local recruit reveals of the LAN's cabs.
func (l *LAN) learn(r *recruit) {
	if l.versions != (wire.Versions{}) && l.versions != r.frame.Versions {
		return // the odd one out says nothing of the others
	}
	l.layout = r.info.Layout
	if !l.songs[r.info.Music] && len(l.songs) < MaxSongs {
		l.songs[r.info.Music] = true
		l.refresh()
	}
}

func (l *LAN) knows(r *recruit) bool {
	return l.songs[r.info.Music] && (r.info.Mecha.Music == 0 || l.songs[r.info.Mecha.Music])
}

// broadcast sends a recruit's frame as the LAN's cabs need it, under s's address.
func (l *LAN) broadcast(s *slot, r *recruit, command wire.Command) {
	f := r.as(command)
	edit := wire.Edit{Addr: func(netip.Addr) netip.Addr { return s.addr }, UserID: l.pseudonym}
	edit.Addrs, edit.UserIDs = []netip.Addr{r.info.Mecha.Addr}, r.info.Mecha.UserIDs()
	if l.isLobby() {
		edit.To = wire.LayoutNew // worldlinkd refuses the old one
	} else if l.restamps(r) && l.versions != (wire.Versions{}) && f.Versions != l.versions {
		// An old build skips the members that it does not know.
		f.Versions, edit.To = l.versions, wire.LayoutNew
		if l.layout == wire.LayoutOld {
			edit.To = wire.LayoutOld
		}
	}
	var sealed []byte
	f, err := edit.Apply(f)
	if err == nil {
		sealed, err = l.framing.Seal(nil, f)
	}
	if err == nil {
		s.versions, err = f.Versions, s.conn.Broadcast(sealed)
	}
	if err != nil {
		l.table.config.Drops.Add(netip.Addr{}, fmt.Errorf("%w: %w", errNotSent, err))
		return
	}
	s.shownFile.note(r.id, f)
}
