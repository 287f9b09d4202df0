package wire

import (
	"fmt"
	"net/netip"
	"slices"
)

// A draft of a WorldLink mod seats four cabs in a room. No cabinet reads its frames,
// so this package has only what a relay needs to check, mask and follow them.
const (
	// GroupFour marks the recruit and the RequestJoin of a room of four.
	GroupFour Group = 0x4e4c3401
	// MaxMembersFour replaces [MaxMembers] as the length of each [Field.PerCab] array.
	MaxMembersFour = 4
	// MaxFrameSizeFour replaces [MaxFrameSize].
	MaxFrameSizeFour = 16384
)

// IsFour reports whether v marks a frame of a room of four.
func (v Versions) IsFour() bool { return v.ROM == Version(GroupFour) && v.Data == Version(GroupFour) }

// PlainFour returns [Plain] with the limit of [MaxFrameSizeFour].
func PlainFour() Framing { return Framing{plain: true, extraSize: MaxFrameSizeFour - MaxFrameSize} }

// slotSize returns the minimum size of one cab's element in a binary body, or zero if it has none.
func (s Schema) slotSize() int {
	if s.Encoding != EncodingBinary || !s.Fields[0].PerCab {
		return 0
	}
	return s.Fields[0].Size(LayoutOld) / MaxMembers
}

func (s Schema) minSizeFour() int { return s.minSize + (MaxMembersFour-MaxMembers)*s.slotSize() }

// A FourView reads one session of a room of four as a party of its host and its
// guest, so that code for two cabs can follow it.
type FourView struct {
	Host, Guest netip.Addr
	// slots has the indexes of both in the latest roster, or nil if that lacks either.
	slots []int
}

// Inspect is [Frame.Inspect] for the session's next frame. It also rejects a per-cab
// array of fewer than four elements. The message has the host's slot and then the
// guest's, and is nil if the layout or those slots are unknown.
func (v *FourView) Inspect(f Frame) (Message, error) {
	schema := f.Command.Schema()
	if minSize := schema.minSizeFour(); len(f.Body) < minSize {
		return nil, fmt.Errorf("%v: %w: %d bytes, expected at least %d", f.Command, ErrMalformed, len(f.Body), minSize)
	}
	switch f.Command {
	case CmdPartyMemberInfo:
		return v.selectMembers(f.Body), nil
	case CmdPartyMemberState:
		return v.selectStates(f)
	case CmdPartyPlayInfo:
		if v.slots == nil {
			return nil, nil
		}
		size := schema.slotSize()
		host, guest := f.Body[v.slots[0]*size:][:size], f.Body[v.slots[1]*size:][:size]
		f.Body = slices.Concat(host, guest, f.Body[MaxMembersFour*size:])
	}
	reading, err := f.Inspect(LayoutUnknown)
	return reading.Message, err
}

func (v *FourView) selectMembers(body []byte) Message {
	members, layout := readFourMembers(body)
	if members == nil {
		return nil
	}
	host := slices.IndexFunc(members, func(m MechaInfo) bool { return m.Addr == v.Host })
	guest := slices.IndexFunc(members, func(m MechaInfo) bool { return m.Addr == v.Guest })
	if host < 0 || guest < 0 {
		v.slots = nil
		return nil
	}
	v.slots = []int{host, guest}
	return &PartyMemberInfo{Members: [...]MechaInfo{members[host], members[guest]}, Layout: layout}
}

func (v *FourView) selectStates(f Frame) (Message, error) {
	if err := f.Check(); err != nil {
		return nil, err
	}
	body := memberStateJSON{make([]int32, MaxMembersFour)}
	if err := readJSON(f.Body, &body); err != nil {
		return nil, err
	}
	states := body.StateList
	if len(states) < MaxMembersFour {
		return nil, fmt.Errorf("%v: %w: %d states, expected %d", f.Command, ErrMalformed, len(states), MaxMembersFour)
	}
	if v.slots == nil {
		return nil, nil
	}
	host, guest := ClientStateID(states[v.slots[0]]), ClientStateID(states[v.slots[1]])
	return &PartyMemberState{States: [...]ClientStateID{host, guest}}, nil
}

// readFourMembers returns the slots of a roster of four, or nil if no known layout fits exactly.
func readFourMembers(body []byte) ([]MechaInfo, Layout) {
	for _, layout := range LayoutUnknown.candidates() {
		c, members := cursor{body: body}, make([]MechaInfo, MaxMembersFour)
		for i := range members {
			members[i] = c.mecha(layout)
		}
		if c.err() == nil && isFill(body[c.at:]) {
			return members, layout
		}
	}
	return nil, LayoutUnknown
}

// MaskFour is [Edit.Apply] for a frame of a room of four, and for an edit of user ids only.
// It also maps the listed ids that a name has in decimal, since the mod sends its own data as a name.
func (e Edit) MaskFour(f Frame) (Frame, error) {
	e.searchesNames = true
	switch f.Command {
	case CmdPartyPlayInfo:
		// A search by value could take a score for a user id.
		if size := f.Command.Schema().minSizeFour(); len(f.Body) >= size && isFill(f.Body[size:]) {
			return f.Clone(), nil
		}
	case CmdPartyMemberInfo:
		if members, layout := readFourMembers(f.Body); members != nil {
			f.Body = nil
			for _, member := range members {
				for i, seat := range member.Seats {
					member.Seats[i].UserID = e.userID(seat.UserID)
					member.Seats[i].Name = e.findInString(seat.Name, "")
				}
				f.Body = member.appendBinary(f.Body, layout)
			}
			return f, nil
		}
	}
	return e.Apply(f)
}
