package wire_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json/jsontext"
	"errors"
	"net/netip"
	"reflect"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/partylinkd/partylinkd/wire"
)

func TestSchemaRoutes(t *testing.T) {
	type route struct {
		Port      uint16
		Direction wire.Direction
	}
	expected := map[route][]wire.Command{
		{wire.DeliveryPort, wire.Broadcast}:  {1},
		{0, wire.BothWays}:                   {6, 7, 8},
		{wire.PartyPort, wire.ToHost}:        {9, 10, 11, 12, 13, 14, 15},
		{wire.PartyPort, wire.Broadcast}:     {16, 17},
		{wire.PartyPort, wire.ToGuest}:       {18, 19, 20, 21, 22, 23, 24, 25},
		{wire.SettingPort, wire.Broadcast}:   {26},
		{wire.SettingPort, wire.ToHost}:      {27},
		{wire.SettingPort, wire.ToGuest}:     {28},
		{wire.AdvertisePort, wire.Broadcast}: {29},
		{wire.AdvertisePort, wire.Unicast}:   {30, 31},
	}
	actual := make(map[route][]wire.Command)
	for schema := range wire.Schemas() {
		key := route{schema.Port, schema.Direction}
		actual[key] = append(actual[key], schema.Command)
	}
	if diff := cmp.Diff(expected, actual); diff != "" {
		t.Error(diff)
	}
	for _, command := range []wire.Command{-1, 0, 2, wire.CmdHello, wire.CmdCancelJoin, 32} {
		if command.Travels(wire.BothWays) || command.UDPPort() != 0 {
			t.Errorf("%v has a route", command)
		}
	}
}

func TestSchemaMatchesVectors(t *testing.T) {
	for _, v := range frameVectors(t) {
		frame, _ := wire.Plain().Open(nil, v.Plain)
		schema := frame.Command.Schema()
		isJSON := jsontext.Value(bytes.TrimRight(frame.Body, "\x00")).IsValid()
		if schema.Name != v.Command || isJSON != (schema.Encoding == wire.EncodingJSON) {
			t.Errorf("%s has the name %s and the encoding %s", v.Command, schema.Name, schema.Encoding)
		}
		if deviations := slices.Collect(frame.Deviations()); len(deviations) > 0 {
			t.Errorf("%s: %v", v.Command, deviations)
		}
	}
}

// A schemaEncoder sets the fields of a message to distinct values, and encodes them by the schema alone.
type schemaEncoder struct {
	layout    wire.Layout
	boolIndex int // of the only bool that is true
	boolCount int
	body      []byte
}

func (e *schemaEncoder) encodeFields(fields []wire.Field, parent reflect.Value) {
	for _, field := range fields {
		if field.Size(e.layout) == 0 {
			continue
		}
		value := parent.FieldByName(field.Name)
		if field.Length == 0 {
			e.encodeValue(field, value)
		}
		for i := range field.Length {
			e.encodeValue(field, value.Index(i))
		}
	}
}

func (e *schemaEncoder) encodeValue(field wire.Field, value reflect.Value) {
	n := len(e.body) + 5
	if field.Name == "FullCombo" || field.Name == "Difficulty" || field.Name == "Rank" {
		n = n%4 + 1 // in range
	}
	var encoded any
	switch field.Type {
	case wire.TypeObject:
		e.encodeFields(field.Fields, value)
		return
	case wire.TypeBool:
		encoded = e.boolCount == e.boolIndex
		value.SetBool(e.boolCount == e.boolIndex)
		e.boolCount++
	case wire.TypeUint8:
		encoded = uint8(n)
		value.SetUint(uint64(n))
	case wire.TypeInt32:
		encoded = int32(n)
		value.SetInt(int64(n))
	case wire.TypeUserID:
		encoded = int64(n)
		value.SetInt(int64(n))
	case wire.TypeAddr:
		encoded = uint32(n)
		value.Set(reflect.ValueOf(wire.AddrFromUint32(uint32(n))))
	case wire.TypeString:
		encoded = int32(0)
	}
	e.body, _ = binary.Append(e.body, binary.LittleEndian, encoded)
}

func TestSchemaMatchesBinaryCodec(t *testing.T) {
	for schema := range wire.Schemas() {
		if schema.Encoding != wire.EncodingBinary {
			continue
		}
		for _, layout := range []wire.Layout{wire.LayoutOld, wire.LayoutNew} {
			size := wire.Field{Type: wire.TypeObject, Fields: schema.Fields}.Size(layout)
			if layout == wire.LayoutOld && size != schema.MinSize() {
				t.Errorf("%s: the fields have %d bytes, and MinSize is %d", schema.Name, size, schema.MinSize())
			}
			for boolIndex := range 16 {
				message, err := wire.Frame{Command: schema.Command, Body: make([]byte, size)}.Decode(layout)
				if err != nil {
					t.Fatal(err)
				}
				encoder := schemaEncoder{layout: layout, boolIndex: boolIndex}
				encoder.encodeFields(schema.Fields, reflect.ValueOf(message).Elem())
				if actual := bodyOf(t, message); !bytes.Equal(actual, encoder.body) || len(actual) != size {
					t.Fatalf("%s, %v layout:\ncodec  %x\nschema %x", schema.Name, layout, actual, encoder.body)
				}
			}
		}
	}
}

func TestDeviationsMatchNamesByCaseAndPosition(t *testing.T) {
	unknown := func(parent, name string) wire.Deviation {
		return wire.Deviation{Kind: wire.UnknownMember, Parent: parent, Name: name}
	}
	for body, expected := range map[string][]wire.Deviation{
		`{"MechaInfo":{"NewField":[1,2]},"mechainfo":{}}`: {unknown("MechaInfo", "NewField"), unknown("", "mechainfo")},
		`{"MechaInfo":{"GroupID":0},"MusicID":1}`:         {unknown("MechaInfo", "GroupID"), unknown("", "MusicID")},
		`{"MechaInfo":{"State":{"A":[1,2,3]}}}`:           {unknown("MechaInfo", "State")},
		`{"Mecha\u0049nfo" : {"Rateing":[1, 2, 3]}}`: {
			{Kind: wire.LongArray, Parent: "MechaInfo", Name: "Rateing", Length: 3},
		},
	} {
		frame := wire.Frame{Command: wire.CmdRequestJoin, Body: []byte(body)}
		actual := slices.DeleteFunc(slices.Collect(frame.Deviations()), func(d wire.Deviation) bool {
			return d.Kind == wire.MissingMember
		})
		if !slices.Equal(actual, expected) {
			t.Errorf("%s: deviations are %v, expected %v", body, actual, expected)
		}
		reading, err := frame.Inspect(wire.LayoutUnknown)
		if err != nil || !errors.Is(reading.Surprise, wire.ErrUnknownLayout) {
			t.Errorf("%s: surprise is %v, error is %v", body, reading.Surprise, err)
		}
	}
}

func TestInspectOmitsMemberNameThatIsData(t *testing.T) {
	reading, _ := wire.Frame{Command: wire.CmdFinishNews, Body: []byte(`{"10420007":1}`)}.Inspect(wire.LayoutUnknown)
	if reading.Surprise == nil || bytes.Contains([]byte(reading.Surprise.Error()), []byte("10420007")) {
		t.Errorf("surprise is %v", reading.Surprise)
	}
}

func TestEditMapsRelocatedMembers(t *testing.T) {
	edit := wire.Edit{Addr: netip.Addr.Next, UserID: func(id wire.UserID) wire.UserID { return -id }, To: wire.LayoutOld}
	const (
		body     = `{"MechaInfo":{ "UserType" : [1,2] , "UserIDs":[5,6]},"IpAddress":9}`
		expected = `{"MechaInfo":{  "UserIDs":[-5,-6]},"IpAddress":10}`
	)
	actual, err := edit.Apply(wire.Frame{Command: wire.CmdClientState, Body: []byte(body)})
	if err != nil || string(actual.Body) != expected {
		t.Errorf("result is %s, %v; expected %s", actual.Body, err, expected)
	}
}

// FuzzWalkJSON checks that the tokens cover a valid body, and that no body causes a panic.
func FuzzWalkJSON(f *testing.F) {
	for _, body := range []string{
		`{"MechaInfo":{"NewField":[1,2]},"mechainfo":{}}`, `[{"GroupID":[[1]]}]`, `{"A":{"B":}}`, ` "\u0041" `,
	} {
		f.Add([]byte(body))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		end := 0
		for token := range wire.WalkJSON(body, wire.CmdRequestJoin.Schema().Fields) {
			gap := bytes.Trim(body[end:token.Start], ",: \t\r\n")
			if len(gap) > 0 || jsontext.Value(token.Raw()).Kind() != token.Kind {
				t.Fatalf("%q: token %q of kind %v follows %q", body, token.Raw(), token.Kind, gap)
			}
			end = token.End
		}
		if jsontext.Value(body).IsValid() && len(bytes.TrimSpace(body[end:])) > 0 {
			t.Fatalf("%q: the walk ends at offset %d", body, end)
		}
		for range (wire.Frame{Command: wire.CmdRequestJoin, Body: body}).Deviations() {
		}
	})
}
