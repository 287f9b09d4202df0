package decode

import (
	"bytes"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/gopacket/gopacket/pcapgo"

	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/diag"
	"github.com/partylinkd/partylinkd/wire/keyfile"
)

const vectorFrames = 105

var (
	vectorFile = test.Must(os.ReadFile("../../testdata/session-encrypted.pcap"))
	withKey    = Options{Framing: wire.Encrypted(test.Must(keyfile.Load("../../testdata/test-key.toml")))}
)

// A captured is an Ethernet frame of the vector, which a test may alter.
type captured struct {
	gopacket.CaptureInfo
	data []byte
}

func vector() (packets []captured) {
	reader := test.Must(pcapgo.NewReader(bytes.NewReader(vectorFile)))
	for {
		data, info, err := reader.ReadPacketData()
		if err != nil {
			return packets
		}
		packets = append(packets, captured{info, data})
	}
}

func (c captured) with(data ...[]byte) captured {
	c.data = slices.Concat(data...)
	c.CaptureLength, c.Length = len(c.data), len(c.data)
	return c
}

func (c captured) parts() (*layers.IPv4, *layers.TCP) {
	packet := gopacket.NewPacket(c.data, layers.LayerTypeEthernet, gopacket.Default)
	tcp, _ := packet.TransportLayer().(*layers.TCP)
	return packet.NetworkLayer().(*layers.IPv4), tcp
}

// slice returns a segment with a part of this one's payload.
func (c captured) slice(from, to int) captured {
	ip, tcp := c.parts()
	tcp.Seq += uint32(from)
	buf := gopacket.NewSerializeBuffer()
	gopacket.SerializeLayers(buf, gopacket.SerializeOptions{FixLengths: true}, ip, tcp,
		gopacket.Payload(tcp.Payload[from:to]))
	return c.with(c.data[:14], buf.Bytes())
}

func (c captured) streamBytes() int {
	if _, tcp := c.parts(); tcp != nil {
		return len(tcp.Payload)
	}
	return 0
}

// each replaces every packet by any number of others.
func each(packets []captured, change func(captured) []captured) (changed []captured) {
	for _, p := range packets {
		changed = append(changed, change(p)...)
	}
	return changed
}

func asPcap(linkType layers.LinkType, packets []captured) []byte {
	var file bytes.Buffer
	writer := pcapgo.NewWriterNanos(&file)
	writer.WriteFileHeader(65535, linkType)
	for _, p := range packets {
		writer.WritePacket(p.CaptureInfo, p.data)
	}
	return file.Bytes()
}

func ethernet(packets []captured) []byte { return asPcap(layers.LinkTypeEthernet, packets) }

// A decoded is all that Decode gives.
type decoded struct {
	Summary
	events  []*Event
	parties []*Party
}

func (d *decoded) Event(e *Event) { d.events = append(d.events, e) }
func (d *decoded) Party(p *Party) { d.parties = append(d.parties, p) }

func decode(t testing.TB, input []byte, options Options) *decoded {
	t.Helper()
	var d decoded
	var err error
	if d.Summary, err = Decode(bytes.NewReader(input), options, &d); err != nil {
		t.Fatal(err)
	}
	return &d
}

// messages returns the frames of the timeline, without their times.
func (d *decoded) messages() (lines []string) {
	for _, e := range d.events {
		if e.Note == "" {
			lines = append(lines, e.From.Addr().String()+" "+e.Text())
		}
	}
	return lines
}

func (d *decoded) text() string {
	var text strings.Builder
	for _, e := range d.events {
		io.WriteString(&text, e.Text()+"\n")
	}
	return text.String()
}

func (d *decoded) findings() (kinds []diag.Kind) {
	for _, l := range d.LANs {
		for _, f := range l.Findings {
			kinds = append(kinds, f.Kind)
		}
	}
	return kinds
}

func (d *decoded) wantParties(t testing.TB, want ...record.Outcome) {
	t.Helper()
	var got []record.Outcome
	for _, p := range d.parties {
		got = append(got, p.Outcome)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("outcomes (-want +got):\n%s\n%s", diff, d.text())
	}
}
