package hub

import (
	"slices"

	"github.com/partylinkd/partylinkd/internal/wlproto"
	"github.com/partylinkd/partylinkd/wire"
)

// The functions of this file need Hub.mu.

var heartbeat = wlproto.Line{Command: wlproto.CmdHeartbeat}.Append(nil)

// route passes on a line of a registered client, or says why it is discarded.
// The frame is that of a send line.
func (c *client) route(line *wlproto.Line, frame wire.Frame) error {
	switch line.Command {
	case wlproto.CmdHeartbeat:
		c.hub.deliver(c, heartbeat)
		c.expire()
		return nil
	case wlproto.CmdConnect:
		return c.connect(line)
	case wlproto.CmdAccept:
		return c.accept(line.Stream)
	case wlproto.CmdClose:
		// Most mods name no stream, and may mean their session with themselves.
		// Their streams go when they fall silent.
		if s := c.find(line.Stream); s != nil && line.Stream != 0 {
			c.closeStream(s)
		}
		return nil
	case wlproto.CmdSend:
		if line.Protocol == wlproto.UDP {
			return c.sendDatagram(line, frame)
		}
		return c.send(line, frame)
	}
	return wlproto.ErrCommandNotRelayed
}

func (c *client) find(id uint32) *stream {
	for _, s := range c.streams {
		if s.id == id {
			return s
		}
	}
	return nil
}

// connect starts a stream. Whatever becomes of it, the guest gets an answer.
func (c *client) connect(line *wlproto.Line) error {
	host := c.hub.clients[line.To.Addr]
	s := &stream{
		id: line.Stream, since: c.heardAt,
		guest: end{client: c, port: line.From.Port, heardAt: c.heardAt},
		host:  end{client: host, port: wire.PartyPort},
	}
	if err := c.checkConnect(line, s); err != nil {
		// With the id of a live stream, a close would end that one.
		if c.find(s.id) == nil {
			c.hub.deliver(c, wlproto.Line{
				Command: wlproto.CmdClose, Protocol: wlproto.TCP, Stream: s.id,
				From: line.To, To: wlproto.Endpoint{Addr: c.addr, Port: line.From.Port},
				Data: []byte(wlproto.FormatReason(err)),
			}.Append(nil))
		}
		return err
	}
	c.streams, host.streams = append(c.streams, s), append(host.streams, s)
	c.hub.streams++
	if host.host.isFour {
		s.four = &wire.FourView{Host: host.addr.IP(), Guest: c.addr.IP()}
		c.maxLineLength = wlproto.MaxLineLengthFour
	}
	c.hub.requestSeat(s)
	return nil
}

func (c *client) checkConnect(line *wlproto.Line, s *stream) error {
	switch host := s.host.client; {
	case line.Protocol != wlproto.TCP || line.To.Port != wire.PartyPort:
		return wlproto.ErrPortNotRelayed
	case !allow(c.unsolicited, c.heardAt):
		return wlproto.ErrConnectRateLimit
	case host == nil || host == c:
		return wlproto.ErrUnknownClient
	case s.guest.collides(s.id) || s.host.collides(s.id):
		return wlproto.ErrStreamIDInUse
	case c.count(func(other *stream) bool { return other.guest.client == c }) >= maxStreams,
		host.count(func(other *stream) bool { return other.host.client == host }) >= maxStreams:
		return wlproto.ErrStreamLimit
	case !c.hub.config.NoRateLimits && host.count(func(other *stream) bool {
		return other.host.client == host && other.guest.client.origin == c.origin
	}) >= maxOriginStreams:
		return wlproto.ErrStreamLimit
	}
	return nil
}

// count returns how many of c's streams match.
func (c *client) count(matches func(*stream) bool) (n int) {
	for _, s := range c.streams {
		if matches(s) {
			n++
		}
	}
	return n
}

func (c *client) accept(id uint32) error {
	s := c.find(id)
	if s == nil && id == c.lastEnded && id != 0 {
		return nil // the guest gave up first
	}
	if s == nil || s.host.client != c || s.state != connecting {
		return wlproto.ErrUnknownStream
	}
	// The host's session begins now, and with it the game's wait for a heartbeat.
	s.state, s.guest.heardAt, s.host.heardAt = open, c.heardAt, c.heardAt
	if s.accepted {
		c.hub.sendOwn(s, &wire.HeartBeatRequest{}) // the host's first is 3 s away
	}
	c.hub.acceptGuest(s)
	s.host.head = s.headTo(&s.host)
	for _, data := range s.held {
		c.hub.queue(&s.host, data)
	}
	s.held = nil
	return nil
}

// send relays a frame of a stream. A session cannot go on with a frame missing,
// so one that cannot be relayed ends it.
func (c *client) send(line *wlproto.Line, frame wire.Frame) error {
	s := c.find(line.Stream)
	switch {
	case s == nil && line.Stream == c.lastEnded && line.Stream != 0:
		return nil // most mods ignore a close, so this follows every song
	case s == nil || s.state != open && (s.host.client == c || !s.accepted):
		return wlproto.ErrUnknownStream
	}
	from, to := s.ends(c)
	from.heardAt = c.heardAt
	if from == &s.guest {
		s.versions = frame.Versions
	}
	data, err := c.screen(s, line.Data, frame)
	switch {
	case err != nil:
	case s.state == ended:
		return nil // screen has rejected its request to join
	case s.state != open:
		err = c.hub.hold(s, data, frame)
	case !s.playing() && !to.takesOutsideParty(c.heardAt):
		err = wlproto.ErrUnjoinedFrameLimit
	case !c.hub.queue(to, data):
		err = wlproto.ErrReceiverQueueFull
	}
	if err != nil {
		c.hub.endStream(s, err)
		return err
	}
	if s.changed {
		c.hub.followUp(s)
	}
	return nil
}

// sendDatagram relays a frame for a port that has no session.
func (c *client) sendDatagram(line *wlproto.Line, frame wire.Frame) error {
	to := c.hub.clients[line.To.Addr]
	switch {
	case line.To.Port == wire.PartyPort:
		return wlproto.ErrCommandNotRelayed // it would start or finish anyone's recruit, past the lobby's checks
	case line.To.Port == wire.SettingPort || line.To.Port == wire.DeliveryPort:
		return wlproto.ErrCommandNotRelayed // a stray one can change a game's settings or fail its boot
	case to == nil || to == c:
		return wlproto.ErrUnknownClient
	case !allow(c.unsolicited, c.heardAt) || !allow(to.strangers, c.heardAt):
		return wlproto.ErrConnectRateLimit
	}
	edit := c.guestIDs.hiding()
	edit.UserIDs = slices.Concat(edit.UserIDs, c.host.ids.real)
	frame, err := edit.Apply(frame)
	if err != nil {
		return err
	}
	if line.Data, err = lineData(wire.Plain(), frame); err != nil {
		return err
	}
	line.From.Addr, line.Stream = c.addr, 0
	if !c.hub.deliver(to, line.Append(nil)) {
		return wlproto.ErrReceiverQueueFull
	}
	c.hub.frames++
	return nil
}

// expire runs at each heartbeat, so the hub needs no timer for rooms or streams.
func (c *client) expire() {
	if r := c.host.room; r != nil && c.heardAt.Sub(r.postedAt) >= roomTimeout {
		c.hub.closeRoom(c)
	}
	for _, s := range slices.Clone(c.streams) {
		if s.state == waiting {
			c.hub.fillSeat(s.host.client)
		}
		if reason := s.expired(c.heardAt); reason != nil {
			c.hub.endStream(s, reason)
		}
	}
}

// closeStream ends a stream at c's request.
func (c *client) closeStream(s *stream) {
	own, _ := s.ends(c)
	own.closed = true
	reason := wlproto.ErrGuestClosed
	if own == &s.host {
		reason = wlproto.ErrHostClosed
	}
	c.hub.endStream(s, reason)
}
