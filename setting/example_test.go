package setting_test

import (
	"context"
	"fmt"
	"log"

	"github.com/partylinkd/partylinkd/setting"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

// A host listens for 4 s, finds no other, and puts a child in event mode.
// For real sockets, take the Network from lan.Open.
func Example() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	arcade := memlan.New(1)
	codec := wire.Codec{Framing: wire.Plain(), Versions: wire.Versions{ROM: 1055000, Data: 1055003}}

	host, err := setting.NewHost(setting.HostConfig{
		Network: arcade.MustAdd("192.168.172.50/24"), Codec: codec,
		Settings: setting.Settings{EventMode: true, EventTracks: 2},
	})
	if err != nil {
		log.Fatal(err)
	}
	child, err := setting.NewClient(setting.ClientConfig{Network: arcade.MustAdd("192.168.172.11/24"), Codec: codec})
	if err != nil {
		log.Fatal(err)
	}
	go host.Run(ctx)
	go child.Run(ctx)

	for status := range child.Events() {
		if status.State == setting.Ready {
			fmt.Printf("%+v from %v, %d members\n", status.Settings, status.Host, host.Snapshot().MemberCount)
			break
		}
	}
	// Output: {EventMode:true EventTracks:2} from 192.168.172.50, 2 members
}
