//go:build linux

package link

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"time"

	"github.com/partylinkd/partylinkd/internal/test/bench/rig"
	"github.com/partylinkd/partylinkd/internal/transport"
	"github.com/partylinkd/partylinkd/internal/tunnel"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/keyfile"
	"github.com/partylinkd/partylinkd/wire/lan"
)

// A route is one way for the guests to reach the hosts.
type route struct {
	processes []*rig.Process
	// find returns where a host is to listen, and where its guest is to dial.
	find func(ctx context.Context, party int) (listen, dial netip.AddrPort, err error)
}

func (r *route) stop() {
	for _, p := range r.processes {
		p.Stop()
	}
}

func (r *route) start(s *site, start func() (*rig.Process, error)) error {
	p, err := at(s, start)
	if err == nil {
		r.processes = append(r.processes, p)
	}
	return err
}

func (r *route) cpu() (total time.Duration) {
	for _, p := range r.processes {
		total += p.CPU()
	}
	return total
}

// explain adds what the route's processes said to an error.
func (r *route) explain(err error) error {
	for _, p := range r.processes {
		if err != nil {
			err = fmt.Errorf("%w\n%s", err, p.Output())
		}
	}
	return err
}

func fixed(listen, dial string) func(context.Context, int) (netip.AddrPort, netip.AddrPort, error) {
	return func(context.Context, int) (netip.AddrPort, netip.AddrPort, error) {
		return netip.MustParseAddrPort(listen), netip.MustParseAddrPort(dial), nil
	}
}

// direct has nothing in the way, and shows what the path and the load cost.
func (b *bench) direct() *route {
	return &route{find: fixed(b.hosts.wan+":7002", b.hosts.wan+":7002")}
}

func (b *bench) haproxies() (*route, error) {
	const near, host = "127.0.0.2:7000", "127.0.0.3:7000"
	r, far := &route{find: fixed(host, near)}, b.hosts.wan+":7001"
	return r, errors.Join(
		r.start(b.hosts, func() (*rig.Process, error) { return b.Haproxy(far, host) }),
		r.start(b.guests, func() (*rig.Process, error) { return b.Haproxy(near, far) }))
}

// kcptunPort is the UDP port of the kcptun server.
const kcptunPort = 29900

// startKcptun returns a route through kcptun, with the settings that give it the least delay.
func (b *bench) startKcptun() (*route, error) {
	const entry, host = "127.0.0.2:7000", "127.0.0.3:7000"
	r, server := &route{find: fixed(host, entry)}, fmt.Sprintf("%s:%d", b.hosts.wan, kcptunPort)
	start := func(s *site, args ...string) error {
		args = append(args, "--mode", "fast3", "--nocomp", "--ds", "1", "--ps", "2", "--quiet")
		return r.start(s, func() (*rig.Process, error) { return b.Start(args...) })
	}
	err := errors.Join(
		start(b.hosts, "kcptun-server", "--listen", server, "--target", host),
		start(b.guests, "kcptun-client", "--localaddr", entry, "--remoteaddr", server))
	if err != nil {
		return r, fmt.Errorf("%w. Install Debian's package kcptun", err)
	}
	return r, r.processes[1].AwaitListening(entry)
}

// bridges returns a route of two translating bridges, of which one dials the other.
func (b *bench) bridges(ctx context.Context) (*route, error) {
	far := fmt.Sprintf("%s:%d", b.hosts.wan, tunnel.DefaultPort)
	r, err := b.startBridges([]string{"--listen", far}, []string{"--peer", far})
	if err == nil { // a bridge listens for some seconds before it says anything on a LAN
		_, _, err = b.recruit(ctx, 0)
	}
	return r, err
}

func (b *bench) startBridges(hostsFlags, guestsFlags []string) (*route, error) {
	r := &route{find: func(ctx context.Context, party int) (listen, dial netip.AddrPort, err error) {
		shown, _, err := b.recruit(ctx, party)
		return netip.AddrPortFrom(cabAddr(party), wire.PartyPort), netip.AddrPortFrom(shown, wire.PartyPort), err
	}}
	start := func(s *site, args ...string) error {
		args = append([]string{b.Binary, "bridge", "--lan", "127.0.0.2/8"}, args...)
		args = append(args, "--key-file", b.keyFile, "--secret-file", b.secretFile)
		// The guests never broadcast, so they cannot prove the key themselves.
		args = append(args, "--rom-version", b.codec.Versions.ROM.String(), "--data-version",
			b.codec.Versions.Data.String())
		return r.start(s, func() (*rig.Process, error) { return b.Start(args...) })
	}
	return r, errors.Join(start(b.hosts, hostsFlags...), start(b.guests, guestsFlags...))
}

// A bench is a network with what cabs and bridges need on it.
type bench struct {
	*rig.Rig
	*network
	partyCount          int // at most parties
	keyFile, secretFile string
	codec               wire.Codec
	callers             [parties]*transport.Socket // the hosts'
	ear                 *transport.Socket          // the guests'
	finishRecruit       func()                     // the last one
}

func withBench(r *rig.Rig, oneWay time.Duration, measure func(*bench) error) error {
	n, err := newNetwork(oneWay)
	if err != nil {
		return err
	}
	defer n.close()
	return withBenchOn(r, n, measure)
}

func withBenchOn(r *rig.Rig, n *network, measure func(*bench) error) (err error) {
	b := &bench{
		Rig: r, network: n, partyCount: parties, finishRecruit: func() {},
		keyFile: filepath.Join(r.Dir, "link-key.toml"), secretFile: filepath.Join(r.Dir, "link.secret"),
	}
	madeUpKey := fmt.Appendf(nil, "key = '%032d'\niv = '%032d'\n", 1, 2)
	secret := []byte(tunnel.NewSecret().Reveal())
	if err := errors.Join(os.WriteFile(b.keyFile, madeUpKey, 0o600),
		os.WriteFile(b.secretFile, secret, 0o600)); err != nil {
		return err
	}
	key, err := keyfile.Load(b.keyFile)
	if err != nil {
		return err
	}
	b.codec = wire.Codec{Framing: wire.Encrypted(key), Versions: wire.Versions{ROM: 1055000, Data: 1055003}}
	if b.ear, err = b.openPartyPort(b.guests, 0); err != nil {
		return err
	}
	defer b.ear.Close()
	for i := range b.callers {
		if b.callers[i], err = b.openPartyPort(b.hosts, i); err != nil {
			return err
		}
		defer b.callers[i].Close()
	}
	return measure(b)
}

func (b *bench) openPartyPort(s *site, party int) (*transport.Socket, error) {
	return at(s, func() (*transport.Socket, error) {
		spec, err := lan.ParseSpec(netip.PrefixFrom(cabAddr(party), 8).String())
		if err != nil {
			return nil, err
		}
		network, err := lan.Open(spec)
		if err != nil {
			return nil, err
		}
		return transport.OpenSocket(network, wire.PartyPort, b.codec, uncounted())
	})
}

// dial connects a party's guest.
func (b *bench) dial(ctx context.Context, party int, to netip.AddrPort) (net.Conn, error) {
	dialer := net.Dialer{Timeout: patience}
	if to.Addr().IsLoopback() {
		dialer.LocalAddr = net.TCPAddrFromAddrPort(netip.AddrPortFrom(cabAddr(party), 0))
	}
	return at(b.guests, func() (net.Conn, error) { return dialer.DialContext(ctx, "tcp", to.String()) })
}
