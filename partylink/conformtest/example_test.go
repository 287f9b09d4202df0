package conformtest_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/partylink/conformtest"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan"
)

// The code under test is a virtual cab here. It can be anything that takes a lan.Network.
func Example() {
	config := conformtest.Config{
		Role: conformtest.Guest,
		Target: func(ctx context.Context, network lan.Network, codec wire.Codec) error {
			guest, err := cab.New(cab.Config{Role: cab.Join, Framing: codec.Framing, Versions: codec.Versions})
			if err != nil {
				return err
			}
			return guest.Run(ctx, network)
		},
	}
	// In a test file, this is func TestGuestConforms(t *testing.T).
	_ = func(t *testing.T) { conformtest.Run(t, config) }
	fmt.Println(config.Role)
	// Output: guest
}
