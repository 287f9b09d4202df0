package adapter

import (
	"context"
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mdlayher/arp"
	"github.com/mdlayher/packet"
	"github.com/vishvananda/netlink"
	"golang.org/x/net/bpf"
	"golang.org/x/net/ipv4"
	"golang.org/x/sys/unix"

	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan"
)

const (
	maxPacket    = 4096
	udpHeaderLen = 8
	synFlag      = 0x02
	vlanIDMask   = 0xfff
)

// filter passes, of what comes in for this machine or for all: ARP, and the
// link's datagrams and requests to connect. A song's traffic stays in the kernel.
// So does that of a tagged VLAN, which belongs to another interface.
var filter = []bpf.Instruction{
	bpf.LoadExtension{Num: bpf.ExtVLANTagPresent},
	bpf.JumpIf{Val: 0, SkipTrue: 2},
	bpf.LoadExtension{Num: bpf.ExtVLANTag},
	bpf.JumpIf{Cond: bpf.JumpBitsSet, Val: vlanIDMask, SkipTrue: 17},
	bpf.LoadExtension{Num: bpf.ExtType},
	bpf.JumpIf{Cond: bpf.JumpGreaterThan, Val: unix.PACKET_BROADCAST, SkipTrue: 15},
	bpf.LoadExtension{Num: bpf.ExtProto},
	bpf.JumpIf{Val: unix.ETH_P_ARP, SkipTrue: 12},
	bpf.JumpIf{Val: unix.ETH_P_IP, SkipFalse: 12},
	bpf.LoadAbsolute{Off: 6, Size: 2},
	bpf.JumpIf{Cond: bpf.JumpBitsSet, Val: 0x1fff, SkipTrue: 10}, // a later fragment has no ports
	bpf.LoadMemShift{},
	bpf.LoadIndirect{Off: 2, Size: 2},
	bpf.JumpIf{Cond: bpf.JumpLessThan, Val: uint32(wire.PartyPort), SkipTrue: 7},
	bpf.JumpIf{Cond: bpf.JumpGreaterThan, Val: uint32(wire.DeliveryPort), SkipTrue: 6},
	bpf.LoadAbsolute{Off: 9, Size: 1},
	bpf.JumpIf{Val: unix.IPPROTO_UDP, SkipTrue: 3},
	bpf.JumpIf{Val: unix.IPPROTO_TCP, SkipFalse: 3},
	bpf.LoadIndirect{Off: 13, Size: 1},
	bpf.JumpIf{Cond: bpf.JumpBitsSet, Val: synFlag, SkipFalse: 1},
	bpf.RetConstant{Val: maxPacket},
	bpf.RetConstant{},
}

func sniff(ctx context.Context, adapter *net.Interface, handle packetHandler) error {
	program, err := bpf.Assemble(filter)
	if err != nil {
		return err
	}
	conn, err := packet.Listen(adapter, packet.Datagram, unix.ETH_P_ALL, &packet.Config{Filter: program})
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	for buf := make([]byte, maxPacket); ; {
		switch n, from, err := conn.ReadFrom(buf); {
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, unix.ENETDOWN): // told once; it may come up again
		case err != nil:
			return err
		default:
			if kind, p := parse(buf[:n]); p != nil {
				handle(kind, from.(*packet.Addr).HardwareAddr, p)
			}
		}
	}
}

// parse reads what has passed the filter. The packet is nil if it is malformed.
func parse(data []byte) (packetKind, *lan.Packet) {
	at := func(ip net.IP, port []byte) netip.AddrPort {
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte(ip.To4())), binary.BigEndian.Uint16(port))
	}
	if len(data) == 0 || data[0]>>4 != ipv4.Version {
		var a arp.Packet
		if a.UnmarshalBinary(data) != nil || !a.SenderIP.Is4() {
			return arpPacket, nil
		}
		return arpPacket, &lan.Packet{From: netip.AddrPortFrom(a.SenderIP, 0), To: netip.AddrPortFrom(a.TargetIP, 0)}
	}
	header, err := ipv4.ParseHeader(data)
	if err != nil || header.TotalLen > len(data) || header.TotalLen < header.Len+udpHeaderLen {
		return udpPacket, nil
	}
	body := data[header.Len:header.TotalLen]
	p := &lan.Packet{From: at(header.Src, body), To: at(header.Dst, body[2:]), At: time.Now()}
	if header.Protocol == unix.IPPROTO_TCP {
		return synPacket, p
	}
	p.Data = slices.Clone(body[udpHeaderLen:])
	return udpPacket, p
}

// readIPv4Setting returns the value in force on an interface, for a setting of which
// the kernel takes the higher of the interface's and that of "all".
func readIPv4Setting(interfaceName, setting string) (value int) {
	for _, scope := range []string{"all", interfaceName} {
		text, _ := os.ReadFile("/proc/sys/net/ipv4/conf/" + scope + "/" + setting)
		n, _ := strconv.Atoi(strings.TrimSpace(string(text)))
		value = max(value, n)
	}
	return value
}

// strictReversePath names the other adapter through which cab is routed, if that
// makes the kernel drop what the cab sends to this one.
func strictReversePath(adapter *net.Interface, cab netip.Addr) (other, cure string) {
	const strict = 1 // 2 is loose
	if readIPv4Setting(adapter.Name, "rp_filter") != strict {
		return "", ""
	}
	routeIndex := findRouteInterface(cab)
	if routeIndex == 0 || routeIndex == adapter.Index {
		return "", ""
	}
	via, err := net.InterfaceByIndex(routeIndex)
	if err != nil {
		return "", ""
	}
	return via.Name, AsRoot("sysctl -w " + Quote("net/ipv4/conf/"+adapter.Name+"/rp_filter=2"))
}

// findRouteInterface returns the index of the interface of the unicast route to addr, or 0.
func findRouteInterface(addr netip.Addr) int {
	routes, err := netlink.RouteGet(addr.AsSlice())
	if err != nil || len(routes) == 0 || routes[0].Type != unix.RTN_UNICAST {
		return 0
	}
	return routes[0].LinkIndex
}

// findMaster returns the bridge or bond of which adapter is a port, or nil.
func findMaster(adapter net.Interface) *net.Interface {
	link, err := netlink.LinkByIndex(adapter.Index)
	if err != nil || link.Attrs().MasterIndex == 0 {
		return nil
	}
	master, _ := net.InterfaceByIndex(link.Attrs().MasterIndex)
	return master
}

// HasDefaultRoute reports whether an adapter leads to the internet, as one that is
// cabled to cabinets seldom does.
func HasDefaultRoute(adapter net.Interface) bool {
	link := &netlink.Device{Index: adapter.Index}
	routes, _ := netlink.RouteList(link, netlink.FAMILY_V4)
	return slices.ContainsFunc(routes, func(r netlink.Route) bool { return r.Dst == nil || r.Dst.IP.IsUnspecified() })
}
