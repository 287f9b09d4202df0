//go:build !linux

package setup

import (
	"net/netip"

	"github.com/partylinkd/partylinkd/internal/netaddr"
)

// listStableAddrs returns all of this host's addresses. Only Linux marks the temporary ones.
func listStableAddrs() []netip.Addr { return netaddr.LocalAddrs() }
