package fault_test

import (
	"context"
	"fmt"
	"log"

	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/partylink/fault"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

func Example() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	lan := memlan.New(1)
	config := cab.Config{Framing: wire.Plain(), Versions: wire.Versions{ROM: 1_055_000, Data: 1_055_003}, Music: 11692,
		JoinAfter: -1}

	config.Role = cab.Host
	host, err := cab.New(config)
	if err != nil {
		log.Fatal(err)
	}
	go host.Run(ctx, lan.MustAdd("192.168.172.11/24"))

	config.Role = cab.Join
	guest, err := fault.NewCab(config)
	if err != nil {
		log.Fatal(err)
	}
	guest.SetFaults(fault.Faults{WrongMusic: true})
	events := guest.Events()
	go guest.Run(ctx, lan.MustAdd("192.168.172.12/24"))

	for event := range events {
		if event.Kind == cab.Aborted {
			fmt.Println(event.Reason)
			break
		}
	}
	// Output: the host refused the join: DifferentMusic
}
