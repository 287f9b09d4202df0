package tunnel

import (
	"fmt"
	"net"
	"net/netip"
	"sync"

	"github.com/quic-go/quic-go"

	"github.com/partylinkd/partylinkd/internal/netaddr"
)

// quicFixedBit is set in the first byte of every QUIC packet.
const quicFixedBit = 0x40

// A socket carries QUIC, probes and the hubs' packets on one UDP port. A NAT's
// mapping belongs to a port, so the one that a hub sees is the one to probe.
type socket struct {
	*netaddr.Socket
	endpoint  *Endpoint
	transport *quic.Transport // its reader

	mu             sync.Mutex
	referenceCount int // 0 once it is closed
}

// openSocket returns a socket with one reference. resetKey, which may be nil, outlasts
// the process, so that its successor can reset old connections.
func (e *Endpoint) openSocket(address string, resetKey []byte) (*socket, error) {
	udp, err := netaddr.Listen(address, e.openUDP, func(to netip.Addr, err error) {
		e.drops.Add(to, fmt.Errorf("%w: %w", dropNotSent, err))
	})
	if err != nil {
		return nil, err
	}
	s := &socket{Socket: udp, endpoint: e, referenceCount: 1}
	s.transport = e.newTransport(s)
	if resetKey != nil {
		s.transport.StatelessResetKey = (*quic.StatelessResetKey)(resetKey)
	}
	return s, nil
}

// openPersistentSocket is [Endpoint.openSocket] for a socket that [Endpoint.Close] closes.
func (e *Endpoint) openPersistentSocket(address string, resetKey []byte) (*socket, error) {
	s, err := e.openSocket(address, resetKey)
	if err == nil {
		e.transports = append(e.transports, s.transport)
	}
	return s, err
}

// retain adds a reference, unless the socket is closed.
func (s *socket) retain() (isOpen bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.referenceCount == 0 {
		return false
	}
	s.referenceCount++
	return true
}

// release removes a reference, and closes the socket if that was the last.
func (s *socket) release() {
	s.mu.Lock()
	s.referenceCount--
	isUnused := s.referenceCount == 0
	s.mu.Unlock()
	if isUnused {
		s.Close()
		s.transport.Close()
	}
}

// ReadFrom returns the next QUIC or data packet, and hands the others on.
func (s *socket) ReadFrom(buf []byte) (int, net.Addr, error) {
	for {
		n, from, err := s.Socket.ReadFrom(buf)
		switch packet := buf[:max(n, 0)]; {
		case err != nil || n > 0 && (packet[0]&quicFixedBit != 0 || packet[0] == kindData):
			return n, from, err
		case n == 0:
		case packet[0] == kindProbeRequest || packet[0] == kindProbeResponse:
			s.endpoint.prober.receive(s, packet, from)
		default:
			for _, h := range s.endpoint.hubs {
				h.Receive(packet)
			}
		}
	}
}
