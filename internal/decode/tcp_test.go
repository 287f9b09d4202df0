package decode

import (
	"encoding/binary"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire"
)

// renumbered returns a packet with the sequence numbers of both directions moved on.
func (c captured) renumbered(by uint32) captured {
	if _, tcp := c.parts(); tcp != nil {
		c = c.with(c.data)
		binary.BigEndian.PutUint32(c.data[38:], tcp.Seq+by)
		binary.BigEndian.PutUint32(c.data[42:], tcp.Ack+by)
	}
	return c
}

// partyPackets returns the vector's connection to the Party port.
func partyPackets() []captured {
	return slices.DeleteFunc(vector(), func(p captured) bool {
		_, tcp := p.parts()
		return tcp == nil || uint16(tcp.SrcPort) != wire.PartyPort && uint16(tcp.DstPort) != wire.PartyPort
	})
}

// bySender returns the frames of each direction, whose order among each other may vary.
func (d *decoded) bySender() []string {
	lines := d.messages()
	slices.SortStableFunc(lines, func(a, b string) int { return int(a[13]) - int(b[13]) })
	return lines
}

func TestSegmentsMayWrapRepeatAndOvertake(t *testing.T) {
	packets := partyPackets()
	want := decode(t, ethernet(packets), withKey).bySender()
	rapid.Check(t, func(r *rapid.T) {
		_, wraps := rapid.SampledFrom(packets).Draw(r, "wraps").parts()
		by := rapid.SampledFrom([]uint32{0, 1 << 31}).Draw(r, "half") - wraps.Seq - 1
		mixed := each(packets, func(p captured) []captured { return []captured{p.renumbered(by)} })
		for range rapid.IntRange(0, 12).Draw(r, "changes") {
			from := rapid.IntRange(2, len(mixed)-1).Draw(r, "from")
			p := mixed[from]
			if rapid.Bool().Draw(r, "moves") {
				mixed = slices.Delete(mixed, from, from+1)
			}
			mixed = slices.Insert(mixed, min(from+rapid.IntRange(0, 8).Draw(r, "delay"), len(mixed)), p)
		}
		if rapid.Bool().Draw(r, "answer first") {
			mixed[0], mixed[1] = mixed[1], mixed[0]
		}
		for i := range mixed { // a capture stamps packets as they come
			mixed[i].Timestamp = packets[0].Timestamp.Add(time.Duration(i) * 40 * time.Millisecond)
		}
		d := decode(t, ethernet(mixed), withKey)
		d.wantClean(r)
		if diff := cmp.Diff(want, d.bySender()); diff != "" || len(d.parties) != 1 || d.parties[0].Partial {
			r.Fatalf("%d parties, %+v (-want +got):\n%s", len(d.parties), d.parties[0], diff)
		}
	})
}

func TestTheHostsInterfaceMayBeWrittenFirst(t *testing.T) {
	packets := partyPackets()
	for i, p := range packets {
		packets[i].InterfaceIndex = int(p.data[29] - 11)
	}
	slices.SortStableFunc(packets[:20], func(a, b captured) int { return a.InterfaceIndex - b.InterfaceIndex })
	d := decode(t, onInterfaces(packets), withKey)
	if d.wantParties(t, record.Finished); d.parties[0].Partial {
		t.Errorf("%+v", d.parties[0])
	}
}

func TestAPortIsUsedAgain(t *testing.T) {
	first := partyPackets()
	frames := decode(t, ethernet(first), withKey).Read
	for _, by := range []uint32{1 << 24, 1<<32 - 1<<24} {
		for missed := range 4 { // of the handshake
			second := each(first[missed:], func(p captured) []captured {
				p.Timestamp = p.Timestamp.Add(6 * time.Second)
				return []captured{p.renumbered(by)}
			})
			d := decode(t, ethernet(slices.Concat(first, second)), withKey)
			d.wantClean(t)
			if d.wantParties(t, record.Finished, record.Finished); d.Read != 2*frames {
				t.Errorf("%d frames, want %d", d.Read, 2*frames)
			}
		}
	}
}

func TestAStraySegmentLeavesTheSessionWhole(t *testing.T) {
	packets := partyPackets()
	for _, by := range []uint32{1 << 24, 1<<32 - 1<<24} {
		stray := packets[slices.IndexFunc(packets, func(p captured) bool { return p.streamBytes() > 0 })].renumbered(by)
		reset := packets[2].renumbered(by)
		reset.data[47] = 0x04
		d := decode(t, ethernet(slices.Insert(slices.Clone(packets), 10, reset, stray)), withKey)
		d.wantClean(t)
		if p := d.parties[0]; p.Outcome != record.Finished || p.Partial || !p.Final {
			t.Errorf("%+v\n%s", p, d.text())
		}
	}
}
