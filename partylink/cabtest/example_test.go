package cabtest_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/partylinkd/partylinkd/partylink/cabtest"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

// An example has no testing.T, so this one borrows a testing.B and takes real
// time. In a test, put the same lines inside synctest.Test.
func Example() {
	testing.Benchmark(func(t *testing.B) {
		lan := cabtest.NewLAN(t, cabtest.WithSeed(7))
		lan.Memory().SetFaults(memlan.Faults{Delay: 20 * time.Millisecond, Split: 0.5})
		host, guest := lan.Pair(time.Second)
		result := host.AwaitResult()
		fmt.Println(result.Players[0].Name, "and", result.Players[1].Name, "agree:",
			cmp.Equal(result, guest.AwaitResult()))
	})
	// Output: CAB1 and CAB2 agree: true
}
