package opaque

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/partylinkd/partylinkd/internal/bridge/relay"
	"github.com/partylinkd/partylinkd/internal/statefile"
	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/internal/transport"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/diag"
	"github.com/partylinkd/partylinkd/wire/lan"
	"github.com/partylinkd/partylinkd/wire/survey"
)

// A LANConfig describes one attachment to a LAN.
type LANConfig struct {
	Name string
	// Networks has the bridge's own address first, then its spares.
	Networks []lan.Network
	// Borrow takes another address on the LAN.
	Borrow Borrower
	// Survey returns what has been heard there.
	Survey func() survey.Snapshot
	// StateDir, if set, is a folder in which a local recruit's first blocks are kept.
	StateDir string
}

// Ports are the Party ports of a LAN.
type Ports struct {
	config   LANConfig
	table    *HostTable
	conn     lan.PacketConn
	barrier  *transport.Barrier
	parties  *relay.Parties
	pace     *rate.Limiter
	borrowed map[netip.Addr]*borrowedAddr

	proofFile *statefile.File
	proof     proof // guarded by the table's lock, as is lease
	lease     statefile.Lease
}

// Open binds a LAN's ports. Recruits that arrive before [Ports.Serve] wait for it.
func (t *HostTable) Open(config LANConfig) (*Ports, error) {
	conn, err := config.Networks[0].ListenPacket(wire.PartyPort)
	if err != nil {
		return nil, err
	}
	p := &Ports{
		config: config, table: t, conn: conn, parties: relay.NewParties(config.Name, t.config.Log, t.config.Drops),
		barrier: transport.NewBarrier(conn),
		pace:    rate.NewLimiter(hearRate, hearRate), borrowed: make(map[netip.Addr]*borrowedAddr),
	}
	p.parties.Publish = t.config.PublishParty
	p.proofFile = statefile.ForLAN(config.StateDir, "recruit", config.Networks[0], func(err error) {
		diag.Wrap(VerificationNotStored, err, nil).Log(t.config.Log)
	})
	p.proof, p.lease = loadProof(p.proofFile, p.subnet())
	p.renewProof()
	if p.proof == (proof{}) {
		t.config.Log.Info().Msg("far recruits are shown once a cab here has recruited: another key would jam it")
	}
	for _, addr := range t.config.Borrow {
		if p.subnet().Contains(addr) && !p.owns(addr) {
			p.borrowed[addr] = newBorrowed(p, addr)
		}
	}
	return p, nil
}

// Name returns what the LAN is called.
func (p *Ports) Name() string { return p.config.Name }

// Parties returns the LAN's sessions.
func (p *Ports) Parties() []relay.LiveParty { return p.parties.Snapshot() }

// Close ends the LAN's sessions and releases its ports.
func (p *Ports) Close() {
	p.parties.Close()
	p.conn.Close()
	p.renewProof()
	p.proofFile.Flush()
}

func (p *Ports) subnet() netip.Prefix { return p.config.Networks[0].Prefix().Masked() }

func (p *Ports) owns(addr netip.Addr) bool {
	return slices.ContainsFunc(p.config.Networks, func(n lan.Network) bool { return n.Prefix().Addr() == addr })
}

// Serve makes the LAN a side until ctx ends, and then gives back what it borrowed.
func (p *Ports) Serve(ctx context.Context) error {
	// Sessions end first, while their addresses are still there to say so.
	group := task.NewGroup(ctx)
	defer group.Wait()
	defer p.parties.Close()
	for _, borrowed := range p.borrowed {
		group.Support(borrowed.run)
	}
	p.table.up(p)
	defer p.table.down(p)
	defer p.barrier.Close()
	handlePacket := func(packet *lan.Packet) {
		if err := p.hear(packet); err != nil {
			p.table.config.Drops.Add(packet.From.Addr(), err)
		}
	}
	renewals := time.Tick(statefile.RenewInterval)
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-renewals:
			p.renewProof()
		case packet := <-p.conn.Packets():
			handlePacket(packet)
		case request := <-p.barrier.Requests():
			p.barrier.Serve(request, handlePacket)
		}
	}
}

func (p *Ports) hear(packet *lan.Packet) error {
	source := packet.From.Addr()
	switch {
	case p.owns(source), time.Since(packet.At) >= hostLifetime:
		return nil
	case !p.subnet().Contains(source):
		return errOffSubnet
	}
	for sealed, err := range wire.Split(packet.Data) {
		if err != nil {
			return nil // the LAN's survey counts it
		}
		if err := p.table.hear(hostKey{p, source}, 0, packet.At, sealed); err != nil {
			return err
		}
	}
	return nil
}

// learn takes in the latest datagram of one of the LAN's own hosts.
func (p *Ports) learn(h *host) {
	p.expireProof()
	before := p.proof
	if p.proof.note(h); p.proof != before {
		p.storeProof()
	}
}

// hasOtherFraming reports whether a cab here is plain and h is not, or the reverse.
func (p *Ports) hasOtherFraming(h *host) bool {
	return slices.ContainsFunc(p.config.Survey().Cabs, func(cab survey.Cab) bool {
		return !cab.Ours && (cab.Framing == survey.Plain) != h.plain
	})
}

func (p *Ports) repeat(h *host, sealed []byte) {
	raiseKind := func(kind diag.Kind) { p.raiseDiagnostic(kind, h.addr, nil, diag.Fields{"from": h.origin.Name()}) }
	raiseConflict := func(conflict string) {
		p.raiseDiagnostic(CannotBorrow, h.addr, nil, diag.Fields{"from": h.origin.Name(), "conflict": conflict})
	}
	p.expireProof()
	_, onThisMachine := h.origin.(*Ports)
	switch borrowed := p.borrowed[h.addr]; {
	case p.hasOtherFraming(h):
		raiseKind(OtherFraming)
	case p.proof == proof{}:
		raiseKind(NeedsLocalRecruit)
	case !p.proof.covers(h):
		if h.presumedStart == h.start { // or it may be the FinishRecruit of a recruit that was missed
			raiseKind(OtherKeyOrVersions)
		}
	case !p.subnet().Contains(h.addr):
		raiseKind(NeedsRoute)
		p.broadcast(sealed)
	case onThisMachine:
		raiseConflict(conflictLocalHost)
	case p.owns(h.addr):
		raiseConflict(conflictBridgeAddress)
	case borrowed == nil:
		raiseKind(NeedsBorrow)
	default:
		borrowed.recruits.Publish(sealed)
	}
}

func (p *Ports) broadcast(sealed []byte) {
	var err error = errFlood
	if p.pace.Allow() {
		err = p.conn.Broadcast(sealed)
	}
	if err != nil {
		p.table.config.Drops.Add(netip.Addr{}, fmt.Errorf("%w: %w", errNotSent, err))
	}
}

func (p *Ports) reach(h *host, from side, guest relay.Peer) relay.Peer {
	t := p.table
	return p.parties.Connect(guest, func(session *relay.Session) relay.CabEnd {
		permit := func(ctx context.Context) (lan.Network, wire.JoinResultID) {
			if !p.barrier.CatchUp(ctx) {
				return nil, wire.JoinNoRecruit
			}
			t.mu.Lock()
			defer t.mu.Unlock()
			if !h.recruiting() || !wire.StillRecruiting(h.heard) {
				return nil, wire.JoinNoRecruit
			}
			return session.AdmitToHost(h.addr, from.Name(), relay.Target{Host: h.addr}, p.config.Networks)
		}
		return relay.NewOpaqueHost(guest, h.addr, h.plain, t.config.Drops, permit)
	})
}
