package delivery

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/internal/transport"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/drops"
	"github.com/partylinkd/partylinkd/wire/lan"
)

const (
	// MaxServers is how many servers a [Client] keeps track of at a time.
	MaxServers = 16
	// LostAfter is how long a server may be silent before a [Client] forgets it.
	LostAfter = 3*AnnounceInterval + time.Second

	errTooManyServers drops.Reason = "delivery_server_limit"
)

// ClientConfig describes a [Client]. Network and Codec are required.
type ClientConfig struct {
	Network lan.Network
	Codec   wire.Codec
	Log     zerolog.Logger
	Drops   *drops.Counter // if set, counts bad input for the caller
}

// A Client listens for delivery servers. It never transmits.
type Client struct {
	config ClientConfig
	socket *transport.Socket
	events task.Feed[ClientEvent]

	mu    sync.Mutex
	state ClientSnapshot
}

// A Sighting is a server's latest announcement.
type Sighting struct {
	Source netip.Addr `json:"source"`
	// Announced differs from Source for some games on PCs.
	Announced netip.Addr `json:"announced"`
	HeardAt   time.Time  `json:"heard_at"`
}

// An EventKind says what happened to a server.
type EventKind string

// The kinds of [ClientEvent].
const (
	ServerFound EventKind = "server_found"
	ServerLost  EventKind = "server_lost"
)

// A ClientEvent tells of a server that appeared or fell silent.
type ClientEvent struct {
	Kind   EventKind `json:"kind"`
	Server Sighting  `json:"server"`
}

// ClientSnapshot is a [Client] at one moment.
type ClientSnapshot struct {
	// Ready is set for good by the first server heard: a cabinet would now boot.
	Ready bool `json:"ready"`
	// Servers are in order of source. More than one is a duplicate.
	Servers []Sighting `json:"servers"`
}

// NewClient opens the port. Call [Client.Run] or [Client.Close] next.
func NewClient(config ClientConfig) (*Client, error) {
	config.Drops = cmp.Or(config.Drops, drops.New(config.Log))
	socket, err := transport.OpenSocket(config.Network, wire.DeliveryPort, config.Codec, config.Drops)
	if err != nil {
		return nil, err
	}
	return &Client{config: config, socket: socket, events: make(task.Feed[ClientEvent], eventBacklog)}, nil
}

// Run listens until ctx ends, releases the port and returns nil.
func (c *Client) Run(ctx context.Context) error {
	defer close(c.events)
	defer c.Close()
	expiry := time.NewTimer(LostAfter)
	defer expiry.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case packet := <-c.socket.Packets():
			for m := range c.socket.Messages(packet) {
				if announced, ok := announcedServer(m); ok {
					c.receive(Sighting{packet.From.Addr(), announced, packet.At})
				}
			}
		case <-expiry.C:
			expiry.Reset(c.forgetSilent())
		}
	}
}

func (c *Client) receive(server Sighting) {
	c.mu.Lock()
	defer c.mu.Unlock()
	servers := c.state.Servers
	switch i, known := slices.BinarySearchFunc(servers, server, bySource); {
	case known:
		servers[i] = server
	case len(servers) == MaxServers:
		c.config.Drops.Add(server.Source, errTooManyServers)
	default:
		c.state = ClientSnapshot{Ready: true, Servers: slices.Insert(servers, i, server)}
		c.config.Log.Info().Stringer("server", server.Source).Int("servers", len(servers)+1).
			Msg("found a delivery server")
		c.events.Publish(ClientEvent{ServerFound, server})
	}
}

func bySource(a, b Sighting) int { return a.Source.Compare(b.Source) }

// forgetSilent returns the time until another server could be lost.
func (c *Client) forgetSilent() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	next := LostAfter
	c.state.Servers = slices.DeleteFunc(c.state.Servers, func(server Sighting) bool {
		if left := LostAfter - time.Since(server.HeardAt); left > 0 {
			next = min(next, left)
			return false
		}
		c.config.Log.Info().Stringer("server", server.Source).Msg("a delivery server fell silent")
		c.events.Publish(ClientEvent{ServerLost, server})
		return true
	})
	return next
}

// Close releases the port of a Client that will not be run.
func (c *Client) Close() error { return c.socket.Close() }

// Events returns what happens. A reader that falls behind loses the oldest.
// The channel is closed when Run returns.
func (c *Client) Events() <-chan ClientEvent { return c.events }

// Snapshot may be called from any goroutine.
func (c *Client) Snapshot() ClientSnapshot {
	c.mu.Lock()
	defer c.mu.Unlock()
	return ClientSnapshot{c.state.Ready, slices.Clone(c.state.Servers)}
}
