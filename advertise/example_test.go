package advertise_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/partylinkd/partylinkd/advertise"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

// Two cabs start their attract screens together. The one with the shorter wait
// leads. For real sockets, take the Network from lan.Open.
func Example() {
	arcade := memlan.New(1)
	codec := wire.Codec{Framing: wire.Plain(), Versions: wire.Versions{ROM: 1055000, Data: 1055003}}
	start := func(address string, wait time.Duration) <-chan advertise.Round {
		service, err := advertise.New(advertise.Config{Network: arcade.MustAdd(address), Codec: codec, Wait: wait,
			Rounds: 1})
		if err != nil {
			log.Fatal(err)
		}
		go service.Run(context.Background())
		return service.Events()
	}
	patient, eager := start("192.168.172.11/24", time.Minute), start("192.168.172.12/24", 0)

	for _, round := range []advertise.Round{<-eager, <-patient} {
		fmt.Println("led:", round.Led, "with:", round.Peers[0].Source)
	}
	// Output:
	// led: true with: 192.168.172.11
	// led: false with: 192.168.172.12
}
