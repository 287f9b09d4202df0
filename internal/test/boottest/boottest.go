// Package boottest holds what the tests of the boot services share. They run on
// memlan, in virtual time.
package boottest

import (
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/internal/transport"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/drops"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

// Codec returns how the cabs of these tests speak.
func Codec() wire.Codec {
	return wire.Codec{Framing: wire.Encrypted(wire.NewKey([16]byte{1}, [16]byte{2})), Versions: wire.Versions{ROM: 1055000, Data: 1055003}}
}

// Addr returns the address of machine n.
func Addr(n int) netip.Addr { return netip.AddrFrom4([4]byte{10, 0, 0, byte(n)}) }

// Node adds machine n to a LAN.
func Node(l *memlan.LAN, n int) *memlan.Node { return l.MustAdd(Addr(n).String() + "/24") }

// Sleep lets d pass, and everything that is due by then happen.
func Sleep(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// Drain returns the events that are waiting.
func Drain[T any](events <-chan T) (all []T) {
	for range len(events) {
		all = append(all, <-events)
	}
	return all
}

// A Peer is a machine whose datagrams the test sends and reads itself.
type Peer struct {
	*transport.Socket
	Node  *memlan.Node
	began time.Time
}

// NewPeer opens a port on a node.
func NewPeer(node *memlan.Node, port uint16, codec wire.Codec) Peer {
	return Peer{test.Must(transport.OpenSocket(node, port, codec, drops.New(zerolog.Nop()))), node, time.Now()}
}

// Heard is a message, and how long after [NewPeer] it came.
type Heard struct {
	After   time.Duration
	From    netip.Addr
	Message wire.Message
}

// Heard returns what others have sent since the last call.
func (p Peer) Heard() (all []Heard) {
	for _, packet := range Drain(p.Packets()) {
		for m := range p.Messages(packet) {
			if packet.From.Addr() != p.Node.Addr() {
				all = append(all, Heard{packet.At.Sub(p.began), packet.From.Addr(), m})
			}
		}
	}
	return all
}

// Equal fails the test unless got is want.
func Equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %+v, want %+v", what, got, want)
	}
}
