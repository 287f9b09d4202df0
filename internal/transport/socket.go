package transport

import (
	"fmt"
	"iter"
	"net/netip"

	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/drops"
	"github.com/partylinkd/partylinkd/wire/lan"
)

const errNotSent drops.Reason = "datagram_send_failed"

// A Socket is a port with a codec. A datagram may be lost anyway, so a failed
// send is counted and not returned.
type Socket struct {
	conn  lan.PacketConn
	codec wire.Codec
	drops *drops.Counter
}

// OpenSocket opens a port.
func OpenSocket(network lan.Network, port uint16, codec wire.Codec, dropped *drops.Counter) (*Socket, error) {
	if codec.Framing.IsZero() {
		return nil, wire.ErrNoFraming
	}
	conn, err := network.ListenPacket(port)
	if err != nil {
		return nil, err
	}
	return &Socket{conn, codec, dropped}, nil
}

// Packets returns the received datagrams, to be passed to [Socket.Messages].
func (s *Socket) Packets() <-chan *lan.Packet { return s.conn.Packets() }

// NewBarrier returns a [Barrier] for the reader of [Socket.Packets].
func (s *Socket) NewBarrier() *Barrier { return NewBarrier(s.conn) }

// Messages yields the valid messages of a datagram, and counts the rest.
func (s *Socket) Messages(packet *lan.Packet) iter.Seq[wire.Message] {
	return func(yield func(wire.Message) bool) {
		for sealed, err := range wire.Split(packet.Data) {
			var m wire.Message
			if err == nil {
				m, err = s.decode(sealed)
			}
			if err != nil {
				s.drops.Add(packet.From.Addr(), err)
			} else if !yield(m) {
				return
			}
		}
	}
}

func (s *Socket) decode(sealed []byte) (wire.Message, error) {
	frame, err := s.codec.Open(nil, sealed)
	if err != nil {
		return nil, err
	}
	return frame.Decode(wire.LayoutUnknown)
}

// Broadcast sends m to the whole subnet.
func (s *Socket) Broadcast(m wire.Message) { s.transmit(netip.Addr{}, m, s.conn.Broadcast) }

// Send sends m to one cab.
func (s *Socket) Send(to netip.Addr, m wire.Message) {
	s.transmit(to, m, func(sealed []byte) error { return s.conn.Send(to, sealed) })
}

func (s *Socket) transmit(to netip.Addr, m wire.Message, send func([]byte) error) {
	sealed, err := s.codec.Append(nil, m)
	if err == nil {
		err = send(sealed)
	}
	if err != nil {
		s.drops.Add(to, fmt.Errorf("%w: %v: %w", errNotSent, m.Command(), err))
	}
}

// Close releases the port.
func (s *Socket) Close() error { return s.conn.Close() }
