package decode

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/partylinkd/partylinkd/partylink/check"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire"
)

// A cabSession cuts a Party or Setting connection into frames.
type cabSession struct {
	d       *decoder
	lan     *surveyedLAN // nil for a host's session with itself
	party   *partySession
	streams [2]frameStream
}

type frameStream struct {
	route   Event // of the latest bytes
	pending []byte
	lost    bool // pending does not begin with a frame
	missed  bool // bytes are missing before the next ones
	skipped int  // bytes passed over while lost
}

func newCabSession(d *decoder, lan *surveyedLAN, route Event) *cabSession {
	s := &cabSession{d: d, party: newPartySession(d, route)}
	if isSelf(route.From.Addr(), route.To.Addr()) {
		s.party.isParty = false
		return s
	}
	s.lan = lan
	s.party.relayed = lan.relayed
	if !lan.relayed {
		s.party.checker.Recruits = &lan.current().listed
	}
	if recruit, heard := lan.current().recruits.Get(route.To.Addr()); heard &&
		route.At.Sub(recruit.At) < wire.RecruitLifetime {
		s.party.tracker.Add(route.At, recruit.Message)
	}
	return s
}

func (s *cabSession) gap(direction int) {
	stream := &s.streams[direction]
	s.cut(stream, direction, true)
	stream.pending, stream.lost, stream.missed, stream.skipped = stream.pending[:0], true, true, 0
	s.party.gap()
}

func (s *cabSession) receive(route Event, direction int, data []byte) {
	stream := &s.streams[direction]
	if stream.missed && stream.route.Transport != "" {
		s.d.note(route, "the capture has missed a part of this stream")
	}
	route.fragmented = len(stream.pending) > 0 && !stream.lost
	stream.route, stream.missed = route, false
	for part := range slices.Chunk(data, wire.MaxFrameSize) { // so that no connection keeps a large buffer
		stream.pending = append(stream.pending, part...)
		s.cut(stream, direction, false)
	}
}

// cut hands on the whole frames that are pending. If they are the last, it does
// not wait for the rest of what only looks like the start of one.
func (s *cabSession) cut(stream *frameStream, direction int, last bool) {
	data := stream.pending
	for len(data) > 0 {
		if stream.lost {
			skipped, found := findFrame(data, last)
			data, stream.skipped = data[skipped:], stream.skipped+skipped
			if !found {
				break
			}
			if stream.skipped > 0 {
				s.d.note(stream.route, "%d bytes are skipped to reach the next frame", stream.skipped)
				s.party.gap()
			}
			stream.lost, stream.skipped = false, 0
		}
		sealed, rest, err := wire.Cut(data)
		if errors.Is(err, wire.ErrTruncated) {
			break
		}
		if err != nil {
			s.d.refuse(stream.route, data, check.BadSize, err)
			s.party.gap()
			stream.lost = true
			continue
		}
		data = rest
		e := s.party.read(stream.route, direction, sealed)
		stream.route.fragmented = false
		if s.lan != nil {
			s.lan.current().survey.Overhear(e.From.Addr(), e.At, e.Framing, e.Versions, e.Message)
		}
		s.d.emit(e)
	}
	stream.pending = append(stream.pending[:0], data...)
}

// findFrame returns how many bytes come before the first whole frame, or before
// what more bytes may yet make one, unless these are the last.
func findFrame(data []byte, last bool) (skipped int, found bool) {
	const head = 20 // the size field and one block
	for ; skipped+head <= len(data); skipped++ {
		rest := data[skipped:]
		size := binary.LittleEndian.Uint32(rest)
		if size > wire.MaxFrameSize || size < head || size%16 != head%16 || !startsFrame(rest[4:head]) {
			continue
		}
		found = int(size) <= len(rest)
		if found || !last {
			return skipped, found
		}
	}
	if last {
		return len(data), false
	}
	return skipped, false
}

// startsFrame tells the first block of a frame from what follows four bytes that only look like a size.
func startsFrame(block []byte) bool {
	field := func(i int) uint32 { return binary.LittleEndian.Uint32(block[4*i:]) }
	isVersion := func(n uint32) bool { return n >= 1_000_000 && n < 10_000_000 }
	if isVersion(field(0)) && isVersion(field(1)) && field(2) > 0 && field(2) < 256 {
		return true
	}
	// Ciphertext has few zeros, and the numbers in a plain body have many.
	return bytes.Count(block, []byte{0}) < 3
}

func (s *cabSession) closed(route Event) { s.party.closed(route) }

func (s *cabSession) end(cause record.Cause) {
	for direction := range s.streams {
		stream := &s.streams[direction]
		if s.cut(stream, direction, true); len(stream.pending) > 0 {
			s.d.note(stream.route, "the stream ends %d bytes into a frame", len(stream.pending))
		} else if stream.skipped > 0 {
			s.d.note(stream.route, "the last %d bytes hold no frame", stream.skipped)
		}
	}
	s.party.end(cause)
}
