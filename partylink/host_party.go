package partylink

import (
	"iter"
	"slices"
	"time"

	"github.com/partylinkd/partylinkd/internal/transport"
	"github.com/partylinkd/partylinkd/wire"
)

// The slots of a party.
const (
	own = iota
	guest
)

// announceGap spaces out broadcasts, since a cabinet reads only one a frame.
const announceGap = 50 * time.Millisecond

// A party is a host's state from recruiting to the result.
type party struct {
	// The host's own client connects in memory, and learns why the party ended.
	loopback *loopback
	ended    chan struct{}
	cause    error // set before ended is closed

	// The rest is owned by the host's goroutine.
	recruit     wire.RecruitInfo
	manualStart bool
	ownMember   *Member
	members     [wire.MaxMembers]*Member

	ordered   wire.ClientStateID // Joined while recruiting
	orderedAt time.Time

	listed                  bool // a StartRecruit has gone out, and no FinishRecruit since
	announcedAt, announceAt time.Time
	ownAnswersDue           int       // see awaitOwnPlayers
	measuredAt              time.Time // when RequestMeasure went out
	mergedAt                time.Time
	scores                  wire.PartyPlayInfo // as last sent
}

func (h *Host) newParty(offer Offer) *party {
	p := &party{
		ended: make(chan struct{}), manualStart: offer.ManualStart, ordered: wire.StateJoined,
		ownMember: &Member{since: time.Now()},
		recruit: wire.RecruitInfo{
			Mecha: wire.MechaInfo{Addr: h.config.Network.Prefix().Addr()}, Layout: offer.Layout,
			Music: offer.Music, Group: offer.Group, EventMode: offer.EventMode, StartTicks: h.newTicks(),
		},
	}
	p.loopback = &loopback{
		member: p.ownMember, ended: p.ended, toHost: h.inbox, toClient: make(chan transport.Received, loopbackBacklog),
	}
	p.ownMember.session = &loopbackMember{loopback: p.loopback}
	h.pending = append(h.pending, p.ownMember)
	return p
}

// newTicks returns start ticks that tell a recruit from all earlier ones.
func (h *Host) newTicks() wire.Ticks {
	h.lastTicks = max(h.lastTicks+1, wire.TicksAt(time.Now()))
	return h.lastTicks
}

func (p *party) recruiting() bool { return p.ordered == wire.StateJoined }

func (p *party) joined() iter.Seq[*Member] {
	return func(yield func(*Member) bool) {
		for _, m := range p.members {
			if m != nil && !yield(m) {
				return
			}
		}
	}
}

func (p *party) send(message wire.Message) {
	for m := range p.joined() {
		m.session.Send(message)
	}
}

func (p *party) order(state wire.ClientStateID) {
	p.ordered, p.orderedAt = state, time.Now()
	p.send(&wire.StartClientState{State: state})
}

func (p *party) sendRoster() {
	roster := wire.PartyMemberInfo{Members: [...]wire.MechaInfo{wire.BlankMechaInfo(), wire.BlankMechaInfo()}}
	for slot, m := range p.members {
		if m != nil {
			roster.Members[slot] = m.mecha
		}
	}
	for m := range p.joined() {
		roster.Layout = m.layout
		m.session.Send(&roster)
	}
}

func (p *party) sendStates() {
	var states wire.PartyMemberState
	for slot, m := range p.members {
		if m != nil {
			states.States[slot] = m.state
		} else if !p.recruiting() {
			states.States[slot] = wire.StateDisconnected
		}
	}
	p.send(&states)
}

// announceSoon brings the recruit up to date, and has it broadcast.
func (p *party) announceSoon() {
	p.recruit.Mecha, p.recruit.JoinNumber = p.members[own].mecha, 1
	if p.members[guest] != nil {
		p.recruit.JoinNumber++
	}
	p.announceAt = p.announcedAt.Add(announceGap)
}

func (h *Host) receive(d memberEvent) {
	m, p, slot := d.from, h.party, -1
	if p != nil {
		slot = slices.Index(p.members[:], m)
	}
	if request, ok := d.message.(*wire.RequestJoin); ok && (slot >= 0 || slices.Contains(h.pending, m)) {
		h.requestJoin(m, request, d.unknownSeats)
		return
	}
	switch {
	case d.err == nil && slot >= 0:
		if err := h.handle(slot, d); err != nil {
			h.remove(slot, err)
		}
	case d.err == nil:
	case slot >= 0:
		h.remove(slot, d.err)
	case p != nil && m == p.ownMember:
		h.end(ErrCanceled, wire.KickByCancel)
	default:
		h.removePending(m)
	}
}

// handle acts on a joined member's message. An error costs the member its place.
func (h *Host) handle(slot int, d memberEvent) error {
	m, p := d.from, h.party
	switch message := d.message.(type) {
	case *wire.ClientState:
		if message.State.HasLeft() {
			return ErrGuestLeft
		}
		if err := m.report(message.State, p.ordered); err != nil {
			return err
		}
		if m.state == wire.StateFinishPlay {
			h.merge.Finish(slot)
		}
		p.sendStates()
	case *wire.UpdateMechaInfo:
		m.mecha.Seats = message.Mecha.Seats
		p.sendRoster()
		if slot == own && p.recruiting() {
			p.announceSoon()
		} else if slot == guest && p.ordered == wire.StateToReady {
			p.awaitOwnPlayers()
		}
	case *wire.ResponseMeasure:
		if slot == own && p.ownAnswersDue > 0 {
			p.ownAnswersDue--
		} else if !p.measuredAt.IsZero() && !m.measured {
			m.measured, m.roundTrip = true, max(d.at.Sub(p.measuredAt), 0)
		}
	case *wire.ClientPlayInfo:
		if p.ordered != wire.StateSync || m.state == wire.StateFinishPlay {
			break
		}
		if m.since = d.at; !h.merge.Add(slot, *message) {
			return ErrTooManyReports
		}
	}
	return nil
}

// awaitOwnPlayers holds AllBeginPlay back until the host's own players have seen
// the latest roster. They may follow the guest's difficulty, and its first choice
// may be one that the song lacks. A client answers in order, so its answer to
// RequestMeasure comes after any change of seats.
func (p *party) awaitOwnPlayers() {
	p.members[own].session.Send(&wire.RequestMeasure{})
	p.ownAnswersDue++
}

// remove takes a member out. Recruiting goes on without a guest, and so does a
// party whose scores are settled. Anything in between cannot, and no party goes
// on without the host's own players.
func (h *Host) remove(slot int, cause error) {
	p := h.party
	m := p.members[slot]
	p.members[slot] = nil
	m.session.Close()
	switch {
	case slot == own:
		h.end(ErrCanceled, wire.KickByCancel)
	case p.ordered >= wire.StateNews:
		p.sendStates()
	case p.recruiting():
		p.sendRoster()
		p.sendStates()
		p.announceSoon()
	default:
		h.end(&LostError{Cab: m.mecha.Addr, State: m.state, Err: cause}, wire.KickByDisconnect)
	}
}

// end closes the party, if there is one. Before its result that kicks the members.
func (h *Host) end(cause error, by wire.KickBy) {
	p := h.party
	if p == nil {
		return
	}
	for m := range p.joined() {
		if p.ordered != wire.StateResult {
			m.session.Send(&wire.Kick{RecruitInfo: wire.BlankRecruitInfo(m.layout), By: by})
		}
		m.session.Close()
	}
	h.withdraw()
	h.party, p.cause = nil, cause
	close(p.ended)
	p.ownMember.session.Close()
	h.removePending(p.ownMember)
}

func (h *Host) withdraw() {
	if p := h.party; p.listed {
		h.socket.Broadcast(&wire.FinishRecruit{RecruitInfo: p.recruit})
		h.config.OnRecruit(Recruit{RecruitInfo: p.recruit}, false)
		p.listed, p.recruit.StartTicks = false, h.newTicks() // if it comes back, it is a new recruit
	}
}
