// Package monitor cuts what tapped networks carry into frames, and puts those to
// the checker. The test kit and `sim` share it.
package monitor

import (
	"errors"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/partylinkd/partylinkd/partylink/check"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan"
)

// maxFindings is how many different findings a monitor keeps. Beyond it, it
// still keeps each tapped host's first violation, and the first of any other host.
const maxFindings = 256

// maxLobbyDelay allows for a request to a lobby server and a poll of it, with a retry of each.
const maxLobbyDelay = 10 * time.Second

// A Monitor judges the frames of some machines. It takes those of its own machines
// as they are sent, so a slow or broken network is nobody's violation, and all
// others as they arrive. It is safe for concurrent use.
type Monitor struct {
	framing wire.Framing
	observe Observer

	mu        sync.Mutex
	own       map[netip.Addr]bool
	conns     map[ends]*conn
	recruits  check.Recruits
	findings  check.Set
	violators map[netip.Addr]bool // the zero address stands for all hosts that are not tapped
	scratch   []byte
}

// An Observer sees each frame, still sealed in the record's data and opened
// beside it, and each connect and close. The frame is zero if there is none or it
// does not open, and is valid only during the call.
type Observer func(lan.Record, wire.Frame)

// ends names a connection in either direction: the lower address comes first.
type ends [2]netip.AddrPort

type conn struct {
	partial [2][]byte // the start of each end's next frame
	host    netip.AddrPort
	session *check.Session // nil on a port that is not a cabinet's, and once ended
}

// New returns a monitor with no machines. Observe may be nil.
func New(framing wire.Framing, observe Observer) *Monitor {
	if observe == nil {
		observe = func(lan.Record, wire.Frame) {}
	}
	return &Monitor{
		framing: framing, observe: observe, scratch: make([]byte, wire.MaxFrameSize),
		own: make(map[netip.Addr]bool), conns: make(map[ends]*conn),
		violators: make(map[netip.Addr]bool),
	}
}

// Tap adds a machine, and returns the network for it to use.
func (m *Monitor) Tap(network lan.Network) lan.Network {
	m.addOwn(network)
	return lan.Tap(network, m.record)
}

// TapRelayed is [Monitor.Tap] for a network whose recruits come from a lobby server, and so arrive late.
func (m *Monitor) TapRelayed(network lan.Network) lan.Network {
	m.mu.Lock()
	m.recruits.MaxDelay = maxLobbyDelay
	m.mu.Unlock()
	return m.Tap(network)
}

// TapSent is [Monitor.Tap] at less cost, for a LAN on which every machine is tapped.
func (m *Monitor) TapSent(network lan.Network) lan.Network {
	m.addOwn(network)
	return lan.TapSent(network, m.record)
}

func (m *Monitor) addOwn(network lan.Network) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.own[network.Prefix().Addr()] = true
}

// Findings returns what several monitors have found, in order of time, and each
// kind once for a sender.
func Findings(monitors ...*Monitor) []check.Finding {
	var all []check.Finding
	for _, m := range monitors {
		m.mu.Lock()
		all = append(all, m.findings.List()...)
		m.mu.Unlock()
	}
	slices.SortStableFunc(all, func(a, b check.Finding) int { return a.At.Compare(b.At) })
	var distinct check.Set
	for _, f := range all {
		distinct.Add(f)
	}
	return distinct.List()
}

func (m *Monitor) report(f check.Finding) {
	var sender netip.Addr
	if m.own[f.From] {
		sender = f.From
	}
	if f.Kind == check.Violation && !m.violators[sender] {
		m.violators[sender] = true
	} else if m.findings.Len() >= maxFindings {
		return
	}
	m.findings.Add(f)
}

func (m *Monitor) record(r lan.Record) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !r.Sent && m.own[r.From.Addr()] {
		return
	}
	if r.Kind == lan.RecordDatagram {
		m.datagram(r)
		return
	}
	c, direction := m.connOf(r)
	if r.Kind == lan.RecordStream {
		c.partial[direction] = m.stream(r, c, c.partial[direction])
		return
	}
	if r.Kind == lan.RecordClose && c.session != nil {
		c.session.End(r.At)
		c.session = nil
	}
	m.observe(r, wire.Frame{})
}

func (m *Monitor) datagram(r lan.Record) {
	var judge func(check.Frame) (wire.Reading, error)
	if wire.IsGamePort(r.To.Port()) {
		judge = func(f check.Frame) (wire.Reading, error) {
			reading, err := check.Body(f, m.report)
			m.recruits.Add(f, reading.Message)
			return reading, err
		}
	}
	if r.Data = m.frames(r, judge); len(r.Data) > 0 {
		m.observe(r, wire.Frame{}) // a fragment, which a cabinet discards
	}
}

// connOf also returns which of the connection's ends sent r.
func (m *Monitor) connOf(r lan.Record) (c *conn, direction int) {
	key := ends{r.From, r.To}
	if r.From.Compare(r.To) > 0 {
		key, direction = ends{r.To, r.From}, 1
	}
	// The accepting end may be heard before the connect is recorded.
	if c = m.conns[key]; c != nil && (c.session != nil || r.Kind != lan.RecordConnect) {
		return c, direction
	}
	host, guest := r.To, r.From
	if r.Kind != lan.RecordConnect && !isSessionPort(host.Port()) {
		host, guest = guest, host
	}
	c = &conn{host: host}
	if isSessionPort(host.Port()) {
		c.session = check.NewSession(r.At, host.Addr(), guest.Addr(), m.report)
		c.session.Recruits = &m.recruits
	}
	m.conns[key] = c
	return c, direction
}

func isSessionPort(port uint16) bool { return port == wire.PartyPort || port == wire.SettingPort }

// stream takes the bytes that follow partial, and returns the new partial frame.
func (m *Monitor) stream(r lan.Record, c *conn, partial []byte) []byte {
	if len(partial) > 0 {
		r.Data = append(partial, r.Data...)
	}
	var judge func(check.Frame) (wire.Reading, error)
	if c.session != nil {
		if judge = c.session.FromGuest; r.From == c.host {
			judge = c.session.FromHost
		}
	}
	return slices.Clone(m.frames(r, judge))
}

// frames passes on the whole frames in r, and returns the rest. Judge may be nil.
func (m *Monitor) frames(r lan.Record, judge func(check.Frame) (wire.Reading, error)) (rest []byte) {
	for rest = r.Data; len(rest) > 0; {
		sealed, after, err := wire.Cut(rest)
		if errors.Is(err, wire.ErrTruncated) {
			return rest
		}
		f, broken := check.Frame{At: r.At, From: r.From.Addr()}, check.BadSize
		if err == nil {
			f.Frame, err = m.framing.Open(m.scratch, sealed)
			broken = check.WrongFraming
		} else {
			sealed, after = rest, nil
		}
		switch {
		case judge != nil && err != nil:
			m.report(f.Finding(broken, "%v", err))
		case judge != nil:
			judge(f)
		}
		r.Data, rest = sealed, after
		m.observe(r, f.Frame)
	}
	return nil
}
