package cabtest_test

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/partylink/cabtest"
	"github.com/partylinkd/partylinkd/partylink/fault"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

func TestOnRealSockets(t *testing.T) {
	for _, framing := range []wire.Framing{wire.Plain(), wire.Encrypted(wire.Key{})} {
		t.Run(framing.String(), func(t *testing.T) {
			t.Parallel() // and they would mute each other, if they heard each other
			lan := cabtest.NewLAN(t, cabtest.OnLoopback(), cabtest.WithFraming(framing))
			host, guest := lan.Pair(time.Second)
			if diff := cmp.Diff(host.AwaitResult(), guest.AwaitResult()); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestOnGivenAddresses(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs a loopback interface with many addresses, as on Linux")
	}
	lan := cabtest.NewLAN(t, cabtest.OnAddresses("127.0.201.2/8", "127.0.201.3/8"))
	first, second := lan.Node(), lan.Node()
	port := uint16(20000 + os.Getpid()%10000)
	door := second.Door(port)
	first.Connect(second.Addr(), port).Send(&wire.Hello{})
	cabtest.Expect[*wire.Hello](door.Accept())
	if got := lan.Timeline(); !strings.Contains(got, "127.0.201.2  -> 127.0.201.3  Hello") {
		t.Errorf("the timeline is:\n%s", got)
	}
}

func TestTheSameSeedGivesTheSameSong(t *testing.T) {
	play := func(seed uint64) (result cab.Result, took time.Duration) {
		synctest.Test(t, func(t *testing.T) {
			lan, start := cabtest.NewLAN(t, cabtest.WithSeed(seed)), time.Now()
			lan.Memory().SetFaults(memlan.Faults{Delay: 20 * time.Millisecond, Jitter: 30 * time.Millisecond,
				Loss: 0.05, Split: 0.3, Join: 0.3})
			_, guest := lan.Pair(30 * time.Second)
			result, took = guest.AwaitResult(), time.Since(start)
		})
		return result, took
	}
	var previous string
	for seed := range uint64(10) {
		first := fmt.Sprint(play(seed))
		if again := fmt.Sprint(play(seed)); again != first || first == previous {
			t.Errorf("seed %d gave %s, then %s; the seed before gave %s", seed, first, again, previous)
		}
		previous = first
	}
}

// A failing stands in for a test that is meant to fail.
type failing struct {
	testing.TB
	log      strings.Builder
	failed   bool
	cleanups []func()
}

func (f *failing) Cleanup(cleanup func())          { f.cleanups = append(f.cleanups, cleanup) }
func (f *failing) Failed() bool                    { return f.failed }
func (f *failing) Logf(format string, args ...any) { fmt.Fprintf(&f.log, format+"\n", args...) }

func (f *failing) Errorf(format string, args ...any) {
	f.failed = true
	f.Logf(format, args...)
}

func (f *failing) Fatalf(format string, args ...any) {
	f.Errorf(format, args...)
	runtime.Goexit()
}

func (f *failing) run(test func()) string {
	done := make(chan struct{})
	go func() {
		defer close(done)
		test()
	}()
	<-done
	for _, cleanup := range slices.Backward(f.cleanups) {
		cleanup()
	}
	return strings.Join(strings.Fields(f.log.String()), " ")
}

func TestAFailureExplainsItself(t *testing.T) {
	for name, test := range map[string]struct {
		run  func(*cabtest.LAN)
		want []string
	}{
		"abort": {func(lan *cabtest.LAN) {
			host, guest := lan.Pair(time.Minute)
			guest.SetFaults(fault.Faults{LeaveAt: 30 * time.Second})
			host.AwaitResult()
		}, []string{
			"the party of CAB1 ended early: lost 192.168.172.12 in Play: left the party",
			"4.000s CAB1 -> all StartRecruit", "CAB2 -> CAB1 (connects to port 50100)",
			"CAB1 -> CAB2 JoinResult Success",
			"more reports and heartbeats", "35.800s CAB2 -> CAB1 ClientState Wait",
		}},
		"timeout": {
			func(lan *cabtest.LAN) { lan.Join(cab.Config{}).AwaitState(wire.StatePlay) },
			[]string{"waited 1h0m0s for state Play; CAB1 is running, in Wait"},
		},
		"no message": {
			func(lan *cabtest.LAN) { cabtest.Expect[*wire.Kick](lan.Node().Port(wire.PartyPort)) },
			[]string{"no Kick came: timed out"},
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			inner := &failing{TB: t}
			got := inner.run(func() { test.run(cabtest.NewLAN(inner, cabtest.WithPatience(time.Hour))) })
			for _, want := range test.want {
				if !strings.Contains(got, want) {
					t.Errorf("%s: %q is not in:\n%s", name, want, &inner.log)
				}
			}
		})
	}
}
