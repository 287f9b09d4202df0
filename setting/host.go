package setting

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/internal/boot/announcer"
	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/internal/transport"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/claim"
	"github.com/partylinkd/partylinkd/wire/drops"
	"github.com/partylinkd/partylinkd/wire/lan"
)

const (
	// MaxConnections is how many connections a [Host] holds. Beyond that a new
	// one takes the place of the oldest that has not asked, or is refused.
	MaxConnections = 64
	// MaxPerAddress is how many of them may come from one address. Beyond that
	// a new one takes the place of another from there.
	MaxPerAddress = 4

	errTooManyConnections drops.Reason = "setting_connection_limit"
)

// HostConfig describes a [Host]. Network and Codec are required.
type HostConfig struct {
	Network  lan.Network
	Codec    wire.Codec
	Log      zerolog.Logger
	Group    wire.Group
	Settings Settings
	Policy   claim.Policy
	Drops    *drops.Counter // if set, counts bad input for the caller
}

// A Host announces itself as its group's setting host, by the rules of package
// claim: it listens first, and stops at once when another speaks. It goes on
// answering the children that have heard it, whatever becomes of the claim.
type Host struct {
	config    HostConfig
	childLog  zerolog.Logger // sampled, since peers decide how often it is used
	announcer *announcer.Announcer
	listener  net.Listener
	events    task.Feed[HostEvent]
	settings  atomic.Pointer[Settings]

	mu      sync.Mutex
	members []*Member // oldest first
}

// A HostEventKind says what happened to a [Host].
type HostEventKind string

// The kinds of [HostEvent].
const (
	ClaimChanged HostEventKind = "claim_changed"
	ChildJoined  HostEventKind = "child_joined"
	ChildLeft    HostEventKind = "child_left"
)

// A HostEvent is a change in a [Host].
type HostEvent struct {
	Kind  HostEventKind `json:"kind"`
	Claim claim.Status  `json:"claim,omitzero"` // with ClaimChanged
	Child netip.Addr    `json:"child,omitzero"` // with the others
}

// HostSnapshot is a [Host] at one moment.
type HostSnapshot struct {
	claim.Status
	Group    wire.Group `json:"group"`
	Settings Settings   `json:"settings"`
	// MemberCount is the number of cabs among Children, plus one for the host.
	// A child that has just rebooted may be there twice, and counts once.
	MemberCount int              `json:"member_count"`
	Children    []MemberSnapshot `json:"children"`
}

// NewHost opens the ports and begins to listen for a rival. Call [Host.Run] or
// [Host.Close] next.
func NewHost(config HostConfig) (*Host, error) {
	if config.Group == wire.GroupOff {
		return nil, ErrGroupOff
	}
	config.Drops = cmp.Or(config.Drops, drops.New(config.Log))
	h := &Host{
		config: config, childLog: config.Log.Sample(&zerolog.BurstSampler{Burst: 20, Period: 10 * time.Second}),
		events: make(task.Feed[HostEvent], eventBacklog),
	}
	err := h.Update(config.Settings)
	if err != nil {
		return nil, err
	}
	h.announcer, err = announcer.New(announcer.Config{
		Role: announcer.Role{
			Name: "setting host", Port: wire.SettingPort, Interval: AnnounceInterval,
			Announcement: &wire.SettingHostAddress{Addr: config.Network.Prefix().Addr(), Group: config.Group},
			Claims:       func(m wire.Message) (netip.Addr, bool) { return announcedHost(m, config.Group) },
		},
		Policy: config.Policy, Network: config.Network, Codec: config.Codec, Log: config.Log, Drops: h.config.Drops,
		Changed: func(status claim.Status) { h.events.Publish(HostEvent{Kind: ClaimChanged, Claim: status}) },
	})
	if err != nil {
		return nil, err
	}
	if h.listener, err = config.Network.Listen(wire.SettingPort); err != nil {
		h.announcer.Close()
		return nil, err
	}
	return h, nil
}

// Run serves until ctx ends, then closes every connection and the ports. It
// returns nil, a [*claim.RivalError] if another host was there first, or the
// failure of its listener.
func (h *Host) Run(ctx context.Context) error {
	defer close(h.events)
	defer h.Close()
	group, conns := task.NewGroup(ctx), make(chan net.Conn)
	group.Go(h.announcer.Run)
	group.Go(func(ctx context.Context) error { return transport.Accept(ctx, h.listener, conns, h.config.Drops) })
	for {
		select {
		case <-group.Context().Done():
			return group.Wait()
		case conn := <-conns:
			if member := h.admit(conn); member != nil {
				group.Go(member.run)
			}
		}
	}
}

// admit returns nil if there is no room. Past a limit, a connection that has not
// asked makes way first, and an address that floods loses its own.
func (h *Host) admit(conn net.Conn) *Member {
	from, all := lan.AddrPort(conn.RemoteAddr()).Addr(), h.Members()
	among := slices.DeleteFunc(slices.Clone(all), func(m *Member) bool { return m.session.Peer() != from })
	floods := len(among) >= MaxPerAddress
	if floods || len(all) >= MaxConnections {
		h.config.Drops.Add(from, errTooManyConnections)
		if !floods {
			among = all
		}
		idle := slices.IndexFunc(among, func(m *Member) bool { return m.Snapshot().Requests == 0 })
		if idle < 0 && !floods {
			conn.Close()
			return nil
		}
		among[max(idle, 0)].evict()
	}
	member := newMember(h, conn)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.members = append(h.members, member)
	return member
}

// countRequest counts a request of the host's own group.
func (h *Host) countRequest(m *Member) {
	h.mu.Lock()
	m.state.Requests++
	joined := m.state.Requests == 1 && slices.Contains(h.members, m)
	h.mu.Unlock()
	if joined {
		h.childLog.Info().Stringer("child", m.session.Peer()).Msg("a child took its settings")
		h.events.Publish(HostEvent{Kind: ChildJoined, Child: m.session.Peer()})
	}
}

func (h *Host) remove(m *Member, cause error) {
	h.mu.Lock()
	left := m.state.Requests > 0 && slices.Contains(h.members, m)
	h.members = slices.DeleteFunc(h.members, func(other *Member) bool { return other == m })
	h.mu.Unlock()
	if left {
		h.childLog.Info().Stringer("child", m.session.Peer()).Str("reason", cause.Error()).Msg("a child left")
		h.events.Publish(HostEvent{Kind: ChildLeft, Child: m.session.Peer()})
	}
}

// Update changes the settings. Children get them when they next ask.
func (h *Host) Update(settings Settings) error {
	settings.EventTracks = cmp.Or(settings.EventTracks, DefaultEventTracks)
	if settings.EventTracks < 1 || settings.EventTracks > wire.MaxEventTracks {
		return fmt.Errorf("a game in event mode has 1 to %d tracks, not %d", wire.MaxEventTracks, settings.EventTracks)
	}
	h.settings.Store(&settings)
	return nil
}

// Close releases the ports of a Host that will not be run.
func (h *Host) Close() error { return errors.Join(h.announcer.Close(), h.listener.Close()) }

// Events returns what happens. A reader that falls behind loses the oldest.
// The channel is closed when Run returns.
func (h *Host) Events() <-chan HostEvent { return h.events }

// Members returns the open connections, oldest first, whether or not they have
// asked for settings.
func (h *Host) Members() []*Member {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.members)
}

// Snapshot may be called from any goroutine.
func (h *Host) Snapshot() HostSnapshot {
	snapshot := HostSnapshot{Status: h.announcer.Status(), Group: h.config.Group, Settings: *h.settings.Load()}
	cabs := make(map[netip.Addr]bool)
	for _, member := range h.Members() {
		if child := member.Snapshot(); child.Requests > 0 {
			snapshot.Children, cabs[child.Addr] = append(snapshot.Children, child), true
		}
	}
	snapshot.MemberCount = len(cabs) + 1
	return snapshot
}
