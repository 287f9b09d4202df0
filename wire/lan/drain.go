package lan

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"sync"
	"time"
)

// maxDrainCount bounds one drain under a flood. It exceeds the number of frames
// that a socket's default receive buffer holds.
const maxDrainCount = 16384

// Drain blocks until every datagram that arrived before the call has been passed
// to conn.Packets. It calls the method Drain() of conn. A PacketConn needs that
// method only if it buffers datagrams elsewhere, as the kernel does for a socket,
// or wraps one that does.
func Drain(conn PacketConn) {
	if buffered, ok := conn.(interface{ Drain() }); ok {
		buffered.Drain()
	}
}

// A socketReader is the only reader of a UDP socket, which keeps datagrams in order.
type socketReader struct {
	socket  *net.UDPConn
	deliver func(data []byte, from netip.AddrPort)
	buffer  [maxDatagram]byte

	drainMu sync.Mutex    // admits one drain at a time
	drained chan struct{} // acknowledges a drain; closed when run returns
}

func newSocketReader(socket *net.UDPConn, deliver func([]byte, netip.AddrPort)) *socketReader {
	return &socketReader{socket: socket, deliver: deliver, drained: make(chan struct{})}
}

// run delivers datagrams until the socket is closed. Other errors concern one
// datagram: Windows reports an oversized one that way.
func (r *socketReader) run() {
	defer close(r.drained)
	for {
		err := r.readDatagram()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case errors.Is(err, os.ErrDeadlineExceeded):
			r.socket.SetReadDeadline(time.Time{})
			for count := 0; count < maxDrainCount && r.hasDatagram(); count++ {
				r.readDatagram()
			}
			r.drained <- struct{}{}
		}
	}
}

// drain interrupts run with an expired deadline, and waits until it has emptied the socket.
func (r *socketReader) drain() {
	r.drainMu.Lock()
	defer r.drainMu.Unlock()
	r.socket.SetReadDeadline(time.Unix(1, 0))
	<-r.drained
}

func (r *socketReader) readDatagram() error {
	size, from, err := r.socket.ReadFromUDPAddrPort(r.buffer[:])
	if err == nil {
		r.deliver(r.buffer[:size], from)
	}
	return err
}

// hasDatagram reports whether a read would return without blocking.
func (r *socketReader) hasDatagram() (readable bool) {
	raw, err := r.socket.SyscallConn()
	if err == nil {
		raw.Control(func(fd uintptr) { readable = isReadable(fd) })
	}
	return readable
}
