package scenario

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"runtime"
	"time"

	"github.com/partylinkd/partylinkd/internal/explain"
	"github.com/partylinkd/partylinkd/internal/sim/monitor"
	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/partylink/worldlink"
	"github.com/partylinkd/partylinkd/wire/lan"
)

const (
	// connectRetryTimeout is how long a cab may retry its first connection. An attempt
	// in progress has only the client's timeouts, which allow for slow DNS and a proxy.
	connectRetryTimeout = 6 * time.Second
	// Cabs start one after another: more slowly where each sees the rooms of all.
	startGap, sharedStartGap = 5 * time.Millisecond, 20 * time.Millisecond
	// maxFromOneAddress is well within a hub's limits for an address.
	maxFromOneAddress = 16
)

// A server is the WorldLink server of a run. The cabs of one subnet of the
// scenario see each other there, and nobody else.
type server struct {
	*Options
	// lobby starts the names of the run's unlisted lobbies. It is empty on a
	// server that has none, where other players see the run's rooms.
	lobby   string
	cabs    int
	subnets map[netip.Prefix]*subnet
	delays  delays
}

type subnet struct {
	url     *url.URL
	members map[netip.Addr]bool // by their addresses on WorldLink; complete before any cab runs
}

// openServer fails if the server does not answer.
func openServer(ctx context.Context, options *Options, cabs int) (*server, error) {
	s := &server{Options: options, cabs: cabs, subnets: make(map[netip.Prefix]*subnet)}
	s.delays.inFlight = make(map[reportID]time.Time)
	if err := s.probe(ctx, s.WorldLink); err != nil {
		return nil, err
	}
	if name := "sim-" + rand.Text(); s.probe(ctx, s.WorldLink.JoinPath("r", name)) == nil {
		s.lobby = name
	}
	return s, nil
}

// probe connects once to the relay that a lobby names.
func (s *server) probe(ctx context.Context, lobby *url.URL) error {
	client, err := worldlink.NewClient(worldlink.Config{URL: lobby, Dial: s.Dial})
	if err != nil {
		return err
	}
	return task.Beside(func(ctx context.Context) error {
		for task.Sleep(ctx, 10*time.Millisecond) {
			if now := client.Snapshot(); now.Connected {
				return nil
			} else if now.Err != nil {
				return errUnreachable(now)
			}
		}
		return nil
	}, client.Run)(ctx)
}

func errUnreachable(client worldlink.Snapshot) error {
	return fmt.Errorf("no connection to the WorldLink server %s: %s", client.Server, explain.Error(client.Err))
}

// attach gives the ith cab its connection, and returns the monitor of that. Each
// cab has its own, so that frames are judged as the server delivers them.
func (s *server) attach(c *simCab, i int, in netip.Prefix) (*monitor.Monitor, error) {
	group := s.subnets[in]
	if group == nil {
		group = &subnet{url: s.WorldLink, members: make(map[netip.Addr]bool)}
		if s.lobby != "" {
			group.url = s.WorldLink.JoinPath("r", fmt.Sprint(s.lobby, "-", len(s.subnets)))
		}
		s.subnets[in] = group
	}
	client, err := worldlink.NewClient(worldlink.Config{
		URL: group.url, Versions: s.Codec.Versions, Dial: s.dialer(i), Log: s.Log,
	})
	if err != nil {
		return nil, err
	}
	group.members[client.Prefix().Addr()] = true
	if c.start += time.Duration(i) * startGap; s.lobby == "" {
		c.start += time.Duration(i) * (sharedStartGap - startGap)
	}
	c.support = []task.Func{client.Run, func(ctx context.Context) error { return watchConnection(ctx, client) }}
	m := monitor.New(s.Codec.Framing, s.delays.observe)
	c.network = m.TapRelayed(lan.Wrap(client, group.hooks()))
	return m, nil
}

// hooks keep the subnet's cabs out of others' rooms, and others out of theirs.
func (s *subnet) hooks() lan.Hooks {
	return lan.Hooks{
		Filter: func(p *lan.Packet) bool { return s.members[p.From.Addr()] },
		Conn: func(conn net.Conn, _ bool) lan.ConnHooks {
			if !s.members[lan.AddrPort(conn.RemoteAddr()).Addr()] {
				conn.Close()
			}
			return lan.ConnHooks{}
		},
	}
}

// dialer returns how the ith cab reaches the server. Many cabs beside a server on
// this machine each take a loopback address, as so many players would have their
// own. macOS has only one.
func (s *server) dialer(i int) worldlink.DialFunc {
	if s.Dial != nil || s.cabs <= maxFromOneAddress || !isLoopback(s.WorldLink.Hostname()) || runtime.GOOS == "darwin" {
		return s.Dial
	}
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		var dialer net.Dialer
		if host, _, _ := net.SplitHostPort(address); isLoopback(host) {
			dialer.LocalAddr = &net.TCPAddr{IP: net.IPv4(127, 1, byte(i/250), byte(1+i%250))}
		}
		return dialer.DialContext(ctx, network, address)
	}
}

// isLoopback reports whether host is reachable from an address in 127.0.0.0/8.
func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).To4().IsLoopback() }

// watchConnection fails when a client does not get to its server, or loses it.
func watchConnection(ctx context.Context, client *worldlink.Client) error {
	for start := time.Now(); task.Sleep(ctx, time.Second); {
		now := client.Snapshot()
		isFinal := now.Connects > 0 || time.Since(start) >= connectRetryTimeout
		if !now.Connected && now.Err != nil && isFinal && ctx.Err() == nil {
			return errUnreachable(now)
		}
	}
	return nil
}
