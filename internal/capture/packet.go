package capture

import (
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
)

// maxNameLength limits the interface name in [Point.String], in bytes.
const maxNameLength = 64

// A Packet is a UDP datagram or a TCP segment. Its TCP and Payload are valid until
// the next packet is read.
type Packet struct {
	Origin
	Point    Point
	From, To netip.AddrPort
	TTL      uint8
	TCP      *layers.TCP // nil for UDP
	Payload  []byte
	Snapped  int // payload bytes that the snap length truncated

	sender   [6]byte // the hardware address, if the link type has one
	ipID     uint16
	protocol gopacket.LayerType // the innermost that was decoded
}

// An Origin identifies the packet that carried some bytes.
type Origin struct {
	At     time.Time
	Number int64 // from 1, as Wireshark counts
	Local  bool  // sent by the program that made the recording
}

// A source is one interface of a capture file.
type source struct {
	index    int
	name     string
	relayed  bool // it has the relayedComment
	recorded bool // by a [Recorder]
}

// A Point is the interface and VLAN at which a packet was captured.
type Point struct {
	source         source
	device         uint32 // the interface, in a capture of "any"
	vlan           uint16
	virtualNetwork uint32 // of VXLAN or Geneve
}

// IsRelayed reports whether p is a recording's interface to a WorldLink server.
func (p Point) IsRelayed() bool { return p.source.relayed }

func (p Point) String() string {
	var words []string
	if name := p.source.name; name != "" {
		words = append(words, strings.ToValidUTF8(name[:min(len(name), maxNameLength)], ""))
	} else if p.source.index > 0 {
		words = append(words, fmt.Sprint("interface ", p.source.index))
	}
	if p.device != 0 {
		words = append(words, fmt.Sprint("device ", p.device))
	}
	if p.virtualNetwork != 0 {
		words = append(words, fmt.Sprint("VNI ", p.virtualNetwork))
	}
	if p.vlan != 0 {
		words = append(words, fmt.Sprint("VLAN ", p.vlan))
	}
	return strings.Join(words, " ")
}
