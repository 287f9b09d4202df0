package wire

import (
	"bytes"
	"encoding/json/jsontext"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
)

// editJSON returns an edited copy of body, which is a valid JSON object.
func (e Edit) editJSON(body []byte, command Command) []byte {
	out := make([]byte, 0, len(body)+32)
	copied := 0 // out corresponds to body[:copied]
	previousEnd := 0
	for t := range WalkJSON(body, command.Schema().Fields) {
		if t.IsName && t.Field == nil && command.Known() {
			bindRelocatedMember(t)
		}
		start, end := t.Start, t.End
		var replacement []byte // for body[start:end], unless it is nil
		switch {
		case t.IsName && t.Field != nil && t.Field.Layout == LayoutNew && e.To == LayoutOld:
			start, end = skipMember(t, previousEnd)
			replacement = []byte{}
		case t.Kind == '}' && t.Field != nil && e.To == LayoutNew:
			replacement = completeNewLayout(t)
		case t.Kind == '"':
			replacement = e.editString(t)
		case t.Kind == '0':
			replacement = e.editNumber(t)
		}
		if replacement != nil {
			out = append(append(out, body[copied:start]...), replacement...)
			copied = end
		}
		previousEnd = t.End
	}
	return append(out, body[copied:]...)
}

// identityFields are the members of any command that hold addresses or user ids, by name.
var identityFields = func() map[string]*Field {
	byName := make(map[string]*Field)
	for schema := range Schemas() {
		if schema.Encoding == EncodingJSON {
			addIdentityFields(byName, schema.Fields)
		}
	}
	return byName
}()

// addIdentityFields adds each field that holds an address or a user id, and reports whether there was one.
func addIdentityFields(byName map[string]*Field, fields []Field) (found bool) {
	for i := range fields {
		field := &fields[i]
		nested := addIdentityFields(byName, field.Fields)
		if nested || field.Type == TypeAddr || field.Type == TypeUserID {
			byName[field.Name], found = field, true
		}
	}
	return found
}

// bindRelocatedMember treats an unknown member of a known object as the identity field
// of the same name, so that a build that adds MechaInfo to another command leaks no user id.
func bindRelocatedMember(name *JSONToken) {
	if parent := name.parent(); parent.field != nil {
		parent.member = identityFields[name.Text()]
		name.Field = parent.member
	}
}

// skipMember skips the member with the given name, and returns the range that it occupies
// together with one adjacent comma. previousEnd is the end of the token before the name.
func skipMember(name *JSONToken, previousEnd int) (start, end int) {
	isFirst := name.parent().count == 1
	name.skipValue()
	if !isFirst {
		return previousEnd, name.End
	}
	rest := bytes.TrimLeft(name.body[name.End:], " \t\r\n")
	return name.Start, len(name.body) - len(bytes.TrimPrefix(rest, []byte(",")))
}

// completeNewLayout returns a replacement for a closing brace that adds, as arrays of
// zeros, the members of the new layout that the object lacks. It returns nil if there are none.
func completeNewLayout(brace *JSONToken) []byte {
	var added []byte
	for i := range brace.Field.Fields {
		if field := &brace.Field.Fields[i]; field.Layout == LayoutNew && brace.closed.seen&(1<<i) == 0 {
			added = fmt.Appendf(added, `,%q:[0%s]`, field.Name, bytes.Repeat([]byte(",0"), field.Length-1))
		}
	}
	if added == nil {
		return nil
	}
	if brace.closed.count == 0 {
		added = added[1:]
	}
	return append(added, '}')
}

// editString returns the mapped and quoted value of a string or a name, or nil if it is unchanged.
func (e Edit) editString(t *JSONToken) []byte {
	if t.Field != nil && (t.IsName || t.Field.Type == TypeString && !e.searchesNames) {
		return nil
	}
	text := t.Text()
	mapped := e.findInString(text, string(t.Pointer()))
	if mapped == text {
		return nil
	}
	quoted, _ := jsontext.AppendQuote(nil, mapped) // text is valid UTF-8
	return quoted
}

// editNumber returns the mapped value of a number, or nil if it is unchanged.
func (e Edit) editNumber(t *JSONToken) []byte {
	fieldType := TypeObject // whose numbers, like those of an unknown member, are matched by value
	if t.Field != nil {
		fieldType = t.Field.Type
	}
	if fieldType != TypeObject && fieldType != TypeAddr && fieldType != TypeUserID {
		return nil
	}
	n, isInteger := parseInteger(string(t.Raw()))
	mapped := n
	switch {
	case !isInteger:
	case fieldType == TypeAddr:
		mapped = int64(e.addrNumber(uint32(n)))
	case fieldType == TypeUserID, e.isListedID(n, string(t.Pointer())):
		mapped = int64(e.userID(UserID(n)))
	case n == int64(uint32(n)) && slices.Contains(e.Addrs, AddrFromUint32(uint32(n))):
		mapped = int64(e.addrNumber(uint32(n)))
	}
	if mapped == n {
		return nil
	}
	return strconv.AppendInt(nil, mapped, 10)
}

// parseInteger parses a JSON number. Forms such as 1.5e3 count as integers.
func parseInteger(number string) (n int64, isInteger bool) {
	n, err := strconv.ParseInt(number, 10, 64)
	if err == nil {
		return n, true
	}
	float, _ := strconv.ParseFloat(number, 64) // infinite if out of range
	if float != math.Trunc(float) || math.Abs(float) > 1<<53 {
		return 0, false
	}
	return int64(float), true
}

var (
	// userIDMember matches the name of a member that holds a user id.
	userIDMember = regexp.MustCompile(`(?i)(user|player|account)_?id|\buids?\b`)
	// decimalNumber matches a number in a string, without its leading zeros.
	decimalNumber = regexp.MustCompile(`[1-9]\d*`)
)

// isListedID reports whether n, found at the given path of member names, is in e.UserIDs.
func (e Edit) isListedID(n int64, path string) bool {
	return slices.Contains(e.UserIDs, UserID(n)) && (uint64(n) >= commonNumbers || userIDMember.MatchString(path))
}

// findInString maps the listed user ids that text contains in decimal.
func (e Edit) findInString(text, path string) string {
	return decimalNumber.ReplaceAllStringFunc(text, func(digits string) string {
		n, err := strconv.ParseInt(digits, 10, 64)
		if err != nil || !e.isListedID(n, path) {
			return digits
		}
		return strconv.FormatInt(int64(e.userID(UserID(n))), 10)
	})
}
