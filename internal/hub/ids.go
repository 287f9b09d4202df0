package hub

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/partylinkd/partylinkd/internal/wlproto"
	"github.com/partylinkd/partylinkd/wire"
)

// userIDs are the ids that a client has given as its own, as a guest or as a host.
// Hub.mu guards them.
//
// Each client has a key of its own, or anyone could learn the pseudonym of an id
// by claiming it, and so search for the id behind a pseudonym.
type userIDs struct {
	key  wlproto.PseudonymKey
	real []wire.UserID // the latest last, and nil until the client has described itself
}

// add notes the ids of a cab.
func (ids *userIDs) add(mecha wire.MechaInfo) {
	real := append([]wire.UserID{}, ids.real...)
	for _, seat := range mecha.Seats {
		if seat.UserID.IsReal() {
			real = append(slices.DeleteFunc(real, func(id wire.UserID) bool { return id == seat.UserID }), seat.UserID)
		}
	}
	ids.real = real[max(0, len(real)-maxUserIDs):]
}

// hiding returns the edit that replaces these ids with pseudonyms.
func (ids *userIDs) hiding() wire.Edit {
	return wire.Edit{UserID: ids.key.Pseudonym, UserIDs: ids.real}
}

// restoring extends an edit so that it gives these ids back for their pseudonyms.
func (ids *userIDs) restoring(edit wire.Edit) wire.Edit {
	pseudonyms := make([]wire.UserID, len(ids.real))
	for i, id := range ids.real {
		pseudonyms[i] = ids.key.Pseudonym(id)
	}
	return wire.Edit{UserIDs: slices.Concat(edit.UserIDs, pseudonyms), UserID: func(id wire.UserID) wire.UserID {
		if i := slices.Index(pseudonyms, id); i >= 0 {
			return ids.real[i]
		}
		return edit.UserID(id)
	}}
}

// hiddenIn reports whether a masked roster shows that its host's ids were found.
// If not, it holds others than those of the recruit, or holds them in another form.
func (ids *userIDs) hiddenIn(roster []byte) bool {
	return ids.real != nil && len(ids.real) == 0 || slices.ContainsFunc(ids.real, func(id wire.UserID) bool {
		return bytes.Contains(roster, binary.LittleEndian.AppendUint64(nil, uint64(ids.key.Pseudonym(id))))
	})
}
