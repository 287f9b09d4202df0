package wire

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"net/netip"
)

// AddrFromUint32 returns the address that n stands for in a message: its top
// byte is the first octet. Zero marks an unused slot, and gives the zero Addr.
func AddrFromUint32(n uint32) netip.Addr {
	if n == 0 {
		return netip.Addr{}
	}
	var octets [4]byte
	binary.BigEndian.PutUint32(octets[:], n)
	return netip.AddrFrom4(octets)
}

// AddrToUint32 is the inverse of [AddrFromUint32]. Anything but IPv4 gives zero.
func AddrToUint32(addr netip.Addr) uint32 {
	if !addr.Is4() {
		return 0
	}
	octets := addr.As4()
	return binary.BigEndian.Uint32(octets[:])
}

// IsByteSwapped reports whether addr differs from expected, and has its octets in reverse order.
func IsByteSwapped(addr, expected netip.Addr) bool {
	actual, correct := AddrToUint32(addr), AddrToUint32(expected)
	return actual != correct && actual == bits.ReverseBytes32(correct)
}

func checkAddr(addr netip.Addr) error {
	if addr.Is6() {
		return fmt.Errorf("%w: address %v is not IPv4", ErrRange, addr)
	}
	return nil
}
