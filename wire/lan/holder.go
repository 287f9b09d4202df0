package lan

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/partylinkd/partylinkd/wire/diag"
)

// A socketState is what Windows tells of the machine's sockets and one adapter.
//
// Windows lets a socket bind one address beside another program's socket on all
// addresses, and gives it that address's traffic. The game binds all addresses,
// so there the bind alone does not show that a port is free.
type socketState struct {
	// bound has the local address of every UDP socket. The game opens a TCP
	// port only together with the UDP port of the same number.
	bound []netip.AddrPort
	// sources are the adapter's addresses without SkipAsSource, in its order.
	sources []netip.Addr
}

// check fails if opening a port at a would take another program's traffic. That
// program is reached at the adapter's main address: its first source in the subnet.
func (s socketState) check(a Attachment, port uint16) error {
	main := slices.IndexFunc(s.sources, a.Prefix.Contains)
	held := slices.Contains(s.bound, netip.AddrPortFrom(netip.IPv4Unspecified(), port))
	if !held || main < 0 || s.sources[main] != a.Prefix.Addr() {
		return nil
	}
	return diag.New(ErrPortShared, diag.Fields{
		"port": port, "address": a.Prefix.Addr(), "interface_index": a.Index, "prefix_length": a.Prefix.Bits(),
	})
}

// checkHolder fails if a port belongs to another program that the system would
// not protect. An observer opens no TCP port, and broadcasts reach both.
func (n *Interface) checkHolder(port uint16) error {
	if n.passive {
		return nil
	}
	state, err := readSocketState(n.attachment.Index)
	if err != nil {
		return fmt.Errorf("look for another program on port %d: %w", port, err)
	}
	return state.check(n.attachment, port)
}

// checkHolders is checkHolder for the ports that are open, since the game may
// start after this program. A table that cannot be read just now ends no party.
func (n *Interface) checkHolders() error {
	state, err := readSocketState(n.attachment.Index)
	if err != nil {
		return nil
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	for port := range n.ports {
		if err := state.check(n.attachment, port); err != nil {
			return err
		}
	}
	return nil
}
