package wire

import (
	"bytes"
	"encoding/json/jsontext"
	"iter"
	"regexp"
	"slices"
	"sync"
)

// lenient reads what a cabinet may, in the parts of a body that it skips.
var lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// A JSONToken is one token of a JSON body, with its position in the schema. It is
// valid only until the iteration of [WalkJSON] continues.
type JSONToken struct {
	Kind jsontext.Kind
	// Start and End are the token's offsets in the body.
	Start, End int
	// IsName distinguishes a member name from a string value.
	IsName bool
	// Field is the member that the token names or belongs to, or nil if the schema lacks it.
	Field *Field

	body    []byte
	buffer  bytes.Buffer
	decoder jsontext.Decoder
	skipErr error // ends the walk
	root    Field
	open    []container // outermost first
	closed  container   // the one that a closing token ends
}

// A container is an object or an array that the walk has entered.
type container struct {
	field    *Field // nil if the schema lacks it
	isObject bool
	count    int    // of the names and values so far
	seen     uint64 // a bit for each of field.Fields that has occurred
	member   *Field // the one that the latest name denotes
}

var jsonTokens = sync.Pool{New: func() any { return new(JSONToken) }}

// WalkJSON yields the tokens of the first JSON value in body, and matches member
// names to fields, case-sensitively as a cabinet does. fields may be nil. The walk
// stops at invalid syntax, and accepts duplicate names and invalid UTF-8.
func WalkJSON(body []byte, fields []Field) iter.Seq[*JSONToken] {
	return func(yield func(*JSONToken) bool) {
		t := jsonTokens.Get().(*JSONToken)
		defer jsonTokens.Put(t)
		t.body, t.buffer, t.open, t.End = body, *bytes.NewBuffer(body), t.open[:0], 0
		t.root, t.skipErr = Field{Type: TypeObject, Fields: fields}, nil
		t.decoder.Reset(&t.buffer, lenient...)
		for {
			err := t.readNext()
			if err != nil || !yield(t) || t.skipErr != nil || len(t.open) == 0 {
				return
			}
		}
	}
}

// Raw returns the token as it is in the body.
func (t *JSONToken) Raw() []byte { return t.body[t.Start:t.End] }

// Text returns the unescaped value of a string or a name.
func (t *JSONToken) Text() string {
	text, _ := jsontext.AppendUnquote(nil, t.Raw()) // invalid UTF-8 becomes U+FFFD
	return string(text)
}

// Pointer returns the path of the member or the element that the token belongs to.
func (t *JSONToken) Pointer() jsontext.Pointer { return t.decoder.StackPointer() }

func (t *JSONToken) readNext() error {
	token, err := t.decoder.ReadToken()
	if err != nil {
		return err
	}
	t.Start = t.End
	for t.body[t.Start] <= ' ' || t.body[t.Start] == ',' || t.body[t.Start] == ':' {
		t.Start++
	}
	t.Kind, t.End, t.IsName = token.Kind(), int(t.decoder.InputOffset()), false
	switch {
	case t.Kind == '}' || t.Kind == ']':
		t.closed, t.open = *t.parent(), t.open[:len(t.open)-1]
		t.Field = t.closed.field
	case len(t.open) == 0:
		t.Field = &t.root
	default:
		t.resolveField(t.parent())
	}
	if t.Kind == '{' || t.Kind == '[' {
		t.open = append(t.open, container{field: t.Field, isObject: t.Kind == '{', member: t.Field})
	}
	return nil
}

// parent returns the innermost open container.
func (t *JSONToken) parent() *container { return &t.open[len(t.open)-1] }

func (t *JSONToken) resolveField(parent *container) {
	parent.count++
	t.IsName = parent.isObject && parent.count%2 == 1
	if t.IsName {
		parent.member = t.findMember(parent)
	}
	t.Field = parent.member
}

// findMember returns the field of parent that the current name denotes, or nil, and marks it as seen.
func (t *JSONToken) findMember(parent *container) *Field {
	if parent.field == nil {
		return nil
	}
	fields, name := parent.field.Fields, t.body[t.Start+1:t.End-1]
	index := parent.count / 2 // correct if the members are in schema order, as a cabinet's are
	if index >= len(fields) || fields[index].Name != string(name) {
		text := t.Text()
		index = slices.IndexFunc(fields, func(field Field) bool { return field.Name == text })
	}
	if index < 0 {
		return nil
	}
	parent.seen |= 1 << index
	return &fields[index]
}

// skipValue, called at a name, omits the member's value from the walk and extends End over it.
func (t *JSONToken) skipValue() {
	_, t.skipErr = t.decoder.ReadValue()
	t.End = int(t.decoder.InputOffset())
	t.parent().count++
}

var identifierPattern = regexp.MustCompile(`^(?:[A-Za-z_]\d{0,2}){1,64}$`)

// IsIdentifier reports whether a member name looks like one from source code, and
// not like data such as a user id. Only such a name is safe to print.
func IsIdentifier(name string) bool { return identifierPattern.MatchString(name) }
