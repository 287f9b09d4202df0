package drops_test

import (
	"fmt"
	"net/netip"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/drops"
)

func ExampleCounter() {
	counter := drops.New(zerolog.Nop())
	_, _, err := wire.Cut([]byte{1, 2})
	counter.Add(netip.MustParseAddr("192.168.1.10"), err)
	fmt.Println(counter.Counts())
	// Output: map[truncated_frame:1]
}
