package wire

import (
	"fmt"
	"iter"
)

// A DeviationKind is a way in which a JSON body differs from its [Schema].
type DeviationKind uint8

// The kinds of deviation.
const (
	UnknownMember DeviationKind = iota + 1
	MissingMember               // a cabinet reads its default value
	LongArray
)

// A Deviation is one difference between a JSON body and its [Schema].
type Deviation struct {
	Kind DeviationKind
	// Parent is the name of the enclosing object, or empty at the top level.
	Parent string
	// Name is the member's. That of an unknown member is untrusted, and may be private.
	Name string
	// Length is the number of elements of a [LongArray].
	Length int
}

// String describes d. It omits a name that fails [IsIdentifier].
func (d Deviation) String() string {
	if !IsIdentifier(d.Name) {
		return d.Describe(fmt.Sprintf("(%d bytes)", len(d.Name)))
	}
	return d.Describe(d.Name)
}

// Describe is [Deviation.String] with name written for the member's name.
func (d Deviation) Describe(name string) string {
	path := name
	if d.Parent != "" {
		path = d.Parent + "." + path
	}
	switch d.Kind {
	case UnknownMember:
		return "the member " + path + " is new"
	case MissingMember:
		return "the member " + path + " is missing"
	}
	return fmt.Sprintf("the member %s has %d elements", path, d.Length)
}

// Deviations yields each difference between the members of a JSON body and its
// schema. f must have passed [Frame.Check]. A binary or unknown command has none.
func (f Frame) Deviations() iter.Seq[Deviation] {
	return func(yield func(Deviation) bool) {
		if !f.Command.Known() || f.Command.isBinary() {
			return
		}
		body, fields := trimFill(f.Body), schemas[f.Command].Fields
		if len(fields) == 0 && string(body) == "{}" {
			return
		}
		for token := range WalkJSON(body, fields) {
			if !yieldDeviations(token, yield) {
				return
			}
		}
	}
}

// yieldDeviations yields the deviations that become evident at t. It returns false if yield does.
func yieldDeviations(t *JSONToken, yield func(Deviation) bool) bool {
	switch {
	case t.IsName && t.Field == nil:
		deviation := Deviation{Kind: UnknownMember, Parent: t.parent().field.Name, Name: t.Text()}
		t.skipValue()
		return yield(deviation)
	case t.Kind == ']' && len(t.open) > 0 && t.closed.count > t.Field.Length:
		return yield(Deviation{LongArray, t.parent().field.Name, t.Field.Name, t.closed.count})
	case t.Kind == '}':
		for i := range t.Field.Fields {
			field := &t.Field.Fields[i]
			isMissing := !field.Optional && t.closed.seen&(1<<i) == 0
			if isMissing && !yield(Deviation{Kind: MissingMember, Parent: t.Field.Name, Name: field.Name}) {
				return false
			}
		}
	}
	return true
}
