package decode

import (
	"bytes"
	"encoding/binary"
	"encoding/json/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"

	"github.com/partylinkd/partylinkd/internal/capture"
	"github.com/partylinkd/partylinkd/internal/explain"
)

var inTZSP = inUDP(37008, "\x01\x00\x00\x01\x01")

// splitIntoFragments returns the payload of p's IPv4 packet in fragments of IPv4 or IPv6.
func splitIntoFragments(p captured, id uint16, isIPv6 bool) (fragments []captured) {
	const fragmentLength = 96
	ip, _ := p.parts()
	for index, chunk := range slices.Collect(slices.Chunk(ip.Payload, fragmentLength)) {
		offset := uint16(index * fragmentLength / 8)
		hasMore := (index+1)*fragmentLength < len(ip.Payload)
		header := *ip
		header.Id, header.FragOffset = id, offset
		if hasMore {
			header.Flags = layers.IPv4MoreFragments
		}
		etherType, stack := layers.EthernetTypeIPv4, []gopacket.SerializableLayer{&header}
		if isIPv6 {
			etherType, stack = layers.EthernetTypeIPv6, []gopacket.SerializableLayer{
				&layers.IPv6{
					Version: 6, NextHeader: layers.IPProtocolIPv6Fragment,
					SrcIP: ip.SrcIP.To16(), DstIP: ip.DstIP.To16(),
				},
				&layers.IPv6Fragment{
					NextHeader: ip.Protocol, FragmentOffset: offset, MoreFragments: hasMore, Identification: uint32(id),
				},
			}
		}
		buffer := gopacket.NewSerializeBuffer()
		stack = append(stack, gopacket.Payload(chunk))
		gopacket.SerializeLayers(buffer, gopacket.SerializeOptions{FixLengths: true}, stack...)
		fragments = append(fragments,
			p.with(p.data[:12], binary.BigEndian.AppendUint16(nil, uint16(etherType)), buffer.Bytes()))
	}
	return fragments
}

func TestWrappedVectorDecodesLikePlainVector(t *testing.T) {
	var id uint16
	fragmentVector := func(isIPv6 bool, reorder func([]captured) []captured) []byte {
		return ethernet(each(vector(), func(p captured) []captured {
			id++
			return reorder(splitIntoFragments(inTZSP(p), id, isIPv6))
		}))
	}
	reverse := func(fragments []captured) []captured {
		slices.Reverse(fragments)
		return fragments
	}
	duplicate := func(fragments []captured) []captured {
		return each(fragments, func(p captured) []captured { return []captured{p, p} })
	}
	expected := decode(t, vectorFile, withKey).messages()
	for name, file := range map[string][]byte{
		"IPv4 fragments":            fragmentVector(false, slices.Clone),
		"reversed IPv4 fragments":   fragmentVector(false, reverse),
		"duplicated IPv4 fragments": fragmentVector(false, duplicate),
		"reversed IPv6 fragments":   fragmentVector(true, reverse),
		"802.11 without a checksum": asPcap(layers.LinkTypeIEEE802_11, each(vector(), func(p captured) []captured {
			return []captured{p.with([]byte{8, 0, 0, 0}, p.data[:12], make([]byte, 8),
				[]byte{0xaa, 0xaa, 3, 0, 0, 0}, p.data[12:])}
		})),
		"plain and forwarded in IP": ethernet(each(vector(), func(p captured) []captured {
			forwarded := p.with(p.data[:6], []byte{2, 0, 0, 0, 0, 9}, p.data[12:])
			return []captured{p, inIP(layers.IPProtocolIPv4, "", 14)(forwarded)}
		})),
	} {
		if diff := cmp.Diff(expected, decode(t, file, withKey).messages()); diff != "" {
			t.Errorf("%s (-expected +got):\n%s", name, diff)
		}
	}
}

func TestTruncationInsideTunnelIsReported(t *testing.T) {
	truncate := func(p captured, length int) captured {
		p.CaptureLength = min(length, p.Length)
		p.data = p.data[:p.CaptureLength]
		return p
	}
	for name, wrap := range map[string]func(captured) captured{
		"before wrapping":   func(p captured) captured { return inTZSP(truncate(p, 150)) },
		"in the TCP header": func(p captured) captured { return truncate(inTZSP(p), 96) },
	} {
		d := decode(t, ethernet(each(vector(), func(p captured) []captured {
			if p.streamBytes() == 0 {
				return []captured{inTZSP(p)}
			}
			return []captured{wrap(p)}
		})), withKey)
		if !d.Snapped() || d.Bad > 0 {
			t.Errorf("%s: %+v", name, d.Summary)
		}
	}
}

func TestReportListsTrafficOfCaptureWithoutGame(t *testing.T) {
	var output bytes.Buffer
	options := Options{Report: true, JSON: true}
	err := Run(t.Context(), bytes.NewReader(ethernet([]captured{inUDP(1194, "")(vector()[0])})), &output, options)
	if err != nil {
		t.Fatal(err)
	}
	var report struct {
		Finding explain.Finding `json:"no_game_traffic"`
	}
	err = json.Unmarshal(output.Bytes(), &report)
	if err != nil || report.Finding.Kind != capture.NoGameTraffic {
		t.Errorf("got %v from %s", err, &output)
	}
}
