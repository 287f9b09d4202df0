package hub

import (
	"net/netip"
	"slices"
	"time"

	"github.com/partylinkd/partylinkd/internal/activity"
	"github.com/partylinkd/partylinkd/partylink/record"
)

// The functions of this file need Hub.mu.

// startParty registers the party of a guest that its host has seated.
func (h *Hub) startParty(s *stream) {
	host := s.host.client
	s.lobby = host.host.lobby
	h.setLobby(s.guest.client, s.lobby)
	if s.four != nil {
		s.joinGroup()
		s = s.group.first
	}
	if _, counted := h.parties[s]; counted {
		return
	}
	h.parties[s] = struct{}{}
	if s.group == nil {
		h.publishParty(activity.PartyStarted, s)
	}
	if host.host.ids.real != nil { // a host that has posted no recruit is in no lobby
		h.lobbyParties[s.lobby] = append(h.lobbyParties[s.lobby], s)
	}
}

// endParty hands over the record of a party that is over, once. A party of four is
// over when the last of its sessions is.
func (h *Hub) endParty(s *stream) {
	if s.group != nil {
		if s.group.isActive() {
			return
		}
		s = s.group.first
	}
	if _, counted := h.parties[s]; !counted {
		return
	}
	delete(h.parties, s)
	h.lobbyParties[s.lobby] = slices.DeleteFunc(h.lobbyParties[s.lobby], func(other *stream) bool { return other == s })
	if len(h.lobbyParties[s.lobby]) == 0 {
		delete(h.lobbyParties, s.lobby)
	}
	h.partyEndedAt = time.Now()
	if s.group != nil {
		h.publishGroupStart(s.group)
	}
	h.publishParty(activity.PartyEnded, s)
	if h.config.OnParty != nil {
		h.config.OnParty(h.recordOf(s, false))
	}
}

// wantsReports reports whether a new party's record gets its players' reports,
// which take more memory than its two clients do.
func (h *Hub) wantsReports() bool {
	return h.config.OnParty != nil && (h.config.AllReports || len(h.parties) < maxListedParties)
}

// cutOutcome is the outcome of a party whose stream ends before it does.
func (h *Hub) cutOutcome() record.Outcome {
	if h.stopped {
		return record.Unfinished
	}
	return record.Broken
}

// recordOf returns the record of the party that has s as its key in h.parties.
func (h *Hub) recordOf(s *stream, live bool) record.Party {
	if s.group != nil {
		return h.mergeRecords(s.group, live)
	}
	return h.recordSession(s, live)
}

// recordSession leaves out the WorldLink addresses, which give keychips away. A live
// one says where on the internet each member is, and has no reports.
func (h *Hub) recordSession(s *stream, live bool) record.Party {
	s.readScores()
	party := s.party.Party()
	party.Title = h.config.Titles[party.Music]
	for i := range party.Members {
		member, c := &party.Members[i], s.host.client
		if member.Addr == s.guest.client.addr.IP() {
			c = s.guest.client
		}
		if member.Addr = (netip.Addr{}); live {
			member.Site = c.peer.String()
			for j := range member.Players {
				member.Players[j].Reports = ""
			}
		}
	}
	return party
}
