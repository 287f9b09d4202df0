package decode

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/partylinkd/partylinkd/internal/wlproto"
	"github.com/partylinkd/partylinkd/partylink/check"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/drops"
)

const errRelayHeartbeat drops.Reason = "relay_heartbeat"

// maxRefusedLines is how many bad lines in a row are shown. The rest are counted.
const maxRefusedLines = 8

// forwardTime is the longest that a relay is taken to hold a line.
const forwardTime = time.Second

// A relaySession cuts a connection to a WorldLink relay into lines.
type relaySession struct {
	d       *decoder
	pending [2][]byte
	lost    [2]bool // the line under way has lost its start
	refused int     // lines in a row
	gaps    int
	over    bool
}

// A relayStream is one party session inside the relay's lines.
type relayStream struct {
	party *partySession
	// carrier is the connection on which it is followed. A capture made at the
	// relay has each line on the other player's too. A stream may
	// outlive its carrier, since players connect again.
	carrier  *relaySession
	gaps     int // of the carrier, when the party was last told
	lastSeen time.Time
	dialed   bool         // the capture has its start
	answered bool         // by the host
	ending   record.Cause // how the first end closed
}

func (s *relaySession) gap(direction int) {
	s.pending[direction], s.lost[direction] = s.pending[direction][:0], true
	s.gaps++
}

func (s *relayStream) catchUp() {
	if s.gaps != s.carrier.gaps {
		s.gaps = s.carrier.gaps
		s.party.gap()
	}
}

func (s *relaySession) receive(route Event, direction int, data []byte) {
	pending, lost := &s.pending[direction], &s.lost[direction]
	for part := range bytes.Lines(data) {
		// One byte over the limit is enough for the parser to refuse the line.
		*pending = append(*pending, part[:min(len(part), wlproto.MaxLineLengthFour+1-len(*pending))]...)
		if part[len(part)-1] != '\n' {
			break
		}
		s.parse(route, *pending, *lost)
		*pending, *lost = (*pending)[:0], false
	}
}

func (s *relaySession) parse(route Event, text []byte, torn bool) {
	if s.refused >= maxRefusedLines && !bytes.HasPrefix(text, []byte("1,")) {
		s.d.summary.Frames++
		s.d.summary.Bad++
		return
	}
	line, err := parseLine(text)
	if err == nil {
		s.refused = 0
		s.line(route, line)
		return
	}
	s.gaps++
	if !torn {
		s.refused++
		s.d.refuse(route, text, check.Command, err)
	}
}

func (s *relaySession) closed(Event) { s.over = true }

func (s *relaySession) end(how record.Cause) { s.over = s.over || how != captureEnds }

func (s *relaySession) line(route Event, line wlproto.Line) {
	d := s.d
	switch {
	case line.Command == wlproto.CmdHeartbeat:
		d.skip(errRelayHeartbeat)
	case line.Command == wlproto.CmdStart && string(line.Data) == wlproto.Greeting:
		d.note(route, "the relay answers %s", wlproto.Greeting)
	case line.Command == wlproto.CmdStart: // its keychip is never shown
		d.note(route, "registers as %v", wlproto.Keychip(line.Data).Address())
	case line.Protocol == wlproto.TCP && line.To != wlproto.Endpoint{}:
		s.onStream(route, line)
	case line.Command == wlproto.CmdSend || line.Command == wlproto.CmdBroadcast:
		if sealed := s.frameOf(gameRoute(route, line), line); sealed != nil {
			d.emit(d.open(gameRoute(route, line), sealed, d.judgeAlone))
		}
	default:
		d.note(route, "%v", line.Command)
	}
}

// gameRoute replaces the ends of the relay connection with those of the games.
func gameRoute(route Event, line wlproto.Line) Event {
	route.From, route.To = line.From.AddrPort(), line.To.AddrPort()
	return route
}

func (s *relaySession) onStream(route Event, line wlproto.Line) {
	d, direction := s.d, toGuest
	if line.To.Port == wire.PartyPort {
		direction = toHost
	}
	route = gameRoute(route, line)
	stream := d.relayed[line.Stream]
	switch {
	case stream == nil || route.At.Sub(stream.lastSeen) <= forwardTime:
	case line.Command == wlproto.CmdConnect: // the id is used again
		stream.end(fallsSilent)
		delete(d.relayed, line.Stream)
		stream = nil
	case stream.carrier.over && stream.carrier != s && direction == toHost: // the guest is back
		stream.carrier, stream.gaps = s, s.gaps
		stream.party.gap()
	}
	if stream == nil {
		if len(d.relayed) >= maxConns {
			d.skip(errTooManyConns)
			return
		}
		first := route
		if direction == toGuest {
			first.From, first.To = route.To, route.From
		}
		stream = &relayStream{party: newPartySession(d, first), carrier: s, gaps: s.gaps}
		stream.dialed = line.Command == wlproto.CmdConnect
		if !stream.dialed {
			stream.party.gap()
		}
		d.relayed[line.Stream] = stream
	}
	if stream.carrier != s {
		d.skip(errCopy)
		return
	}
	stream.catchUp()
	stream.lastSeen = route.At
	stream.answered = stream.answered || direction == toGuest && line.Command != wlproto.CmdClose
	if line.Command == wlproto.CmdClose { // the mod ignores it, so frames may follow
		stream.ending = cmp.Or(stream.ending, relayCloseCause(line, direction))
	}
	if line.Command != wlproto.CmdSend {
		d.note(route, "%v, stream %d", line.Command, line.Stream)
		return
	}
	if frame, isFour := openFourFrame(line); isFour {
		stream.party.skipFourFrame(route, frame)
		return
	}
	sealed := s.frameOf(route, line)
	if sealed == nil || !stream.answered { // a guest waits to be accepted, so the host's lines are missing
		stream.party.gap()
		stream.dialed = false
	}
	if sealed != nil {
		d.emit(stream.party.read(route, direction, sealed))
	}
}

// frameOf returns a line's frame, or reports why it has none.
func (s *relaySession) frameOf(route Event, line wlproto.Line) []byte {
	sealed, err := line.AppendFrame(nil)
	if err != nil {
		s.d.refuse(route, line.Data, check.Malformed, err)
		return nil
	}
	return sealed
}

// endRelayStreams ends the streams for which how gives a reason.
func (d *decoder) endRelayStreams(how func(*relayStream) record.Cause) {
	var ended []uint32
	for id, stream := range d.relayed {
		if how(stream).Code != "" {
			ended = append(ended, id)
		}
	}
	slices.Sort(ended)
	for _, id := range ended {
		d.relayed[id].end(how(d.relayed[id]))
		delete(d.relayed, id)
	}
}

// end hands the party on. How is the reason if the stream itself shows none.
func (s *relayStream) end(how record.Cause) {
	switch s.catchUp(); {
	case s.dialed && !s.answered:
		how = hostUnreachable
	case s.ending.Code != "":
		how = s.ending
	case s.carrier.over:
		how = record.Cause{Code: record.LinkLost}
	}
	s.party.end(how)
}
