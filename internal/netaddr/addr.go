package netaddr

import (
	"net"
	"net/netip"
)

// A Packed is an IP address and a port, in a form that encoding/binary takes.
type Packed struct {
	IP   [16]byte
	Port uint16
}

// Pack drops the zone of an address.
func Pack(addr netip.AddrPort) Packed { return Packed{addr.Addr().As16(), addr.Port()} }

// Unpack is the reverse of [Pack].
func (p Packed) Unpack() netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom16(p.IP).Unmap(), p.Port)
}

// LocalAddrs returns the addresses of this machine that another could send to.
func LocalAddrs() (all []netip.Addr) {
	addrs, _ := net.InterfaceAddrs() // without them, a hub's view of this machine still serves
	for _, addr := range addrs {
		if prefix, err := netip.ParsePrefix(addr.String()); err == nil && prefix.Addr().IsGlobalUnicast() {
			all = append(all, prefix.Addr())
		}
	}
	return all
}
