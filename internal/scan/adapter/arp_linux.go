package adapter

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"syscall"

	"github.com/vishvananda/netlink"

	"github.com/partylinkd/partylinkd/internal/arpprobe"
	"github.com/partylinkd/partylinkd/wire/lan"
)

// probeARP sends one ARP probe for the address of at, if the program has CAP_NET_RAW.
// It returns after the first response, or after probeTimeout.
func probeARP(ctx context.Context, at lan.Attachment) {
	arpprobe.FindHolder(ctx, at.Index, at.Prefix.Addr(), 1, probeTimeout)
}

// listResolutions returns the addresses on an interface whose resolution is pending or has failed.
func listResolutions(interfaceIndex int) map[netip.Addr]resolutionState {
	states := make(map[netip.Addr]resolutionState)
	neighbours, _ := netlink.NeighList(interfaceIndex, netlink.FAMILY_V4)
	for _, n := range neighbours {
		addr, _ := netip.AddrFromSlice(n.IP.To4())
		switch n.State {
		case netlink.NUD_INCOMPLETE:
			states[addr] = resolutionPending
		case netlink.NUD_FAILED:
			states[addr] = resolutionFailed
		}
	}
	return states
}

// startResolution makes the kernel resolve addr, by an empty datagram to its discard
// port. Unlike a raw ARP request, that needs no capability.
func startResolution(at lan.Attachment, addr netip.Addr) {
	const discardPort = 9
	dialer := net.Dialer{
		LocalAddr: &net.UDPAddr{IP: at.Prefix.Addr().AsSlice()},
		Control: func(_, _ string, raw syscall.RawConn) (bindErr error) {
			err := raw.Control(func(fd uintptr) { bindErr = syscall.BindToDevice(int(fd), at.Name) })
			return cmp.Or(err, bindErr)
		},
	}
	conn, err := dialer.Dial("udp4", netip.AddrPortFrom(addr, discardPort).String())
	if err != nil {
		return
	}
	defer conn.Close()
	conn.Write(nil)
}

// respondsToARP reports whether other responds to an ARP request from sender for target, which is
// an address of another interface. A probe cannot show that: it has no sender, so it passes
// rp_filter and arp_filter.
func respondsToARP(other net.Interface, sender, target netip.Addr) bool {
	if readIPv4Setting(other.Name, "arp_ignore") != 0 {
		return false
	}
	if readIPv4Setting(other.Name, "arp_filter") != 0 && !IsRoutedVia(other, sender) {
		return false
	}
	// The kernel does the same lookup for the request, and applies rp_filter in it.
	input := &netlink.RouteGetOptions{IifIndex: other.Index, SrcAddr: sender.AsSlice()}
	_, err := netlink.RouteGetWithOptions(target.AsSlice(), input)
	return err == nil
}
