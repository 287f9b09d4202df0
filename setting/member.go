package setting

import (
	"context"
	"net"
	"net/netip"
	"time"

	"github.com/partylinkd/partylinkd/internal/transport"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/drops"
)

const errOtherGroup drops.Reason = "child_group_mismatch"

// A Member is the host's side of one connected child. It answers on a goroutine
// of its own, so a slow child delays nobody else.
type Member struct {
	host    *Host
	conn    net.Conn
	session *transport.Session

	// Guarded by host.mu.
	state MemberSnapshot
}

// MemberSnapshot is a [Member] at one moment.
type MemberSnapshot struct {
	Addr        netip.Addr `json:"address"`
	ConnectedAt time.Time  `json:"connected_at"`
	// Requests counts those for the host's group. A connection is a child from
	// its first one on.
	Requests int `json:"requests"`
}

func newMember(host *Host, conn net.Conn) *Member {
	s := transport.StartSession(conn, transport.SessionConfig{Codec: host.config.Codec, Drops: host.config.Drops})
	return &Member{host: host, conn: conn, session: s, state: MemberSnapshot{Addr: s.Peer(), ConnectedAt: time.Now()}}
}

// Snapshot may be called from any goroutine.
func (m *Member) Snapshot() MemberSnapshot {
	m.host.mu.Lock()
	defer m.host.mu.Unlock()
	return m.state
}

// run answers requests, until the session ends.
func (m *Member) run(ctx context.Context) error {
	defer m.session.Wait()
	defer context.AfterFunc(ctx, m.session.Close)()
	for {
		received, err := m.session.Receive()
		if err != nil {
			m.host.remove(m, err)
			return nil
		}
		if request, ok := received.Message.(*wire.SettingRequest); ok {
			m.answer(request)
		}
	}
}

// answer replies even to another group, as a cabinet does, and then hangs up.
func (m *Member) answer(request *wire.SettingRequest) {
	group, settings := m.host.config.Group, m.host.settings.Load()
	if request.Group == group {
		m.host.countRequest(m)
	}
	m.session.Send(&wire.SettingResponse{
		Group: group,
		Data:  wire.SettingData{Valid: true, EventMode: settings.EventMode, EventTracks: settings.EventTracks},
	})
	if request.Group != group {
		m.host.config.Drops.Add(m.session.Peer(), errOtherGroup)
		m.session.CloseWrite()
	}
}

// evict ends the session with no time for goodbyes, so that a flood of
// connections cannot pile up lingering ones.
func (m *Member) evict() {
	m.host.remove(m, errTooManyConnections)
	m.session.Close()
	m.conn.Close()
}
