package relay

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan"
)

// A DialPermit reserves an address from which to dial the host. It is called just
// before the dial, and returns nil and an answer if there must be none.
type DialPermit func(context.Context) (lan.Network, wire.JoinResultID)

// A Host is the end at which a far guest joins a local cab. It is the [Peer]
// towards that cab.
type Host struct {
	end
	addr    netip.Addr // where the host really is
	recruit wire.RecruitInfo
	permit  DialPermit
	ctx     context.Context // of Run, for the dial

	early     []wire.Frame
	guest     wire.MechaInfo
	state     wire.ClientStateID // the guest's, as the host was last told
	measuring bool
	newBuild  bool // its roster has an unknown layout
	lockstep  lockstep
}

// NewHost returns the end between a guest and the cab at addr, which sent the
// recruit. It connects only once the guest has asked for a seat that it can get:
// a connection that dies without having joined can end another's party.
func NewHost(guest Peer, addr netip.Addr, recruit wire.RecruitInfo, config Config, permit DialPermit) *Host {
	h := &Host{addr: addr, recruit: recruit, permit: permit}
	h.init(record.Host, config, guest)
	return h
}

// Run implements [CabEnd].
func (h *Host) Run(ctx context.Context) {
	h.ctx = ctx
	h.after(JoinLimit, func() error { return errNoRequest })
	h.run(ctx, h)
}

func dialHost(ctx context.Context, network lan.Network, host netip.Addr) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialLimit)
	defer cancel()
	conn, err := network.Dial(ctx, netip.AddrPortFrom(host, wire.PartyPort))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errUnreachable, err)
	}
	return conn, nil
}

// resetOnClose makes conn end in a reset, which a cabinet notices sooner than a close.
func resetOnClose(conn net.Conn) net.Conn {
	if tcp, ok := conn.(interface{ SetLinger(int) error }); ok && tcp.SetLinger(0) == nil {
		return noFIN{conn}
	}
	return conn
}

// noFIN never shuts its sending side. After a FIN, reads on Linux do not show a reset.
type noFIN struct{ net.Conn }

func (noFIN) CloseWrite() error { return nil }

// awaitReport sends a filler whenever the guest's next report is overdue.
func (h *Host) awaitReport() {
	due := h.lockstep.due()
	if due.IsZero() {
		return
	}
	h.after(time.Until(due), func() error {
		defer h.awaitReport()
		if !task.Expired(h.lockstep.due(), time.Now()) {
			return nil
		}
		for h.state == wire.StateReady || h.state == wire.StateSync { // a guest reports only in Play
			h.state++
			h.tell(&wire.ClientState{State: h.state})
		}
		return h.deliverReport(h.lockstep.fill())
	})
}

func (h *Host) fromFar(f wire.Frame, reading wire.Reading) error {
	join, isJoin := reading.Message.(*wire.RequestJoin)
	switch {
	case sender(reading.Message) == hostAlias:
		return errAddressClash
	case !sentByGuest(f.Command), isJoin && h.cab != nil:
		return h.skip(f.Command)
	case isJoin:
		return h.connect(f, join)
	case h.cab == nil && len(h.early) == maxEarly:
		return errNoRequest
	case h.cab == nil:
		h.early = append(h.early, f)
		return nil
	}
	h.track(reading.Message)
	if f.Command == wire.CmdClientPlayInfo && reading.Surprise != nil {
		// Reports that we cannot make ourselves go as they come.
		if err := h.deliverReport(h.lockstep.finish()); err != nil {
			return err
		}
	}
	switch m := reading.Message.(type) {
	case *wire.UpdateMechaInfo:
		if err := h.checkChart(m.Mecha, h.recruit.Music); err != nil {
			return err
		}
		h.setGuest(m.Mecha)
	case *wire.ResponseMeasure:
		if !h.measuring {
			return h.skip(f.Command) // a surplus one can hang a host
		}
		h.measuring = false
		h.cancelAfter()
	case *wire.ClientPlayInfo:
		report := h.lockstep.report(time.Now(), m)
		if h.awaitReport(); report != m {
			return h.deliverReport(report)
		}
	case *wire.ClientState:
		starting := m.State == wire.StateSync || m.State == wire.StatePlay
		if starting && h.state == wire.StatePlay {
			return nil // a filler has said so
		}
		if h.state = m.State; !starting {
			if err := h.deliverReport(h.lockstep.finish()); err != nil {
				return err
			}
		}
	}
	return h.deliver(f, false)
}

// sender returns the address that a guest's message gives for the guest.
func sender(m wire.Message) netip.Addr {
	switch m := m.(type) {
	case *wire.RequestJoin:
		return m.Mecha.Addr
	case *wire.UpdateMechaInfo:
		return m.Mecha.Addr
	case *wire.ClientPlayInfo:
		return m.Addr
	case *wire.FinishNews:
		return m.Addr
	}
	return netip.Addr{}
}

// setGuest records the guest's latest description.
func (h *Host) setGuest(guest wire.MechaInfo) {
	h.guest = guest
	h.maskUserIDs(guest)
}

func (h *Host) deliverReport(report *wire.ClientPlayInfo) error {
	if report == nil {
		return nil
	}
	f, err := wire.NewFrame(wire.Versions{}, report)
	if err != nil {
		return err
	}
	return h.deliver(f, false)
}

func (h *Host) connect(f wire.Frame, join *wire.RequestJoin) error {
	h.track(&wire.StartRecruit{RecruitInfo: h.recruit})
	h.track(join)
	var network lan.Network
	answer := refusal(h.recruit, join)
	if answer == wire.JoinNone {
		if err := h.checkChart(join.Mecha, h.recruit.Music); err != nil {
			return err
		}
		network, answer = h.permit(h.ctx)
	}
	if network == nil {
		h.answer = answer
		return RejectionCause(answer)
	}
	own := network.Prefix().Addr()
	if own == h.recruit.Mecha.Addr {
		return errAddressClash
	}
	conn, err := dialHost(h.ctx, network, h.addr)
	if err != nil {
		return err
	}
	h.attach(resetOnClose(conn)) // so that a host that is about to start drops this member in time
	h.cancelAfter()
	h.toCab.Addr, h.toCab.To = either(hostAlias, h.recruit.Mecha.Addr, own), h.recruit.Layout
	h.toLink = wire.Edit{
		Addr: either(own, guestAlias, hostAlias), Addrs: []netip.Addr{own, h.recruit.Mecha.Addr},
		From: h.recruit.Layout, To: wire.LayoutNew,
	}
	h.sanitizeUserIDs()
	h.setGuest(join.Mecha)
	for _, early := range h.early {
		// Of the known commands only a state belongs before the request.
		if early.Command == wire.CmdClientState || !early.Command.Known() {
			if err := h.deliver(early, false); err != nil {
				return err
			}
		}
	}
	return h.deliver(f, false)
}

// refusal returns the answer that the host is bound to give, if there is one.
func refusal(recruit wire.RecruitInfo, join *wire.RequestJoin) wire.JoinResultID {
	switch {
	case join.Mecha.Music != recruit.Music, !join.Mecha.Addr.IsValid():
		return wire.JoinNoRecruit // the guest means one that was shown at this address before
	case join.Group != recruit.Group:
		return wire.JoinDifferentGroup
	case join.EventMode != recruit.EventMode:
		return wire.JoinDifferentEventMode
	}
	return wire.JoinNone
}

func (h *Host) fromCab(f wire.Frame, reading wire.Reading) error {
	if !sentByHost(f.Command) {
		return h.skip(f.Command)
	}
	h.track(reading.Message)
	h.newBuild = h.newBuild || f.Command == wire.CmdPartyMemberInfo && reading.Message == nil
	switch m := reading.Message.(type) {
	case *wire.JoinResult:
		// Leave now: were this session to die during the song, the host would kick
		// the guest that it did take.
		if m.Result != wire.JoinSuccess {
			return cmp.Or[error](h.forward(f), RejectionCause(m.Result))
		}
	case *wire.RequestMeasure:
		h.timeMeasure(time.Now())
	case *wire.StartPlay:
		h.lockstep = startLockstep(time.Now(), m.RoundTrips, h.guest)
		h.lockstep.needsSample = h.newBuild
		h.timeOrder(time.Now(), m.RoundTrips)
		h.awaitReport()
	case *wire.PartyMemberState:
		if m.States[0] == wire.StatePlay && h.config.AcrossLink { // a host lists itself first
			h.noteEntered()
		}
	case *wire.Kick:
		h.lockstep.finish()
	}
	return h.forward(f)
}

func (h *Host) goodbye() {
	if !h.state.HasLeft() {
		h.tell(&wire.ClientState{State: wire.StateWait})
	}
}
