package partylink

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/internal/transport"
	"github.com/partylinkd/partylinkd/wire"
)

// An Offer is the party that a [Host] recruits for.
type Offer struct {
	Music     int32
	Group     wire.Group
	EventMode bool
	// Layout is that of the broadcasts. Each guest is answered in its own.
	Layout wire.Layout
	// ManualStart waits for [Host.Start]. Otherwise the song starts when both
	// cabs are in FinishSetting.
	ManualStart bool
}

// A Host leads one party after another, and between them answers NoRecruit.
//
// Unlike a cabinet, it ignores connections that never joined, notices a closed
// one at once, and ends a party in which somebody is stuck.
type Host struct {
	config   Config
	listener net.Listener
	socket   *transport.Socket // only sends: recruits are a Lobby's business

	calls   chan func()
	inbox   chan memberEvent
	started atomic.Bool
	stopped chan struct{}
	stop    sync.Once
	workers sync.WaitGroup

	// Owned by Run.
	pending   []*Member // connected and not joined, oldest first
	party     *party    // nil between parties
	merge     Merge
	lastTicks wire.Ticks
	hidden    bool
}

// NewHost starts listening. Call [Host.Run] or [Host.Close] next.
func NewHost(config Config) (*Host, error) {
	config = config.withDefaults()
	socket, err := transport.OpenSocket(config.Network, wire.PartyPort, config.Codec, config.Drops)
	if err != nil {
		return nil, err
	}
	listener, err := config.Network.Listen(wire.PartyPort)
	if err != nil {
		socket.Close()
		return nil, err
	}
	return &Host{
		config: config, listener: listener, socket: socket,
		calls: make(chan func()), inbox: make(chan memberEvent, 8), stopped: make(chan struct{}),
	}, nil
}

// Run serves until ctx ends, and returns nil, or until its listener fails. Either
// way it kicks the members, withdraws the recruit and releases the ports.
func (h *Host) Run(ctx context.Context) error {
	h.started.Store(true)
	defer h.shutdown()
	conns, accepted, timer := make(chan net.Conn), make(chan error, 1), task.NewTimer()
	defer timer.Stop()
	h.workers.Go(func() { accepted <- transport.Accept(ctx, h.listener, conns, h.config.Drops) })
	for {
		select {
		case err := <-accepted: // also when ctx ends
			return err
		case conn := <-conns:
			h.accept(conn)
		case d := <-h.inbox:
			h.receive(d)
			d.from.session.Recycle(d.message)
		case call := <-h.calls:
			call()
		case <-timer.C():
		}
		now := time.Now()
		timer.Set(task.Earliest(h.expirePending(now), h.advance(now)))
	}
}

func (h *Host) shutdown() {
	h.end(ErrStopped, wire.KickByCancel)
	for _, m := range h.pending {
		m.session.Close()
	}
	h.Close()
	done := make(chan struct{})
	go func() {
		h.workers.Wait()
		close(done)
	}()
	for {
		select {
		case <-h.inbox: // members deliver until their sessions have ended
		case <-done:
			return
		}
	}
}

// Close releases the ports of a Host that will not be run. Its other methods
// then return [ErrStopped].
func (h *Host) Close() (err error) {
	h.stop.Do(func() {
		close(h.stopped)
		err = errors.Join(h.listener.Close(), h.socket.Close())
	})
	return err
}

// do runs f on the host's goroutine.
func (h *Host) do(f func() error) error {
	result := make(chan error, 1)
	select {
	case h.calls <- func() { result <- f() }:
		return <-result
	case <-h.stopped:
		return ErrStopped
	}
}

// Open opens a party, and returns the recruit for the host's own [Client].
// Broadcasts begin when that client has joined, and the party ends when it leaves.
// Like Start, Cancel and SetHidden, it waits for [Host.Run] to begin.
func (h *Host) Open(offer Offer) (recruit Recruit, err error) {
	err = h.do(func() error {
		if h.party != nil && h.party.ordered != wire.StateResult {
			return ErrBusy
		}
		h.end(ErrCanceled, wire.KickByCancel)
		h.party = h.newParty(offer)
		recruit = Recruit{RecruitInfo: h.party.recruit, own: h.party}
		return nil
	})
	return recruit, err
}

// Start ends recruiting and starts the song, whether the guest is done with its
// settings or not. With no guest it ends the party with [ErrNoGuest].
func (h *Host) Start() error {
	return h.do(func() error {
		switch p := h.party; {
		case p == nil || !p.recruiting():
		case p.members[guest] == nil:
			h.end(ErrNoGuest, wire.KickByStart)
		default:
			h.start()
		}
		return nil
	})
}

// Cancel ends the party, if there is one, with [ErrCanceled].
func (h *Host) Cancel() error {
	return h.do(func() error {
		h.end(ErrCanceled, wire.KickByCancel)
		return nil
	})
}

// SetHidden withdraws the recruit, or brings it back, for this party and later
// ones. A player sees only the first recruit, so one that stays up hides the
// others. A party that has a guest is announced either way.
func (h *Host) SetHidden(hidden bool) error {
	return h.do(func() error {
		if p := h.party; h.hidden && !hidden && p != nil && p.members[own] != nil {
			p.announceSoon()
		}
		h.hidden = hidden
		return nil
	})
}

// Members returns the cabs that have joined, the host's own first.
func (h *Host) Members() (members []MemberSnapshot) {
	if !h.started.Load() {
		return nil
	}
	h.do(func() error {
		if h.party != nil {
			for m := range h.party.joined() {
				members = append(members, MemberSnapshot{m.mecha, m.session.Peer(), m.state, m.roundTrip})
			}
		}
		return nil
	})
	return members
}

func (h *Host) connect(conn net.Conn) *Member {
	session := transport.StartSession(conn, transport.SessionConfig{Codec: h.config.Codec, Drops: h.config.Drops})
	m := &Member{session: session, since: time.Now()}
	h.workers.Go(func() { m.run(session, h.inbox) })
	return m
}
