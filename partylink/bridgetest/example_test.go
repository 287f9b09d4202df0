package bridgetest_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/partylink/bridgetest"
	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/partylink/cabtest"
)

// An example has no testing.T, so this one uses a testing.B and takes real time.
// In a test, put the same lines inside synctest.Test.
func ExampleLink() {
	testing.Benchmark(func(t *testing.B) {
		east, west := cabtest.NewLAN(t), cabtest.NewLAN(t)
		host, guest := east.Host(cab.Config{SongLength: time.Second}), west.Join(cab.Config{})
		bridgetest.Link(t, east, west)
		fmt.Println("the sites agree:", cabtest.Diff(host.AwaitResult(), guest.AwaitResult()) == "")
	})
	// Output: the sites agree: true
}
