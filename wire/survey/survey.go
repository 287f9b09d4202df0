// Package survey works out what a LAN's traffic reveals: who is there, how they
// speak, and why they would fail to link.
//
// A [Survey] is a plain value that is fed datagrams and yields a [Report]. A
// [Watcher] feeds one from a live network, and keeps a cab or a bridge silent
// until it is safe to speak.
package survey

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/claim"
	"github.com/partylinkd/partylinkd/wire/drops"
	"github.com/partylinkd/partylinkd/wire/lan"
)

const (
	// ListenTime is how long it takes to be sure of hearing a LAN's delivery
	// server and setting host, which repeat themselves every 2 and 3 s.
	ListenTime = claim.ListenTime
	// RecruitListenTime is the same for a recruit, which is repeated every 5 s.
	RecruitListenTime = wire.RecruitInterval + time.Second
	// MinRecruitSize tells a recruit that cannot be read from a stray datagram.
	// The names of its members alone take more.
	MinRecruitSize = 256
)

const (
	// maxSources bounds the memory that forged source addresses can take.
	maxSources = 1024

	// A cab repeats itself every 2, 3 or 5 s. Frames closer together than
	// minRepeat are one burst, and maxRepeat allows for one that is lost.
	minRepeat = time.Second
	maxRepeat = 11 * time.Second

	// cabMemory is how long a silent cab is still taken to be there. One that
	// has no boot role says nothing for the length of a song.
	cabMemory = 10 * time.Minute
	// idleTimeout is the silence after which a finding says when the cab was last heard.
	idleTimeout = time.Minute
	// mismatchTTL is how long the mismatch of a cab that is no longer listed stays as a minor finding.
	mismatchTTL = 12 * time.Hour
)

const (
	errOtherFraming drops.Reason = "framing_mismatch"
	errWrongPort    drops.Reason = "command_on_wrong_port"
)

// ports are the UDP ports of the link.
var ports = [...]uint16{wire.PartyPort, wire.SettingPort, wire.AdvertisePort, wire.DeliveryPort}

// A Survey gathers what is heard on one LAN. It has no clock of its own, and is
// not safe for concurrent use.
type Survey struct {
	framing wire.Framing
	since   time.Time
	sources map[netip.Addr]*source
	scratch []byte
	// announcers has the latest source to announce each boot role, by port.
	announcers map[uint16]*source
	// pinned is a source in another framing that counts however long it is silent.
	pinned netip.Addr
}

// New returns a survey that began at since. Framing may be zero: plain frames
// are always read, and encrypted ones still show their port and size.
func New(framing wire.Framing, since time.Time) *Survey {
	return &Survey{
		framing: framing, since: since, sources: make(map[netip.Addr]*source), announcers: make(map[uint16]*source),
	}
}

// Hear takes in one datagram, and keeps none of its memory. The error says why
// a cab in the survey's framing would have no use for it.
func (s *Survey) Hear(packet *lan.Packet) error {
	if !wire.IsGamePort(packet.To.Port()) {
		return errWrongPort
	}
	var first error
	for sealed, err := range wire.Split(packet.Data) {
		if err == nil {
			err = s.hearFrame(packet, sealed)
		}
		first = cmp.Or(first, err)
	}
	return first
}

func (s *Survey) hearFrame(packet *lan.Packet, sealed []byte) error {
	from, port, at := packet.From.Addr(), packet.To.Port(), packet.At
	if src := s.sources[from]; src != nil && src.repeats(packet, sealed) {
		s.noteClaim(src, port, at)
		return nil
	}
	frame, framing := s.open(sealed)
	foreign := s.isForeign(framing)
	var message wire.Message
	if framing.Readable() {
		// A foreign frame counts whatever it holds: ours would jam its sender all the same.
		var err error
		if message, err = decodeFor(port, frame); err != nil && !foreign {
			return err
		}
	}
	if src := s.source(from, at); src.admit(framing, foreign, at) {
		known, sv := src.versions, src.service(port)
		hurried := port == wire.SettingPort && sv.heard.within(minRepeat, at) && frame.Versions != known
		sv.hear(packet, sealed, !foreign && !hurried)
		src.learn(frame.Versions, message, at)
		// A stand-in that looks for a child's versions announces many that are not its own.
		if src.ours && port == wire.SettingPort {
			src.versions = known
		} else if hurried {
			src.versions = wire.Versions{}
		}
		s.noteClaim(src, port, at)
	}
	switch {
	case !foreign:
		return nil
	case framing == OtherKey:
		return wire.ErrDecrypt
	}
	return fmt.Errorf("%w: %s, expected %v", errOtherFraming, framing, s.framing)
}

// open returns a frame whose body lasts until the next call.
func (s *Survey) open(sealed []byte) (wire.Frame, Framing) {
	s.scratch = slices.Grow(s.scratch[:0], len(sealed))
	return Open(s.framing, s.scratch, sealed)
}

func decodeFor(port uint16, frame wire.Frame) (wire.Message, error) {
	reading, err := frame.Inspect(wire.LayoutUnknown)
	if reading.Message == nil {
		return nil, cmp.Or(err, reading.Surprise)
	}
	if frame.Command.UDPPort() != port {
		return nil, fmt.Errorf("%w: %v on %d", errWrongPort, frame.Command, port)
	}
	return reading.Message, nil
}

// Overhear takes in one frame of a TCP session. The message is nil if the frame
// could not be read.
func (s *Survey) Overhear(from netip.Addr, at time.Time, framing Framing, v wire.Versions, m wire.Message) {
	if src := s.source(from, at); src.admit(framing, s.isForeign(framing), at) {
		src.learn(v, m, at)
	}
}

func (s *Survey) isForeign(framing Framing) bool {
	return !s.framing.IsZero() && framing != framingOf(s.framing)
}

// source returns the entry for an address, which it adds if need be.
func (s *Survey) source(addr netip.Addr, at time.Time) *source {
	src := s.sources[addr]
	if src == nil {
		if len(s.sources) >= maxSources {
			s.evict()
		}
		src = &source{addr: addr, heard: span{at, at}}
		s.sources[addr] = src
	}
	return src
}

// evict forgets a quarter of the sources: first those that never repeated
// themselves, as forged ones do not, and among equals the longest silent.
func (s *Survey) evict() {
	rank := func(src *source) int {
		if src.heard.repeated() {
			return 1
		}
		return 0
	}
	all := slices.DeleteFunc(slices.Collect(maps.Values(s.sources)), func(src *source) bool { return src.ours })
	slices.SortFunc(all, func(a, b *source) int {
		return cmp.Or(rank(a)-rank(b), a.heard.last.Compare(b.heard.last), a.addr.Compare(b.addr))
	})
	for _, src := range all[:len(all)/4] {
		delete(s.sources, src.addr)
	}
}
