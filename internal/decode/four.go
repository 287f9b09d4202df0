package decode

import (
	"github.com/partylinkd/partylinkd/internal/wlproto"
	"github.com/partylinkd/partylinkd/wire"
)

// parseLine accepts a line above [wlproto.MaxLineLength] only if it has a frame of a room of four.
func parseLine(text []byte) (wlproto.Line, error) {
	if len(text) > wlproto.MaxLineLength {
		line, err := wlproto.ParseLineUpTo(text, wlproto.MaxLineLengthFour)
		if _, isFour := openFourFrame(line); err == nil && isFour {
			return line, nil
		}
	}
	return wlproto.ParseLine(text)
}

// openFourFrame returns the frame of line, and whether it is one of a room of four.
func openFourFrame(line wlproto.Line) (frame wire.Frame, isFour bool) {
	frame, err := line.FrameFour()
	return frame, err == nil && frame.Versions.IsFour()
}

// skipFourFrame lists a frame of a room of four by its command. The checks are those of a
// party of two, and one session is only a part of this party, so it has no findings and no record.
func (p *partySession) skipFourFrame(route Event, frame wire.Frame) {
	p.isParty = false
	p.gap()
	p.d.skip(wlproto.ErrRoomOfFour)
	p.d.note(route, "%v in a room of four, not decoded", frame.Command)
}
