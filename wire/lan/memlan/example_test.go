package memlan_test

import (
	"fmt"
	"log"

	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

// The same seed loses the same datagrams every time.
func Example() {
	l := memlan.New(7)
	l.SetFaults(memlan.Faults{Loss: 0.5})
	sender, err := l.MustAdd("192.168.172.11/24").ListenPacket(50100)
	if err != nil {
		log.Fatal(err)
	}
	receiver, err := l.MustAdd("192.168.172.12/24").ListenPacket(50100)
	if err != nil {
		log.Fatal(err)
	}

	for _, letter := range []byte("abcdefghij") {
		sender.Broadcast([]byte{letter})
	}
	for range len(receiver.Packets()) {
		fmt.Printf("%s", (<-receiver.Packets()).Data)
	}
	// Output: dfh
}
