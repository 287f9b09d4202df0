package wire_test

import (
	"fmt"
	"log"
	"net/netip"

	"github.com/partylinkd/partylinkd/wire"
)

func Example() {
	codec := wire.Codec{Framing: wire.Plain(), Versions: wire.Versions{ROM: 1_055_000, Data: 1_055_003}}
	sealed, err := codec.Append(nil, &wire.ClientState{State: wire.StateReady})
	if err != nil {
		log.Fatal(err)
	}

	frame, err := codec.Open(nil, sealed)
	if err != nil {
		log.Fatal(err)
	}
	message, err := frame.Decode(wire.LayoutUnknown)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%d bytes, %v: %v %+v\n", len(sealed), frame.Versions, frame.Command, message)
	// Output: 36 bytes, ROM 1.55.00, data 1.55.03: ClientState &{State:Ready}
}

// A relay changes an address, and passes on a member that it does not know.
func ExampleEdit() {
	frame := wire.Frame{Command: wire.CmdFinishNews, Body: []byte(`{"IpAddress":3232279563,"Newer":true}`)}
	edit := wire.Edit{Addr: func(netip.Addr) netip.Addr { return netip.MustParseAddr("10.0.0.1") }}
	edited, err := edit.Apply(frame)
	fmt.Println(string(edited.Body), err)
	// Output: {"IpAddress":167772161,"Newer":true} <nil>
}

func ExampleCommand_Schema() {
	schema := wire.CmdSettingHostAddress.Schema()
	fmt.Println(schema.Port, schema.Encoding, schema.Direction == wire.Broadcast)
	for _, field := range schema.Fields {
		fmt.Println(field.Name, field.Type, field.Size(wire.LayoutNew))
	}
	// Output:
	// 50101 binary true
	// Addr address 4
	// Group int32 4
}
