package netaddr

import (
	"cmp"
	"errors"
	"net"
	"net/netip"

	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/diag"
	"github.com/partylinkd/partylinkd/wire/lan"
)

// A ListenUDP opens a socket somewhere other than on the system, as the method
// of a memlan.Node does.
type ListenUDP func(port uint16) (net.PacketConn, error)

// A Socket is a UDP socket for the internet. A send that the system refuses is a
// lost packet and no error, because a firewall or Wi-Fi refuses single packets,
// and QUIC ends a connection at the first error. An answer to an address that
// ReadFrom returned leaves from the local address that was dialled. It cannot
// broadcast, whatever address the network names.
type Socket struct {
	net.PacketConn
	system  *messenger // unless it is in memory
	control []byte     // ReadFrom's
	refused func(to netip.Addr, err error)
}

// Listen opens a socket at HOST:PORT, or at :PORT on every address. If open is
// not nil it serves in place of the system, and HOST is ignored. Refused is told
// of each packet that could not be sent.
func Listen(address string, open ListenUDP, refused func(to netip.Addr, err error)) (*Socket, error) {
	at, err := ParseListen(address, "")
	if err != nil {
		return nil, err
	}
	s, err := listen(at, open)
	// The game's ports are among those that a system picks from.
	for err == nil && at.Port == 0 && wire.IsGamePort(s.Addr().Port()) {
		defer s.Close() // not yet, or it may be picked again
		s, err = listen(at, open)
	}
	if err != nil {
		return nil, err
	}
	s.refused = refused
	return s, nil
}

func listen(at Address, open ListenUDP) (s *Socket, err error) {
	s = new(Socket)
	if open != nil {
		s.PacketConn, err = open(at.Port)
		return s, err
	}
	if s.PacketConn, err = net.ListenPacket("udp", at.String()); err != nil {
		return nil, diag.Wrap(BindFailed, err, nil)
	}
	conn := s.PacketConn.(*net.UDPConn)
	system, err := newMessenger(conn)
	if err != nil {
		conn.Close()
		return nil, err
	}
	s.system, s.control = &system, make([]byte, 128)
	forbidBroadcast(conn)
	if s.Addr().Addr().IsUnspecified() {
		askForDestinations(conn)
	}
	return s, nil
}

// Addr returns the address that the socket is bound to.
func (s *Socket) Addr() netip.AddrPort { return lan.AddrPort(s.LocalAddr()) }

// A sender is where a packet came from, and the local address that it came to.
type sender struct {
	remote netip.AddrPort
	local  netip.Addr
}

func (sender) Network() string            { return "udp" }
func (s sender) String() string           { return s.remote.String() }
func (s sender) AddrPort() netip.AddrPort { return s.remote }

// ReadFrom serves one goroutine. [lan.AddrPort] reads the address that it returns.
// It skips packets that claim to be a cabinet's, since an answer would jam that.
func (s *Socket) ReadFrom(buf []byte) (int, net.Addr, error) {
	for {
		n, from, err := s.read(buf)
		if err != nil || !mayBeCabinet(lan.AddrPort(from)) {
			return n, from, err
		}
	}
}

// mayBeCabinet leaves out public addresses, where a NAT may give a site any port.
func mayBeCabinet(addr netip.AddrPort) bool {
	return wire.IsGamePort(addr.Port()) && addr.Addr().IsPrivate()
}

func (s *Socket) read(buf []byte) (int, net.Addr, error) {
	if s.system == nil {
		return s.PacketConn.ReadFrom(buf)
	}
	n, controlSize, from, err := s.system.read(buf, s.control)
	if err != nil {
		return 0, nil, err
	}
	from = netip.AddrPortFrom(from.Addr().Unmap(), from.Port())
	return n, sender{from, destination(s.control[:controlSize]).Unmap()}, nil
}

// Try sends a packet whose failure, such as no route, is for the caller to judge.
func (s *Socket) Try(packet []byte, to netip.AddrPort) (err error) {
	if s.system != nil {
		err = s.system.write(packet, nil, to)
	} else {
		_, err = s.PacketConn.WriteTo(packet, net.UDPAddrFromAddrPort(to))
	}
	return cmp.Or(errors.Unwrap(err), err) // without the addresses
}

// WriteTo fails only when the socket is closed.
func (s *Socket) WriteTo(packet []byte, addr net.Addr) (int, error) {
	// After a failure the system picks the source: the dialled one may be gone.
	if to, ok := addr.(sender); ok && to.local.IsValid() {
		if s.system.write(packet, sendFrom(to.local), to.remote) == nil {
			return len(packet), nil
		}
	}
	to := lan.AddrPort(addr)
	if err := s.Try(packet, to); errors.Is(err, net.ErrClosed) {
		return 0, err
	} else if err != nil {
		s.refused(to.Addr(), err)
	}
	return len(packet), nil
}
