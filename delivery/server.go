// Package delivery is DeliveryChecker, on UDP port 50103.
//
// Exactly one machine on a LAN is the delivery server. A cabinet that is set up
// as a client does not finish booting until it hears one, and a server that
// hears another fails its check. Versions play no part on this port.
package delivery

import (
	"cmp"
	"context"
	"net/netip"
	"time"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/internal/boot/announcer"
	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/claim"
	"github.com/partylinkd/partylinkd/wire/drops"
	"github.com/partylinkd/partylinkd/wire/lan"
)

const (
	// AnnounceInterval is the time between two announcements of a server.
	AnnounceInterval = 2 * time.Second

	activeAfter  = 4 // announcements
	eventBacklog = 16
)

// ServerConfig describes a [Server]. Network and Codec are required.
type ServerConfig struct {
	Network lan.Network
	Codec   wire.Codec
	Log     zerolog.Logger
	Policy  claim.Policy
	Drops   *drops.Counter // if set, counts bad input for the caller
}

// A Server announces itself as the delivery server, by the rules of package
// claim: it listens first, and stops at once when another speaks.
type Server struct {
	announcer *announcer.Announcer
	events    task.Feed[claim.Status]
}

// ServerSnapshot is a [Server] at one moment.
type ServerSnapshot struct {
	claim.Status
	// Active is set from the fourth announcement on, as on a cabinet.
	Active bool `json:"active"`
}

// NewServer opens the port and begins to listen for a rival. Call [Server.Run]
// or [Server.Close] next.
func NewServer(config ServerConfig) (*Server, error) {
	s := &Server{events: make(task.Feed[claim.Status], eventBacklog)}
	var err error
	s.announcer, err = announcer.New(announcer.Config{
		Role: announcer.Role{
			Name: "delivery server", Port: wire.DeliveryPort, Interval: AnnounceInterval,
			Announcement: &wire.AdvocateDelivery{Addr: config.Network.Prefix().Addr()},
			Claims:       announcedServer,
		},
		Policy: config.Policy, Network: config.Network, Codec: config.Codec, Log: config.Log,
		Drops: cmp.Or(config.Drops, drops.New(config.Log)), Changed: s.events.Publish,
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

func announcedServer(m wire.Message) (netip.Addr, bool) {
	if announcement, ok := m.(*wire.AdvocateDelivery); ok {
		return announcement.Addr, true
	}
	return netip.Addr{}, false
}

// Run serves until ctx ends, and releases the port. It returns nil, or a
// [*claim.RivalError] if another server was there first.
func (s *Server) Run(ctx context.Context) error {
	defer close(s.events)
	defer s.Close()
	return s.announcer.Run(ctx)
}

// Close releases the port of a Server that will not be run.
func (s *Server) Close() error { return s.announcer.Close() }

// Events returns each new state. A reader that falls behind loses the oldest.
// The channel is closed when Run returns.
func (s *Server) Events() <-chan claim.Status { return s.events }

// Snapshot may be called from any goroutine.
func (s *Server) Snapshot() ServerSnapshot {
	status := s.announcer.Status()
	return ServerSnapshot{status, status.State == claim.Serving && status.Announcements >= activeAfter}
}
