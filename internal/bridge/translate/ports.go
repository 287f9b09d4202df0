package translate

import (
	"context"
	"net"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/partylinkd/partylinkd/internal/bridge/relay"
	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/internal/transport"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/diag"
	"github.com/partylinkd/partylinkd/wire/lan"
)

// Ports are the Party ports of a [LAN], on all the bridge's addresses there.
type Ports struct {
	lan       *LAN
	opened    time.Time
	networks  []lan.Network
	addresses []*address
	slots     []*slot // of all addresses
	parties   *relay.Parties
	barrier   *transport.Barrier // on the first address

	// Guarded by the table's lock.
	pace      *rate.Limiter
	rivals    map[*recruit]rival
	leftovers []leftover
}

// Open binds the ports. Recruits that arrive before [Ports.Serve] wait for it.
// If stateDir is set, it gets a file for each address, by which a later run
// withdraws what this one could not.
func (l *LAN) Open(networks []lan.Network, stateDir string) (*Ports, error) {
	p := &Ports{
		lan: l, opened: time.Now(), networks: networks,
		parties: relay.NewParties(l.name, l.table.config.Log, l.table.config.Drops),
		pace:    rate.NewLimiter(showRate, showRate), rivals: make(map[*recruit]rival),
	}
	p.parties.OnParty, p.parties.Titles = l.table.config.OnParty, l.table.config.Titles
	p.parties.Publish = l.table.config.PublishParty
	for _, network := range networks {
		a, err := openAddress(network)
		if err != nil {
			p.Close()
			return nil, err
		}
		p.addresses, p.slots = append(p.addresses, a), append(p.slots, a.slots[:]...)
		for _, s := range a.slots {
			var left *recruit
			s.shownFile, left = openShownFile(stateDir, shownFileKinds[s.mode], network, l.table.config.Log)
			if left != nil {
				p.leftovers = append(p.leftovers, leftover{s, left})
			}
		}
	}
	p.barrier = transport.NewBarrier(p.addresses[0].conn)
	return p, nil
}

// Close ends the LAN's sessions and releases its ports.
func (p *Ports) Close() {
	p.parties.Close()
	for _, a := range p.addresses {
		a.conn.Close()
		a.listener.Close()
	}
	for _, s := range p.slots {
		s.shownFile.file.Flush()
	}
}

// Parties returns the LAN's sessions.
func (p *Ports) Parties() []relay.LiveParty { return p.parties.Snapshot() }

// Serve makes the LAN a side until ctx ends or a listener fails, and then withdraws what it shows.
func (p *Ports) Serve(ctx context.Context) error {
	l, t := p.lan, p.lan.table
	t.mu.Lock()
	l.ports = p
	t.up(l)
	l.refresh() // for the leftovers
	t.mu.Unlock()

	group := task.NewGroup(ctx)
	for _, a := range p.addresses {
		accept := func(r *relay.Session, conn net.Conn) relay.CabEnd { return p.acceptGuest(a, r, conn) }
		group.Go(func(ctx context.Context) error { return p.parties.Accept(ctx, a.listener, accept) })
	}
	p.read(group.Context())
	err := group.Wait()

	t.mu.Lock()
	defer t.mu.Unlock()
	t.down(l)
	for _, s := range p.slots {
		l.clear(s)
	}
	l.ports = nil
	return err
}

// read listens on the first address, since they all hear the same broadcasts.
func (p *Ports) read(ctx context.Context) {
	defer p.barrier.Close()
	for {
		select {
		case <-ctx.Done():
			return
		case packet := <-p.addresses[0].conn.Packets():
			p.hear(packet)
		case request := <-p.barrier.Requests():
			p.barrier.Serve(request, p.hear)
		}
	}
}

// hear takes in a datagram. The LAN's survey counts the frames that are bad.
func (p *Ports) hear(packet *lan.Packet) {
	source, l := packet.From.Addr(), p.lan
	if time.Since(packet.At) >= Lifetime ||
		slices.ContainsFunc(p.addresses, func(a *address) bool { return a.addr == source }) {
		return
	}
	for sealed, err := range wire.Split(packet.Data) {
		var f wire.Frame
		if err == nil {
			f, err = l.framing.Open(nil, sealed)
		}
		if err != nil {
			return
		}
		r, err := readRecruit(f)
		if err != nil {
			continue
		}
		r.origin, r.source, r.heard = l, source, packet.At
		if err := p.take(r); err != nil {
			l.table.config.Drops.Add(source, err)
		}
	}
}

func (p *Ports) take(r *recruit) error {
	l, t := p.lan, p.lan.table
	if !p.networks[0].Prefix().Contains(r.source) {
		return errOffSubnet
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if l.isLobby() && !slices.ContainsFunc(t.lans, func(other *LAN) bool { return other.knows(r) }) {
		t.raiseDiagnostic(&diag.Diagnostic{
			Kind: UnknownSong, Subject: l.name, Minor: true, Fields: diag.Fields{"from": l.name},
		})
		return nil
	}
	if r.isLocal() {
		r.audience = t.config.PlayWith
	}
	err := t.hear(r)
	switch known := t.recruits[r.id]; {
	case known == nil || l.isLobby():
	case known.origin == l && known.source == r.source:
		l.learn(known)
	default:
		l.noteRival(known, r)
	}
	return err
}
