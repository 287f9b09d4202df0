package relay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire"
)

// maxEarly is how many frames may come before RequestJoin. A cabinet sends one.
const maxEarly = 8

// A Guest is the end at which a local cab joins a far host.
type Guest struct {
	end
	conn net.Conn
	addr netip.Addr // the bridge's, which stands for the host
	find HostFinder

	early []wire.Frame
	stage stage
	// versions are the guest's, and hostVersions are zero until they are known.
	versions, hostVersions wire.Versions
	// distrustsRoster says that the guest's build is a known one, and the host a stranger.
	distrustsRoster bool

	measuredAt   time.Time // when the guest was asked for its round trip
	cabRoundTrip time.Duration
	ordered      bool // it has been given StartPlay
}

// A HostFinder finds the host that a guest means by join.
type HostFinder func(guest Peer, join *wire.RequestJoin) FarHost

// A FarHost is the way to a host, with its recruit as that came.
type FarHost struct {
	Peer
	Versions wire.Versions
	Recruit  wire.RecruitInfo
	// Stranger says that anyone could be the host, and claim any versions.
	Stranger bool
	// LinkPseudonym, if set, replaces the user ids that the guest sends to the host.
	LinkPseudonym func(wire.UserID) wire.UserID
}

// A stage is what the guest is waiting for, and so what a goodbye must say.
type stage uint8

const (
	connected stage = iota
	asked
	seated
	released // it has its result, or knows that there will be none
)

// NewGuest returns the end for a connection that was accepted at addr. It
// calls find once the cab has asked for a seat. If config has no versions, the
// cab is answered in its own.
func NewGuest(conn net.Conn, addr netip.Addr, config Config, find HostFinder) *Guest {
	g := &Guest{conn: conn, addr: addr, find: find}
	config.Codec.AnyVersion = config.Codec.AnyVersion || config.Codec.Versions == wire.Versions{}
	g.init(record.Guest, config, Discard{})
	return g
}

// Run implements [CabEnd].
func (g *Guest) Run(ctx context.Context) {
	g.attach(g.conn)
	g.after(JoinLimit, func() error { return errNoRequest })
	g.run(ctx, g)
}

func (g *Guest) fromCab(f wire.Frame, reading wire.Reading) error {
	join, isJoin := reading.Message.(*wire.RequestJoin)
	switch {
	case !sentByGuest(f.Command):
		return g.skip(f.Command)
	case g.stage == connected && isJoin:
		return g.ask(f, join, reading)
	case g.stage == connected && len(g.early) == maxEarly:
		return errNoRequest
	case g.stage == connected:
		g.early = append(g.early, f)
		return nil
	}
	switch m := reading.Message.(type) {
	case *wire.UpdateMechaInfo:
		g.toCab.Receiver.Seats, m.Mecha.Addr = m.Mecha.Seats, guestAlias
		g.maskUserIDs(m.Mecha)
	case *wire.ResponseMeasure:
		if g.timed() { // the host's end answers
			g.cabRoundTrip = min(time.Since(g.measuredAt), maxCabRoundTrip)
			g.awaitOrder()
			return nil
		}
		g.after(MeasureLimit, func() error { return errStalledStart })
	case *wire.ClientState:
		if m.State.HasLeft() {
			g.stage = released
		}
		if m.State == wire.StatePlay && g.timed() {
			g.noteEntered()
		}
	}
	if _, _, err := g.convert(f, reading); err != nil {
		return err
	}
	g.track(reading.Message)
	return g.forward(f)
}

// ask passes the request on. Until now nothing has left the LAN, so a port probe
// never reaches a host.
func (g *Guest) ask(f wire.Frame, join *wire.RequestJoin, reading wire.Reading) error {
	g.stage, g.versions = asked, f.Versions
	g.config.Codec.Versions = cmp.Or(g.config.Codec.Versions, f.Versions)
	if join.Mecha.Addr == g.addr {
		return errAddressClash
	}
	g.toLink = wire.Edit{Addr: either(g.addr, hostAlias, guestAlias), Addrs: []netip.Addr{join.Mecha.Addr, g.addr}}
	g.toCab.Addr, g.toCab.Receiver, g.toCab.To = either(guestAlias, join.Mecha.Addr, g.addr), join.Mecha, join.Layout
	g.after(JoinLimit, func() error { return errNoAnswer })
	host := g.find(g.inbox, join)
	recruit := host.Recruit
	g.far, g.hostVersions, g.config.Stranger = host.Peer, host.Versions, host.Stranger
	g.distrustsRoster = host.Stranger && !errors.Is(reading.Surprise, wire.ErrUnknownLayout)
	g.toCab.UserIDs, g.config.LinkPseudonym = recruit.Mecha.UserIDs(), host.LinkPseudonym
	g.sanitizeUserIDs()
	g.maskUserIDs(join.Mecha)
	recruit.Mecha.Addr, join.Mecha.Addr = hostAlias, guestAlias // as the host's messages will have them
	g.track(&wire.StartRecruit{RecruitInfo: recruit})
	g.track(join)
	if _, _, err := g.convert(f, reading); err != nil {
		return err
	}
	for _, f := range append(g.early, f) {
		if err := g.forward(f); err != nil {
			return err
		}
	}
	return nil
}

// convert deals with a surprising frame, in either direction, when the two cabs
// have different versions. What one build may send the other may not survive, so
// the frame must decode, and a roster is cut to a known layout.
func (g *Guest) convert(f wire.Frame, reading wire.Reading) (wire.Frame, wire.Message, error) {
	if reading.Surprise == nil || !f.Command.Known() || cmp.Or(g.hostVersions, g.versions) == g.versions {
		return f, reading.Message, nil
	}
	m, err := f.Decode(wire.LayoutUnknown)
	if err != nil {
		return f, nil, fmt.Errorf("%w: %w", errOtherBuild, err)
	}
	if roster, ok := m.(*wire.PartyMemberInfo); ok {
		roster.Layout = wire.LayoutNew
		f, err = wire.NewFrame(f.Versions, roster)
	}
	return f, m, err
}

func (g *Guest) fromFar(f wire.Frame, reading wire.Reading) error {
	if !sentByHost(f.Command) {
		return g.skip(f.Command)
	}
	g.hostVersions = cmp.Or(f.Versions, g.hostVersions) // a lobby's recruits have none
	f, m, err := g.convert(f, reading)
	if err != nil {
		return err
	}
	if m == nil && f.Command == wire.CmdPartyMemberInfo && g.distrustsRoster {
		// It goes on as it is, so read it as the cab will.
		if m, err = f.Decode(g.toCab.To); err != nil {
			return fmt.Errorf("%w: %w", errOtherBuild, err)
		}
	}
	if order, ok := m.(*wire.StartPlay); ok {
		return g.order(f, order)
	}
	g.track(m)
	interim := false
	switch m := m.(type) {
	case *wire.PartyMemberInfo:
		song := g.toCab.Receiver.Music
		if err := cmp.Or(g.checkChart(m.Members[0], song), g.checkChart(m.Members[1], song)); err != nil {
			return err
		}
	case *wire.JoinResult:
		if g.stage != asked {
			return g.skip(f.Command)
		}
		g.cancelAfter()
		if g.stage = released; m.Result == wire.JoinSuccess {
			g.stage = seated
		}
	case *wire.RequestMeasure:
		if g.measuredAt, g.ordered = time.Now(), false; g.timed() {
			g.awaitOrder()
		}
	case *wire.PartyPlayInfo:
		interim = m.CalcStatus == wire.CalcRunning // each holds all the scores so far
	case *wire.StartClientState:
		if m.State == wire.StateResult {
			g.stage = released
		}
	case *wire.Kick:
		g.stage = released
	}
	return g.deliver(f, interim)
}

func (g *Guest) goodbye() {
	switch g.stage {
	case asked:
		g.tell(&wire.JoinResult{Result: g.answer})
	case seated:
		g.tell(&wire.Kick{RecruitInfo: wire.BlankRecruitInfo(g.toCab.To)})
	}
}
