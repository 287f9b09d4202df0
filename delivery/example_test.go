package delivery_test

import (
	"context"
	"fmt"
	"log"

	"github.com/partylinkd/partylinkd/delivery"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/claim"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

// A stand-in server listens for 4 s, finds no other, and lets a client boot.
// For real sockets, take the Network from lan.Open.
func Example() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	arcade, codec := memlan.New(1), wire.Codec{Framing: wire.Plain()}

	server, err := delivery.NewServer(delivery.ServerConfig{
		Network: arcade.MustAdd("192.168.172.50/24"), Codec: codec, Policy: claim.Policy{StandIn: true},
	})
	if err != nil {
		log.Fatal(err)
	}
	client, err := delivery.NewClient(delivery.ClientConfig{Network: arcade.MustAdd("192.168.172.11/24"), Codec: codec})
	if err != nil {
		log.Fatal(err)
	}
	go server.Run(ctx)
	go client.Run(ctx)

	event := <-client.Events()
	fmt.Println(event.Kind, event.Server.Source)
	// Output: server_found 192.168.172.50
}
