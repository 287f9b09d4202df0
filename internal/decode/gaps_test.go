package decode

import (
	"bytes"
	"encoding/binary"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/gopacket/gopacket/layers"
	"github.com/gopacket/gopacket/pcapgo"
	"pgregory.net/rapid"

	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/partylink/check"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/partylink/worldlink"
	"github.com/partylinkd/partylinkd/wire"
)

func (d *decoded) wantClean(t interface{ Fatalf(string, ...any) }) {
	if len(d.Violations)+len(d.Surprises) > 0 || d.Bad > 0 {
		t.Fatalf("%d refused, %v, %v\n%s", d.Bad, d.Violations, d.Surprises, d.text())
	}
}

func TestAGapHidesTheResult(t *testing.T) {
	d := decode(t, ethernet(slices.Delete(vector(), 124, 145)), withKey)
	d.wantClean(t)
	if d.wantParties(t, record.Finished); !d.parties[0].Partial || d.parties[0].Final {
		t.Errorf("%+v", d.parties[0])
	}
}

// The truth is a finished party in which the host has 100.5 %.
func TestWhateverIsMissingNothingUntrueIsSaid(t *testing.T) {
	packets := vector()
	rapid.Check(t, func(r *rapid.T) {
		kept := slices.Clone(packets)
		for range rapid.IntRange(1, 3).Draw(r, "gaps") {
			start := rapid.IntRange(0, len(kept)-1).Draw(r, "start")
			kept = slices.Delete(kept, start, min(len(kept), start+rapid.IntRange(1, 40).Draw(r, "length")))
		}
		d := decode(t, ethernet(kept), withKey)
		d.wantClean(r)
		for _, p := range d.parties {
			open := p.Outcome == record.Unknown && p.Partial || p.Outcome == record.Unfinished
			if p.Outcome == record.Finished && !p.Final && !p.Partial || p.Outcome != record.Finished && !open ||
				p.Final && p.Members[0].Players[0].Achievement != 1005000 {
				r.Fatalf("%+v\n%s", p, d.text())
			}
		}
	})
}

func TestAnySnapLength(t *testing.T) {
	for _, length := range []int{20, 54, 68, 96, 128, 256, 400} {
		for _, options := range []Options{withKey, {}} {
			d := decode(t, ethernet(each(vector(), func(p captured) []captured {
				p.CaptureLength = min(length, p.Length)
				p.data = p.data[:p.CaptureLength]
				return []captured{p}
			})), options)
			if d.wantClean(t); !d.Snapped() || len(d.findings()) > 0 {
				t.Errorf("%d: %+v", length, d.Summary)
			}
			for _, p := range d.parties {
				sure := slices.Contains([]record.Outcome{record.Unknown, record.Finished, record.NotDecrypted},
					p.Outcome)
				if !sure || length < 400 && !p.Partial || p.Cause.Stage == record.EstimatedNoSong ||
					p.Cause.Stage == record.EstimatedJoinRequest {
					t.Errorf("%d: %+v", length, p)
				}
			}
		}
	}
}

func TestOneDirectionAlone(t *testing.T) {
	for _, sender := range []byte{11, 12} {
		d := decode(t, ethernet(slices.DeleteFunc(vector(), func(p captured) bool { return p.data[29] != sender })),
			withKey)
		d.wantClean(t)
		if d.wantParties(t, record.Finished); !d.parties[0].Partial {
			t.Errorf("%+v", d.parties[0])
		}
	}
}

func TestCapturesOfOtherTools(t *testing.T) {
	old := test.Must(os.ReadFile("../../testdata/version-1.2.pcapng"))
	for name, tc := range map[string]struct {
		file    []byte
		parties int
	}{
		"two ports of a bridge":       {test.Must(os.ReadFile("../../testdata/two-ports.pcapng")), 1},
		"version 1.2":                 {old, 1},
		"two sections of version 1.2": {slices.Concat(old, old), 2},
		"a recording in format 1":     {test.Must(os.ReadFile("../../testdata/format1/recording.pcapng")), 1},
	} {
		t.Run(name, func(t *testing.T) {
			d := decode(t, tc.file, withKey)
			d.wantClean(t)
			d.wantParties(t, slices.Repeat([]record.Outcome{record.Finished}, tc.parties)...)
			if p := d.parties[0]; p.Partial || !p.Final || len(d.LANs) != 1 || d.Damage != "" || d.Read != d.Frames {
				t.Errorf("%+v\n%+v", p, d.Summary)
			}
		})
	}
}

// onInterfaces writes packets to the interfaces that they name.
func onInterfaces(packets []captured) []byte {
	var file bytes.Buffer
	writer := test.Must(pcapgo.NewNgWriter(&file, layers.LinkTypeEthernet))
	writer.AddInterface(pcapgo.NgInterface{Name: "second", LinkType: layers.LinkTypeEthernet})
	for _, p := range packets {
		writer.WritePacket(p.CaptureInfo, p.data)
	}
	writer.Flush()
	return file.Bytes()
}

func TestWhichPointsAreOneLAN(t *testing.T) {
	second := func(p captured) captured {
		p = p.with(p.data)
		p.InterfaceIndex = 1
		return p
	}
	twin := func(p captured, changed int) captured { // the same addresses, on another machine
		p = p.with(p.data)
		p.data[changed]++
		return p
	}
	const macByte, ipIDByte = 11, 18
	byDirection := func(p captured) []captured {
		if p.streamBytes() == 0 && p.data[23] != 6 || p.data[29] == 11 {
			return []captured{p}
		}
		return []captured{second(p)}
	}
	// dumpcap writes a batch of one interface, and then one of the next.
	var batched []captured
	for batch := range slices.Chunk(each(vector(), byDirection), 10) {
		slices.SortStableFunc(batch, func(a, b captured) int { return b.InterfaceIndex - a.InterfaceIndex })
		batched = append(batched, batch...)
	}
	all := func(change func(captured) []captured) []captured { return each(vector(), change) }
	for name, tc := range map[string]struct {
		packets []captured
		lans    int
	}{
		"two interfaces":      {all(func(p captured) []captured { return []captured{p, second(p)} }), 1},
		"tagged and untagged": {all(func(p captured) []captured { return []captured{tagged(p, 7), second(p)} }), 1},
		"two tags": {all(func(p captured) []captured {
			return []captured{tagged(p, 7), tagged(p, 8)}
		}), 1},
		"one for each end":     {all(byDirection), 1},
		"the same, in batches": {batched, 1},
		"twins by hardware": {all(func(p captured) []captured {
			return []captured{p, second(twin(p, macByte))}
		}), 2},
		"twins by id, on VLANs": {all(func(p captured) []captured {
			return []captured{p, tagged(twin(p, ipIDByte), 8)}
		}), 2},
		"twins by time": {all(func(p captured) []captured {
			later := second(p)
			later.Timestamp = later.Timestamp.Add(500 * time.Millisecond)
			return []captured{p, later}
		}), 2},
	} {
		t.Run(name, func(t *testing.T) {
			d := decode(t, onInterfaces(tc.packets), withKey)
			d.wantClean(t)
			d.wantParties(t, slices.Repeat([]record.Outcome{record.Finished}, tc.lans)...)
			if len(d.LANs) != tc.lans || int(d.Read) != tc.lans*vectorFrames || d.parties[0].Partial ||
				len(d.findings()) > 0 {
				t.Errorf("%+v", d.Summary)
			}
		})
	}
}

func TestAPlainDatagramAmongEncryptedOnesIsAViolation(t *testing.T) {
	packets := vector()
	stray := packets[1].with(packets[1].data[:42], test.Must(plain.Append(nil, &wire.AdvocateDelivery{})))
	// The sender and the lengths.
	stray.data[29], stray.data[17], stray.data[39] = 99, stray.data[17]-16, stray.data[39]-16
	d := decode(t, ethernet(slices.Insert(packets, 0, stray)), withKey)
	if v := d.Violations; len(v) != 1 || v[0].Rule != check.WrongFraming || v[0].Frame != 1 ||
		v[0].From.As4()[3] != 99 {
		t.Errorf("%v", v)
	}
}

func TestASilentEndMissesItsHeartbeat(t *testing.T) {
	packets := vector()
	for i := range packets[60:] {
		packets[60+i].Timestamp = packets[60+i].Timestamp.Add(10 * time.Second)
	}
	if v := decode(t, ethernet(packets), withKey).Violations; len(v) != 2 || v[0].Rule != check.MissedHeartbeat {
		t.Errorf("%v", v)
	}
}

// BenchmarkJunk reads TCP data that holds no frames.
func BenchmarkJunk(b *testing.B) {
	const size = 8 << 20
	random := make([]byte, size)
	rand.NewChaCha8([32]byte{}).Read(random)
	for name, junk := range map[string][]byte{
		"random": random, "zeros": make([]byte, size), "text": bytes.Repeat([]byte("GET / HTTP/1.1\r\n"), size/16),
		"sizes": bytes.Repeat(binary.LittleEndian.AppendUint32(nil, 2036), size/4),
	} {
		for service, port := range map[string]uint16{"party": wire.PartyPort, "relay": worldlink.RelayPort} {
			file := recordOnPort(b, port, func(guest, host net.Conn) {
				go io.Copy(io.Discard, host)
				guest.Write(slices.Concat([]byte("junk"), junk))
			})
			b.Run(service+"/"+name, func(b *testing.B) {
				b.SetBytes(size)
				for b.Loop() {
					Decode(bytes.NewReader(file), withKey, new(gauge))
				}
			})
		}
	}
}
