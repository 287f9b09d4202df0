package setting

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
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
	// RetryDelay is how long a [Client] waits after an error before it starts over.
	RetryDelay = 5 * time.Second
	// AnswerTimeout is how long a [Client] waits for valid settings.
	AnswerTimeout = 10 * time.Second

	dialTimeout = time.Second
)

var errNoAnswer = errors.New("the host sent no valid settings")

// ClientConfig describes a [Client]. Network and Codec are required.
type ClientConfig struct {
	Network lan.Network
	Codec   wire.Codec
	Log     zerolog.Logger
	Group   wire.Group
	Drops   *drops.Counter // if set, counts bad input for the caller
}

// A Client is a child. It waits for its group's host, takes the settings from
// it and stays connected. After any error it starts over.
type Client struct {
	config  ClientConfig
	socket  *transport.Socket
	events  task.Feed[ClientStatus]
	refresh task.Signal

	mu     sync.Mutex
	status ClientStatus // changed only by Run
}

// A ClientState is the step that a [Client] is at.
type ClientState string

// The states of a [Client], in order.
const (
	Searching ClientState = "searching" // for an announcement
	Asking    ClientState = "asking"    // connecting, or waiting for the answer
	Ready     ClientState = "ready"
	Retrying  ClientState = "retrying" // waiting out RetryDelay
)

// ClientStatus is how a [Client] stands.
type ClientStatus struct {
	State ClientState `json:"state"`
	// Host is where the latest announcement that it acted on came from.
	Host netip.Addr `json:"host,omitzero"`
	// Known is set for good by the first answer: a cabinet would now boot.
	Known bool `json:"known"`
	// Settings are the latest received. They outlast the connection.
	Settings Settings `json:"settings"`
	// Error says why it is Retrying.
	Error string `json:"error,omitzero"`
}

// ClientSnapshot is a [Client] at one moment.
type ClientSnapshot struct{ ClientStatus }

// NewClient opens the port. Call [Client.Run] or [Client.Close] next.
func NewClient(config ClientConfig) (*Client, error) {
	if config.Group == wire.GroupOff {
		return nil, ErrGroupOff
	}
	config.Drops = cmp.Or(config.Drops, drops.New(config.Log))
	socket, err := transport.OpenSocket(config.Network, wire.SettingPort, config.Codec, config.Drops)
	if err != nil {
		return nil, err
	}
	return &Client{
		config: config, socket: socket, status: ClientStatus{State: Searching},
		events: make(task.Feed[ClientStatus], eventBacklog), refresh: task.NewSignal(),
	}, nil
}

// Run works until ctx ends, then closes the connection and the port and returns nil.
func (c *Client) Run(ctx context.Context) error {
	defer close(c.events)
	defer c.Close()
	for {
		source, announced, found := c.search(ctx)
		if !found {
			return nil
		}
		c.change(func(s *ClientStatus) { s.State, s.Host = Asking, source })
		conn, err := c.dial(ctx, source, announced)
		if err == nil {
			err = c.keepSession(ctx, conn)
		}
		if ctx.Err() != nil {
			return nil
		}
		c.config.Log.Warn().Err(err).Stringer("host", source).
			Msgf("no link to the setting host: trying again in %v", RetryDelay)
		c.change(func(s *ClientStatus) { s.State, s.Error = Retrying, err.Error() })
		if !task.Sleep(ctx, RetryDelay) {
			return nil
		}
		// What has queued up may be from a host that is gone.
		for range len(c.socket.Packets()) {
			<-c.socket.Packets()
		}
		c.change(func(s *ClientStatus) { s.State, s.Error = Searching, "" })
	}
}

func (c *Client) search(ctx context.Context) (source, announced netip.Addr, found bool) {
	for {
		select {
		case <-ctx.Done():
			return source, announced, false
		case packet := <-c.socket.Packets():
			for m := range c.socket.Messages(packet) {
				if announced, ok := announcedHost(m, c.config.Group); ok {
					return packet.From.Addr(), announced, true
				}
			}
		}
	}
}

// dial tries the source first, because a game on a PC announces an address that
// it may not have. The announced one is tried only if it is a neighbour's.
func (c *Client) dial(ctx context.Context, source, announced netip.Addr) (net.Conn, error) {
	try := func(host netip.Addr) (net.Conn, error) {
		ctx, cancel := context.WithTimeout(ctx, dialTimeout)
		defer cancel()
		return c.config.Network.Dial(ctx, netip.AddrPortFrom(host, wire.SettingPort))
	}
	conn, err := try(source)
	own := c.config.Network.Prefix()
	if err != nil && announced != source && announced != own.Addr() && own.Contains(announced) {
		return try(announced)
	}
	return conn, err
}

// keepSession asks for the settings, and returns why the connection ended.
func (c *Client) keepSession(ctx context.Context, conn net.Conn) error {
	s := transport.StartSession(conn, transport.SessionConfig{Codec: c.config.Codec, Drops: c.config.Drops})
	defer s.Wait()
	defer s.Close()
	var unanswered <-chan time.Time
	c.Refresh()
	for frames := s.Feed(); ; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-unanswered:
			return errNoAnswer
		case <-c.refresh:
			if s.Send(&wire.SettingRequest{Group: c.config.Group}); unanswered == nil {
				unanswered = time.After(AnswerTimeout)
			}
		case received, open := <-frames:
			response, isResponse := received.Message.(*wire.SettingResponse)
			switch {
			case !open:
				return s.Err()
			case isResponse && response.Group != c.config.Group:
				return fmt.Errorf("the host is in group %v, not %v", response.Group, c.config.Group)
			case isResponse && response.Data.Valid:
				unanswered = nil
				c.take(Settings{response.Data.EventMode, response.Data.EventTracks})
			}
		}
	}
}

func (c *Client) take(settings Settings) {
	if c.status.State != Ready {
		c.config.Log.Info().Stringer("host", c.status.Host).Bool("event_mode", settings.EventMode).
			Int32("event_tracks", settings.EventTracks).Msg("took the settings from the setting host")
	}
	c.change(func(s *ClientStatus) { s.State, s.Known, s.Settings = Ready, true, settings })
}

func (c *Client) change(edit func(*ClientStatus)) {
	before := c.status
	c.mu.Lock()
	edit(&c.status)
	c.mu.Unlock()
	if c.status != before {
		c.events.Publish(c.status)
	}
}

// Refresh asks the host again, if connected. It does not wait for the answer.
func (c *Client) Refresh() { c.refresh.Notify() }

// Close releases the port of a Client that will not be run.
func (c *Client) Close() error { return c.socket.Close() }

// Events returns each new status. A reader that falls behind loses the oldest.
// The channel is closed when Run returns.
func (c *Client) Events() <-chan ClientStatus { return c.events }

// Snapshot may be called from any goroutine.
func (c *Client) Snapshot() ClientSnapshot {
	c.mu.Lock()
	defer c.mu.Unlock()
	return ClientSnapshot{c.status}
}
