package worldlink

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"time"

	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/internal/wlproto"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/drops"
	"github.com/partylinkd/partylinkd/wire/lan"
)

const (
	pollInterval = time.Second
	// repeatInterval is how often a host repeats a recruit that has not changed.
	repeatInterval = 5 * time.Second
	// lobbyTimeout is how long rooms stay while the lobby does not answer.
	lobbyTimeout = 10 * time.Second
	// maxPosts is how many posts may wait. Each supersedes those before it, so
	// the oldest can go.
	maxPosts = 8
	// backlog holds what one list can bring at once: a finish and a start for
	// each room.
	backlog = lan.Backlog + 2*wlproto.MaxRooms
)

const (
	errLobby      drops.Reason = "lobby_unreachable"
	errRefused    drops.Reason = "lobby_rejected_recruit"
	errUnread     drops.Reason = "recruit_queue_full"
	errExtraRooms drops.Reason = "lobby_room_limit"
)

// A room is a row of the lobby's list.
type room struct {
	wlproto.Recruit
	shownAt time.Time
}

// A queuedPost is a post that waits for its turn.
type queuedPost struct {
	path    string
	recruit wlproto.Recruit
}

// ListenPacket implements [lan.Network].
func (c *Client) ListenPacket(port uint16) (lan.PacketConn, error) {
	p := &packetConn{client: c, port: port}
	c.mu.Lock()
	defer c.mu.Unlock()
	if port == wire.PartyPort {
		p.packets = make(chan *lan.Packet, backlog)
	}
	c.ports[p] = struct{}{}
	return p, nil
}

type packetConn struct {
	client  *Client
	port    uint16
	packets chan *lan.Packet // nil on a silent port
}

func (p *packetConn) Packets() <-chan *lan.Packet { return p.packets }

// Send sends nothing: games send no unicast datagrams on the Party port.
func (p *packetConn) Send(netip.Addr, []byte) error { return nil }

func (p *packetConn) Broadcast(data []byte) error {
	c := p.client
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, open := c.ports[p]; !open {
		return net.ErrClosed
	}
	if p.port != wire.PartyPort {
		return nil
	}
	for sealed, err := range wire.Split(data) {
		if err == nil {
			err = c.announce(sealed)
		}
		if err != nil {
			return err
		}
	}
	c.deliver(c.addr, bytes.Clone(data))
	return nil
}

func (p *packetConn) Close() error {
	p.client.mu.Lock()
	defer p.client.mu.Unlock()
	delete(p.client.ports, p)
	p.client.closed.Notify()
	return nil
}

// announce queues the post for one of our frames. The caller holds mu.
func (c *Client) announce(sealed []byte) error {
	frame, err := wire.Plain().Open(nil, sealed)
	if err != nil {
		return err
	}
	if frame.Command != wire.CmdStartRecruit && frame.Command != wire.CmdFinishRecruit {
		return fmt.Errorf("a lobby takes plain recruits, not %v", frame.Command)
	}
	recruit, _, err := wlproto.ParseRecruit(frame.Body)
	switch {
	case err != nil:
		return err
	case recruit.Address() != c.addr:
		return fmt.Errorf("the recruit has address %v, but ours on WorldLink is %v", recruit.Address(), c.addr)
	case frame.Command == wire.CmdStartRecruit:
		c.own = &recruit
		c.posts.Publish(queuedPost{wlproto.PathStart, recruit})
	case c.own != nil && c.own.Info.StartTicks == recruit.Info.StartTicks:
		c.own = nil
		c.posts.Publish(queuedPost{wlproto.PathFinish, recruit})
	}
	return nil
}

// repostOwn replaces the posts that piled up without a connection by the latest
// one. The caller holds mu.
func (c *Client) repostOwn() {
	var last queuedPost
	for len(c.posts) > 0 {
		last = <-c.posts
	}
	if c.own != nil {
		last = queuedPost{wlproto.PathStart, *c.own}
	}
	if last.path != "" {
		c.posts.Publish(last)
	}
}

// withdrawOwn finishes a recruit that its role left behind, which other servers
// would list for 30 s more.
func (c *Client) withdrawOwn() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.own != nil {
		c.posts.Publish(queuedPost{wlproto.PathFinish, *c.own})
		c.own = nil
	}
}

// post sends the posts in order, until leaving is closed and none is left. It returns an
// error if only a new relay connection can get a recruit listed.
func (c *Client) post(ctx context.Context, leaving <-chan struct{}) error {
	for {
		select {
		case p := <-c.posts:
			status, answer, err := c.server.request(ctx, http.MethodPost, p.path, p.recruit.Post(c.keychip))
			switch {
			case err != nil && ctx.Err() == nil:
				c.drops.Add(netip.Addr{}, fmt.Errorf("%w: %w", errLobby, err))
			case status >= 400 && status != http.StatusNotFound: // worldlinkd says 404 to a post that worked
				reason := bytes.TrimSpace(answer)
				c.drops.Add(netip.Addr{}, fmt.Errorf("%w: status %d, %.80q", errRefused, status, reason))
				if p.path == wlproto.PathStart && c.isRelayStale(string(reason)) {
					return errAddressChanged
				}
			}
		case <-leaving:
			if len(c.posts) == 0 {
				return nil
			}
		case <-ctx.Done():
			return nil
		}
	}
}

// isRelayStale reports whether a hub's reason for rejecting a post shows that the relay
// connection has an earlier public address, and no party depends on that connection.
// A router keeps such a connection when it moves to another uplink and the old one stays up.
func (c *Client) isRelayStale(reason string) bool {
	if wlproto.ParseReason(reason) != wlproto.ErrRecruitAddressMismatch {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.streams {
		if s.remote.Addr != c.addr {
			return false
		}
	}
	return true
}

// poll follows the lobby's list until ctx ends. A lobby that fails does not end
// the parties on its relay.
func (c *Client) poll(ctx context.Context) {
	var known map[string]wlproto.Recruit
	answeredAt := time.Now()
	poll := func() {
		list, err := c.server.get(ctx, wlproto.PathList)
		if err == nil {
			answeredAt, known = time.Now(), c.parseList(list, known)
			c.showRooms(known, nil)
		} else if ctx.Err() == nil {
			err = fmt.Errorf("%w: %w", errLobby, err)
			if c.drops.Add(netip.Addr{}, err); time.Since(answeredAt) >= lobbyTimeout {
				c.showRooms(nil, err)
			}
		}
	}
	poll()
	task.Every(ctx, pollInterval, poll)
}

// parseList returns the valid recruits of others by their rows, one for each
// host. Most rows are known from the list before, and need no parsing.
func (c *Client) parseList(list []byte, known map[string]wlproto.Recruit) map[string]wlproto.Recruit {
	recruits, hosts, rows := make(map[string]wlproto.Recruit), map[wlproto.Address]bool{c.addr: true}, 0
	for row := range bytes.Lines(list) {
		if row = bytes.TrimSpace(row); len(row) == 0 {
			continue
		}
		if rows++; rows > wlproto.MaxRooms {
			c.drops.Add(netip.Addr{}, errExtraRooms)
			break
		}
		recruit, ok := known[string(row)]
		if !ok {
			var err error
			if recruit, _, err = wlproto.ParseRecruit(row); err != nil {
				c.drops.Add(netip.Addr{}, err)
				continue
			}
		}
		if !hosts[recruit.Address()] {
			hosts[recruit.Address()], recruits[string(row)] = true, recruit
		}
	}
	return recruits
}

// showRooms makes the broadcasts that the hosts would have made on a LAN. A
// problem says why there are none.
func (c *Client) showRooms(recruits map[string]wlproto.Recruit, problem error) {
	now, rooms := time.Now(), make(map[wlproto.Address]*room, len(recruits))
	for _, recruit := range recruits {
		if recruit.Info.Group != wire.GroupFour { // no cabinet reads the frames of such a room
			rooms[recruit.Address()] = &room{Recruit: recruit}
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for host, old := range c.rooms {
		switch r := rooms[host]; {
		case r == nil || r.Info.StartTicks != old.Info.StartTicks:
			c.show(wire.CmdFinishRecruit, old.Recruit)
		case bytes.Equal(r.Row(), old.Row()):
			r.shownAt = old.shownAt
		}
	}
	for _, r := range rooms {
		if now.Sub(r.shownAt) > repeatInterval-pollInterval/2 {
			r.shownAt = now
			c.show(wire.CmdStartRecruit, r.Recruit)
		}
	}
	c.rooms, c.problem = rooms, problem
}

func (c *Client) show(command wire.Command, r wlproto.Recruit) {
	sealed, _ := wire.Plain().Seal(nil, r.Frame(command, c.versions)) // a Recruit fits
	c.deliver(r.Address(), sealed)
}

// deliver hands a datagram to each open Party port. The caller holds mu.
func (c *Client) deliver(from wlproto.Address, data []byte) {
	packet := &lan.Packet{
		Data: data, At: time.Now(),
		From: wlproto.Endpoint{Addr: from, Port: wire.PartyPort}.AddrPort(),
		To:   wlproto.Endpoint{Addr: c.addr, Port: wire.PartyPort}.AddrPort(),
	}
	for p := range c.ports {
		if p.port != wire.PartyPort {
			continue
		}
		select {
		case p.packets <- packet:
		default:
			c.drops.Add(from.IP(), errUnread)
		}
	}
}
