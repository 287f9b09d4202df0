package capture

import (
	"bytes"
	"slices"
	"time"
)

const (
	// RetransmitTimeout is how long a missing segment may take to be sent again.
	RetransmitTimeout = 4 * time.Second
	// maxHeld is how many segments of one connection may wait for it.
	maxHeld = 128
	// maxHeldBytes is what may wait in all connections together.
	maxHeldBytes = 16 << 20
)

// A Segment is what a TCP packet adds to its connection.
type Segment struct {
	Origin
	Direction     int // 0 or 1
	Seq, Ack      uint32
	HasAck        bool
	SYN, FIN, RST bool
	Data          []byte
	Snapped       int // bytes after Data that the snap length truncated
}

// end returns the sequence number after the segment.
func (s *Segment) end() uint32 {
	end := s.Seq + uint32(len(s.Data)+s.Snapped)
	if s.SYN || s.FIN {
		end++
	}
	return end
}

// cost is about the memory that holding the segment takes.
func (s *Segment) cost() int { return 128 + len(s.Data) }

// A Receiver takes what a [Reassembler] has put in order.
type Receiver interface {
	// Receive takes a segment, without the bytes that it has had.
	Receive(*Segment)
	// Gap says that bytes are missing here in one direction.
	Gap(direction int)
}

// A Reassembler puts the segments of one connection in the order of cause and
// effect: each comes after the earlier ones of its direction, and after those
// that it acknowledges. So no answer is shown before its question, and a gap in
// one direction is known before anything that answers what it hides. gopacket's
// assemblers order each direction by itself, which is why they are not used.
type Reassembler struct {
	to        Receiver
	heldBytes *int // of all connections
	flows     [2]flow
	held      []Segment // in order of arrival
}

type flow struct {
	started bool
	next    uint32 // the first byte that is not yet received or given up
	sent    uint32 // what either end has shown to be sent
}

func (f *flow) start(seq uint32) { *f = flow{started: true, next: seq, sent: seq} }

// ahead returns how far a lies after b among sequence numbers, which wrap.
func ahead(a, b uint32) int { return int(int32(a - b)) }

func (f *flow) noteSent(seq uint32) {
	if f.started && ahead(seq, f.sent) > 0 {
		f.sent = seq
	}
}

// lacks reports whether bytes before seq are missing. One may be a FIN, and a
// later segment shows if it was not.
func (f *flow) lacks(seq uint32) bool { return !f.started || ahead(seq, f.next) > 1 }

// NewReassembler returns a Reassembler that delivers to receiver. heldBytes counts
// the memory of all Reassemblers of one capture, which share a limit.
func NewReassembler(receiver Receiver, heldBytes *int) Reassembler {
	return Reassembler{to: receiver, heldBytes: heldBytes}
}

// Start sets the first sequence number of a direction whose SYN was not captured.
func (r *Reassembler) Start(direction int, seq uint32) { r.flows[direction].start(seq) }

// IsStarted reports whether a sequence number of the direction is known.
func (r *Reassembler) IsStarted(direction int) bool { return r.flows[direction].started }

// IsNear reports whether seq is less than distance from the direction's highest sequence number.
func (r *Reassembler) IsNear(direction int, seq uint32, distance int) bool {
	offset := ahead(seq, r.flows[direction].sent)
	return offset > -distance && offset < distance
}

// IsWaiting reports whether segments are held for a missing one.
func (r *Reassembler) IsWaiting() bool { return len(r.held) > 0 }

// Add takes a segment, whose data it does not keep.
func (r *Reassembler) Add(s *Segment) {
	own := &r.flows[s.Direction]
	if !own.started && !s.RST {
		own.start(s.Seq)
		if !s.SYN {
			r.to.Gap(s.Direction)
		}
	}
	own.noteSent(s.end())
	if s.HasAck {
		r.flows[1-s.Direction].noteSent(s.Ack)
	}
	switch {
	case s.end() == s.Seq && !s.RST: // it only acknowledges
	case r.ready(s, len(r.held)):
		r.deliver(s)
		r.drain()
	default:
		held := *s
		held.Data = bytes.Clone(s.Data)
		r.held = append(r.held, held)
		*r.heldBytes += s.cost()
		for len(r.held) > maxHeld || len(r.held) > 0 && *r.heldBytes > maxHeldBytes {
			r.giveUp()
		}
	}
}

// ready reports whether s can be delivered, with some held segments before it.
func (r *Reassembler) ready(s *Segment, heldBefore int) bool {
	if s.RST { // its numbers need not follow on
		return heldBefore == 0
	}
	return ahead(s.Seq, r.flows[s.Direction].next) <= 0 && !(s.HasAck && r.flows[1-s.Direction].lacks(s.Ack))
}

func (r *Reassembler) deliver(s *Segment) {
	own := &r.flows[s.Direction]
	if s.RST {
		r.admitGaps()
		s.Data = nil
		r.to.Receive(s)
		return
	}
	end := s.end()
	if ahead(end, own.next) <= 0 {
		return
	}
	s.Data = s.Data[min(ahead(own.next, s.Seq), len(s.Data)):]
	own.next = end
	if s.Snapped == 0 {
		r.to.Receive(s)
		return
	}
	closing := *s
	s.FIN, closing.Data = false, nil
	r.to.Receive(s)
	r.to.Gap(s.Direction)
	r.to.Receive(&closing)
}

func (r *Reassembler) drain() {
	for i := 0; i < len(r.held); i++ {
		if s := r.held[i]; r.ready(&s, i) {
			*r.heldBytes -= s.cost()
			r.held = slices.Delete(r.held, i, i+1)
			r.deliver(&s)
			i = -1
		}
	}
}

// giveUp stops waiting for one thing that the oldest held segment needs.
func (r *Reassembler) giveUp() {
	oldest := &r.held[0]
	missing := oldest.Direction
	if ahead(oldest.Seq, r.flows[missing].next) <= 0 {
		missing = 1 - missing
	}
	// The first held segment after the missing bytes is where that direction goes on.
	resume := oldest
	for i := range r.held {
		if s := &r.held[i]; s.Direction == missing && !s.RST &&
			(resume.Direction != missing || ahead(s.Seq, resume.Seq) < 0) {
			resume = s
		}
	}
	if flow := &r.flows[missing]; resume.Direction == missing && ahead(resume.Seq, flow.next) > 0 {
		flow.next = resume.Seq
	} else {
		oldest.HasAck, resume.HasAck = false, false
	}
	r.to.Gap(missing)
	r.drain()
}

// Expire gives up on what has been awaited since before the given time.
func (r *Reassembler) Expire(before time.Time) {
	for len(r.held) > 0 && r.held[0].At.Before(before) {
		r.giveUp()
	}
}

// Finish delivers all that is held.
func (r *Reassembler) Finish() {
	for len(r.held) > 0 {
		r.giveUp()
	}
	r.admitGaps()
}

// admitGaps reports bytes that were sent, and that no segment has followed.
func (r *Reassembler) admitGaps() {
	for direction := range r.flows {
		if f := &r.flows[direction]; f.started && f.lacks(f.sent) {
			f.next = f.sent
			r.to.Gap(direction)
		}
	}
}
