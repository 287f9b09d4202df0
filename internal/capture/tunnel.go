package capture

import (
	"encoding/binary"
	"slices"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
)

const (
	// maxTunnelDepth is how many encapsulations of one packet are removed.
	maxTunnelDepth = 8
	// tzspPort is where a router's sniffer streams TZSP, and linuxVXLANPort is Linux's default for VXLAN.
	tzspPort, linuxVXLANPort = 37008, 8472
)

// An innerPacket is the bytes that one encapsulation carries.
type innerPacket struct {
	decoder gopacket.Decoder // nil if there is no such packet
	data    []byte
}

// findUDPTunnel returns what udp encapsulates, by its destination port.
func findUDPTunnel(udp *layers.UDP) innerPacket {
	switch udp.DstPort {
	case tzspPort:
		return parseTZSP(udp.Payload)
	case linuxVXLANPort:
		return innerPacket{layers.LayerTypeVXLAN, udp.Payload}
	}
	switch next := udp.DstPort.LayerType(); next {
	case layers.LayerTypeVXLAN, layers.LayerTypeGeneve, layers.LayerTypeGTPv1U, layers.LayerTypeAGUEVar0:
		return innerPacket{next, udp.Payload}
	}
	return innerPacket{}
}

// parseTZSP removes the header and the tags of the TaZmen Sniffer Protocol, which gopacket lacks.
func parseTZSP(data []byte) innerPacket {
	const (
		headerLength, version = 4, 1
		tagPadding, tagEnd    = 0, 1
		ethernet, wifi        = 1, 18
	)
	if len(data) < headerLength || data[0] != version {
		return innerPacket{}
	}
	var decoder gopacket.Decoder
	switch binary.BigEndian.Uint16(data[2:]) {
	case ethernet:
		decoder = layers.LayerTypeEthernet
	case wifi:
		decoder = layers.LayerTypeDot11
	}
	for offset := headerLength; offset+1 < len(data); {
		switch data[offset] {
		case tagEnd:
			return innerPacket{decoder, data[offset+1:]}
		case tagPadding:
			offset++
		default:
			offset += 2 + int(data[offset+1])
		}
	}
	return innerPacket{}
}

// skipToFrame decodes inner up to the first Ethernet, IP, UDP or TCP header, and returns the bytes
// from there on. If there is none, first is the last layer that it could decode, and the error is
// that of [dissector.dissect]. It stores the identifier of a virtual network in point.
func skipToFrame(inner innerPacket, point *Point) (first gopacket.LayerType, data []byte, err error) {
	data = inner.data
	switch inner.decoder {
	case layers.LayerTypeEthernet:
		return layers.LayerTypeEthernet, data, nil
	case layers.LayerTypeDot11, layers.LinkTypeIEEE802_11, layers.LinkTypePrismHeader:
		// gopacket always removes a 4-byte checksum, which most of these frames lack.
		data = slices.Concat(data, make([]byte, 4))
	}
	for _, layer := range gopacket.NewPacket(data, inner.decoder, gopacket.NoCopy).Layers() {
		switch layer := layer.(type) {
		case *layers.Ethernet, *layers.IPv4, *layers.IPv6, *layers.UDP, *layers.TCP:
			return layer.LayerType(), data, nil
		case *gopacket.Payload:
			return first, nil, ErrOtherProtocol
		case *gopacket.DecodeFailure:
			return first, nil, errUndecodable
		case *layers.VXLAN:
			point.virtualNetwork = layer.VNI
		case *layers.Geneve:
			point.virtualNetwork = layer.VNI
		}
		first, data = layer.LayerType(), layer.LayerPayload()
	}
	return first, nil, ErrOtherProtocol
}
