package capture

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/gopacket/gopacket/pcapgo"
	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/internal/task/spool"
	"github.com/partylinkd/partylinkd/wire/diag"
	"github.com/partylinkd/partylinkd/wire/lan"
)

const (
	// MaxRecording is the size at which a recording stops, so that a flood cannot
	// fill the disk. A party takes about 8 MiB an hour.
	MaxRecording = 1 << 30
	// MaxQueuedPackets may wait for a stalled file: some minutes of one party.
	MaxQueuedPackets = 8192
	// drainTimeout is how long Close waits for a stalled file, before the queue's own grace.
	drainTimeout = time.Second
)

// The diagnostics of a [Recorder]. RecordingStopped is logged, and RecordingIncomplete
// is returned by [Recorder.Close]. Both wrap the cause, such as RecordingFull.
const (
	PathOccupied        diag.Kind = "recording_path_occupied"
	CreateFailed        diag.Kind = "recording_create_failed"
	RecordingGap        diag.Kind = "recording_gap"
	RecordingStopped    diag.Kind = "recording_stopped"
	RecordingIncomplete diag.Kind = "recording_incomplete"
	RecordingFull       diag.Kind = "recording_full"
	PacketsLost         diag.Kind = "recording_packets_lost"
)

// A Recorder writes what networks exchange to a pcapng file. It sees the bytes
// above the sockets, so the IP, UDP and TCP headers around them are made up.
// The traffic never waits for the file: packets that do not fit in a queue are
// counted and left out, and show as gaps in their TCP streams.
//
// A nil Recorder records nothing. A Recorder is safe for concurrent use.
type Recorder struct {
	log       zerolog.Logger
	file      io.WriteCloser
	queue     *spool.Queue[recordedPacket]
	unwritten atomic.Int64 // packets that are queued or lost
	stopped   atomic.Pointer[error]

	// The queue's goroutine owns these.
	writer         *pcapgo.NgWriter
	remainingBytes int64

	mu     sync.Mutex
	lans   map[string]*recordedLAN
	buffer gopacket.SerializeBuffer
	ipID   uint16
}

type recordedPacket struct {
	lan  *recordedLAN
	at   time.Time
	data []byte
}

// Create starts a recording that only its owner can read, since frames hold
// user ids. An earlier recording at path is kept under a numbered name. A named
// pipe is written to as it is, with or without a reader.
func Create(path string, log zerolog.Logger) (*Recorder, error) {
	flags := os.O_WRONLY | os.O_CREATE | os.O_EXCL
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() == fs.ModeNamedPipe {
		// O_WRONLY would wait for a reader. O_CREATE lets Linux refuse a stranger's pipe in /tmp.
		flags = os.O_RDWR | os.O_CREATE
	} else if err := keepEarlier(path, log); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, flags, 0o600)
	if err != nil {
		return nil, diag.Wrap(CreateFailed, err, nil)
	}
	return NewRecorder(file, MaxRecording, log)
}

// keepEarlier frees path without losing anything: a daemon that restarts after a
// crash must not wipe the record of it.
func keepEarlier(path string, log zerolog.Logger) error {
	info, err := os.Lstat(path)
	switch {
	case err != nil:
		return nil // creating it will say what is wrong, if anything
	case info.Mode().IsRegular() && info.Size() == 0:
		return os.Remove(path)
	case !info.Mode().IsRegular() || magicOf(path) != pcapngMagic:
		return &diag.Diagnostic{Kind: PathOccupied, Subject: path}
	}
	ext := filepath.Ext(path)
	for n := 1; ; n++ {
		kept := fmt.Sprintf("%s.%d%s", strings.TrimSuffix(path, ext), n, ext)
		if _, err := os.Lstat(kept); errors.Is(err, fs.ErrNotExist) {
			log.Info().Str("file", kept).Msg("keeping the earlier recording")
			return os.Rename(path, kept)
		} else if err != nil {
			return err
		}
	}
}

// IsCapture reports whether path is a regular file that begins as pcap or pcapng does.
func IsCapture(path string) bool {
	return DetectFormat([]byte(magicOf(path))) != ""
}

// magicOf returns the first bytes of a regular file. It leaves a named pipe unread.
func magicOf(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	magic, _ := io.ReadAll(io.LimitReader(file, int64(len(pcapngMagic))))
	return string(magic)
}

// NewRecorder starts a recording on file, which stops at about maxBytes. It takes ownership of file.
func NewRecorder(file io.WriteCloser, maxBytes int64, log zerolog.Logger) (*Recorder, error) {
	// The library wants an interface at once, and LANs come later: the first is unused.
	section := pcapgo.NgSectionInfo{
		Application: application, Comment: "Recorded above the sockets: the headers are made up.",
	}
	options := pcapgo.NgWriterOptions{SectionInfo: section}
	writer, err := pcapgo.NewNgWriterInterface(file, interfaceNamed("none"), options)
	if err == nil {
		err = writer.Flush()
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	r := &Recorder{
		log: log, file: file, writer: writer, remainingBytes: maxBytes, lans: make(map[string]*recordedLAN),
	}
	r.buffer = gopacket.NewSerializeBuffer()
	r.queue = spool.New(MaxQueuedPackets, func(p recordedPacket) { r.fail(r.write(p)) }, func(lost int) {
		diag.New(RecordingGap, diag.Fields{"packets": lost}).Log(log)
	})
	return r, nil
}

func interfaceNamed(name string) pcapgo.NgInterface {
	return pcapgo.NgInterface{Name: name, LinkType: layers.LinkTypeRaw, TimestampResolution: 9}
}

// Tap returns network with its traffic recorded. Each name is one LAN, and one
// interface in the file, so two LANs may use the same addresses. What passes
// between networks of one name is recorded once.
func (r *Recorder) Tap(name string, network lan.Network) lan.Network {
	if r == nil {
		return network
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	l := r.lans[name]
	if l == nil {
		l = &recordedLAN{
			recorder: r, iface: interfaceNamed(name),
			tapped: make(map[netip.Addr]bool), conns: make(map[[2]netip.AddrPort]*syntheticEnd),
		}
		if network.Prefix().Bits() == 0 { // only WorldLink has every address on its subnet
			l.iface.Comment = relayedComment
		}
		r.lans[name] = l
	}
	addr := network.Prefix().Addr()
	l.tapped[addr] = true
	return lan.Tap(network, func(record lan.Record) {
		r.mu.Lock()
		defer r.mu.Unlock()
		l.add(addr, record)
	})
}

// enqueue needs the recorder's lock.
func (l *recordedLAN) enqueue(at time.Time, ip *layers.IPv4, segment gopacket.SerializableLayer, data []byte) {
	r := l.recorder
	r.ipID++
	ip.Id = r.ipID
	options := gopacket.SerializeOptions{FixLengths: true, ComputeChecksums: true}
	r.fail(gopacket.SerializeLayers(r.buffer, options, ip, segment, gopacket.Payload(data)))
	if r.stopped.Load() == nil {
		r.unwritten.Add(1)
		r.queue.Add(recordedPacket{l, at, bytes.Clone(r.buffer.Bytes())})
	}
}

// write runs on the queue's goroutine. It holds nothing back, so the file is whole however the program ends.
func (r *Recorder) write(p recordedPacket) (err error) {
	const blockOverhead = 36 // with the most padding
	r.remainingBytes -= int64(len(p.data) + blockOverhead)
	if r.remainingBytes < 0 {
		return diag.New(RecordingFull, nil)
	}
	if p.lan.index == 0 {
		p.lan.index, err = r.writer.AddInterface(p.lan.iface)
		if err != nil {
			return err
		}
	}
	size := len(p.data)
	info := gopacket.CaptureInfo{Timestamp: p.at, CaptureLength: size, Length: size, InterfaceIndex: p.lan.index}
	defer r.unwritten.Add(-1)
	return cmp.Or(r.writer.WritePacket(info, p.data), r.writer.Flush())
}

// fail ends the recording on the first error. The traffic goes on.
func (r *Recorder) fail(err error) {
	if err == nil {
		return
	}
	isFirst := r.stopped.CompareAndSwap(nil, &err)
	if isFirst {
		diag.Wrap(RecordingStopped, err, nil).Log(r.log)
	}
}

// Close ends the recording, and says why if it is incomplete. It gives a
// stalled file two seconds.
func (r *Recorder) Close() error {
	if r == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	r.queue.Close(ctx) // what it gives up on stays unwritten
	if missing := r.unwritten.Load(); missing > 0 {
		r.fail(diag.New(PacketsLost, diag.Fields{"packets": missing}))
	}
	r.fail(r.file.Close())
	if err := r.stopped.Load(); err != nil {
		return diag.Wrap(RecordingIncomplete, *err, nil)
	}
	return nil
}
