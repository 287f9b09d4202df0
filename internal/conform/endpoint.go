package conform

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan"
)

// maxPendingConns limits the accepted connections that no case has taken.
const maxPendingConns = 8

// An endpoint is one of the suite's addresses. It sends to the target only.
type endpoint struct {
	f       *fixture
	addr    netip.Addr
	raw     lan.Network
	network lan.Network
	ports   map[uint16]lan.PacketConn // only the first endpoint keeps them open
	sockets sync.Map                  // connID to lingerSetter, for resets
}

type connID struct{ local, remote netip.AddrPort }

func newConnID(conn net.Conn) connID {
	return connID{lan.AddrPort(conn.LocalAddr()), lan.AddrPort(conn.RemoteAddr())}
}

func (f *fixture) openEndpoints() {
	for _, raw := range f.Networks {
		e := &endpoint{f: f, addr: raw.Prefix().Addr(), raw: raw, ports: make(map[uint16]lan.PacketConn)}
		e.network = lan.Wrap(raw, lan.Hooks{Conn: func(conn net.Conn, _ bool) lan.ConnHooks {
			if socket, ok := conn.(lingerSetter); ok {
				e.sockets.Store(newConnID(conn), socket)
			}
			return lan.ConnHooks{}
		}})
		if f.Tap != nil {
			e.network = f.Tap(e.network)
		}
		e.network = f.monitor.Tap(e.network)
		f.endpoints = append(f.endpoints, e)
	}
	first := f.endpoints[0]
	for _, port := range []uint16{wire.PartyPort, wire.SettingPort, wire.AdvertisePort, wire.DeliveryPort} {
		conn, err := first.network.ListenPacket(port)
		f.abortOnError(err)
		first.ports[port], f.closers = conn, append(f.closers, conn)
		f.workers.Go(func() {
			for {
				select {
				case packet := <-conn.Packets():
					f.handleDatagram(port, packet)
				case <-f.ctx.Done():
					return
				}
			}
		})
	}
}

func (f *fixture) handleDatagram(port uint16, packet *lan.Packet) {
	source := packet.From.Addr()
	_, sizeErr := wire.FrameSize(packet.Data)
	switch {
	case slices.ContainsFunc(f.endpoints, func(e *endpoint) bool { return e.addr == source }):
	case source != f.Target && sizeErr == nil:
		f.recordOtherCab(source, port)
	case source != f.Target:
	case f.isSurvey && f.Start != nil:
		f.recordError(ErrTargetRunning)
	case !f.isSurvey:
		f.receiveDatagram(port, packet)
	case sizeErr == nil:
		f.recordProof(port, packet.Data)
	}
}

// recordProof records that the target's datagram opens with the suite's framing, or else ends the run.
// Ciphertext opens as a plain frame too, but then its command does not belong to the port.
func (f *fixture) recordProof(port uint16, datagram []byte) {
	framing := f.codec().Framing
	encoded, _, _ := wire.Cut(datagram)
	frame, err := framing.Open(nil, encoded)
	if err != nil || frame.Command.UDPPort() != port {
		f.recordError(fmt.Errorf("%w: its datagram on port %d does not open as %v", ErrOtherFraming, port, framing))
		return
	}
	f.hasProof.Store(true)
	f.changed.Notify()
}

func (f *fixture) recordOtherCab(addr netip.Addr, port uint16) {
	f.recordError(fmt.Errorf("%w at %v, on port %d", ErrOtherCab, addr, port))
}

func (f *fixture) receiveDatagram(port uint16, packet *lan.Packet) {
	for encoded, err := range wire.Split(packet.Data) {
		if err != nil {
			f.recordFailure("a datagram of whole frames", fmt.Sprintf("%v, in % .32x", err, packet.Data), false)
			return
		}
		message := f.datagrams.receive(encoded, packet.To.Addr(), wire.LayoutUnknown)
		if message == nil {
			continue
		}
		command := message.Command()
		if command.UDPPort() != port {
			f.recordFailure(fmt.Sprintf("%v on its own port", command), fmt.Sprintf("on UDP port %d", port), false)
		}
		if f.result.Role == Child && matchCommand(wire.CmdSettingHostAddress, wire.CmdAdvocateDelivery)(message) {
			f.recordFailure("no announcement from a child, since it conflicts with the parent's",
				text.Describe(message), false)
		}
	}
}

// requireTargetAddr validates an address by which the target refers to itself.
func (f *fixture) requireTargetAddr(name string, actual netip.Addr) {
	if actual == f.Target {
		return
	}
	reversed, cause := f.Target.AsSlice(), ""
	slices.Reverse(reversed)
	if slices.Equal(reversed, actual.AsSlice()) {
		cause = ", which has the wrong byte order: the first octet is the top byte"
	}
	f.fail(fmt.Sprintf("%s: %v", name, f.Target), "%s: %v%s", name, cmp.Or(actual, netip.IPv4Unspecified()), cause)
}

// An outgoing is an encoded frame, and its line in the trace.
type outgoing struct {
	data        []byte
	description string
}

// encode returns a frame for m, after each of edits has changed it.
func (f *fixture) encode(m wire.Message, edits ...func(*wire.Frame)) outgoing {
	codec, description := f.codec(), text.Describe(m)
	frame, err := wire.NewFrame(codec.Versions, m)
	for _, edit := range edits {
		edit(&frame)
	}
	if frame.Command != m.Command() {
		description = frame.Command.String()
	} else if frame.Versions != codec.Versions {
		description += fmt.Sprintf(" (with versions %v)", frame.Versions)
	}
	var data []byte
	if err == nil {
		data, err = codec.Framing.Seal(nil, frame)
	}
	if err != nil {
		f.recordError(fmt.Errorf("encode the suite's %v: %w", m.Command(), err))
	}
	return outgoing{data, description}
}

func changeROMVersion(frame *wire.Frame)     { frame.Versions.ROM += 5000 }
func changeDataVersion(frame *wire.Frame)    { frame.Versions.Data++ }
func setUnassignedCommand(frame *wire.Frame) { frame.Command = 2 }

// addUnknownMember adds a JSON member that a cabinet skips. The body must have a member.
func addUnknownMember(frame *wire.Frame) {
	frame.Body = append([]byte(`{"Unknown":1,`), frame.Body[1:]...)
}

// sendDatagram sends frames to a UDP port of the target, in one datagram.
func (e *endpoint) sendDatagram(port uint16, frames ...outgoing) {
	var err error
	conn := e.ports[port]
	if conn == nil {
		conn, err = e.network.ListenPacket(port)
		if err != nil {
			e.f.recordError(err)
			return
		}
		defer conn.Close()
	}
	var data []byte
	for _, frame := range frames {
		e.f.addTrace(e.addr, e.f.Target, frame.description)
		data = append(data, frame.data...)
	}
	err = conn.Send(e.f.Target, data)
	if err != nil {
		e.f.recordError(err)
	}
}

// sendMessage sends m to the UDP port of its command.
func (e *endpoint) sendMessage(m wire.Message, edits ...func(*wire.Frame)) {
	e.sendDatagram(m.Command().UDPPort(), e.f.encode(m, edits...))
}

// dial connects to a TCP port of the target.
func (e *endpoint) dial(port uint16) *session {
	ctx, cancel := context.WithTimeout(e.f.ctx, responseTimeout)
	defer cancel()
	start := time.Now()
	conn, err := e.network.Dial(ctx, netip.AddrPortFrom(e.f.Target, port))
	if err != nil {
		e.f.fail(fmt.Sprintf("a listener on TCP port %d", port), "%v", err)
	}
	s := e.newSession(conn, wire.ToGuest)
	s.openedAt = start
	return s
}

// A listener accepts the target's connections.
type listener struct {
	endpoint *endpoint
	port     uint16
	conns    chan net.Conn
}

func (e *endpoint) listen(port uint16) *listener {
	f := e.f
	socket, err := e.network.Listen(port)
	f.abortOnError(err)
	f.closers = append(f.closers, socket)
	l := &listener{e, port, make(chan net.Conn, maxPendingConns)}
	f.workers.Go(func() {
		for {
			conn, err := socket.Accept()
			if err != nil {
				break
			}
			source := lan.AddrPort(conn.RemoteAddr()).Addr()
			if source != f.Target {
				f.recordOtherCab(source, port)
			}
			f.addTrace(source, e.addr, fmt.Sprintf("(connects to port %d)", port))
			select {
			case l.conns <- conn:
				f.changed.Notify()
			default:
				conn.Close()
			}
		}
		for len(l.conns) > 0 {
			(<-l.conns).Close()
		}
	})
	return l
}

func (l *listener) hasConn() bool { return len(l.conns) > 0 }

// announceInterval is shorter than a cabinet's, since the target may have only just started.
const announceInterval = 500 * time.Millisecond

// accept calls announce repeatedly until the target connects.
func (l *listener) accept(announce func()) *session {
	f := l.endpoint.f
	expected := fmt.Sprintf("a connection to %v, TCP port %d", l.endpoint.addr, l.port)
	for deadline := time.Now().Add(f.Timeout); !l.hasConn(); {
		if time.Now().After(deadline) {
			f.fail(expected, "none within %v", f.Timeout)
		}
		f.requireRunning(expected)
		announce()
		f.waitUntil(announceInterval, func() bool { return l.hasConn() || f.hasTargetExited() })
	}
	f.mayRestart = false
	return l.endpoint.newSession(<-l.conns, wire.ToHost)
}

// A lingerSetter is a TCP connection of the operating system.
type lingerSetter interface{ SetLinger(seconds int) error }
