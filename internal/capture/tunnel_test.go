package capture

import (
	"bytes"
	"testing"

	"github.com/gopacket/gopacket/layers"
)

func FuzzParseTZSP(f *testing.F) {
	f.Add([]byte{1, 0, 0, 1, 0, 40, 2, 9, 9, 1, 0xff})
	f.Fuzz(func(t *testing.T, data []byte) {
		inner := parseTZSP(data)
		if !bytes.HasSuffix(data, inner.data) || inner.decoder != nil && len(inner.data) >= len(data) {
			t.Errorf("%x is no proper suffix of %x", inner.data, data)
		}
	})
}

func FuzzDissect(f *testing.F) {
	f.Add(uint8(layers.LinkTypeRaw), []byte("\x45\x00\x00\x2c\x00\x00\x00\x00\x40\x2f\x00\x00\x0a\x00\x00\x01\x0a\x00\x00\x02"+
		"\x00\x00\x08\x00\x45\x00\x00\x14\x00\x00\x00\x00\x40\x11\x00\x00\x0a\x00\x00\x01\x0a\x00\x00\x02"))
	f.Add(uint8(layers.LinkTypePPP), []byte("\x00\x21\x45"))
	f.Fuzz(func(t *testing.T, linkType uint8, data []byte) {
		var p Packet
		err := newDissector().dissect(layers.LinkType(linkType), data, &p)
		if err == nil && (len(p.Payload) >= len(data) || p.Snapped < 0) {
			t.Errorf("%d bytes hold a payload of %d that lacks %d", len(data), len(p.Payload), p.Snapped)
		}
	})
}
