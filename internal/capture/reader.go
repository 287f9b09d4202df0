package capture

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"slices"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/gopacket/gopacket/pcapgo"

	"github.com/partylinkd/partylinkd/wire/diag"
	"github.com/partylinkd/partylinkd/wire/drops"
)

// pcapMagics are those of microseconds and nanoseconds, in both byte orders.
var pcapMagics = []string{"\xd4\xc3\xb2\xa1", "\xa1\xb2\xc3\xd4", "\x4d\x3c\xb2\xa1", "\xa1\xb2\x3c\x4d"}

// A Format is a capture file format.
type Format string

// The formats.
const (
	Pcap   Format = "pcap"
	Pcapng Format = "pcapng"
)

// MagicLength is how many bytes [DetectFormat] needs.
const MagicLength = len(pcapngMagic)

// The reasons for which [Reader.Read] skips a packet.
const (
	ErrSnapped       drops.Reason = "packet_truncated_by_snap_length"
	ErrLinkType      drops.Reason = "unknown_link_type"
	ErrOtherProtocol drops.Reason = "not_udp_or_tcp"
)

// The diagnostics of [NewReader].
const (
	DamagedHeader       diag.Kind = "capture_header_damaged"
	UnsupportedLinkType diag.Kind = "capture_link_type_unsupported"
)

// DetectFormat returns the format of a file that starts with magic, or "" for any other file.
func DetectFormat(magic []byte) Format {
	switch {
	case string(magic) == pcapngMagic:
		return Pcapng
	case slices.Contains(pcapMagics, string(magic)):
		return Pcap
	}
	return ""
}

// A Reader reads and dissects the packets of a capture.
type Reader struct {
	packets    gopacket.ZeroCopyPacketDataSource
	findSource func(interfaceIndex int) (source, layers.LinkType)
	dissector  *dissector
	count      int64
}

// NewReader reads the header of a capture in the given format.
func NewReader(input *bufio.Reader, format Format) (*Reader, error) {
	if format == Pcapng {
		return newPcapngReader(input)
	}
	file, err := pcapgo.NewReader(input)
	if err != nil {
		return nil, diag.Wrap(DamagedHeader, err, nil)
	}
	if !isSupported(file.LinkType()) {
		return nil, diag.New(UnsupportedLinkType, diag.Fields{"link_type": int(file.LinkType())})
	}
	findSource := func(int) (source, layers.LinkType) { return source{}, file.LinkType() }
	return &Reader{packets: file, findSource: findSource, dissector: newDissector()}, nil
}

func newPcapngReader(input *bufio.Reader) (*Reader, error) {
	file, err := pcapgo.NewNgReader(&pcapngVersions{input: input}, pcapgo.NgReaderOptions{WantMixedLinkType: true})
	if err != nil {
		return nil, diag.Wrap(DamagedHeader, err, nil)
	}
	findSource := func(index int) (source, layers.LinkType) {
		iface, _ := file.Interface(index)             // pcapgo has validated the index
		name := cmp.Or(iface.Description, iface.Name) // on Windows, Name is a GUID
		recorded := file.SectionInfo().Application == application
		return source{index, name, iface.Comment == relayedComment, recorded}, iface.LinkType
	}
	return &Reader{packets: file, findSource: findSource, dissector: newDissector()}, nil
}

// Read stores the next packet in p. If the packet cannot be dissected, skipped is
// the reason, and only p.At and p.Number are valid. The error is io.EOF at the end
// of the capture, and io.ErrUnexpectedEOF if it ends inside a packet.
func (r *Reader) Read(p *Packet) (skipped drops.Reason, err error) {
	data, info, err := r.packets.ZeroCopyReadPacketData()
	if errors.Is(err, io.EOF) && info.CaptureLength != 0 {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return "", err
	}
	r.count++
	from, linkType := r.findSource(info.InterfaceIndex)
	*p = Packet{At: info.Timestamp, Number: r.count, Point: Point{source: from}}
	if !isSupported(linkType) {
		return ErrLinkType, nil
	}
	err = r.dissector.dissect(linkType, data, p)
	switch {
	case err == nil:
		p.Local = from.recorded && p.TTL == ownTTL
		return "", nil
	case err == errUndecodable && len(data) < info.Length:
		return ErrSnapped, nil
	}
	return ErrOtherProtocol, nil
}

// pcapngVersions passes on a pcapng file with version 1.2 written as 1.0. The
// format's specification makes them the same, and package pcapgo knows only 1.0.
type pcapngVersions struct {
	input     *bufio.Reader
	order     binary.ByteOrder
	remaining int64 // of the current block
}

func (v *pcapngVersions) Read(buf []byte) (int, error) {
	if v.remaining == 0 {
		v.remaining = math.MaxInt64 // what is damaged is left to pcapgo
		if head, _ := v.input.Peek(8); len(head) == 8 {
			if string(head[:4]) == pcapngMagic {
				head = v.startSection()
			}
			if len(head) >= 8 && v.order.Uint32(head[4:]) > 0 {
				v.remaining = int64(v.order.Uint32(head[4:]))
			}
		}
	}
	n, err := v.input.Read(buf[:min(int64(len(buf)), v.remaining)])
	v.remaining -= int64(n)
	return n, err
}

func (v *pcapngVersions) startSection() (head []byte) {
	const byteOrderAt, minorAt = 8, 14
	head, err := v.input.Peek(minorAt + 2)
	if err != nil {
		return nil
	}
	v.order = binary.LittleEndian
	if head[byteOrderAt] == 0x1a {
		v.order = binary.BigEndian
	}
	if v.order.Uint16(head[minorAt:]) == 2 {
		v.order.PutUint16(head[minorAt:], 0) // in the reader's buffer
	}
	return head
}
