// Package memlan makes LANs in memory, with seeded faults.
//
// It waits only on channels, timers and [sync.Cond], so it runs in virtual time
// under [testing/synctest] as well as in real time. It starts no goroutines
// and needs no closing.
package memlan

import (
	"fmt"
	"net/netip"
	"slices"
	"sync"
)

// A LAN holds any number of subnets. A broadcast stays in the sender's subnet,
// and unicast is routed between them. Sites that cannot reach each other, or
// that use the same addresses, are separate LANs.
type LAN struct {
	seed uint64

	// mu guards everything in the LAN: its nodes, ports and connections too.
	mu       sync.Mutex
	nodes    map[netip.Addr]*Node
	subnets  map[netip.Prefix][]*Node
	faults   Faults
	dice     map[flow]*dice
	inFlight flight
	changed  chan struct{} // closed and replaced when reachability changes
}

// New returns a LAN without faults. The seed decides those set later.
func New(seed uint64) *LAN {
	return &LAN{
		seed:    seed,
		nodes:   make(map[netip.Addr]*Node),
		subnets: make(map[netip.Prefix][]*Node),
		dice:    make(map[flow]*dice),
		changed: make(chan struct{}),
	}
}

// Add attaches a machine with the given address and subnet length.
func (l *LAN) Add(prefix netip.Prefix) (*Node, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !prefix.IsValid() || !prefix.Addr().Is4() {
		return nil, fmt.Errorf("memlan: %v is not an IPv4 address with a length", prefix)
	}
	if l.nodes[prefix.Addr()] != nil {
		return nil, fmt.Errorf("memlan: address %v is taken", prefix.Addr())
	}
	n := &Node{
		lan: l, prefix: prefix,
		receivers: make(map[uint16][]receiver), listeners: make(map[uint16]*listener), conns: make(map[*conn]struct{}),
	}
	l.nodes[prefix.Addr()] = n
	l.subnets[prefix.Masked()] = append(l.subnets[prefix.Masked()], n)
	l.wakeDials()
	return n, nil
}

// MustAdd is [LAN.Add] for an address written like "192.168.172.11/24". It
// panics on error.
func (l *LAN) MustAdd(prefix string) *Node {
	n, err := l.Add(netip.MustParsePrefix(prefix))
	if err != nil {
		panic(err)
	}
	return n
}

// SetFaults sets the faults of every path, from now on.
func (l *LAN) SetFaults(f Faults) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.faults = f
}

// Partition cuts the given nodes off from all others, though not from each
// other. Datagrams across the cut are lost. TCP data and dials wait for
// [LAN.Heal], as they would be retransmitted.
func (l *LAN) Partition(nodes ...*Node) {
	l.mu.Lock()
	defer l.mu.Unlock()
	side := new(byte)
	for _, n := range nodes {
		n.side = side
	}
	l.reachabilityChanged()
}

// Heal ends all partitions.
func (l *LAN) Heal() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, n := range l.nodes {
		n.side = nil
	}
	l.reachabilityChanged()
}

func (l *LAN) wakeDials() {
	close(l.changed)
	l.changed = make(chan struct{})
}

func (l *LAN) reachabilityChanged() {
	l.wakeDials()
	for _, n := range l.nodes {
		for c := range n.conns {
			c.changed.Broadcast()
		}
	}
}

// A Node is one machine on a [LAN]. It implements [lan.Network].
type Node struct {
	lan    *LAN
	prefix netip.Prefix

	// Guarded by lan.mu.
	side      *byte // of a partition; nodes reach those with the same pointer
	removed   bool
	faults    *Faults
	lastPort  uint16
	receivers map[uint16][]receiver
	listeners map[uint16]*listener
	conns     map[*conn]struct{}
}

// Prefix implements [lan.Network].
func (n *Node) Prefix() netip.Prefix { return n.prefix }

// Addr returns the node's address.
func (n *Node) Addr() netip.Addr { return n.prefix.Addr() }

// SetFaults sets the faults of all paths to and from n, in place of the LAN's.
// Between two nodes that both have their own, the sender's apply.
func (n *Node) SetFaults(f Faults) {
	n.lan.mu.Lock()
	defer n.lan.mu.Unlock()
	n.faults = &f
}

// Reset resets every TCP connection of n, at both ends.
func (n *Node) Reset() {
	n.lan.mu.Lock()
	defer n.lan.mu.Unlock()
	for c := range n.conns {
		c.resetBoth()
	}
}

// Remove takes n off the LAN without a word to its peers, like a power cut.
// Its address is free for a new node.
func (n *Node) Remove() {
	l := n.lan
	l.mu.Lock()
	defer l.mu.Unlock()
	if n.removed {
		return
	}
	n.removed = true
	delete(l.nodes, n.Addr())
	subnet := n.prefix.Masked()
	l.subnets[subnet] = slices.DeleteFunc(l.subnets[subnet], func(other *Node) bool { return other == n })
}

func (n *Node) reaches(other *Node) bool {
	return n == other || n.side == other.side && !n.removed && !other.removed
}

// faultsTo returns the faults of the path from n to other.
func (n *Node) faultsTo(other *Node) Faults {
	switch {
	case n == other:
		return Faults{}
	case n.faults != nil:
		return *n.faults
	case other.faults != nil:
		return *other.faults
	}
	return n.lan.faults
}

// ephemeral returns an address to send from, below the ports of the link.
func (n *Node) ephemeral() netip.AddrPort {
	const lowest, count = 32768, 16384
	for {
		n.lastPort++
		if port := lowest + n.lastPort%count; len(n.receivers[port]) == 0 && n.listeners[port] == nil {
			return netip.AddrPortFrom(n.Addr(), port)
		}
	}
}
