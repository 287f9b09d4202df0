package check

import "github.com/partylinkd/partylinkd/wire"

// checkRoster judges s.members, which came in f.
func (s *Session) checkRoster(f *Frame) {
	if s.members == nil || !s.mecha.Addr.IsValid() {
		return
	}
	found := 0
	for _, member := range &s.members.Members {
		if member.Joined && member.Addr == s.mecha.Addr {
			found++
		}
	}
	switch found {
	case 0:
		s.report(f.Finding(NotInRoster, "no joined member has the guest's address"))
	case wire.MaxMembers:
		s.report(f.Finding(NotInRoster, "both members have the guest's address"))
	}
}

// checkScoreAddrs requires that the roster lists each member of info.
func (s *Session) checkScoreAddrs(f *Frame, info *wire.PartyPlayInfo) {
	if s.members == nil || s.rosterIsStale {
		return
	}
	for i := range info.Members {
		addr := info.Members[i].Addr
		if addr.IsValid() && addr != s.members.Members[0].Addr && addr != s.members.Members[1].Addr {
			s.report(f.Finding(RosterMismatch, "member %d has an address that PartyMemberInfo does not list", i))
		}
	}
}

// checkCharts requires that the roster with which the song loads has the guest's latest charts.
func (s *Session) checkCharts(f *Frame) {
	if s.members == nil || s.hadGap || s.update == nil {
		return
	}
	for _, member := range &s.members.Members {
		for i, expected := range &s.update.Seats {
			actual := &member.Seats[i]
			if member.Addr == s.mecha.Addr && expected.Entry && actual.Difficulty != expected.Difficulty {
				s.report(f.Finding(RosterMismatch, "the roster has difficulty %d for seat %d of the guest, expected %d",
					actual.Difficulty, i, expected.Difficulty))
			}
		}
	}
}
