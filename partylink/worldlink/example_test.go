package worldlink_test

import (
	"context"
	"fmt"
	"log"
	"sync"

	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/partylink/worldlink"
	"github.com/partylinkd/partylinkd/wire"
)

// A virtual cab hosts one song in an unlisted lobby of a hub on this machine.
func ExampleClient() {
	url, err := worldlink.ParseURL("http://127.0.0.1:20100/r/practice")
	if err != nil {
		log.Fatal(err)
	}
	client, err := worldlink.NewClient(worldlink.Config{URL: url})
	if err != nil {
		log.Fatal(err)
	}
	partner, err := cab.New(cab.Config{
		Relayed: true, Framing: wire.Plain(), Versions: wire.Versions{ROM: 1_055_000, Data: 1_055_000},
		Role: cab.Host, Music: 11692, Songs: 1,
	})
	if err != nil {
		log.Fatal(err)
	}

	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { client.Run(ctx) })
	if err := partner.Run(ctx, client); err != nil {
		log.Print(err)
	}
	stop()
	running.Wait() // for the cab's last frames to leave
}

func ExampleParseURL() {
	url, err := worldlink.ParseURL("hub.example/r/friends")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(url)
	// Output: http://hub.example:20100/r/friends
}
