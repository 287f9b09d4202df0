//go:build linux

package relay

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/partylinkd/partylinkd/internal/test/bench/rig"
	"github.com/partylinkd/partylinkd/internal/wlproto"
	"github.com/partylinkd/partylinkd/wire"
)

const (
	lobbyAddr, relayAddr, backendAddr = "127.0.0.1:20100", "127.0.0.1:20101", "127.0.0.1:20102"

	firstStream = 100_000_000
	timeout     = 5 * time.Second
)

// A forwarder is the hub or haproxy, with pairs of players joined through it.
type forwarder struct {
	*rig.Process
	players []*player // guest, host, guest, host and so on
	epoch   time.Time
	readers sync.WaitGroup

	line   []byte // the report being sent
	sent   int    // and not yet collected
	delays samples
	echoes atomic.Int64 // of heartbeats
	broken atomic.Int64 // connections
}

// A player is one end of a pair.
type player struct {
	forwarder *forwarder
	keychip   wlproto.Keychip
	dialer    net.Dialer
	conn      net.Conn
	raw       syscall.RawConn
	lines     *bufio.Reader
	route     wlproto.Line // to its partner
	hosts     bool
	reports   int32 // sent so far
}

func newForwarder(process *rig.Process, pairs int) *forwarder {
	f := &forwarder{Process: process, epoch: time.Now()}
	for n := 100_000_000; len(f.players) < 2*pairs; n++ {
		keychip := wlproto.Keychip(fmt.Sprint("W9", n))
		if i := len(f.players); keychip.Address() >= 1e9 {
			// Each has an address of its own, as players do.
			from := &net.TCPAddr{IP: net.IPv4(127, 1, byte(i/250), byte(1+i%250))}
			dialer := net.Dialer{LocalAddr: from, Timeout: timeout, KeepAlive: -1}
			f.players = append(f.players, &player{forwarder: f, keychip: keychip, dialer: dialer, hosts: i%2 == 1})
		}
	}
	for i, p := range f.players {
		ports := [2]uint16{55535, wire.PartyPort}
		p.route = wlproto.Line{
			Protocol: wlproto.TCP, Stream: uint32(firstStream + i/2),
			From: wlproto.Endpoint{Addr: p.keychip.Address(), Port: ports[i%2]},
			To:   wlproto.Endpoint{Addr: f.players[i^1].keychip.Address(), Port: ports[1-i%2]},
		}
	}
	return f
}

// errRefused means that the hub, or the load's own limit on open files, would
// not take another client.
var errRefused = errors.New("no more connections")

// startHub seats every pair in a party, so that the hub checks and follows each frame.
func startHub(r *rig.Rig, pairs int, flags ...string) (*forwarder, error) {
	args := []string{r.Binary, "hub", "--lobby", lobbyAddr, "--relay", relayAddr, "--drain=0s"}
	process, err := r.Start(append(args, flags...)...)
	if err == nil {
		err = process.AwaitListening(relayAddr)
	}
	if err != nil {
		return nil, err
	}
	f := newForwarder(process, pairs)
	for _, step := range []func(i int, p *player) error{
		func(_ int, p *player) error {
			if err := p.dial(); err != nil {
				return err
			}
			return p.say(wlproto.Line{Command: wlproto.CmdStart, Data: []byte(p.keychip)})
		},
		func(_ int, p *player) error { return p.await(wlproto.CmdStart) },
		func(i int, p *player) error { return f.signal(i, 0, wlproto.CmdConnect) },
		func(i int, p *player) error { return f.signal(i, 1, wlproto.CmdAccept) },
		func(i int, p *player) error { return f.tell(i, 0, &wire.RequestJoin{Mecha: p.mecha()}) },
		func(i int, p *player) error {
			members := [2]wire.MechaInfo{p.mecha(), f.players[i^1].mecha()}
			return f.tell(i, 1, &wire.PartyMemberInfo{Members: members})
		},
		func(i int, p *player) error { return f.tell(i, 1, &wire.JoinResult{Result: wire.JoinSuccess}) },
	} {
		for i, p := range f.players {
			if err := step(i, p); err != nil {
				f.stop()
				return nil, fmt.Errorf("%w after %d: %w", errRefused, i, err)
			}
		}
	}
	return f, nil
}

// signal has player i send a command to its partner, if it is on the given side.
func (f *forwarder) signal(i, side int, command wlproto.Command) error {
	if i%2 != side {
		return nil
	}
	line := f.players[i].route
	line.Command = command
	return errors.Join(f.players[i].say(line), f.players[i^1].await(command))
}

// tell is signal for a message.
func (f *forwarder) tell(i, side int, m wire.Message) error {
	if i%2 != side {
		return nil
	}
	_, err := f.players[i].conn.Write(f.players[i].appendLine(nil, nil, m))
	return errors.Join(err, f.players[i^1].await(wlproto.CmdSend))
}

func startHaproxy(r *rig.Rig, pairs int) (*forwarder, error) {
	backend, err := (&net.ListenConfig{KeepAlive: -1}).Listen(context.Background(), "tcp4", backendAddr)
	if err != nil {
		return nil, err
	}
	defer backend.Close()
	backend.(*net.TCPListener).SetDeadline(time.Now().Add(time.Minute))
	process, err := r.Haproxy(relayAddr, backendAddr)
	if err != nil {
		return nil, err
	}
	f := newForwarder(process, pairs)
	for i, p := range f.players {
		if i%2 == 0 {
			err = p.dial()
		} else {
			err = p.use(backend.Accept())
		}
		if err != nil {
			f.stop()
			return nil, err
		}
	}
	return f, nil
}

func (f *forwarder) stop() {
	f.Stop()
	for _, p := range f.players {
		if p.conn != nil {
			p.conn.Close()
		}
	}
	f.readers.Wait()
}

func (p *player) dial() error { return p.use(p.dialer.Dial("tcp4", relayAddr)) }

func (p *player) use(conn net.Conn, err error) error {
	if err == nil {
		p.conn, p.lines = conn, bufio.NewReaderSize(conn, 2*maxLineLength)
		p.raw, err = conn.(*net.TCPConn).SyscallConn()
	}
	return err
}

func (p *player) say(line wlproto.Line) error {
	_, err := p.conn.Write(line.Append(nil))
	return err
}

func (p *player) await(command wlproto.Command) error {
	p.conn.SetReadDeadline(time.Now().Add(timeout))
	defer p.conn.SetReadDeadline(time.Time{})
	text, err := p.lines.ReadSlice('\n')
	if line, _ := wlproto.ParseLine(text); err == nil && line.Command != command {
		err = fmt.Errorf("got %v instead of %v", line.Command, command)
	}
	return err
}

// write bypasses the scheduler, whose hand-overs would take cores from the
// forwarder. It cannot wait for room, and a failure shows as a loss.
func (p *player) write(line []byte) {
	p.raw.Control(func(fd uintptr) {
		unix.RawSyscall6(unix.SYS_SENDTO, fd, uintptr(unsafe.Pointer(&line[0])), uintptr(len(line)),
			unix.MSG_NOSIGNAL, 0, 0)
	})
}

// listen has every player note the delay of each frame that reaches it.
func (f *forwarder) listen() {
	for _, p := range f.players {
		f.readers.Go(func() {
			for {
				text, err := p.lines.ReadSlice('\n')
				switch {
				case err != nil:
					f.broken.Add(1)
					return
				case string(text) == heartbeat:
					f.echoes.Add(1)
				default:
					if sentAt, ok := stampOf(text); ok {
						f.delays.add(time.Since(f.epoch) - sentAt)
					}
				}
			}
		})
	}
}

// collect waits for the frames in flight, and returns the delays of those sent
// since the last call, and how many never arrived.
func (f *forwarder) collect() (delays []time.Duration, lost int) {
	await(func() bool { return f.delays.len() >= f.sent })
	delays = f.delays.take()
	lost, f.sent = f.sent-len(delays), 0
	return delays, lost
}

func await(done func() bool) {
	for began := time.Now(); !done() && time.Since(began) < timeout; {
		time.Sleep(time.Millisecond)
	}
}
