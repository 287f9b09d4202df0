package translate

import (
	"fmt"
	"slices"

	"github.com/partylinkd/partylinkd/wire/diag"
)

// publicID returns the id of r for [RecruitTable.Select]. It is the same at every site.
func (r *recruit) publicID() string { return fmt.Sprintf("%d-%d", int64(r.id.Ticks), r.id.Music) }

// canSelect reports whether selecting r would advertise it on l.
func (l *LAN) canSelect(r *recruit) bool {
	isJoinable := !r.info.Full() && r.mode() != otherGroup
	return isJoinable && !l.isLobby() && l.ports != nil && l.proven && l.canAdvertise(r)
}

// Select gives the recruit with id priority over all others until it ends, on the LAN
// named lanName or, if that is empty, on each LAN that can advertise it. An empty id
// restores the automatic choice. No session is affected.
func (t *RecruitTable) Select(id, lanName string) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	lans := slices.DeleteFunc(slices.Clone(t.lans), func(l *LAN) bool {
		return l.isLobby() || lanName != "" && l.name != lanName
	})
	if lanName != "" && len(lans) == 0 {
		return &diag.Diagnostic{Kind: LANNotFound, Subject: lanName}
	}
	if id == "" {
		selectOnLANs(lans, nil)
		return nil
	}
	all := t.oldestFirst()
	index := slices.IndexFunc(all, func(r *recruit) bool { return r.publicID() == id })
	if index < 0 {
		return diag.New(RecruitNotFound, nil)
	}
	r := all[index]
	lans = slices.DeleteFunc(lans, func(l *LAN) bool { return !l.canSelect(r) })
	if len(lans) == 0 {
		return diag.New(RecruitNotSelectable, diag.Fields{"full": r.info.Full()})
	}
	selectOnLANs(lans, r)
	t.logLine(r).Strs("players", r.info.Mecha.Names()).Msg("selected a recruit")
	return nil
}

func selectOnLANs(lans []*LAN, r *recruit) {
	for _, l := range lans {
		// Otherwise the previous selection would keep its slot under the automatic choice.
		if previous := l.selected; previous != nil && r == nil && l.slotOf(previous) != nil && !l.isJoined(previous) {
			l.clear(l.slotOf(previous))
		}
		l.selected = r
		if l.ports != nil {
			l.refresh()
		}
	}
}
