package worldlink

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"net/netip"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/internal/wlproto"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/diag"
	"github.com/partylinkd/partylinkd/wire/drops"
	"github.com/partylinkd/partylinkd/wire/lan"
)

const (
	minRetry = 250 * time.Millisecond
	maxRetry = 5 * time.Second
	// goodbyeTime is how long after cancelling the client's users may still
	// send, and then how long their last frames may take to leave.
	goodbyeTime = time.Second
)

// Config says which server a [Client] uses.
type Config struct {
	// URL is the lobby's, from [ParseURL].
	URL *url.URL
	// Versions go on the frames made from the lobby's rows, which have none.
	Versions wire.Versions
	// Dial reaches the server. Nil means the system's sockets.
	Dial DialFunc
	// Drops counts what the client discards. Nil means a counter of its own.
	Drops *drops.Counter
	Log   zerolog.Logger
}

// A Client is a WorldLink server seen as a LAN, on which frames are plain and
// may have any version. Only the Party port is carried; the others are silent.
//
// A broadcast recruit is posted to the lobby, and the lobby's rows arrive as
// recruits sent from their hosts' addresses. Connections go through the relay,
// and end when the connection to it does. The client keeps its address.
//
// The error of a read wraps a record.Cause if a hub ended the connection, for
// example for a ban, or if the relay connection failed.
type Client struct {
	server   *server
	keychip  wlproto.Keychip
	addr     wlproto.Address
	versions wire.Versions
	log      zerolog.Logger
	drops    *drops.Counter

	// lastLineAt is when the relay last sent a line, or nil before the first.
	lastLineAt atomic.Pointer[time.Time]

	ran    atomic.Bool
	posts  task.Feed[queuedPost]
	closed task.Signal // a port or stream was closed

	mayLinger bool // the server may hold an earlier connection; only reconnect uses it

	mu       sync.Mutex
	relay    *relay // nil while there is no connection
	problem  error  // why there is none, or why the lobby is of no use
	connects int
	stopped  bool
	own      *wlproto.Recruit // ours, until it is finished
	rooms    map[wlproto.Address]*room
	ports    map[*packetConn]struct{}
	listener *listener
	streams  map[streamKey]*stream
}

var _ lan.Network = (*Client)(nil)

// NewClient picks a keychip. It connects only in [Client.Run], but ports may be
// opened at once.
func NewClient(config Config) (*Client, error) {
	if config.URL == nil {
		return nil, errors.New("worldlink: no lobby URL")
	}
	c := &Client{
		server: newServer(config.URL, config.Dial), keychip: wlproto.NewKeychip(), versions: config.Versions,
		posts: make(task.Feed[queuedPost], maxPosts), closed: task.NewSignal(),
		rooms: make(map[wlproto.Address]*room), ports: make(map[*packetConn]struct{}),
		streams: make(map[streamKey]*stream),
	}
	c.addr = c.keychip.Address()
	c.log = config.Log.With().Stringer("server", c.server).Logger()
	c.drops = cmp.Or(config.Drops, drops.New(c.log))
	return c, nil
}

// Prefix implements [lan.Network]. Every address is on its subnet.
func (c *Client) Prefix() netip.Prefix { return netip.PrefixFrom(c.addr.IP(), 0) }

// Run keeps the client connected until ctx ends, and then returns nil. It may
// share ctx with the roles that use it: it waits up to a second for them to
// close their ports, and delivers their goodbyes. A client runs only once.
func (c *Client) Run(ctx context.Context) error {
	if c.ran.Swap(true) {
		return errors.New("worldlink: the client has been run before")
	}
	err := task.Beside(c.awaitUsers, c.reconnect)(ctx)

	c.mu.Lock()
	c.stopped = true
	for _, s := range c.streams {
		c.abort(s)
	}
	c.mu.Unlock()
	c.server.closeIdleConnections()
	return err
}

// awaitUsers returns when ctx has ended and the client's users have had their say.
func (c *Client) awaitUsers(ctx context.Context) error {
	defer c.withdrawOwn()
	<-ctx.Done()
	for limit := time.After(goodbyeTime); c.inUse(); {
		select {
		case <-c.closed:
		case <-limit:
			return nil
		}
	}
	return nil
}

func (c *Client) inUse() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.relay != nil && len(c.ports)+len(c.streams) > 0
}

func (c *Client) reconnect(ctx context.Context) error {
	loggedKinds := make(map[diag.Kind]bool) // of the causes logged in this outage; "" for an unclassified one
	for retry := minRetry; ; retry = min(2*retry, maxRetry) {
		began := time.Now()
		err := c.connectOnce(ctx)
		wasUp := c.disconnected(err)
		if ctx.Err() != nil {
			return nil
		}
		if wasUp {
			clear(loggedKinds)
		}
		var kind diag.Kind
		if cause, ok := errors.AsType[*diag.Diagnostic](err); ok {
			kind = cause.Kind
		}
		if !loggedKinds[kind] {
			loggedKinds[kind], loggedKinds[""] = true, true
			diag.Wrap(Disconnected, err, nil).Log(c.log)
		}
		if wasUp && time.Since(began) > maxRetry {
			retry = minRetry
		}
		if !task.Sleep(ctx, retry/2+rand.N(retry/2)) { // so that a hub's clients do not all return at once
			return nil
		}
	}
}

// disconnected ends all that depended on the relay connection, if there was one.
func (c *Client) disconnected(cause error) (wasUp bool) {
	c.showRooms(nil, cause)
	reason := ErrOffline
	if errors.Is(cause, wlproto.ErrBanned) {
		reason = wlproto.ErrBanned
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.streams {
		if s.remote.Addr != c.addr {
			s.closeReason = reason
			c.abort(s)
		}
	}
	wasUp, c.relay = c.relay != nil, nil
	c.closed.Notify()
	return wasUp
}

// A Snapshot is the state of a [Client] at one moment.
type Snapshot struct {
	// Server is the lobby's URL without its path, which may be a secret.
	Server    string     `json:"server"`
	Address   netip.Addr `json:"address"`
	Connected bool       `json:"connected"`
	// Err is why the relay or the lobby cannot be reached, and Problem is its text.
	Err      error             `json:"-"`
	Problem  string            `json:"problem,omitempty"`
	Connects int               `json:"connects"`
	Rooms    int               `json:"rooms"`
	Streams  int               `json:"streams"`
	Drops    map[string]uint64 `json:"drops"`
}

// Reachable reports whether players can be found: the relay is connected, and the
// lobby has answered in the last 10 s.
func (s Snapshot) Reachable() bool { return s.Connected && s.Problem == "" }

// Snapshot returns the client's state.
func (c *Client) Snapshot() Snapshot {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := Snapshot{
		Server: c.server.String(), Address: c.addr.IP(), Connected: c.relay != nil, Connects: c.connects,
		Rooms: len(c.rooms), Streams: len(c.streams), Drops: c.drops.Counts(), Err: c.problem,
	}
	if c.problem != nil {
		s.Problem = c.problem.Error()
	}
	return s
}
