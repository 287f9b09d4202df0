package capture

import (
	"cmp"
	"errors"
	"net/netip"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
)

// isSupported reports whether gopacket can find IP packets in captures of linkType.
func isSupported(linkType layers.LinkType) bool {
	_, isCommon := firstLayer(linkType, nil)
	return isCommon || linkType != layers.LinkTypeLinuxUSB &&
		int(linkType) < len(layers.LinkTypeMetadata) && layers.LinkTypeMetadata[linkType].Name != ""
}

// firstLayer returns the first layer of data, for the link types that a [dissector] parses itself.
func firstLayer(linkType layers.LinkType, data []byte) (first gopacket.LayerType, isCommon bool) {
	switch linkType {
	case layers.LinkTypeEthernet:
		return layers.LayerTypeEthernet, true
	case layers.LinkTypeLinuxSLL:
		return layers.LayerTypeLinuxSLL, true
	case layers.LinkTypeLinuxSLL2:
		return layers.LayerTypeLinuxSLL2, true
	case layers.LinkTypeNull, layers.LinkTypeLoop:
		return layers.LayerTypeLoopback, true
	case layers.LinkTypeRaw, layers.LinkTypeIPv4, layers.LinkTypeIPv6:
		if len(data) > 0 && data[0]>>4 == 6 {
			return layers.LayerTypeIPv6, true
		}
		return layers.LayerTypeIPv4, true
	}
	return 0, false
}

// errUndecodable means that a header of a packet is damaged or incomplete.
var errUndecodable = errors.New("undecodable header")

// A dissector parses packets. It allocates only for tunnels, fragments and uncommon link types.
type dissector struct {
	parsers   map[gopacket.LayerType]*gopacket.DecodingLayerParser
	decoded   []gopacket.LayerType
	fragments defragmenter

	ethernet layers.Ethernet
	sll      layers.LinuxSLL
	sll2     layers.LinuxSLL2
	loopback layers.Loopback
	vlan     layers.Dot1Q
	ip4      layers.IPv4
	ip6      layers.IPv6
	tcp      layers.TCP
	udp      layers.UDP
}

func newDissector() *dissector {
	return &dissector{parsers: make(map[gopacket.LayerType]*gopacket.DecodingLayerParser)}
}

// dissect fills in p from the innermost packet of data. It returns nil if that is UDP or TCP,
// errUndecodable if a header is damaged or incomplete, and otherwise [ErrOtherProtocol].
func (x *dissector) dissect(linkType layers.LinkType, data []byte, p *Packet) (err error) {
	first, isCommon := firstLayer(linkType, data)
	if !isCommon {
		first, data, err = skipToFrame(innerPacket{linkType, data}, &p.Point)
	}
	p.protocol = first
	for depth := 0; err == nil && depth < maxTunnelDepth; depth++ {
		var inner innerPacket
		inner, err = x.parseFrame(first, data, p)
		if inner.decoder == nil {
			return err
		}
		p.From, p.To = netip.AddrPortFrom(p.From.Addr(), 0), netip.AddrPortFrom(p.To.Addr(), 0)
		first, data, err = skipToFrame(inner, &p.Point)
		p.protocol = cmp.Or(first, p.protocol)
	}
	return cmp.Or(err, error(ErrOtherProtocol))
}

// parseFrame fills in p from data, and returns the packet that data encapsulates.
// If there is none, its error is that of dissect.
func (x *dissector) parseFrame(first gopacket.LayerType, data []byte, p *Packet) (innerPacket, error) {
	parser := x.parsers[first]
	if parser == nil {
		parser = gopacket.NewDecodingLayerParser(first,
			&x.ethernet, &x.sll, &x.sll2, &x.loopback, &x.vlan, &x.ip4, &x.ip6, &x.tcp, &x.udp)
		parser.IgnoreUnsupported = true
		x.parsers[first] = parser
	}
	x.decoded = x.decoded[:0]
	err := parser.DecodeLayers(data, &x.decoded) // what failed is missing from the list
	from, to := p.From.Addr(), p.To.Addr()
	var last gopacket.DecodingLayer
	for _, layer := range x.decoded {
		// The hardware address before a tunnel's IP header is not that of the inner packet's sender.
		if layer == layers.LayerTypeIPv4 && (last == nil || last == &x.ip4 || last == &x.ip6) {
			p.sender = [6]byte{}
		}
		p.protocol = layer
		switch layer {
		case layers.LayerTypeEthernet:
			last = &x.ethernet
			copy(p.sender[:], x.ethernet.SrcMAC)
		case layers.LayerTypeLinuxSLL:
			last = &x.sll
			copy(p.sender[:], x.sll.Addr)
		case layers.LayerTypeLinuxSLL2:
			last = &x.sll2
			p.Point.device = x.sll2.InterfaceIndex
			copy(p.sender[:], x.sll2.Addr)
		case layers.LayerTypeDot1Q:
			last = &x.vlan
			p.Point.vlan = x.vlan.VLANIdentifier
		case layers.LayerTypeIPv4:
			last = &x.ip4
			from, _ = netip.AddrFromSlice(x.ip4.SrcIP)
			to, _ = netip.AddrFromSlice(x.ip4.DstIP)
			p.ipID, p.TTL = x.ip4.Id, x.ip4.TTL
			// The IP length leaves out a trailer, and shows truncation by a mirroring switch too.
			p.Snapped = max(0, int(x.ip4.Length)-len(x.ip4.Contents)-len(x.ip4.Payload))
		case layers.LayerTypeIPv6:
			last = &x.ip6
			from, _ = netip.AddrFromSlice(x.ip6.SrcIP)
			to, _ = netip.AddrFromSlice(x.ip6.DstIP)
			p.TTL, p.Snapped = x.ip6.HopLimit, max(0, int(x.ip6.Length)-len(x.ip6.Payload))
			if x.ip6.HopByHop != nil { // Length includes it, and Payload does not
				p.Snapped = max(0, p.Snapped-x.ip6.HopByHop.ActualLength)
			}
		case layers.LayerTypeUDP:
			p.From = netip.AddrPortFrom(from, uint16(x.udp.SrcPort))
			p.To = netip.AddrPortFrom(to, uint16(x.udp.DstPort))
			p.Payload = x.udp.Payload
			return findUDPTunnel(&x.udp), nil
		case layers.LayerTypeTCP:
			p.From = netip.AddrPortFrom(from, uint16(x.tcp.SrcPort))
			p.To = netip.AddrPortFrom(to, uint16(x.tcp.DstPort))
			p.TCP, p.Payload = &x.tcp, x.tcp.Payload
			return innerPacket{}, nil
		}
	}
	p.From, p.To = netip.AddrPortFrom(from, 0), netip.AddrPortFrom(to, 0)
	if err != nil || last == nil || len(last.LayerPayload()) == 0 {
		return innerPacket{}, errUndecodable
	}
	inner := innerPacket{last.NextLayerType(), last.LayerPayload()}
	switch next := last.NextLayerType(); {
	case next == gopacket.LayerTypeFragment:
		p.protocol, inner = next, x.fragments.addIPv4(&x.ip4, p.At)
	case next == layers.LayerTypeIPv6Fragment && last == &x.ip6:
		p.protocol, inner = next, x.fragments.addIPv6(&x.ip6, p.At)
	}
	return inner, ErrOtherProtocol
}
