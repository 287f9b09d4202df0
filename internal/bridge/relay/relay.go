// Package relay carries one guest's party session from its LAN to its host's.
//
// A session has an end on each of the two LANs, [Guest] and [Host], which holds
// the TCP session with the cab there. Between them are any number of links. An
// end trusts nothing that comes from the other: it alone answers for what its
// cab is sent.
//
// Between the ends a frame has no versions, the two cabs go by fixed aliases,
// and PartyMemberInfo has the new layout if it came in a known one. So neither
// end needs to know the other's addresses or build.
package relay

import (
	"cmp"
	"net/netip"
	"sync"
	"time"

	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/drops"
)

const (
	// JoinLimit is how long a guest may take to ask for a seat, and how long it
	// waits for the answer. A cabinet itself would wait for ever.
	JoinLimit = 5 * time.Second
	// MeasureLimit is how late the start of a song may be at one cab. Past it the
	// two would no longer play together.
	MeasureLimit = 2 * time.Second
	// MaxBacklog is how many frames may arrive for an end at once. It holds
	// what a host sends during the longest outage of a link.
	MaxBacklog = 1024
	// MaxRate is how many frames a second a session carries each way, on average.
	// A party needs about five.
	MaxRate = 200

	dialLimit = 3 * time.Second
)

// Why a session ends, or a frame is left out of it.
const (
	ErrFlood        drops.Reason = "session_rate_limit"
	errNoRequest    drops.Reason = "join_request_timeout"
	errNoAnswer     drops.Reason = "join_response_timeout"
	errStalledStart drops.Reason = "link_stalled_at_start"
	errUnreachable  drops.Reason = "host_unreachable"
	errDirection    drops.Reason = "command_in_wrong_direction"
	errDifficulty   drops.Reason = "unknown_difficulty"
	errOtherSong    drops.Reason = "remote_song_changed"
	errAddressClash drops.Reason = "bridge_address_conflict"
	errOtherBuild   drops.Reason = "frame_not_convertible"
	errOtherFraming drops.Reason = "session_framing_mismatch"
)

var (
	guestAlias = netip.AddrFrom4([4]byte{192, 0, 2, 1})
	hostAlias  = netip.AddrFrom4([4]byte{192, 0, 2, 2})
)

// A Peer is the way to one end of a session. Its methods never block, and do
// nothing after Close. In opaque mode a frame's Body is the whole sealed frame.
type Peer interface {
	// Send passes a frame on. The peer may keep its body.
	Send(wire.Frame)
	// SendTimes takes effect no later than the next frame.
	SendTimes(StartTimes)
	// Close ends the session after the frames sent so far. A guest that is still
	// waiting for an answer is given this one. The cause is zero if the sender has
	// none, or if the frames show how the party ended.
	Close(answer wire.JoinResultID, cause record.Cause)
}

// A Target names what a guest wants to join: a recruit by what no bridge
// rewrites or, in opaque mode, a host by its address.
type Target struct {
	Ticks wire.Ticks
	Music int32
	Host  netip.Addr
}

// A Router finds the way to a target's host, or else calls [Refuse].
type Router func(target Target, guest Peer) (host Peer)

// Discard is the peer of a session that was refused.
type Discard struct{}

func (Discard) Send(wire.Frame)                       {}
func (Discard) SendTimes(StartTimes)                  {}
func (Discard) Close(wire.JoinResultID, record.Cause) {}

// Refuse is how a [Router] turns a guest away.
func Refuse(guest Peer, answer wire.JoinResultID) Peer {
	guest.Close(answer, RejectionCause(answer))
	return Discard{}
}

// An inbox is the [Peer] that leads to an end.
type inbox struct {
	wake task.Signal

	mu sync.Mutex
	batch
	lastFrameAt time.Time
}

type batch struct {
	frames          []wire.Frame
	times           StartTimes
	closed, flooded bool
	answer          wire.JoinResultID
	cause           record.Cause
}

func newInbox() *inbox { return &inbox{wake: task.NewSignal()} }

// Send implements [Peer].
func (m *inbox) Send(f wire.Frame) {
	m.post(func() {
		if len(m.frames) == MaxBacklog {
			m.batch = batch{closed: true, flooded: true}
			return
		}
		m.frames, m.lastFrameAt = append(m.frames, f), time.Now()
	})
}

// RemoteLastSeen implements [CabEnd].
func (m *inbox) RemoteLastSeen() time.Time {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.lastFrameAt
}

// SendTimes implements [Peer].
func (m *inbox) SendTimes(t StartTimes) {
	m.post(func() { m.times = StartTimes{cmp.Or(t.Planned, m.times.Planned), cmp.Or(t.Entered, m.times.Entered)} })
}

// Close implements [Peer].
func (m *inbox) Close(answer wire.JoinResultID, cause record.Cause) {
	m.post(func() { m.closed, m.answer, m.cause = true, answer, cause })
}

func (m *inbox) post(change func()) {
	m.mu.Lock()
	if !m.closed {
		change()
	}
	m.mu.Unlock()
	m.wake.Notify()
}

func (m *inbox) collect() batch {
	m.mu.Lock()
	defer m.mu.Unlock()
	collected := m.batch
	m.frames = nil
	return collected
}

// peek returns the first frame, if one waits and the session is still on.
func (m *inbox) peek() (wire.Frame, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed || len(m.frames) == 0 {
		return wire.Frame{}, false
	}
	return m.frames[0], true
}
