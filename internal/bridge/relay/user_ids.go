package relay

import (
	"slices"

	"github.com/partylinkd/partylinkd/internal/wlproto"
	"github.com/partylinkd/partylinkd/wire"
)

// User ids are replaced once, at the site of their cab. Bridges further along
// forward the pseudonyms unchanged, so a pseudonym does not depend on the route.

// maskUserIDs configures the edits for the local guest, if its host is at another site.
func (g *Guest) maskUserIDs(guest wire.MechaInfo) {
	if g.config.LinkPseudonym != nil {
		maskGuestIDs(&g.toLink, &g.toCab, guest.UserIDs(), g.config.LinkPseudonym)
	}
}

// maskUserIDs configures the edits for a guest, if it or the host is outside this site.
func (h *Host) maskUserIDs(guest wire.MechaInfo) {
	switch {
	case h.config.Pseudonym != nil:
		maskGuestIDs(&h.toCab, &h.toLink, guest.UserIDs(), h.config.Pseudonym)
	case h.config.LinkPseudonym != nil:
		h.toLink.UserID, h.toLink.UserIDs = h.config.LinkPseudonym, h.recruit.Mecha.UserIDs()
		h.toLink.Receiver = wire.MechaInfo{Addr: guestAlias, Seats: guest.Seats}
	}
}

// maskGuestIDs makes toHost replace ids with pseudonyms and toGuest restore them,
// in unknown layouts too.
func maskGuestIDs(toHost, toGuest *wire.Edit, ids []wire.UserID, pseudonym func(wire.UserID) wire.UserID) {
	ids = slices.DeleteFunc(ids, func(id wire.UserID) bool { return !id.IsReal() })
	pseudonyms := make([]wire.UserID, len(ids))
	for i, id := range ids {
		pseudonyms[i] = pseudonym(id)
	}
	toHost.UserID, toHost.UserIDs, toGuest.UserIDs = pseudonym, ids, pseudonyms
	toGuest.UserID = func(id wire.UserID) wire.UserID {
		if i := slices.Index(pseudonyms, id); i >= 0 {
			return ids[i]
		}
		return id
	}
}

// sanitizeUserIDs prevents the id of an untrusted remote cab from invalidating the
// local player's play log.
func (e *end) sanitizeUserIDs() {
	if e.config.Stranger && e.config.Pseudonym == nil {
		e.toCab.UserID = wlproto.SanitizeUserID
	}
}
