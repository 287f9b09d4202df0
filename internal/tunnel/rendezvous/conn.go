package rendezvous

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/coder/websocket"
)

// maxQueued is how many packets wait for a WebSocket, or for QUIC to read them.
// More are lost, as they would be in a router.
const maxQueued = 128

// A sendQueue holds the packets that wait for a WebSocket.
type sendQueue chan []byte

func newSendQueue() sendQueue { return make(sendQueue, maxQueued) }

// send never waits, and reports whether it had capacity.
func (o sendQueue) send(packet []byte) bool {
	select {
	case o <- packet:
		return true
	default:
		return false
	}
}

// exchange carries one packet in each message, both ways, until ctx ends or the
// connection fails. It closes the connection.
func exchange(ctx context.Context, conn *websocket.Conn, out sendQueue, receive func(packet []byte)) error {
	var writer sync.WaitGroup
	defer writer.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer conn.CloseNow()
	writer.Go(func() {
		defer cancel()
		for {
			select {
			case packet := <-out:
				if conn.Write(ctx, websocket.MessageBinary, packet) != nil {
					return
				}
			case <-ctx.Done():
				return
			}
		}
	})
	conn.SetReadLimit(int64(maxPacket))
	for {
		_, packet, err := conn.Read(ctx)
		if err != nil {
			return err
		}
		receive(packet)
	}
}

// A relayConn is a [net.PacketConn] for QUIC whose packets travel inside others.
// It has no deadlines, so it must be closed before its quic.Transport.
type relayConn struct {
	write   func(payload []byte, to net.Addr)
	arrived chan arrival
	closed  chan struct{}
	once    sync.Once
}

type arrival struct {
	payload []byte
	from    net.Addr
}

func newRelayConn(write func(payload []byte, to net.Addr)) *relayConn {
	return &relayConn{write: write, arrived: make(chan arrival, maxQueued), closed: make(chan struct{})}
}

// deliver never waits, and keeps the payload.
func (c *relayConn) deliver(payload []byte, from net.Addr) {
	select {
	case c.arrived <- arrival{payload, from}:
	default:
	}
}

func (c *relayConn) ReadFrom(buf []byte) (int, net.Addr, error) {
	select {
	case a := <-c.arrived:
		return copy(buf, a.payload), a.from, nil
	case <-c.closed:
		return 0, nil, net.ErrClosed
	}
}

func (c *relayConn) WriteTo(payload []byte, to net.Addr) (int, error) {
	c.write(payload, to)
	return len(payload), nil
}

func (c *relayConn) Close() error {
	c.once.Do(func() { close(c.closed) })
	return nil
}

func (c *relayConn) LocalAddr() net.Addr              { return Route{} }
func (c *relayConn) SetDeadline(time.Time) error      { return errors.ErrUnsupported }
func (c *relayConn) SetReadDeadline(time.Time) error  { return errors.ErrUnsupported }
func (c *relayConn) SetWriteDeadline(time.Time) error { return errors.ErrUnsupported }
