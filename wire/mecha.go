package wire

import (
	"fmt"
	"io"
	"math"
	"net/netip"
	"unicode/utf8"
)

// A Layout is one of the two forms of [MechaInfo]. A cabinet reads
// [PartyMemberInfo] only in the layout of its own build.
type Layout uint8

// The layouts. LayoutUnknown encodes as LayoutNew.
const (
	LayoutUnknown Layout = iota
	LayoutOld            // without a seat's UserType
	LayoutNew            // with it
)

func (l Layout) String() string {
	switch l {
	case LayoutOld:
		return "old"
	case LayoutNew:
		return "new"
	}
	return "unknown"
}

// MarshalText implements [encoding.TextMarshaler].
func (l Layout) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// candidates returns the layouts that l may stand for, the likelier first.
func (l Layout) candidates() []Layout {
	if l == LayoutUnknown {
		return []Layout{LayoutNew, LayoutOld}
	}
	return []Layout{l}
}

// A UserID identifies a player's account. It is private, so it prints and
// marshals as "guest", "none" or "hidden"; convert it to int64 for the number.
type UserID int64

// GuestUserID is the id of every player without an account.
const GuestUserID UserID = 281474976710657

// IsReal reports whether id is that of an account.
func (id UserID) IsReal() bool { return id != 0 && id != GuestUserID }

func (id UserID) String() string {
	switch id {
	case 0:
		return "none"
	case GuestUserID:
		return "guest"
	}
	return "hidden"
}

// Format implements [fmt.Formatter], so that %d hides the id too.
func (id UserID) Format(w fmt.State, _ rune) { io.WriteString(w, id.String()) }

// MarshalText implements [encoding.TextMarshaler].
func (id UserID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

const (
	// MaxNameLength is the most characters that the game lets a player enter.
	MaxNameLength = 8
	// maxNameBytes is what is accepted from others, whose mods may allow more.
	// Two such names fit in a frame however they are escaped.
	maxNameBytes = 96
)

// A Seat is one side of a cab.
type Seat struct {
	Entry      bool       `json:"entry"` // someone is playing here
	UserID     UserID     `json:"user_id"`
	Name       string     `json:"name"`
	Icon       int32      `json:"icon"`
	Difficulty Difficulty `json:"difficulty"`
	Rating     int32      `json:"rating"`
	Class      int32      `json:"class"`
	MaxClass   int32      `json:"max_class"`
	UserType   int32      `json:"user_type"` // absent in LayoutOld
}

// MechaInfo describes a cab ("mecha") and its players.
type MechaInfo struct {
	Joined bool       `json:"joined"`
	Addr   netip.Addr `json:"address"`
	Music  int32      `json:"music"`
	Seats  [2]Seat    `json:"seats"`
}

// BlankMechaInfo returns what a cabinet puts in an unused slot.
func BlankMechaInfo() MechaInfo { return MechaInfo{Seats: [2]Seat{{Icon: 1}, {Icon: 1}}} }

// Names returns the names of those who play at the cab.
func (m MechaInfo) Names() []string {
	var names []string
	for _, seat := range m.Seats {
		if seat.Entry {
			names = append(names, seat.Name)
		}
	}
	return names
}

// UserIDs returns the ids of both seats.
func (m MechaInfo) UserIDs() []UserID { return []UserID{m.Seats[0].UserID, m.Seats[1].UserID} }

func (m *MechaInfo) validate() error {
	return first(checkAddr(m.Addr), checkMusic(m.Music), m.Seats[0].validate(), m.Seats[1].validate())
}

func checkMusic(id int32) error { return within("music", id, 0, math.MaxInt32) }

func (s *Seat) validate() error {
	if !utf8.ValidString(s.Name) {
		return fmt.Errorf("%w: a name is not UTF-8", ErrMalformed)
	}
	return first(
		within("the length of a name in bytes", len(s.Name), 0, maxNameBytes),
		difficultyNames.check("difficulty", s.Difficulty),
	)
}

// mechaJSON has the wire's spellings, and an array per field instead of seats.
type mechaJSON struct {
	IsJoin        bool
	IPAddress     uint32 `json:"IpAddress" wire:"address"`
	MusicID       int32
	Entrys        [2]bool
	UserIDs       [2]int64 `wire:"user_id"`
	UserNames     [2]string
	IconIDs       [2]int32
	FumenDifs     [2]int32
	Rateing       [2]int32
	ClassValue    [2]int32
	MaxClassValue [2]int32
	UserType      *[2]int32 `json:",omitzero"`
}

// blankMechaJSON holds the defaults of members that a body leaves out.
var blankMechaJSON = BlankMechaInfo().toJSON(LayoutOld)

func (m MechaInfo) toJSON(layout Layout) mechaJSON {
	j := mechaJSON{IsJoin: m.Joined, IPAddress: AddrToUint32(m.Addr), MusicID: m.Music}
	for i, s := range m.Seats {
		j.Entrys[i], j.UserIDs[i], j.UserNames[i] = s.Entry, int64(s.UserID), s.Name
		j.IconIDs[i], j.FumenDifs[i], j.Rateing[i] = s.Icon, int32(s.Difficulty), s.Rating
		j.ClassValue[i], j.MaxClassValue[i] = s.Class, s.MaxClass
	}
	if layout != LayoutOld {
		j.UserType = &[2]int32{m.Seats[0].UserType, m.Seats[1].UserType}
	}
	return j
}

func (j *mechaJSON) value() (MechaInfo, Layout) {
	m := MechaInfo{Joined: j.IsJoin, Addr: AddrFromUint32(j.IPAddress), Music: j.MusicID}
	for i := range m.Seats {
		m.Seats[i] = Seat{
			Entry: j.Entrys[i], UserID: UserID(j.UserIDs[i]), Name: j.UserNames[i],
			Icon: j.IconIDs[i], Difficulty: Difficulty(j.FumenDifs[i]), Rating: j.Rateing[i],
			Class: j.ClassValue[i], MaxClass: j.MaxClassValue[i],
		}
	}
	if j.UserType == nil {
		return m, LayoutOld
	}
	m.Seats[0].UserType, m.Seats[1].UserType = j.UserType[0], j.UserType[1]
	return m, LayoutNew
}

func (m *MechaInfo) appendBinary(dst []byte, layout Layout) []byte {
	dst = appendInt(appendAddr(appendBool(dst, m.Joined), m.Addr), m.Music)
	for _, s := range m.Seats {
		dst = appendUserID(appendBool(dst, s.Entry), s.UserID)
		dst = appendString(dst, s.Name)
		// Difficulty comes before the icon here, the reverse of the JSON order.
		for _, n := range [...]int32{int32(s.Difficulty), s.Icon, s.Rating, s.Class, s.MaxClass} {
			dst = appendInt(dst, n)
		}
		if layout != LayoutOld {
			dst = appendInt(dst, s.UserType)
		}
	}
	return dst
}

func (c *cursor) mecha(layout Layout) MechaInfo {
	m := MechaInfo{Joined: c.bool(), Addr: c.addr(), Music: c.int32()}
	for i := range m.Seats {
		m.Seats[i] = Seat{
			Entry: c.bool(), UserID: UserID(c.int64()), Name: c.string(), Difficulty: Difficulty(c.int32()),
			Icon: c.int32(), Rating: c.int32(), Class: c.int32(), MaxClass: c.int32(),
		}
		if layout != LayoutOld {
			m.Seats[i].UserType = c.int32()
		}
	}
	return m
}
