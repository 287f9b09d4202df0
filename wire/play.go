package wire

import (
	"fmt"
	"math"
	"net/netip"
)

// An Achievement is a score in units of 0.0001 %.
type Achievement int32

const (
	// MaxAchievement is a perfect 101 %.
	MaxAchievement Achievement = 1_010_000
	// MaxUtageAchievement is the 202 % of a two-player Utage chart, and the most
	// that a report may hold.
	MaxUtageAchievement = 2 * MaxAchievement
)

func (a Achievement) String() string { return fmt.Sprintf("%.4f%%", float64(a)/10_000) }

// A Score is one seat's part of a report.
type Score struct {
	Achievement Achievement `json:"achievement"` // running total
	// Combo is a difference: the notes hit since the previous report or, with
	// Miss, since the last miss.
	Combo     int32     `json:"combo"`
	MissCount int32     `json:"miss_count"` // running total
	Miss      bool      `json:"miss"`       // since the previous report
	GameOver  bool      `json:"game_over"`  // the seat skipped the track
	FullCombo FullCombo `json:"full_combo"`
}

// Then returns the one report that stands for s followed by next. It lets a
// sender skip reports without losing a note.
func (s Score) Then(next Score) Score {
	if !next.Miss {
		next.Combo, next.Miss = int32(min(int64(s.Combo)+int64(next.Combo), math.MaxInt32)), s.Miss
	}
	return next
}

// Idle returns a report to follow s that keeps its totals and adds nothing.
func (s Score) Idle() Score {
	s.Combo, s.Miss = 0, false
	return s
}

func (s *Score) appendBinary(dst []byte) []byte {
	dst = appendInt(appendInt(appendInt(dst, s.Achievement), s.Combo), s.MissCount)
	return appendInt(appendBool(appendBool(dst, s.Miss), s.GameOver), s.FullCombo)
}

func (s *Score) read(c *cursor) {
	s.Achievement, s.Combo, s.MissCount = Achievement(c.int32()), c.int32(), c.int32()
	s.Miss, s.GameOver, s.FullCombo = c.bool(), c.bool(), FullCombo(c.int32())
}

func (s *Score) validate() error {
	return first(
		within("achievement", s.Achievement, 0, MaxUtageAchievement),
		within("combo", s.Combo, 0, math.MaxInt32),
		within("miss count", s.MissCount, 0, math.MaxInt32),
		within("full combo", s.FullCombo, FullComboNone, FullComboAPPlus),
	)
}

// ClientPlayInfo is a client's report, sent every [ReportInterval].
type ClientPlayInfo struct {
	Addr netip.Addr `json:"address"`
	// Count is the song's clock in report intervals. It starts at 1, may skip
	// values, and the last report usually repeats the one before.
	Count int32         `json:"count"`
	Seats [2]SeatReport `json:"seats"`
}

// A SeatReport is a seat's score and whether anyone sits there.
type SeatReport struct {
	Valid bool `json:"valid"`
	Score
}

func (m *ClientPlayInfo) validate() error {
	return first(
		checkAddr(m.Addr), within("count", m.Count, 0, math.MaxInt32), m.Seats[0].validate(), m.Seats[1].validate(),
	)
}

func (m *ClientPlayInfo) appendBody(dst []byte) ([]byte, error) {
	dst = appendInt(appendAddr(dst, m.Addr), m.Count)
	for i := range m.Seats {
		dst = m.Seats[i].appendBinary(appendBool(dst, m.Seats[i].Valid))
	}
	return dst, nil
}

func (m *ClientPlayInfo) readBody(body []byte) error {
	c := cursor{body: body}
	m.Addr, m.Count = c.addr(), c.int32()
	for i := range m.Seats {
		m.Seats[i].Valid = c.bool()
		m.Seats[i].read(&c)
	}
	return c.err()
}

// PartyPlayInfo is the host's merge of all reports so far.
type PartyPlayInfo struct {
	Members [MaxMembers]MemberScore `json:"members"`
	// History holds the last rounds, oldest first, then zeros.
	History     [10]ChainLink `json:"history"`
	Chain       int32         `json:"chain"` // the combo of all players together
	ChainMisses int32         `json:"chain_misses"`
	MaxChain    int32         `json:"max_chain"`
	CalcStatus  CalcStatus    `json:"calc_status"`
	FullChain   bool          `json:"full_chain"`
}

// Round returns the number of the latest round of the merge, or zero before the first.
func (m *PartyPlayInfo) Round() (packet int32) {
	for _, link := range &m.History {
		packet = max(packet, link.Packet)
	}
	return packet
}

// CalcStatus says whether a [PartyPlayInfo] is the song's last word.
type CalcStatus int32

// The values of CalcStatus.
const (
	CalcRunning CalcStatus = iota
	CalcFinal
)

// A MemberScore is one cab's latest merged report.
type MemberScore struct {
	Addr   netip.Addr     `json:"address"`
	Active bool           `json:"active"`
	Seats  [2]RankedScore `json:"seats"`
}

// A RankedScore is a seat's score and its place, from 1, among all four seats.
type RankedScore struct {
	Rank uint8 `json:"rank"`
	Score
}

// A ChainLink is the chain after one round of the merge.
type ChainLink struct {
	Packet int32 `json:"packet"` // from 1, and carried from song to song
	Chain  int32 `json:"chain"`
}

func (m *PartyPlayInfo) validate() error {
	for i := range m.Members {
		member := &m.Members[i]
		if err := first(checkAddr(member.Addr), member.Seats[0].validate(), member.Seats[1].validate()); err != nil {
			return err
		}
	}
	return nil
}

func (s *RankedScore) validate() error {
	return first(within("rank", s.Rank, 0, 2*MaxMembers), s.Score.validate())
}

func (m *PartyPlayInfo) appendBody(dst []byte) ([]byte, error) {
	for i := range m.Members {
		member := &m.Members[i]
		dst = appendBool(appendAddr(dst, member.Addr), member.Active)
		for j := range member.Seats {
			dst = member.Seats[j].appendBinary(append(dst, member.Seats[j].Rank))
		}
	}
	for _, link := range &m.History {
		dst = appendInt(appendInt(dst, link.Packet), link.Chain)
	}
	dst = appendInt(appendInt(appendInt(dst, m.Chain), m.ChainMisses), m.MaxChain)
	return appendBool(appendInt(dst, m.CalcStatus), m.FullChain), nil
}

func (m *PartyPlayInfo) readBody(body []byte) error {
	c := cursor{body: body}
	for i := range m.Members {
		member := &m.Members[i]
		member.Addr, member.Active = c.addr(), c.bool()
		for j := range member.Seats {
			member.Seats[j].Rank = c.byte()
			member.Seats[j].read(&c)
		}
	}
	for i := range m.History {
		m.History[i] = ChainLink{Packet: c.int32(), Chain: c.int32()}
	}
	m.Chain, m.ChainMisses, m.MaxChain = c.int32(), c.int32(), c.int32()
	m.CalcStatus, m.FullChain = CalcStatus(c.int32()), c.bool()
	return c.err()
}
