package decode

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"runtime"
	"testing"
	"time"

	"github.com/gopacket/gopacket/pcapgo"

	"github.com/partylinkd/partylinkd/partylink/record"
)

// manySessions is a capture of the vector's session over and over, each time
// later and from other ports. It is made as it is read.
func manySessions(count int) io.Reader {
	reader, writer := io.Pipe()
	go func() {
		defer writer.Close()
		packets := vector()
		var batch bytes.Buffer
		batch.Write(ethernet(nil))
		file := pcapgo.NewWriterNanos(&batch)
		for i := range count {
			for _, p := range packets {
				for _, at := range []int{34, 36} { // the two ports
					if port := binary.BigEndian.Uint16(p.data[at:]); port < 50000 {
						binary.BigEndian.PutUint16(p.data[at:], 25000+(port-25000+1)%25000)
					}
				}
				p.Timestamp = p.Timestamp.Add(time.Duration(i) * 8 * time.Second)
				file.WritePacket(p.CaptureInfo, p.data)
			}
			batch.WriteTo(writer)
		}
	}()
	return reader
}

// A gauge is a sink that notes the memory in use when the timeline ends.
type gauge struct {
	frames, wantFrames, finished int
	heap                         uint64
}

func (g *gauge) Event(e *Event) {
	if e.Note != "" {
		return
	}
	if g.frames++; g.frames == g.wantFrames {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		g.heap = stats.HeapAlloc
	}
}

func (g *gauge) Party(p *Party) {
	if p.Outcome == record.Finished {
		g.finished++
	}
}

func measure(t testing.TB, sessions int) *gauge {
	g := &gauge{wantFrames: sessions * vectorFrames}
	if _, err := Decode(manySessions(sessions), withKey, g); err != nil || g.frames != g.wantFrames ||
		g.finished != sessions {
		t.Fatalf("%d sessions give %+v, %v", sessions, g, err)
	}
	return g
}

func TestNoOutcomeIsLostBeyondThoseHeld(t *testing.T) { measure(t, heldParties+5) }

// BenchmarkDecode shows that ten times the input takes ten times as long, and
// no more memory.
func BenchmarkDecode(b *testing.B) {
	for _, sessions := range []int{1000, 10000} {
		b.Run(fmt.Sprint("sessions=", sessions), func(b *testing.B) {
			b.SetBytes(int64(sessions * len(vectorFile)))
			var g *gauge
			for b.Loop() {
				g = measure(b, sessions)
			}
			b.ReportMetric(float64(g.heap)/(1<<20), "heap-MiB")
		})
	}
}

func TestLimitOfConnections(t *testing.T) {
	dial := vector()[3]
	var dials []captured
	for i := range maxConns + 1 {
		dials = append(dials,
			dial.with(dial.data[:34], binary.BigEndian.AppendUint16(nil, uint16(2000+i)), dial.data[36:]))
	}
	if d := decode(t, ethernet(dials), Options{}); len(d.parties) != maxConns || d.Skipped[errTooManyConns] != 1 {
		t.Errorf("%d parties, and left out %v", len(d.parties), d.Skipped)
	}
}

func TestLimitOfLANs(t *testing.T) {
	var packets []captured
	for i, p := 0, vector()[1]; i <= maxPoints; i++ {
		p.Timestamp = p.Timestamp.Add(time.Second)
		packets = append(packets,
			p.with(p.data[:12], binary.BigEndian.AppendUint16([]byte{0x81, 0}, uint16(i)), p.data[12:]))
	}
	if d := decode(t, ethernet(packets), Options{}); len(d.LANs) != maxPoints || d.Skipped[errTooManyLANs] != 1 {
		t.Errorf("%d LANs, and left out %v", len(d.LANs), d.Skipped)
	}
}
