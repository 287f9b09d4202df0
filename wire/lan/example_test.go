package lan_test

import (
	"fmt"
	"log"

	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

// Code that takes a Network runs in memory, as here, and on what [lan.Open] returns.
func Example() {
	var network lan.Network = memlan.New(1).MustAdd("192.168.172.11/24")
	conn, err := network.ListenPacket(wire.PartyPort)
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()

	if err := conn.Broadcast([]byte("anyone?")); err != nil {
		log.Fatal(err)
	}
	packet := <-conn.Packets()
	fmt.Printf("%s from %v to %v\n", packet.Data, packet.From.Addr(), packet.To)
	// Output: anyone? from 192.168.172.11 to 192.168.172.255:50100
}
