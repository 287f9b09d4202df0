package claim_test

import (
	"errors"
	"fmt"
	"net/netip"

	"github.com/partylinkd/partylinkd/wire/claim"
)

// A delivery server or setting host that refuses to start says who has the role.
func ExampleRivalError() {
	rival := netip.MustParseAddr("192.168.172.11")
	err := fmt.Errorf("run: %w", &claim.RivalError{Role: "delivery server",
		Rival: claim.Rival{Source: rival, Announced: rival}})

	if refusal, ok := errors.AsType[*claim.RivalError](err); ok {
		fmt.Printf("leaving the role of %s to %v\n", refusal.Role, refusal.Rival.Source)
	}
	// Output: leaving the role of delivery server to 192.168.172.11
}
