package tunnel

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"net/netip"
	"sync"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/wire/diag"
	"github.com/partylinkd/partylinkd/wire/drops"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

const oneWay = 20 * time.Millisecond

// An internet is a LAN in memory whose sites share a secret.
type internet struct {
	*memlan.LAN
	t      *testing.T
	secret Secret
	// stateDirs has the state directory of each site, by name or else by address.
	stateDirs map[string]string
}

func newInternet(t *testing.T) *internet {
	n := &internet{memlan.New(1), t, NewSecret(), make(map[string]string)}
	n.SetFaults(memlan.Faults{Delay: oneWay})
	return n
}

type site struct {
	*Endpoint
	*uplink
	t       *testing.T
	log     *test.Log
	counter *drops.Counter
	stop    func()
}

// start runs a site on a new machine, until stop or the end of the test.
func (n *internet) start(addr string, config Config) *site {
	return n.startBehind(router{}, addr, config)
}

func (n *internet) startBehind(r router, addr string, config Config) *site {
	n.t.Helper()
	s := &site{t: n.t, log: new(test.Log)}
	s.uplink = &uplink{net: n, node: n.MustAdd(addr + "/24"), router: r, sent: make(map[netip.AddrPort]int)}
	s.counter = drops.New(s.log.Logger())
	if config.Secret == (Secret{}) {
		config.Secret = n.secret
	}
	if key := cmp.Or(config.Name, addr); config.StateDir == "" {
		if n.stateDirs[key] == "" {
			n.stateDirs[key] = n.t.TempDir()
		}
		config.StateDir = n.stateDirs[key]
	}
	config.ListenUDP, config.Dial, config.Log, config.Drops = s.listenUDP, s.dial, s.log.Logger(), s.counter
	var err error
	if s.Endpoint, err = New(config); err != nil {
		n.t.Fatal(err)
	}
	s.stop = test.Run(n.t, s.Run)
	n.t.Cleanup(func() {
		if n.t.Failed() {
			n.t.Logf("%s:\n%s", addr, s.log)
		}
	})
	return s
}

const listenerAddr = "10.0.0.1:50200"

func (n *internet) listener() *site { return n.start("10.0.0.1", Config{Listen: ":50200"}) }
func (n *internet) dialler() *site  { return n.start("10.0.1.1", Config{Peers: []string{listenerAddr}}) }

// kill ends a site without a word to the others.
func (s *site) kill() {
	s.node.Remove()
	s.stop()
}

func (s *site) link() *Link {
	s.t.Helper()
	return within(s.t, 10*time.Second, s.Links())
}

func (s *site) assertNoLink() {
	s.t.Helper()
	if len(s.Links()) > 0 {
		s.t.Fatalf("got a link to %s", s.link().Name())
	}
}

func within[T any](t testing.TB, limit time.Duration, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(limit):
		t.Fatalf("nothing came within %v", limit)
		panic("unreachable")
	}
}

func assertEnd(t *testing.T, link *Link, limit time.Duration, cause error) {
	t.Helper()
	if within(t, limit, link.Done()); !errors.Is(link.Err(), cause) {
		t.Fatalf("the link ended with %q, want %q", link.Err(), cause)
	}
}

// assertEcho checks that a message crosses each way.
func assertEcho(t testing.TB, a, b *Link, limit time.Duration) {
	t.Helper()
	a.Send([]byte("there"))
	b.Send([]byte("back"))
	if got := string(within(t, limit, b.Messages())) + " and " + string(within(t, limit,
		a.Messages())); got != "there and back" {
		t.Fatalf("got %q", got)
	}
}

// play sends numbered messages of a size at a steady pace. The function that it
// returns waits for them, checks them, and returns the delay of each.
func play(t *testing.T, from, to *Link, count, size int, interval time.Duration) func() []time.Duration {
	start := time.Now()
	message := func(i int) []byte {
		return binary.BigEndian.AppendUint32(bytes.Repeat([]byte{byte(i)}, size-4), uint32(i))
	}
	var tasks sync.WaitGroup
	var delays []time.Duration
	tasks.Go(func() {
		for i := 0; i < count && from.Send(message(i)) == nil; i++ {
			time.Sleep(interval)
		}
	})
	tasks.Go(func() {
		for i := range count {
			if got := <-to.Messages(); !bytes.Equal(got, message(i)) {
				t.Errorf("message %d is wrong; the link's error is %v", i, to.Err())
				return
			}
			delays = append(delays, time.Since(start)-time.Duration(i)*interval)
		}
	})
	return func() []time.Duration {
		if tasks.Wait(); t.Failed() {
			t.FailNow()
		}
		return delays
	}
}

// countFindings returns the number of log lines that report kind.
func countFindings(log *test.Log, kind diag.Kind) int {
	return log.Count(`"finding":"` + string(kind) + `"`)
}

// kindOf returns the kind of d, or "" if d is nil.
func kindOf(d *diag.Diagnostic) diag.Kind {
	if d == nil {
		return ""
	}
	return d.Kind
}
