package hub

import (
	"strings"
	"time"

	"github.com/partylinkd/partylinkd/internal/wlproto"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire"
)

// The functions of this file need Hub.mu.

// screen checks a frame that c sends on a stream, follows the party by it, and
// returns it in base64 as the other end may have it.
func (c *client) screen(s *stream, data []byte, frame wire.Frame) ([]byte, error) {
	if s.four != nil || frame.MayHoldUserID() {
		return c.screenFully(s, frame)
	}
	// Reports and heartbeats, which are nearly all frames, pass as they came.
	if err := frame.Check(); err != nil {
		return nil, err
	}
	if frame.Command == wire.CmdPartyPlayInfo && s.seated && s.host.client == c {
		s.scores, s.scoredAt = append(s.scores[:0], frame.Body...), c.heardAt
		if !s.party.SkipReports {
			s.readScores()
		}
	}
	return data, nil
}

func (c *client) screenFully(s *stream, frame wire.Frame) ([]byte, error) {
	message, err := s.inspect(c, frame)
	if err != nil {
		return nil, err
	}
	var edit wire.Edit
	if s.guest.client == c {
		// Only a guest gets its own ids back. A host would repeat them to the guest
		// that sent their pseudonyms, perhaps where they cannot be found.
		if frame.Command.Travels(wire.ToHost) { // so that a guest cannot write the party's record
			c.followGuest(s, message)
		}
		edit = c.guestIDs.hiding()
	} else {
		if frame.Command.Travels(wire.ToGuest) {
			c.followHost(s, message)
		}
		edit = s.guest.client.guestIDs.restoring(c.host.ids.hiding())
	}
	mask := edit.Apply
	if s.four != nil {
		mask = edit.MaskFour
	}
	frame, err = mask(frame)
	if err != nil {
		return nil, err
	}
	if frame.Command == wire.CmdPartyMemberInfo && message == nil && !c.host.ids.hiddenIn(frame.Body) {
		return nil, wlproto.ErrUnmaskableRoster
	}
	return lineData(s.selectFraming(c), frame)
}

// inspect checks a frame that sender sends on s, and returns its message if that is readable.
func (s *stream) inspect(sender *client, frame wire.Frame) (wire.Message, error) {
	if s.four != nil {
		sender.readsFour = sender.readsFour || frame.Versions.IsFour()
		return s.four.Inspect(frame)
	}
	reading, err := frame.Inspect(wire.LayoutUnknown)
	return reading.Message, err
}

// followGuest updates the stream from a message of its guest.
func (c *client) followGuest(s *stream, message wire.Message) {
	switch m := message.(type) {
	case *wire.RequestJoin:
		c.guestIDs.add(m.Mecha)
		if c.name = nameOf(m.Mecha); s.asked() {
			return
		}
		s.party, s.changed, c.neverAsked = &record.Tracker{SkipReports: !c.hub.wantsReports()}, true, false
		hasMod := m.Group == wire.GroupFour && c.readsFour
		if s.four != nil && !hasMod && s.state != refused {
			c.hub.refuse(s, wire.JoinDifferentGroup, wlproto.ErrRoomOfFour)
		}
		if room := s.host.client.host.room; room != nil {
			s.party.Add(c.heardAt, &wire.StartRecruit{RecruitInfo: room.recruit.Info})
		}
	case *wire.UpdateMechaInfo:
		c.guestIDs.add(m.Mecha)
	}
	s.track(c.heardAt, message)
}

func (c *client) followHost(s *stream, message wire.Message) {
	if !s.asked() {
		return
	}
	if m, ok := message.(*wire.JoinResult); ok && m.Result == wire.JoinSuccess && !s.seated && !s.party.Over() {
		s.seated, s.changed = true, true
	}
	s.track(c.heardAt, message)
	if _, startsSong := message.(*wire.StartPlay); startsSong && s.group != nil {
		c.hub.publishGroupStart(s.group)
	}
}

func (s *stream) track(now time.Time, message wire.Message) {
	if s.asked() && !s.party.Over() && message != nil {
		s.readScores()
		s.party.Add(now, message)
		s.changed = s.changed || s.party.Over()
	}
}

// readScores brings the party's record up to date. Without reports it needs only
// the latest scores, so those are decoded only when something depends on them.
func (s *stream) readScores() {
	if len(s.scores) > 0 {
		s.party.AddFrame(s.scoredAt, wire.Frame{Command: wire.CmdPartyPlayInfo, Body: s.scores})
		s.scores = s.scores[:0]
	}
}

func nameOf(mecha wire.MechaInfo) string { return strings.Join(mecha.Names(), ", ") }

// lineData returns a frame as the data of a line.
func lineData(framing wire.Framing, frame wire.Frame) ([]byte, error) {
	sealed, err := framing.Seal(nil, frame)
	return wlproto.Line{}.WithFrame(sealed).Data, err
}
