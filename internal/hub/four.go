package hub

import (
	"slices"

	"github.com/partylinkd/partylinkd/internal/wlproto"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire"
)

// The functions of this file need Hub.mu.

// selectFraming returns the framing of what sender may send on s. A frame above
// [wire.MaxFrameSize] freezes any mod but the one for rooms of four.
func (s *stream) selectFraming(sender *client) wire.Framing {
	if _, receiver := s.ends(sender); s.four != nil && receiver.client.readsFour {
		return wire.PlainFour()
	}
	return wire.Plain()
}

// maySendLargeFrame reports whether the frame of line may exceed [wire.MaxFrameSize].
// A mod goes on sending on a stream that has ended, and those frames are discarded.
func (c *client) maySendLargeFrame(line *wlproto.Line) bool {
	if c.maxLineLength < wlproto.MaxLineLengthFour || line.Protocol == wlproto.UDP {
		return false
	}
	s := c.find(line.Stream)
	return s == nil || s.four != nil
}

// A group is the party of a room of four. Each of its streams tracks the host and
// one guest, and the party's record merges theirs.
type group struct {
	first   *stream // the party's key in Hub.parties, even after its guest has left
	recruit wire.Ticks
	streams []*stream // in order of joining

	isPublished bool // by publishGroupStart
}

func (g *group) isActive() bool { return slices.ContainsFunc(g.streams, (*stream).playing) }

// joinGroup adds s to the group of its host's recruit, or starts that group.
func (s *stream) joinGroup() {
	host := &s.host.client.host
	if g := host.group; g == nil || g.recruit != host.started || !g.isActive() {
		host.group = &group{first: s, recruit: host.started}
	}
	g := host.group
	g.streams = slices.DeleteFunc(g.streams, func(other *stream) bool { return !other.playing() })
	g.streams, s.group = append(g.streams, s), g
}

// mergeRecords returns the record of g: that of the session which got furthest, with
// the guests of all sessions. Unless that finished, the first session to end gives the cause.
func (h *Hub) mergeRecords(g *group, live bool) record.Party {
	var sessions []record.Party
	var merged record.Party
	for i, s := range g.streams {
		session := h.recordSession(s, live)
		sessions = append(sessions, session)
		if i == 0 || isFurther(&session, &merged) {
			merged = session
		}
	}
	hasContinued := merged.Outcome == "" || !merged.Started.IsZero()
	isAborted := merged.Outcome != "" && merged.Outcome != record.Finished
	firstEnd := merged.Ended
	merged.Began = g.first.party.Party().Began
	merged.Members = slices.Clone(merged.Members[:min(len(merged.Members), 1)])
	for _, session := range sessions {
		if hasContinued && session.Outcome != "" && session.Started.IsZero() && session.Outcome != record.Finished {
			continue // its guest left before the song
		}
		if len(session.Members) == wire.MaxMembers {
			merged.Members = append(merged.Members, describeGuest(&session, &merged))
		}
		if isAborted && session.Ended.Before(firstEnd) {
			firstEnd = session.Ended
			merged.Outcome, merged.Cause, merged.Reason = session.Outcome, session.Cause, session.Reason
		}
	}
	return merged
}

// describeGuest returns the guest of session as a member of party. If the party went on
// without that guest, its partial score is marked as skipped, so that no replay or trend uses it.
func describeGuest(session, party *record.Party) record.Member {
	guest := session.Members[1]
	hasLeft := session.Outcome != "" && session.Outcome != record.Finished && !session.Final
	if !hasLeft || party.Outcome != "" && !party.Final {
		return guest
	}
	guest.State = wire.StateDisconnected
	for i := range guest.Players {
		guest.Players[i].Skipped = guest.Players[i].Skipped || party.Final
	}
	return guest
}

// isFurther orders sessions: one under way, then a finished one, then the last to end.
func isFurther(a, b *record.Party) bool {
	for _, outcome := range []record.Outcome{"", record.Finished} {
		if a.Outcome == outcome || b.Outcome == outcome {
			return b.Outcome != outcome
		}
	}
	return a.Ended.After(b.Ended)
}
