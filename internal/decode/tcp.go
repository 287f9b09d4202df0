package decode

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"github.com/partylinkd/partylinkd/internal/capture"
	"github.com/partylinkd/partylinkd/partylink/record"
)

const (
	// maxConns bounds memory, with room for a capture at a very busy relay.
	maxConns = 16384
	// idleLimit is far beyond any heartbeat.
	idleLimit = time.Minute
	// Sequence numbers that lie further apart than these are of different connections:
	// at one point of capture, and at two.
	nearAtOnePoint  = 1 << 20
	nearAtTwoPoints = 16 << 10
)

// The directions of a connection.
const (
	toHost = iota
	toGuest
)

// A tcpTracker follows connections, and hands their bytes in order to sessions.
type tcpTracker struct {
	d *decoder
	// conns has several for one pair of ends where separate LANs use the same
	// addresses, or where ports are used again.
	conns     map[endPair][]*conn
	count     int
	lastID    uint64
	heldBytes int
	sweptAt   time.Time
	sawRelay  bool
}

// An endPair is the same for both directions.
type endPair [2]netip.AddrPort

func pairOf(a, b netip.AddrPort) endPair {
	if a.Compare(b) < 0 {
		return endPair{a, b}
	}
	return endPair{b, a}
}

type conn struct {
	d       *decoder
	id      uint64
	lan     *surveyedLAN
	points  []capture.Point // where it has been seen
	routes  [2]Event        // by direction
	ttls    [2]uint8
	nextSeq [2]uint32 // follows the last byte of each direction, or is zero
	order   capture.Reassembler
	session session // nil once it is over, and for a program that has a port of the link by chance

	dial      *capture.Sighting // of the guest's SYN, if that came first
	afterDial uint32            // the sequence number that follows the SYN, if it is known
	accepted  bool
	lastSeen  time.Time
	closed    [2]bool
	ending    record.Cause // how the first end closed
}

// A session reads the protocol of one connection.
type session interface {
	// receive takes the next bytes of a direction.
	receive(route Event, direction int, data []byte)
	// gap says that bytes are missing here in one direction.
	gap(direction int)
	// closed says that the first end has closed or reset the connection.
	closed(route Event)
	// end says that no more will come, and how that came about.
	end(how record.Cause)
}

func (t *tcpTracker) segment(p *capture.Packet, toServer bool) {
	c := t.connOf(p, toServer)
	if c == nil {
		return
	}
	c.lastSeen = p.At
	if c.session == nil {
		return
	}
	s := capture.Segment{
		Origin: p.Origin, Direction: c.directionOf(p), Seq: p.TCP.Seq, Ack: p.TCP.Ack, HasAck: p.TCP.ACK,
		SYN: p.TCP.SYN, FIN: p.TCP.FIN, RST: p.TCP.RST, Data: p.Payload, Snapped: p.Snapped,
	}
	c.ttls[s.Direction] = cmp.Or(c.ttls[s.Direction], p.TTL)
	c.accepted = c.accepted || s.Direction == toGuest && !s.RST
	if c.dial == nil && s.HasAck && !c.order.IsStarted(1-s.Direction) {
		// The capture began in mid-session, so nothing is to be waited for.
		c.Gap(1 - s.Direction)
		s.HasAck = false
	}
	c.order.Add(&s)
}

func (c *conn) directionOf(p *capture.Packet) int {
	if p.From == c.routes[toHost].From {
		return toHost
	}
	return toGuest
}

// connOf finds or opens the connection of a packet. It may return nil.
func (t *tcpTracker) connOf(p *capture.Packet, toServer bool) *conn {
	pair, dials := pairOf(p.From, p.To), p.TCP.SYN && !p.TCP.ACK
	for _, c := range t.conns[pair] {
		if !dials && c.seenAt(p.Point) && c.isContinuedBy(p, nearAtOnePoint) {
			return c
		}
	}
	lan := t.d.lans.of(p.Point)
	if lan == nil {
		return nil
	}
	for _, c := range t.conns[pair] {
		if !c.includes(p, dials) {
			continue
		}
		if !c.seenAt(p.Point) {
			c.points = append(c.points, p.Point)
			if ttl := c.ttls[c.directionOf(p)]; ttl == 0 || ttl == p.TTL { // or a router lies between the two points
				t.d.lans.unite(c.lan, lan)
			}
		}
		return c
	}
	if !p.TCP.SYN && len(p.Payload)+p.Snapped == 0 {
		return nil
	}
	t.endEarlier(pair, p.Point, dials)
	if t.count == maxConns {
		t.d.skip(errTooManyConns)
		return nil
	}
	c := t.open(p, lan, toServer, dials)
	t.conns[pair] = append(t.conns[pair], c)
	t.count++
	return c
}

// endEarlier ends the connections whose ports a new one takes over. Unless that
// dials, it may be a stray packet, so the one that was seen last goes on beside it.
func (t *tcpTracker) endEarlier(pair endPair, at capture.Point, dials bool) {
	earlier := slices.DeleteFunc(slices.Clone(t.conns[pair]), func(c *conn) bool { return !c.seenAt(at) })
	slices.SortStableFunc(earlier, func(a, b *conn) int { return b.lastSeen.Compare(a.lastSeen) })
	for i, c := range earlier {
		if dials || i > 0 {
			t.endConn(c, guestReconnected)
		}
	}
}

func (c *conn) seenAt(at capture.Point) bool { return slices.Contains(c.points, at) }

// includes reports whether a packet with the connection's ends belongs to it,
// wherever it was seen: a copy, a repeat, or the other direction.
func (c *conn) includes(p *capture.Packet, dials bool) bool {
	if !dials {
		return p.At.Sub(c.lastSeen).Abs() <= capture.RetransmitTimeout && c.isContinuedBy(p, nearAtTwoPoints)
	}
	lateOrRepeated := c.ending.Code == "" && (c.dial == nil || c.seenAt(p.Point))
	return c.afterDial == p.TCP.Seq+1 && (lateOrRepeated || c.dial != nil && c.dial.IsCopiedBy(p))
}

// isContinuedBy reports whether the numbers of a packet are near those of the connection.
func (c *conn) isContinuedBy(p *capture.Packet, near int) bool {
	direction := c.directionOf(p)
	knowsSeq, knowsAck := c.order.IsStarted(direction), c.order.IsStarted(1-direction) && p.TCP.ACK
	return (knowsSeq || knowsAck || c.seenAt(p.Point)) &&
		(!knowsSeq || c.order.IsNear(direction, p.TCP.Seq, near)) &&
		(!knowsAck || c.order.IsNear(1-direction, p.TCP.Ack, near))
}

func (t *tcpTracker) open(p *capture.Packet, lan *surveyedLAN, toServer, dials bool) *conn {
	t.lastID++
	c := &conn{d: t.d, id: t.lastID, lan: lan, points: []capture.Point{p.Point}}
	c.order = capture.NewReassembler(c, &t.heldBytes)
	route := newEvent(p, TCP, lan)
	if !toServer && !dials {
		route.From, route.To = route.To, route.From
	}
	switch {
	case dials && !toServer: // a program dials out from what is by chance a port of the link
	case route.To.Port() == t.d.options.RelayPort:
		route.Transport, route.LAN, t.sawRelay = Relay, "", true
		c.session = &relaySession{d: t.d}
	default:
		c.session = newCabSession(t.d, lan, route)
	}
	c.routes[toHost], c.routes[toGuest] = route, route
	c.routes[toGuest].From, c.routes[toGuest].To = route.To, route.From
	if dials {
		c.dial, c.afterDial = new(p.Sighting()), p.TCP.Seq+1
		if c.session != nil {
			t.d.note(route, "connects")
		}
	} else if p.TCP.SYN { // the answer tells where the guest's bytes begin
		c.afterDial = p.TCP.Ack
		c.order.Start(1-c.directionOf(p), p.TCP.Ack)
	}
	return c
}

func (c *conn) Gap(direction int) {
	if c.session != nil {
		c.session.gap(direction)
	}
}

func (c *conn) Receive(s *capture.Segment) {
	if c.session == nil {
		return
	}
	route := c.routes[s.Direction]
	route.At, route.Packet, route.own = s.At, s.Number, s.Local
	if route.Transport == TCP {
		route.LAN = c.lan.current().name
	}
	if len(s.Data) > 0 {
		c.nextSeq[s.Direction] = s.Seq + uint32(len(s.Data))
		route.unacknowledged = !s.HasAck || int32(s.Ack-c.nextSeq[1-s.Direction]) < 0
		c.session.receive(route, s.Direction, s.Data)
	}
	switch {
	case s.RST && c.dial != nil && !c.accepted && s.Direction == toGuest:
		c.d.note(route, "refuses the connection")
		c.ending = hostRejectedConnection
		c.endSession()
	case s.RST:
		c.close(route, s.Direction, "resets")
	case s.FIN:
		c.close(route, s.Direction, "closes")
	}
}

func (c *conn) close(route Event, direction int, verb string) {
	if !c.closed[direction] {
		c.closed[direction] = true
		c.d.note(route, "%s the connection", verb)
	}
	if c.ending.Code == "" {
		c.ending = closeCause(direction)
		c.session.closed(route)
	}
}

// end reads what is still held, and ends the session. How is the reason if neither end closed it.
func (c *conn) end(how record.Cause) {
	c.order.Finish()
	if c.dial != nil && !c.accepted && (how == captureEnds || how == fallsSilent) {
		how = hostUnreachable
	}
	c.ending = cmp.Or(c.ending, how)
	c.endSession()
}

func (c *conn) endSession() {
	if c.session != nil {
		c.session.end(c.ending)
		c.session = nil
	}
}

// sweep gives up on missing segments and on ended or idle connections.
func (t *tcpTracker) sweep() {
	now := t.d.clock.now
	if now.Sub(t.sweptAt) < time.Second {
		return
	}
	t.sweptAt = now
	for _, c := range t.inOrder(func(c *conn) bool { return c.order.IsWaiting() }) {
		c.order.Expire(now.Add(-capture.RetransmitTimeout))
	}
	t.endConns(fallsSilent, func(c *conn) bool {
		idle := now.Sub(c.lastSeen)
		return idle > idleLimit || idle > capture.RetransmitTimeout && c.ending.Code != ""
	})
	t.d.endRelayStreams(func(s *relayStream) record.Cause {
		if now.Sub(s.lastSeen) > idleLimit {
			return fallsSilent
		}
		return record.Cause{}
	})
}

func (t *tcpTracker) finish() { t.endConns(captureEnds, func(*conn) bool { return true }) }

func (t *tcpTracker) endConns(how record.Cause, due func(*conn) bool) {
	for _, c := range t.inOrder(due) {
		t.endConn(c, how)
	}
}

func (t *tcpTracker) endConn(c *conn, how record.Cause) {
	c.end(how)
	pair := pairOf(c.routes[toHost].From, c.routes[toHost].To)
	t.conns[pair] = slices.DeleteFunc(t.conns[pair], func(other *conn) bool { return other == c })
	if len(t.conns[pair]) == 0 {
		delete(t.conns, pair)
	}
	t.count--
}

// inOrder returns the chosen connections in the order in which they began.
func (t *tcpTracker) inOrder(chosen func(*conn) bool) (conns []*conn) {
	for _, same := range t.conns {
		for _, c := range same {
			if chosen(c) {
				conns = append(conns, c)
			}
		}
	}
	slices.SortFunc(conns, func(a, b *conn) int { return cmp.Compare(a.id, b.id) })
	return conns
}
