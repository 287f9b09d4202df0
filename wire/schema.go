package wire

import (
	"cmp"
	"iter"
	"reflect"
	"slices"
	"strings"
)

// A Schema describes one command as known builds send it. Its Fields are shared,
// and must not be modified.
type Schema struct {
	Command Command
	Name    string
	// Port is the service's port, or zero for a command of every TCP session.
	Port      uint16
	Direction Direction
	// Unused marks a command that the game defines and never sends.
	Unused   bool
	Encoding Encoding
	// Fields are those of the body, in wire order.
	Fields []Field

	newMessage  func() Message
	minSize     int   // of a binary body
	addrOffsets []int // in a binary body of minSize bytes
}

// A Direction is the set of routes that a command takes.
type Direction uint8

// The directions. On the Setting port, the guest is the child cab.
const (
	ToHost    Direction = 1 << iota // over TCP, from the cab that connected
	ToGuest                         // over TCP, from the cab that accepted
	Broadcast                       // over UDP, to every cab
	Unicast                         // over UDP, to one cab

	BothWays = ToHost | ToGuest
)

// An Encoding is the format of a body.
type Encoding string

// The encodings.
const (
	EncodingJSON   Encoding = "json"
	EncodingBinary Encoding = "binary" // little-endian, without padding
)

// A FieldType is the type of a [Field], or of its elements if it is an array.
type FieldType string

// The field types.
const (
	TypeBool   FieldType = "bool"
	TypeUint8  FieldType = "uint8"
	TypeInt32  FieldType = "int32"
	TypeInt64  FieldType = "int64"
	TypeAddr   FieldType = "address" // a uint32; see [AddrFromUint32]
	TypeUserID FieldType = "user_id" // an int64
	TypeString FieldType = "string"  // in binary, an int32 length and that many bytes of UTF-8
	TypeObject FieldType = "object"  // in binary, its fields in order
)

// A Field is a member of a JSON body or a field of a binary body.
type Field struct {
	// Name is the JSON member name. A binary field has the name that it has in the [Message].
	Name string
	Type FieldType
	// Length is the number of elements of an array, or zero for a single value.
	Length int
	// PerCab marks an array with one element for each cab of a party. Its Length is [MaxMembers],
	// and [MaxMembersFour] replaces that in a room of four.
	PerCab bool
	// Optional marks a field that only some builds send.
	Optional bool
	// Layout is the only layout that has the field, or [LayoutUnknown] if all do.
	Layout Layout
	// Fields are those of a [TypeObject].
	Fields []Field
}

// Size returns the number of bytes that f occupies in a binary body of the given
// layout, with every string empty. [LayoutUnknown] counts as [LayoutNew].
func (f Field) Size(layout Layout) int {
	if f.Layout != LayoutUnknown && f.Layout != cmp.Or(layout, LayoutNew) {
		return 0
	}
	elementSize := 0
	switch f.Type {
	case TypeBool, TypeUint8:
		elementSize = 1
	case TypeInt32, TypeAddr, TypeString:
		elementSize = 4
	case TypeInt64, TypeUserID:
		elementSize = 8
	case TypeObject:
		for _, field := range f.Fields {
			elementSize += field.Size(layout)
		}
	}
	return elementSize * max(f.Length, 1)
}

// MinSize returns the length of the shortest valid binary body, or zero for a JSON command.
func (s Schema) MinSize() int { return s.minSize }

// Schemas yields the schema of every known command, in numerical order.
func Schemas() iter.Seq[Schema] {
	return func(yield func(Schema) bool) {
		for _, schema := range &schemas {
			if schema.newMessage != nil && !yield(schema) {
				return
			}
		}
	}
}

// messagePointer constrains P to a *T that is a [Message].
type messagePointer[T any] interface {
	*T
	Message
}

// newSchema returns the schema of the message type T, without its body.
func newSchema[T any, P messagePointer[T]](port uint16, direction Direction) Schema {
	return Schema{
		Command: P(nil).Command(), Name: reflect.TypeFor[T]().Name(), Port: port, Direction: direction,
		newMessage: func() Message { return P(new(T)) },
	}
}

// withJSON derives the members from body, a value of the struct that the codec marshals.
func (s Schema) withJSON(body any) Schema {
	s.Encoding, s.Fields = EncodingJSON, deriveFields(reflect.TypeOf(body))
	return s
}

func (s Schema) withBinary(fields ...Field) Schema {
	s.Encoding, s.Fields = EncodingBinary, fields
	s.addBinaryFields(fields)
	return s
}

// addBinaryFields extends minSize and addrOffsets by fields in the old layout, which is the shorter.
func (s *Schema) addBinaryFields(fields []Field) {
	for _, field := range fields {
		element := field
		element.Length = 0
		for range max(field.Length, 1) {
			switch field.Type {
			case TypeObject:
				s.addBinaryFields(field.Fields)
				continue
			case TypeAddr:
				s.addrOffsets = append(s.addrOffsets, s.minSize)
			}
			s.minSize += element.Size(LayoutOld)
		}
	}
}

func (s Schema) markUnused() Schema {
	s.Unused = true
	return s
}

var fieldTypes = map[reflect.Kind]FieldType{
	reflect.Bool: TypeBool, reflect.Int32: TypeInt32, reflect.Int64: TypeInt64, reflect.String: TypeString,
	reflect.Struct: TypeObject,
}

// deriveFields returns the JSON members of a struct type. A `wire` tag overrides a
// member's [FieldType]. A slice has one element for each cab, and a pointer is in
// the new layout only.
func deriveFields(structType reflect.Type) []Field {
	var fields []Field
	for member := range structType.Fields() {
		if member.Anonymous {
			fields = append(fields, deriveFields(member.Type)...)
			continue
		}
		tag := strings.Split(member.Tag.Get("json"), ",")
		field := Field{Name: cmp.Or(tag[0], member.Name), Optional: slices.Contains(tag[1:], "omitzero")}
		valueType := member.Type
		if valueType.Kind() == reflect.Pointer {
			field.Layout, valueType = LayoutNew, valueType.Elem()
		}
		switch valueType.Kind() {
		case reflect.Array:
			field.Length, valueType = valueType.Len(), valueType.Elem()
		case reflect.Slice:
			field.Length, field.PerCab, valueType = MaxMembers, true, valueType.Elem()
		}
		field.Type = cmp.Or(FieldType(member.Tag.Get("wire")), fieldTypes[valueType.Kind()])
		if field.Type == TypeObject {
			field.Fields = deriveFields(valueType)
		}
		fields = append(fields, field)
	}
	return fields
}
