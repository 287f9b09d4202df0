package opaque

import (
	"context"
	"net"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/partylinkd/partylinkd/internal/bridge/relay"
	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/diag"
	"github.com/partylinkd/partylinkd/wire/lan"
)

// borrowedIdle is how long an address is kept after its last use.
const borrowedIdle = time.Minute

// A Borrower takes an address on a LAN if no other machine has it, calls use,
// and gives the address back. The context of use ends if the address is lost.
type Borrower func(ctx context.Context, addr netip.Addr, use func(context.Context, lan.Network) error) error

// A borrowedAddr holds a far host's address on a LAN, but only while that host
// recruits or has a guest from here. Its recruits are shown only then.
type borrowedAddr struct {
	ports    *Ports
	addr     netip.Addr
	recruits task.Feed[[]byte]
	sessions atomic.Int32
}

func newBorrowed(p *Ports, addr netip.Addr) *borrowedAddr {
	const waiting = 4 // while the address is being checked
	return &borrowedAddr{ports: p, addr: addr, recruits: make(task.Feed[[]byte], waiting)}
}

func (b *borrowedAddr) run(ctx context.Context) error {
	p := b.ports
	for {
		select {
		case <-ctx.Done():
			return nil
		case first := <-b.recruits:
			use := func(ctx context.Context, network lan.Network) error { return b.serve(ctx, network, first) }
			err := p.config.Borrow(ctx, b.addr, use)
			if err != nil && ctx.Err() == nil {
				p.raiseDiagnostic(CannotBorrow, b.addr, err, diag.Fields{})
			}
		}
	}
}

// serve shows the host's recruits and takes its guests, until the address lies idle.
func (b *borrowedAddr) serve(ctx context.Context, network lan.Network, first []byte) error {
	p, log := b.ports, b.ports.table.config.Log
	listener, err := network.Listen(wire.PartyPort)
	if err != nil {
		return err
	}
	log.Info().Stringer("address", b.addr).Msg("borrowed a far host's address")
	defer func() { log.Info().Stringer("address", b.addr).Msg("giving back a borrowed address") }()
	show := func(ctx context.Context) error {
		for p.broadcast(first); ; {
			select {
			case <-ctx.Done():
				return nil
			case sealed := <-b.recruits:
				p.broadcast(sealed)
			case <-time.After(borrowedIdle):
				if b.sessions.Load() == 0 {
					return nil
				}
			}
		}
	}
	accept := func(ctx context.Context) error { return p.parties.Accept(ctx, listener, b.acceptGuest) }
	return task.Beside(show, accept)(ctx)
}

// counted is a guest's session, which keeps the address borrowed.
type counted struct {
	relay.CabEnd
	sessions *atomic.Int32
}

func (c counted) Run(ctx context.Context) {
	c.sessions.Add(1)
	defer c.sessions.Add(-1)
	c.CabEnd.Run(ctx)
}

func (b *borrowedAddr) acceptGuest(session *relay.Session, conn net.Conn) relay.CabEnd {
	p, t, cab := b.ports, b.ports.table, lan.AddrPort(conn.RemoteAddr()).Addr()
	reachHost := func(guest relay.Peer) relay.Peer {
		t.mu.Lock()
		defer t.mu.Unlock()
		h := t.find(p, b.addr)
		if h != nil {
			_, session.Unlisted = h.origin.(*Ports)
		}
		if h == nil || !session.AdmitGuest(cab, h.origin.Name(), relay.Target{Host: h.addr}) {
			return relay.Refuse(guest, wire.JoinNoRecruit)
		}
		return h.origin.reach(h, p, guest)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	shown := t.find(p, b.addr)
	return counted{relay.NewOpaqueGuest(conn, shown != nil && shown.plain, t.config.Drops, reachHost), &b.sessions}
}
