package check

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"encoding/json/jsontext"
	"fmt"
	"math"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/partylinkd/partylinkd/wire"
)

// LargeNumber is the least that a [Redactor] blanks wherever it stands. It is
// above any score, song, rating or version, and below any address.
const LargeNumber = 1 << 21

const (
	// commonNumber is the minimum that is blanked by value. A smaller user id equals
	// states, counts and flags, where blanks would reveal it, so it is blanked by position.
	commonNumber = 32
	// seatIDMarker temporarily replaces the user ids at known offsets of a binary body.
	seatIDMarker = 0x7ffe_fdfc_fbfa_f9f8
	// maxLearned bounds a redactor's memory. What it cannot learn, it still blanks by its looks.
	maxLearned = 1 << 16
	maxText    = 96
)

// A Redactor writes bodies so that they can be shown in public, even those of
// commands and layouts that nobody knows. It blanks all text and every large
// number, lists of numbers that could spell either, and the small numbers that
// stand where a user id does or that it has learned to be one. What is left shows
// the body's structure. The zero value is ready for use.
type Redactor struct {
	names   map[string]bool
	numbers map[int64]string // what each is
}

// Learn notes the names, user ids and addresses in a message.
func (r *Redactor) Learn(message wire.Message) {
	for _, mecha := range Mechas(message) {
		r.LearnAddr(mecha.Addr)
		for _, seat := range &mecha.Seats {
			if seat.UserID.IsReal() {
				r.learnNumber(int64(seat.UserID), "user id")
			}
			if r.names == nil {
				r.names = make(map[string]bool)
			}
			if seat.Name != "" && len(r.names) < maxLearned {
				r.names[seat.Name] = true
			}
		}
	}
}

// LearnAddr notes an address, so that its place in a body is labelled.
func (r *Redactor) LearnAddr(addr netip.Addr) {
	if addr.Is4() {
		r.learnNumber(int64(wire.AddrToUint32(addr)), "address")
	}
}

func (r *Redactor) learnNumber(n int64, what string) {
	if r.numbers == nil {
		r.numbers = make(map[int64]string)
	}
	if (n >= commonNumber || n <= -commonNumber) && len(r.numbers) < maxLearned {
		r.numbers[n] = what
	}
}

// private says what a number is, if it may not be shown.
func (r *Redactor) private(n int64) (what string) {
	switch {
	case r.numbers[n] != "":
		return r.numbers[n]
	case n == int64(wire.GuestUserID):
		return "guest id"
	case n >= LargeNumber || n <= -LargeNumber:
		return "number"
	}
	return ""
}

var (
	// longList matches what follows the bracket of an array of more than two numbers.
	longList = regexp.MustCompile(`^([^][{}",]+,){2}`)
	// privateMember is a member whose numbers identify someone, however small they are.
	privateMember = regexp.MustCompile(`(?i)(user|player|account|aime|card)_?(id|no|num)|^uids?$|access|keychip`)
)

// Finding returns f in a form that can be published, but for its sender: its detail
// is redacted, and RedactedBody replaces Body.
func (r *Redactor) Finding(f Finding) Finding {
	f.RedactedBody = r.Body(f.Body) // first, since it may learn a user id that the detail quotes
	f.Detail = r.Detail(f)
	f.Body, f.format, f.args = nil, "", nil
	if uint32(f.Command) >= LargeNumber { // an unknown header format could have private data there
		f.Command = 0
	}
	return f
}

// Body returns a body as one line of ASCII: JSON as it is and anything else in
// hex, with what is blanked in angle brackets. It learns the user ids in JSON.
func (r *Redactor) Body(body []byte) string {
	if trimmed := bytes.TrimSpace(withoutFill(body)); bytes.HasPrefix(trimmed, []byte("{")) {
		if text, rest := r.redactJSON(trimmed); len(rest) == 0 {
			return text
		} else if len(text) > len("{") {
			return fmt.Sprintf("%s<%d bytes that are not JSON>", text, len(rest))
		}
	}
	return r.binary(body)
}

// redactJSON redacts the longest prefix of body that is JSON, and returns the rest.
func (r *Redactor) redactJSON(body []byte) (text string, rest []byte) {
	var out strings.Builder
	consumed, inList := 0, false
	for token := range wire.WalkJSON(body, nil) {
		out.Write(bytes.TrimSpace(body[consumed:token.Start])) // a comma or a colon
		consumed = token.End
		if token.Kind != '0' {
			inList = token.Kind == '[' && longList.Match(body[consumed:])
		}
		switch token.Kind {
		case '"':
			out.WriteString(r.redactString(token))
		case '0':
			out.WriteString(r.jsonNumber(string(token.Raw()), token.Pointer(), inList))
		default:
			out.Write(token.Raw())
		}
	}
	return out.String(), body[consumed:]
}

func (r *Redactor) redactString(token *wire.JSONToken) string {
	switch text := token.Text(); {
	case r.names[text]:
		return `"<name>"`
	case text == "", token.IsName && wire.IsIdentifier(text):
		return string(token.Raw())
	}
	return `"<text>"`
}

func (r *Redactor) jsonNumber(digits string, at jsontext.Pointer, inList bool) string {
	n, err := strconv.ParseInt(digits, 10, 64)
	if err != nil {
		float, _ := strconv.ParseFloat(digits, 64)
		n = int64(math.Min(math.Abs(float), 1<<62))
	}
	for name := range at.Tokens() {
		if wire.UserID(n).IsReal() && privateMember.MatchString(name) {
			r.learnNumber(n, "user id")
			return "<user id>"
		}
	}
	if what := r.private(n); what != "" {
		return "<" + what + ">"
	} else if inList && n != 0 {
		return "<number>"
	}
	return digits
}

// binary blanks what it recognises first, and then what lies between.
func (r *Redactor) binary(body []byte) string {
	var words []string
	body = r.markSeatIDs(body)
	start := 0
	for at := 0; at < len(body); {
		previous := byte(0)
		if at > 0 {
			previous = body[at-1]
		}
		lead, size, what := r.recognise(previous, body[at:])
		if size == 0 {
			at++
			continue
		}
		words = append(r.appendUnknown(words, body[start:at+lead]), fmt.Sprintf("<%s:%d>", what, size))
		at += lead + size
		start = at
	}
	return strings.Join(r.appendUnknown(words, body[start:]), " ")
}

// markSeatIDs replaces with seatIDMarker the user ids that have not been learned,
// if body is a roster in a known layout.
func (r *Redactor) markSeatIDs(body []byte) []byte {
	edit := wire.Edit{UserID: func(id wire.UserID) wire.UserID {
		if r.numbers[int64(id)] == "user id" {
			return id
		}
		return seatIDMarker
	}}
	roster, err := edit.Apply(wire.Frame{Command: wire.CmdPartyMemberInfo, Body: body})
	if err != nil {
		return body
	}
	marked := bytes.Clone(body)
	copy(marked, roster.Body) // which lacks the zero fill
	return marked
}

// recognise reports a private field of size bytes that starts lead bytes into data.
// The byte before data is previous.
func (r *Redactor) recognise(previous byte, data []byte) (lead, size int, what string) {
	if len(data) >= 8 {
		n := int64(binary.LittleEndian.Uint64(data))
		if what := r.private(n); what == "user id" || what == "guest id" {
			return 0, 8, what
		}
		// In a seat of any layout, the id is between the entry flag and the name.
		_, name := r.text(data[8:])
		isUnnamedSeat := previous == 1 && bytes.HasPrefix(data[8:], make([]byte, 4))
		if n == seatIDMarker || (name != "" || isUnnamedSeat) && n > 0 && n <= math.MaxUint32 {
			return 0, 8, "id"
		}
	}
	if len(data) >= 4 {
		if what := r.numbers[int64(binary.LittleEndian.Uint32(data))]; what != "" {
			return 0, 4, what
		}
	}
	size, what = r.text(data)
	return 4, size, what
}

// text reports the size of the string with which data starts, after the four bytes that give it.
func (r *Redactor) text(data []byte) (size int, what string) {
	if len(data) < 4 {
		return 0, ""
	}
	n := int64(binary.LittleEndian.Uint32(data))
	if n == 0 || n > maxText || n > int64(len(data)-4) {
		return 0, ""
	}
	switch text := data[4 : 4+n]; {
	case r.names[string(text)]:
		return len(text), "name"
	case utf8.Valid(text) && !bytes.ContainsFunc(text, unicode.IsControl):
		return len(text), "text"
	}
	return 0, ""
}

// appendUnknown reads data as little-endian numbers, each from a byte that is
// not zero, and shows only the small ones. Text of three bytes is a large one.
func (r *Redactor) appendUnknown(words []string, data []byte) []string {
	for len(data) > 0 {
		zeros := len(data) - len(bytes.TrimLeft(data, "\x00"))
		for ; zeros >= 4; zeros -= 4 {
			words, data = append(words, "00000000"), data[4:]
		}
		limit := int32(LargeNumber)
		if zeros > 0 { // the number may have begun with one of them
			words, data, limit = append(words, strings.Repeat("00", zeros)), data[zeros:], limit>>8
		}
		var word [4]byte
		size := copy(word[:], data)
		if size == 0 {
			break
		}
		if n := int32(binary.LittleEndian.Uint32(word[:])); n >= -256 && n < limit && !r.hasShortName(word) {
			words, data = append(words, hex.EncodeToString(data[:size])), data[size:]
			continue
		}
		for size < len(data) && data[size] != 0 {
			size++
		}
		words, data = append(words, fmt.Sprintf("<data:%d>", size)), data[size:]
	}
	return words
}

func (r *Redactor) hasShortName(word [4]byte) bool {
	return r.names[string(word[:1])] || r.names[string(word[:2])] || r.names[string(word[1:2])]
}

// Mechas returns the cabs that a message describes.
func Mechas(message wire.Message) []wire.MechaInfo {
	switch m := message.(type) {
	case *wire.StartRecruit:
		return []wire.MechaInfo{m.Mecha}
	case *wire.FinishRecruit:
		return []wire.MechaInfo{m.Mecha}
	case *wire.RequestJoin:
		return []wire.MechaInfo{m.Mecha}
	case *wire.UpdateMechaInfo:
		return []wire.MechaInfo{m.Mecha}
	case *wire.PartyMemberInfo:
		return m.Members[:]
	}
	return nil
}
