package hub

import (
	"github.com/partylinkd/partylinkd/internal/activity"
	"github.com/partylinkd/partylinkd/internal/wlproto"
)

// An activityKey identifies one room or party of a host.
type activityKey struct {
	host     wlproto.Address
	unixNano int64
}

// publishRoom publishes an event about r, unless its lobby is unlisted. It needs mu.
func (h *Hub) publishRoom(kind activity.Kind, r *room) {
	if r.lobby.name != publicLobby {
		return
	}
	h.config.Activity.PublishRecruit(kind, activityKey{r.owner.addr, r.openedAt.UnixNano()}, func() activity.Recruit {
		info := &r.recruit.Info
		return activity.Recruit{Music: info.Music, Players: info.Mecha.Names(), Full: info.Full()}
	})
}

// publishParty publishes an event about the party of s, without addresses. It needs mu.
func (h *Hub) publishParty(kind activity.Kind, s *stream) {
	h.config.Activity.PublishParty(kind, activityKey{s.host.client.addr, s.since.UnixNano()}, func() activity.Party {
		return activity.Party{Party: h.recordOf(s, false), Unlisted: s.lobby != publicLobby}
	})
}

// publishGroupStart publishes the start of a party of four, once. Guests join until its
// song starts, so it is called then, and at the party's end in case no song did. It needs mu.
func (h *Hub) publishGroupStart(g *group) {
	if !g.isPublished {
		g.isPublished = true
		h.publishParty(activity.PartyStarted, g.first)
	}
}
