package bridge

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/internal/tunnel"
	"github.com/partylinkd/partylinkd/partylink/cabtest"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/drops"
	"github.com/partylinkd/partylinkd/wire/lan"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

const (
	oneWay = 20 * time.Millisecond
	// settle is long enough for every bridge to listen and link.
	settle = 5 * time.Second
	song   = 5 * time.Second
)

var (
	encrypted     = cabtest.WithFraming(wire.Encrypted(wire.Key{}))
	olderVersions = wire.Versions{ROM: 1040000, Data: 1040007}
	olderBuild    = cabtest.WithVersions(olderVersions)
	bridgeAddr    = netip.MustParseAddr("192.168.172.50")
	spareAddr     = netip.MustParseAddr("192.168.172.51")
)

// A world is an internet in virtual time. Its first bridge listens, and the
// others dial that one.
type world struct {
	*testing.T
	internet *memlan.LAN
	secret   tunnel.Secret
	uplinks  int
	hub      string // if set, the bridges meet there instead
	silent   bool   // no cab proves the framing of an arcade's LAN
	// accounts gives players user ids. Beside one, a cab does not play its own notes.
	accounts bool
}

func inWorld(t *testing.T, test func(*world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := &world{T: t, internet: memlan.New(1), secret: tunnel.NewSecret()}
		w.internet.SetFaults(memlan.Faults{Delay: oneWay})
		test(w)
	})
}

// An arcade is a LAN with a bridge on it. Its first cab gets 192.168.172.11.
type arcade struct {
	*cabtest.LAN
	*Bridge
	world   *world
	config  Config
	link    tunnel.Config
	node    *cabtest.Node
	uplink  *uplink
	stop    func()
	machine *cabtest.Node
	disk    string // a folder, if the bridge has one
	// wrapSocket, if set, wraps the socket of a bridge that only dials.
	wrapSocket func(net.PacketConn) net.PacketConn
}

func (w *world) arcade(config Config, options ...cabtest.Option) *arcade {
	return w.linkedBridge(cabtest.NewLAN(w, append([]cabtest.Option{encrypted}, options...)...), "192.168.172.50/24",
		config)
}

func (w *world) linkedBridge(on *cabtest.LAN, prefix string, config Config) *arcade {
	w.uplinks++
	a := &arcade{
		LAN: on, world: w, config: config, node: on.NodeAt(prefix), link: tunnel.Config{
			Secret: w.secret, Listen: ":50200", StateDir: w.TempDir(),
		},
	}
	if a.link.Name = fmt.Sprint("site ", w.uplinks); w.hub != "" {
		a.link.Listen, a.link.Via = "", []string{w.hub}
	} else if w.uplinks > 1 {
		a.link.Listen, a.link.Peers = "", []string{"10.0.0.1:50200"}
	}
	a.uplink = &uplink{node: w.internet.MustAdd(fmt.Sprintf("10.0.0.%d/24", w.uplinks))}
	a.start()
	return a
}

// start runs the arcade's bridge, with the given spares.
func (a *arcade) start(spares ...lan.Network) {
	config, attachment := a.config, Attachment{Networks: append([]lan.Network{a.node}, spares...), Borrow: a.borrow}
	config.StateDir = a.disk
	config.LANs = []LAN{{Name: "lan",
		Keep: func(ctx context.Context, serve func(context.Context, Attachment) error) error {
			return serve(ctx, attachment)
		}}}
	if !config.Opaque {
		config.Framing = a.Codec().Framing
	}
	config.Drops = drops.New(zerolog.New(a.world.Output()))
	a.link.ListenUDP, a.link.Drops = a.uplink.listenUDP, config.Drops
	if a.link.Listen != "" {
		a.link.ListenUDP = a.uplink.node.ListenUDP // it may need two sockets, and never moves
	} else if a.wrapSocket != nil {
		a.link.ListenUDP = func(port uint16) (net.PacketConn, error) {
			conn, err := a.uplink.listenUDP(port)
			return a.wrapSocket(conn), err
		}
	}
	var err error
	if config.Endpoint, err = tunnel.New(a.link); err != nil {
		a.world.Fatal(err)
	}
	a.Bridge, a.stop = a.world.run(config)
	if !config.Opaque && !a.world.silent {
		a.world.prove(a.LAN, a.node.Prefix())
	}
}

// prove has a passing cab show the LAN's framing, but not its versions, to a
// bridge that has just started.
func (w *world) prove(on *cabtest.LAN, subnet netip.Prefix) {
	synctest.Wait()
	addr := lan.BroadcastAddr(subnet).Prev()
	node := on.Memory().MustAdd(netip.PrefixFrom(addr, subnet.Bits()).String())
	defer node.Remove()
	port, _ := node.ListenPacket(wire.DeliveryPort)
	frame, _ := on.Codec().Append(nil, &wire.AdvocateDelivery{Addr: addr})
	port.Broadcast(frame)
	synctest.Wait()
}

func (a *arcade) borrow(ctx context.Context, addr netip.Addr, use func(context.Context, lan.Network) error) error {
	node, err := a.Memory().Add(netip.PrefixFrom(addr, 24))
	if err != nil {
		return err
	}
	defer node.Remove()
	return use(ctx, node)
}

// kill ends the bridge without a word, and gives its machine back for a restart.
func (a *arcade) kill() {
	if written := a.disk; written != "" {
		synctest.Wait()
		a.disk = a.world.TempDir()
		if err := os.CopyFS(a.disk, os.DirFS(written)); err != nil {
			a.world.Fatal(err)
		}
	}
	a.node.Memory().Remove()
	a.uplink.node.Remove()
	a.stop()
	a.node, a.uplink = a.NodeAt(a.node.Prefix().String()), &uplink{
		node: a.world.internet.MustAdd(a.uplink.node.Prefix().String()),
	}
}

// addDisk restarts the bridge with a folder for its state files.
func (a *arcade) addDisk() {
	a.stop()
	a.disk = a.world.TempDir()
	a.start()
}

// cutOff takes the arcade off the internet for a while.
func (a *arcade) cutOff(outage time.Duration) {
	a.world.internet.Partition(a.uplink.node)
	time.Sleep(outage)
	a.world.internet.Heal()
}

// cabMachine returns the machine of the arcade's first cab.
func (a *arcade) cabMachine() *cabtest.Node {
	if a.machine == nil {
		a.machine = a.Node()
	}
	return a.machine
}

func (w *world) run(config Config) (b *Bridge, stop func()) {
	w.Helper()
	config.Log = zerolog.New(zerolog.ConsoleWriter{Out: w.Output(), NoColor: true}).With().Timestamp().Logger()
	b, err := New(config)
	if err != nil {
		w.Fatal(err)
	}
	return b, test.Run(w, b.Run)
}

// An uplink is a host whose public address can change under its sockets.
type uplink struct {
	// While these are set, what it sends or what it is sent is lost.
	losesOut, losesIn atomic.Bool

	mu      sync.Mutex
	node    *memlan.Node
	sockets []*uplinkSocket // that are open
}

type uplinkSocket struct {
	net.PacketConn // the first socket, for the methods that do not move
	uplink         *uplink
	current        atomic.Pointer[net.PacketConn]
}

func (u *uplink) listenUDP(port uint16) (net.PacketConn, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	conn, err := u.node.ListenUDP(port)
	if err != nil {
		return nil, err
	}
	socket := &uplinkSocket{PacketConn: conn, uplink: u}
	socket.current.Store(new(net.PacketConn(conn)))
	u.sockets = append(u.sockets, socket)
	return socket, nil
}

func (u *uplink) moveTo(node *memlan.Node) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, socket := range u.sockets {
		conn, _ := node.ListenUDP(0)
		defer (*socket.current.Swap(&conn)).Close()
	}
	u.node.Remove()
	u.node = node
}

func (u *uplink) lose(out, in bool) {
	u.losesOut.Store(out)
	u.losesIn.Store(in)
}

func (s *uplinkSocket) loadConn() net.PacketConn          { return *s.current.Load() }
func (s *uplinkSocket) SetReadDeadline(t time.Time) error { return s.loadConn().SetReadDeadline(t) }

func (s *uplinkSocket) Close() error {
	s.uplink.mu.Lock()
	defer s.uplink.mu.Unlock()
	s.uplink.sockets = slices.DeleteFunc(s.uplink.sockets, func(other *uplinkSocket) bool { return other == s })
	return s.loadConn().Close()
}

func (s *uplinkSocket) WriteTo(data []byte, to net.Addr) (int, error) {
	if s.uplink.losesOut.Load() {
		return len(data), nil
	}
	return s.loadConn().WriteTo(data, to)
}

func (s *uplinkSocket) ReadFrom(buf []byte) (int, net.Addr, error) {
	for {
		conn := s.loadConn()
		n, from, err := conn.ReadFrom(buf)
		if err == nil && !s.uplink.losesIn.Load() || err != nil && conn == s.loadConn() {
			return n, from, err
		}
	}
}
