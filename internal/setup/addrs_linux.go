package setup

import (
	"net/netip"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// listStableAddrs returns this host's IPv6 addresses, without those that expire soon.
func listStableAddrs() (stable []netip.Addr) {
	all, _ := netlink.AddrList(nil, netlink.FAMILY_V6) // an error means that there is no IPv6
	for _, entry := range all {
		addr, isValid := netip.AddrFromSlice(entry.IP)
		if isValid && entry.Flags&(unix.IFA_F_TEMPORARY|unix.IFA_F_DEPRECATED|unix.IFA_F_DADFAILED) == 0 {
			stable = append(stable, addr)
		}
	}
	return stable
}
