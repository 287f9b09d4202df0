package partylink

import (
	"math"
	"net/netip"
	"slices"

	"github.com/partylinkd/partylinkd/wire"
)

// maxQueuedReports is about two minutes of reports, where a cabinet has room
// for eight seconds.
const maxQueuedReports = 512

// A Merge turns the members' reports into the party's scores, in lockstep, as
// a cabinet does. It has no sockets or timers. The zero value is ready for
// [Merge.Begin].
type Merge struct {
	members [wire.MaxMembers]mergeMember
	// info holds the chain and its history; Info fills in the members.
	info       wire.PartyPlayInfo
	lastPacket int32
}

type mergeMember struct {
	addr     netip.Addr
	queue    []wire.ClientPlayInfo
	latest   wire.ClientPlayInfo
	finished bool
}

// Begin starts a song. The packet numbers and the history carry on from the
// song before.
func (m *Merge) Begin(members [wire.MaxMembers]netip.Addr) {
	m.info = wire.PartyPlayInfo{History: m.info.History}
	for i, addr := range members {
		m.members[i] = mergeMember{addr: addr}
	}
}

// Add queues a member's report, unless too many are waiting already.
func (m *Merge) Add(member int, report wire.ClientPlayInfo) (ok bool) {
	queue := &m.members[member].queue
	if len(*queue) == maxQueuedReports {
		return false
	}
	*queue = append(*queue, report)
	return true
}

// Finish notes that a member will send no more reports.
func (m *Merge) Finish(member int) { m.members[member].finished = true }

// Drained reports whether all members have finished and all reports are used.
func (m *Merge) Drained() bool {
	return !slices.ContainsFunc(m.members[:], func(o mergeMember) bool { return !o.finished || len(o.queue) > 0 })
}

// Ready reports whether a round can run: every member that has not finished has
// a report queued.
func (m *Merge) Ready() bool {
	waitedFor := func(o mergeMember) bool { return !o.finished && len(o.queue) == 0 }
	return !slices.ContainsFunc(m.members[:], waitedFor) && !m.Drained()
}

// Round runs one round if it is [Merge.Ready], and reports whether it did.
func (m *Merge) Round() bool {
	if !m.Ready() {
		return false
	}
	used := m.takeEarliest()
	if m.playersAlive() < 2 {
		m.info.Chain = 0
	} else {
		for i := range m.members {
			for _, seat := range m.members[i].latest.Seats {
				if used[i] && seat.Valid {
					m.extendChain(seat.Score)
				}
			}
		}
	}
	m.record()
	return true
}

// takeEarliest makes the queued reports with the lowest count the latest ones.
func (m *Merge) takeEarliest() (used [wire.MaxMembers]bool) {
	lowest := int32(math.MaxInt32)
	for i := range m.members {
		if queue := m.members[i].queue; len(queue) > 0 {
			lowest = min(lowest, queue[0].Count)
		}
	}
	for i := range m.members {
		member := &m.members[i]
		if used[i] = len(member.queue) > 0 && member.queue[0].Count == lowest; used[i] {
			member.latest = member.queue[0]
			member.queue = member.queue[:copy(member.queue, member.queue[1:])]
		}
	}
	return used
}

// playersAlive leaves out both seats of a cab where one has skipped the track.
func (m *Merge) playersAlive() (alive int) {
	for i := range m.members {
		seats := &m.members[i].latest.Seats
		for _, seat := range seats {
			if seat.Valid && !seats[0].GameOver && !seats[1].GameOver {
				alive++
			}
		}
	}
	return alive
}

func (m *Merge) extendChain(score wire.Score) {
	if score.Miss {
		m.info.Chain = 0
		m.info.ChainMisses++
	}
	m.info.Chain += min(score.Combo, math.MaxInt32-m.info.Chain)
	m.info.MaxChain = max(m.info.MaxChain, m.info.Chain)
}

func (m *Merge) record() {
	history := m.info.History[:]
	if int(m.lastPacket) >= len(history) {
		copy(history, history[1:])
	}
	m.lastPacket++
	history[min(int(m.lastPacket), len(history))-1] = wire.ChainLink{Packet: m.lastPacket, Chain: m.info.Chain}
}

// Info returns the scores so far.
func (m *Merge) Info() wire.PartyPlayInfo {
	info := m.info
	for i := range m.members {
		info.Members[i] = wire.MemberScore{Addr: m.members[i].addr, Active: true}
		for j, seat := range m.members[i].latest.Seats {
			info.Members[i].Seats[j] = wire.RankedScore{Rank: m.rank(seat.Achievement), Score: seat.Score}
		}
	}
	return info
}

// rank counts all four seats, empty ones too.
func (m *Merge) rank(achievement wire.Achievement) uint8 {
	rank := uint8(1)
	for i := range m.members {
		for _, seat := range &m.members[i].latest.Seats {
			if seat.Achievement > achievement {
				rank++
			}
		}
	}
	return rank
}

// Final returns the scores as the song's last word.
func (m *Merge) Final() wire.PartyPlayInfo {
	info := m.Info()
	clean, fullCombos := info.ChainMisses == 0, 0
	for _, member := range info.Members {
		for _, seat := range member.Seats {
			clean = clean && seat.MissCount == 0 && !seat.GameOver
			if seat.FullCombo != wire.FullComboNone {
				fullCombos++
			}
		}
	}
	// A cabinet compares seats with cabs here, so three or four players with
	// full combos get no full chain.
	info.CalcStatus, info.FullChain = wire.CalcFinal, clean && fullCombos == len(info.Members)
	return info
}
