package capture

import (
	"bytes"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/ip4defrag"
	"github.com/gopacket/gopacket/ip6defrag"
	"github.com/gopacket/gopacket/layers"
)

const (
	// fragmentTimeout is how long IP fragments are retained, as on Linux.
	fragmentTimeout = 30 * time.Second
	// maxFragmentBytes limits the payload of the fragments of all incomplete datagrams.
	maxFragmentBytes = 256 << 10
)

// A defragmenter reassembles IP datagrams, which a tunnel's headers can push past the MTU.
// Its zero value is empty.
type defragmenter struct {
	ip4          *ip4defrag.IPv4Defragmenter
	ip6          *ip6defrag.IPv6Defragmenter
	pendingBytes int
	pendingSince time.Time
}

// reserve accounts for a fragment of length bytes. At either limit it discards all earlier ones.
func (d *defragmenter) reserve(length int, at time.Time) {
	if d.pendingBytes == 0 || d.pendingBytes > maxFragmentBytes || at.Sub(d.pendingSince).Abs() > fragmentTimeout {
		*d = defragmenter{ip4defrag.NewIPv4Defragmenter(), ip6defrag.NewIPv6Defragmenter(), 0, at}
	}
	d.pendingBytes += length
}

// complete returns the payload of a reassembled datagram, whose fragments are no longer pending.
func (d *defragmenter) complete(protocol layers.IPProtocol, payload []byte) innerPacket {
	d.pendingBytes -= len(payload)
	return innerPacket{protocol, payload}
}

// addIPv4 copies a fragment, and returns its datagram's payload if that is now complete.
func (d *defragmenter) addIPv4(ip *layers.IPv4, at time.Time) innerPacket {
	d.reserve(len(ip.Payload), at)
	fragment := &layers.IPv4{
		Payload: bytes.Clone(ip.Payload), SrcIP: ip.SrcIP, DstIP: ip.DstIP, Protocol: ip.Protocol,
		IHL: ip.IHL, Length: ip.Length, Id: ip.Id, Flags: ip.Flags, FragOffset: ip.FragOffset,
	}
	datagram, _ := d.ip4.DefragIPv4WithTimestamp(fragment, at) // nil with an error
	if datagram == nil {
		return innerPacket{}
	}
	return d.complete(datagram.Protocol, datagram.Payload)
}

// addIPv6 is addIPv4 for a packet whose payload starts with a fragment header.
func (d *defragmenter) addIPv6(ip *layers.IPv6, at time.Time) innerPacket {
	packet := gopacket.NewPacket(ip.Payload, layers.LayerTypeIPv6Fragment, gopacket.Default)
	fragment, ok := packet.Layer(layers.LayerTypeIPv6Fragment).(*layers.IPv6Fragment)
	if !ok {
		return innerPacket{}
	}
	d.reserve(len(fragment.Payload), at)
	datagram := d.ip6.DefragIPv6(ip, fragment)
	if datagram == nil {
		return innerPacket{}
	}
	return d.complete(datagram.NextHeader, datagram.Payload)
}
