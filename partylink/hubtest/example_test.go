package hubtest_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/partylink/cabtest"
	"github.com/partylinkd/partylinkd/partylink/hubtest"
)

// An example has no testing.T, so this one uses a testing.B and runs in real time.
// In a test, put the same lines inside synctest.Test.
func Example() {
	testing.Benchmark(func(t *testing.B) {
		lan := cabtest.NewLAN(t)
		url := hubtest.Start(t, lan)
		host := hubtest.Connect(t, lan, url).Cab(cab.Config{Role: cab.Host, SongLength: time.Second})
		guest := hubtest.Connect(t, lan, url).Cab(cab.Config{Role: cab.Join})
		fmt.Println("the cabs agree:", cabtest.Diff(host.AwaitResult(), guest.AwaitResult()) == "")
	})
	// Output: the cabs agree: true
}
