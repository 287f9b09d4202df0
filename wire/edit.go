package wire

import (
	"bytes"
	"encoding/binary"
	"encoding/json/jsontext"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// An Edit is what a relay changes in Party frames. Every other byte stays as it
// came, unknown members included. The zero Edit changes nothing.
type Edit struct {
	// Addr maps each cab address. Unused slots are not passed to it.
	Addr func(netip.Addr) netip.Addr
	// UserID maps each real user id. Zero and the guest's are not passed to it.
	UserID func(UserID) UserID
	// Addrs and UserIDs are those that the frame may hold. They are found by
	// value, and mapped too, where their place is not known: in a binary body of
	// another layout, in an unknown member, and in an unknown command. A user id
	// is also found as decimal digits in a string.
	Addrs   []netip.Addr
	UserIDs []UserID
	// Receiver is the cab that gets the frame, as it described itself. Its slot of
	// a roster gets these user ids back, and not their images: a stranger could
	// otherwise learn the image of any id by claiming it.
	Receiver MechaInfo
	// From is the layout of the sender, if known. To is the layout to convert
	// to; unknown keeps the sender's. A body in neither layout is not converted.
	From, To Layout

	// searchesNames extends the search for UserIDs to known strings, which are the seats' names.
	searchesNames bool
}

// Apply returns an edited copy of f. It refuses what [Frame.Check] does.
func (e Edit) Apply(f Frame) (Frame, error) {
	if err := f.Check(); err != nil {
		return Frame{}, err
	}
	switch text := trimFill(f.Body); {
	case f.Command.isBinary():
		f.Body = e.binary(f)
	case f.Command.Known(), bytes.HasPrefix(text, []byte("{")) && jsontext.Value(text).IsValid(lenient...):
		f.Body = e.editJSON(text, f.Command)
	default:
		f.Body = e.findInBinaryStrings(e.findInBinary(f.Body, len(f.Body)))
	}
	return f, nil
}

func (e Edit) addr(addr netip.Addr) netip.Addr {
	if e.Addr == nil || !addr.IsValid() {
		return addr
	}
	return e.Addr(addr)
}

func (e Edit) addrNumber(n uint32) uint32 { return AddrToUint32(e.addr(AddrFromUint32(n))) }

func (e Edit) userID(id UserID) UserID {
	if e.UserID == nil || !id.IsReal() {
		return id
	}
	return e.UserID(id)
}

// binary returns the edited body of a known binary command.
func (e Edit) binary(f Frame) []byte {
	var report ClientPlayInfo
	var scores PartyPlayInfo
	var roster PartyMemberInfo
	switch usual := isFill(f.Body[schemas[f.Command].minSize:]); {
	case f.Command == CmdClientPlayInfo && usual && report.readBody(f.Body) == nil:
		return e.patchAddrs(f)
	case f.Command == CmdPartyPlayInfo && usual && scores.readBody(f.Body) == nil:
		return e.patchAddrs(f)
	case f.Command == CmdPartyMemberInfo && roster.readExactly(f.Body, e.From):
		return e.roster(&roster)
	}
	// These bodies name each cab once, ahead of its scores. A later match would be
	// chance: packet 256 and a chain of 10 spell 10.0.0.1.
	return e.findInBinaryStrings(e.findInBinary(f.Body, 1))
}

// patchAddrs returns the body of f, which has a fixed size, with its addresses mapped.
func (e Edit) patchAddrs(f Frame) []byte {
	body := slices.Clone(f.Body)
	for _, at := range schemas[f.Command].addrOffsets {
		binary.LittleEndian.PutUint32(body[at:], e.addrNumber(binary.LittleEndian.Uint32(body[at:])))
	}
	return body
}

func (e Edit) roster(m *PartyMemberInfo) []byte {
	if e.To != LayoutUnknown {
		m.Layout = e.To
	}
	for i := range m.Members {
		member := &m.Members[i]
		member.Addr = e.addr(member.Addr)
		for j := range member.Seats {
			member.Seats[j].UserID = e.userID(member.Seats[j].UserID)
			if member.Addr.IsValid() && member.Addr == e.Receiver.Addr {
				member.Seats[j].UserID = e.Receiver.Seats[j].UserID
			}
		}
	}
	body, _ := m.appendBody(nil) // a binary body cannot fail
	return body
}

// commonNumbers is how many user ids are so small that any field may hold them by
// chance. A private server gives them out. They are found only before a name, and
// in a JSON member that matches userIDMember.
const commonNumbers = 256

// findInBinary maps each listed user id wherever it stands, and each listed
// address in its first few places. It searches the original, so that no value
// is mapped twice.
func (e Edit) findInBinary(body []byte, placesOfAddr int) []byte {
	out := slices.Clone(body)
	for _, addr := range e.Addrs {
		places := findAll(body, appendAddr(nil, addr))
		for _, at := range places[:min(len(places), placesOfAddr)] {
			appendAddr(out[:at], e.addr(addr))
		}
	}
	for _, id := range e.UserIDs {
		for _, at := range findAll(body, appendUserID(nil, id)) {
			if uint64(id) >= commonNumbers || startsWithName(body[at+8:]) {
				appendUserID(out[:at], e.userID(id))
			}
		}
	}
	return out
}

// findAll returns the places of a value. Zero stands for none, and has no place.
func findAll(body, value []byte) (places []int) {
	for at := 0; len(trimFill(value)) > 0; at += len(value) {
		i := bytes.Index(body[at:], value)
		if i < 0 {
			break
		}
		at += i
		places = append(places, at)
	}
	return places
}

func startsWithName(rest []byte) bool {
	name := (&cursor{body: rest}).string()
	return name != "" && utf8.ValidString(name) && !strings.ContainsFunc(name, unicode.IsControl)
}

// findInBinaryStrings maps each length-prefixed string that is a listed user id in decimal.
func (e Edit) findInBinaryStrings(body []byte) []byte {
	var pairs []string
	for _, id := range e.UserIDs {
		if id.IsReal() && id >= commonNumbers {
			pairs = append(pairs, encodeDecimalString(id), encodeDecimalString(e.userID(id)))
		}
	}
	if pairs == nil {
		return body
	}
	return []byte(strings.NewReplacer(pairs...).Replace(string(body)))
}

func encodeDecimalString(id UserID) string {
	return string(appendString(nil, strconv.FormatInt(int64(id), 10)))
}

// MayHoldUserID reports whether an [Edit] of user ids could change f. It is false
// for the frames of a song in their known layouts, and does not decode.
func (f Frame) MayHoldUserID() bool {
	if f.Command == CmdClientPlayInfo || f.Command == CmdPartyPlayInfo {
		return f.Check() != nil || !isFill(f.Body[schemas[f.Command].minSize:])
	}
	return string(trimFill(f.Body)) != "{}"
}
