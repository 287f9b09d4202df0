package tunnel

import (
	"net"
	"sync"
)

// A demuxConn is the connection under a QUIC transport. It passes data packets to
// their channels, and all other packets to QUIC.
type demuxConn struct {
	net.PacketConn
	channels sync.Map // of *dataChannel, by the channelID of its incoming packets
}

// A demuxAddr is the local address of every QUIC connection on a demuxConn. A path
// finds the demuxConn through it.
type demuxAddr struct {
	net.Addr
	conn *demuxConn
}

func (c *demuxConn) LocalAddr() net.Addr { return demuxAddr{c.PacketConn.LocalAddr(), c} }

// ReadFrom returns the next packet that is not a data packet.
func (c *demuxConn) ReadFrom(buf []byte) (int, net.Addr, error) {
	for {
		size, from, err := c.PacketConn.ReadFrom(buf)
		if err != nil || size <= len(channelID{}) || buf[0] != kindData {
			return size, from, err
		}
		channel, isKnown := c.channels.Load(channelID(buf[1:]))
		if isKnown {
			channel.(*dataChannel).enqueuePacket(buf[:size])
		}
	}
}

// The system's buffers are ample for a few messages a second. Without these two
// methods, quic-go prints a warning on stderr.
func (c *demuxConn) SetReadBuffer(int) error  { return nil }
func (c *demuxConn) SetWriteBuffer(int) error { return nil }
