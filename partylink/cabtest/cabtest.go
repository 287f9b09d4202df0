// Package cabtest runs simulated cabs in Go tests, in the manner of
// net/http/httptest.
//
//	synctest.Test(t, func(t *testing.T) {
//		lan := cabtest.NewLAN(t)
//		host, guest := lan.Pair(2 * time.Minute)
//		if diff := cmp.Diff(host.AwaitResult(), guest.AwaitResult()); diff != "" {
//			t.Errorf("the cabs disagree (-host +guest):\n%s", diff)
//		}
//	})
//
// Under [testing/synctest] that song takes milliseconds. Everything stops when
// the test ends, and a test that fails logs a timeline of the frames, and what
// package check found in them. Packages hubtest and bridgetest add a WorldLink
// server and a bridge.
//
// Like [testing.T.Fatal], which they may call, the methods here belong on the
// test's own goroutine.
package cabtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/internal/sim/monitor"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

// Music is the song that a host recruits for unless it is given another.
const Music = 11692

// An Option changes how [NewLAN] makes a LAN.
type Option func(*LAN)

// WithSeed sets the seed of the network's faults and of the default players.
// The default is 1.
func WithSeed(seed uint64) Option { return func(l *LAN) { l.seed = seed } }

// WithFraming sets the framing. The default is plain.
func WithFraming(framing wire.Framing) Option { return func(l *LAN) { l.codec.Framing = framing } }

// WithVersions sets the versions. The default is ROM 1.55.00, data 1.55.03.
func WithVersions(versions wire.Versions) Option { return func(l *LAN) { l.codec.Versions = versions } }

// WithPatience sets how long an Await or Expect waits before it fails the test.
// The default is two minutes on real sockets. In memory it is 30 minutes, which
// outlasts every limit of a party and costs nothing in virtual time.
func WithPatience(patience time.Duration) Option { return func(l *LAN) { l.patience = patience } }

// A LAN is a subnet for one test.
type LAN struct {
	t        testing.TB
	seed     uint64
	codec    wire.Codec
	patience time.Duration

	failOnViolation bool

	// attach makes the nth machine. In memory, memory is set too.
	attach   func(n int) lan.Network
	memory   *memlan.LAN
	nodes    int
	cabs     []*Cab
	tasks    []func() // stop what [LAN.Go] started
	timeline *timeline
	monitors []*monitor.Monitor // the LAN's, then one for each relayed machine
}

// NewLAN makes a LAN, in memory unless an option says otherwise.
func NewLAN(t testing.TB, options ...Option) *LAN {
	t.Helper()
	l := &LAN{t: t, seed: 1}
	l.codec = wire.Codec{Framing: wire.Plain(), Versions: wire.Versions{ROM: 1_055_000, Data: 1_055_003}}
	for _, option := range options {
		option(l)
	}
	if l.attach == nil {
		l.memory, l.patience = memlan.New(l.seed), cmp.Or(l.patience, 30*time.Minute)
		l.attach = func(n int) lan.Network { return l.addInMemory(nth(netip.MustParsePrefix("192.168.172.11/24"), n)) }
	}
	l.patience = cmp.Or(l.patience, 2*time.Minute)
	l.timeline = newTimeline(l.codec.Framing)
	l.monitors = []*monitor.Monitor{monitor.New(l.codec.Framing, l.timeline.add)}
	t.Cleanup(l.stop)
	return l
}

// nth returns the address that is n after the first.
func nth(first netip.Prefix, n int) netip.Prefix {
	return netip.PrefixFrom(wire.AddrFromUint32(wire.AddrToUint32(first.Addr())+uint32(n)), first.Bits())
}

func (l *LAN) stop() {
	for _, c := range l.cabs {
		c.cancel() // all at once, since each may linger over its goodbye
	}
	for _, c := range l.cabs {
		c.Stop()
	}
	for _, stop := range slices.Backward(l.tasks) {
		stop()
	}
	l.review()
}

// Go runs a server or a role of the test's own until the test has ended and the
// LAN's cabs have said their goodbyes. An error from it fails the test.
func (l *LAN) Go(run func(context.Context) error) {
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- run(ctx) }()
	l.tasks = append(l.tasks, func() {
		cancel()
		if err := <-ended; err != nil && !errors.Is(err, context.Canceled) {
			l.t.Errorf("cabtest: a task failed: %v", err)
		}
	})
}

// Codec returns how the LAN's cabs speak, for a test's own code.
func (l *LAN) Codec() wire.Codec { return l.codec }

// Timeline returns the latest frames so far, one to a line.
func (l *LAN) Timeline() string { return l.timeline.String() }

// Memory returns the LAN in memory, for faults and partitions. On real sockets
// it fails the test.
func (l *LAN) Memory() *memlan.LAN {
	l.t.Helper()
	if l.memory == nil {
		l.t.Fatal("cabtest: network faults and chosen addresses need a LAN in memory")
	}
	return l.memory
}

// A Node is one machine on the LAN. It is a [lan.Network], so a test can run its
// own code there, and what passes through it shows in the timeline.
type Node struct {
	lan.Network
	lan     *LAN
	raw     lan.Network
	relayed bool
}

// Node adds a machine at the next free address. In memory those count up from
// 192.168.172.11/24.
func (l *LAN) Node() *Node {
	l.t.Helper()
	const maxNodes = 240
	if l.nodes++; l.nodes > maxNodes {
		l.t.Fatalf("cabtest: a subnet has room for %d machines: use several LANs, or NodeAt", maxNodes)
	}
	return l.newNode(l.attach(l.nodes - 1))
}

// NodeAt adds a machine in memory with an address such as "10.0.0.5/24".
// Broadcasts stay in their subnet, and everything else is routed.
func (l *LAN) NodeAt(prefix string) *Node {
	l.t.Helper()
	parsed, err := netip.ParsePrefix(prefix)
	l.must(err)
	return l.newNode(l.addInMemory(parsed))
}

func (l *LAN) addInMemory(prefix netip.Prefix) lan.Network {
	l.t.Helper()
	node, err := l.Memory().Add(prefix)
	l.must(err)
	return node
}

func (l *LAN) newNode(raw lan.Network) *Node {
	l.timeline.name(raw.Prefix().Addr(), "")
	tap := l.monitors[0].TapSent
	if l.memory == nil {
		tap = l.monitors[0].Tap // other programs may be on it too
	}
	return &Node{Network: tap(raw), lan: l, raw: raw}
}

// RelayedNode adds a machine whose network is a relay, such as a WorldLink client.
// Its cabs speak in plain frames and do not listen first. Frames are checked as
// they arrive there too, so that the relay's faults show.
func (l *LAN) RelayedNode(network lan.Network) *Node {
	l.t.Helper()
	if l.codec.Framing != wire.Plain() {
		l.t.Fatal("cabtest: frames on a relay are plain: leave out WithFraming")
	}
	l.timeline.name(network.Prefix().Addr(), "")
	m := monitor.New(l.codec.Framing, func(r lan.Record, f wire.Frame) {
		if r.Sent {
			l.timeline.add(r, f)
		}
	})
	l.monitors = append(l.monitors, m)
	return &Node{Network: m.TapRelayed(network), lan: l, raw: network, relayed: true}
}

// Unwrap returns the machine's network without the timeline and the checks, for
// traffic that is not made of frames.
func (n *Node) Unwrap() lan.Network { return n.raw }

// Addr returns the machine's address.
func (n *Node) Addr() netip.Addr { return n.Prefix().Addr() }

// Memory returns the machine in memory, for faults of its own. On real sockets
// it fails the test.
func (n *Node) Memory() *memlan.Node {
	n.lan.t.Helper()
	node, ok := n.raw.(*memlan.Node)
	if !ok {
		n.lan.t.Fatal("cabtest: a machine's own network faults need a LAN in memory, and a machine that is not relayed")
	}
	return node
}

func (l *LAN) must(err error) {
	l.t.Helper()
	if err != nil {
		l.t.Fatal(fmt.Errorf("cabtest: %w", err))
	}
}
