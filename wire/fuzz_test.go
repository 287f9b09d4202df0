package wire_test

import (
	"bytes"
	"errors"
	"net/netip"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/partylinkd/partylinkd/wire"
)

// FuzzFrames checks that a stream and a datagram split alike, and that what
// opens seals to the same bytes.
func FuzzFrames(f *testing.F) {
	for _, v := range frameVectors(f) {
		f.Add(bytes.Join([][]byte{v.Plain, v.Encrypted}, nil))
	}
	framings := []wire.Framing{wire.Plain(), encrypted(f)}
	f.Fuzz(func(t *testing.T, data []byte) {
		reader := wire.NewReader(bytes.NewReader(data))
		for sealed, err := range wire.Split(data) {
			if read, readErr := reader.Next(); !bytes.Equal(read, sealed) || (err == nil) != (readErr == nil) {
				t.Fatalf("Split gave %x, %v; Reader gave %x, %v", sealed, err, read, readErr)
			}
			for _, framing := range framings {
				if frame, err := framing.Open(nil, sealed); err == nil {
					if again, err := framing.Seal(nil, frame); err != nil || !bytes.Equal(again, sealed) {
						t.Fatalf("%x came back as %x, %v", sealed, again, err)
					}
				}
			}
		}
	})
}

// FuzzBodies checks that what decodes can be encoded and edited, and means the
// same afterwards, and that every refusal has a reason to count.
func FuzzBodies(f *testing.F) {
	for _, v := range frameVectors(f) {
		frame, _ := wire.Plain().Open(nil, v.Plain)
		f.Add(uint8(frame.Command), frame.Body)
	}
	f.Fuzz(func(t *testing.T, command uint8, body []byte) {
		frame := wire.Frame{Command: wire.Command(command), Body: body}
		checkRelayed(t, frame)
		m, err := frame.Decode(wire.LayoutUnknown)
		if _, counted := errors.AsType[wire.Fault](err); err != nil {
			if !counted {
				t.Fatalf("%v is no Fault", err)
			}
			return
		}
		sealed, err := wire.Codec{Framing: wire.Plain(), Versions: versions}.Append(nil, m)
		if err != nil {
			t.Fatalf("%+v decodes but does not encode: %v", m, err)
		}
		encoded, _ := wire.Plain().Open(nil, sealed)
		layout := wire.LayoutUnknown
		if roster, ok := m.(*wire.PartyMemberInfo); ok {
			layout = roster.Layout
		}
		edit := wire.Edit{
			Addr: func(a netip.Addr) netip.Addr { return a }, UserID: func(id wire.UserID) wire.UserID { return id },
		}
		edited, err := edit.Apply(frame)
		if err != nil {
			t.Fatalf("%q decodes but cannot be edited: %v", body, err)
		}
		for _, again := range []wire.Frame{encoded, edited} {
			got, err := again.Decode(layout)
			if diff := cmp.Diff(m, got, exactly); err != nil || diff != "" {
				t.Fatalf("%q became %q: %v\n%s", body, again.Body, err, diff)
			}
		}
		for _, to := range []wire.Layout{wire.LayoutOld, wire.LayoutNew} {
			converted, err := wire.Edit{To: to}.Apply(frame)
			if err == nil {
				_, err = converted.Decode(wire.LayoutUnknown)
			}
			if err != nil {
				t.Fatalf("%q in the %v layout is %q: %v", body, to, converted.Body, err)
			}
		}
	})
}

// checkRelayed holds Check, Inspect and Apply to one rule, which an edit cannot break.
func checkRelayed(t *testing.T, frame wire.Frame) {
	harm := frame.Check()
	_, inspectErr := frame.Inspect(wire.LayoutUnknown)
	edited, editErr := masking.Apply(frame)
	if (harm == nil) != (inspectErr == nil) || (harm == nil) != (editErr == nil) {
		t.Fatalf("%q: Check says %v, Inspect %v, and Apply %v", frame.Body, harm, inspectErr, editErr)
	}
	if harm == nil && edited.Check() != nil {
		t.Fatalf("%q became harmful: %q", frame.Body, edited.Body)
	}
}
