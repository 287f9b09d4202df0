//go:build linux

package link

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// A site is a network namespace, held by a thread of its own. Its LAN is
// loopback, and its way to the other site is the interface wan.
type site struct {
	wan  string // its address there
	work chan func()
}

func (n *network) newSite(wan string) (*site, error) {
	s := &site{wan, make(chan func())}
	n.sites = append(n.sites, s)
	go func() {
		runtime.LockOSThread() // for good: the thread ends with the goroutine
		for f := range s.work {
			f()
		}
	}()
	return s, s.do(func() error {
		if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			return fmt.Errorf("make a network namespace: %w", err)
		}
		return netlink.LinkSetUp(named("lo"))
	})
}

// do calls f at the site. The sockets and processes that it makes stay there.
func (s *site) do(f func() error) error {
	result := make(chan error)
	s.work <- func() { result <- f() }
	return <-result
}

func at[T any](s *site, f func() (T, error)) (value T, err error) {
	s.do(func() error {
		value, err = f()
		return nil
	})
	return value, err
}

func named(name string) netlink.Link {
	return &netlink.Device{Name: name}
}

func (s *site) raise(name, address string) error {
	return s.do(func() error {
		addr, err := netlink.ParseAddr(address + "/24")
		if err != nil {
			return err
		}
		return errors.Join(netlink.AddrAdd(named(name), addr), netlink.LinkSetUp(named(name)))
	})
}

// The public addresses of the two sites.
const guestsAddr, hostsAddr = "10.9.0.1", "10.9.0.2"

// A network is two sites and what is between them.
type network struct {
	guests, hosts *site
	impairment    impairment
	directCut     atomic.Bool // nothing passes between the two, but through a third

	oneWay     time.Duration
	sites      []*site
	tuns       sync.Map // of *os.File, by netip.Addr
	forwarders sync.WaitGroup
}

// newInternet returns a network with no sites yet, and a delay between any two.
func newInternet(oneWay time.Duration) *network { return &network{oneWay: oneWay} }

// newNetwork joins two sites by a cable or, given a delay, by a forwarder.
func newNetwork(oneWay time.Duration) (n *network, err error) {
	n = newInternet(oneWay)
	add := n.add
	if oneWay == 0 {
		add = n.newSite
	}
	if n.guests, err = add(guestsAddr); err == nil {
		n.hosts, err = add(hostsAddr)
	}
	if err == nil && oneWay == 0 {
		err = errors.Join(cable(n.guests, "wan", n.hosts), n.guests.raise("wan", guestsAddr),
			n.hosts.raise("wan", hostsAddr))
	}
	if err != nil {
		n.close()
		return nil, err
	}
	return n, nil
}

func (n *network) close() {
	for _, tun := range n.tuns.Range {
		tun.(*os.File).Close()
	}
	n.forwarders.Wait()
	for _, s := range n.sites {
		close(s.work)
	}
}

// cable joins a new interface of one site to the wan of another.
func cable(near *site, name string, far *site) error {
	namespace, err := at(far, func() (*os.File, error) { return os.Open("/proc/thread-self/ns/net") })
	if err != nil {
		return err
	}
	defer namespace.Close()
	pair := netlink.NewVeth(netlink.NewLinkAttrs())
	pair.Name, pair.PeerName, pair.PeerNamespace = name, "wan", netlink.NsFd(namespace.Fd())
	return near.do(func() error { return netlink.LinkAdd(pair) })
}

// add makes a site whose wan is on the forwarder.
func (n *network) add(address string) (*site, error) {
	s, err := n.newSite(address)
	if err != nil {
		return nil, err
	}
	tun := &netlink.Tuntap{
		LinkAttrs: netlink.NewLinkAttrs(), Mode: netlink.TUNTAP_MODE_TUN, Flags: netlink.TUNTAP_NO_PI,
		Queues: 1, NonPersist: true,
	}
	tun.Name = "wan"
	if err := s.do(func() error { return netlink.LinkAdd(tun) }); err != nil {
		return nil, fmt.Errorf("make a TUN device: %w", err)
	}
	source, inFlight := netip.MustParseAddr(address), make(chan packet, 4096)
	n.tuns.Store(source, tun.Fds[0])
	timer, err := newPreciseTimer()
	if err != nil {
		return nil, err
	}
	n.forwarders.Go(func() { n.routePackets(source, tun.Fds[0], inFlight) })
	n.forwarders.Go(func() { deliverPackets(inFlight, timer) })
	return s, s.raise("wan", address)
}

type packet struct {
	data     []byte
	to       *os.File
	deadline time.Time
}

func (n *network) routePackets(source netip.Addr, from *os.File, inFlight chan<- packet) {
	defer close(inFlight)
	isSite := func(addr netip.Addr) bool { return addr.String() == guestsAddr || addr.String() == hostsAddr }
	for {
		buf := make([]byte, 1500)
		size, err := from.Read(buf)
		if err != nil {
			return
		}
		destination := netip.AddrFrom4([4]byte(buf[16:])) // of IPv4; IPv6's own chatter finds no site
		to, found := n.tuns.Load(destination)
		if !found || n.directCut.Load() && isSite(source) && isSite(destination) {
			continue
		}
		now := time.Now()
		delay, isDelivered := n.impairment.transmit(now, source, buf[:size])
		if !isDelivered {
			continue
		}
		p := packet{buf[:size], to.(*os.File), now.Add(n.oneWay)}
		if delay > 0 { // not through inFlight, where it would delay the packets of other routes
			time.AfterFunc(n.oneWay+delay, func() { p.to.Write(p.data) })
		} else {
			inFlight <- p
		}
	}
}

// deliverPackets writes each packet at its deadline, and closes timer.
func deliverPackets(inFlight <-chan packet, timer *preciseTimer) {
	defer timer.close()
	for p := range inFlight {
		if err := timer.waitUntil(p.deadline); err != nil {
			panic(err) // without its delay, the path would give a wrong measurement
		}
		p.to.Write(p.data)
	}
}
