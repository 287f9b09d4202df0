//go:build !linux

package netaddr

import (
	"net"
	"net/netip"
)

// A messenger reads and writes packets with control messages.
type messenger struct{ conn *net.UDPConn }

func newMessenger(conn *net.UDPConn) (messenger, error) { return messenger{conn}, nil }

func (m messenger) read(buf, control []byte) (n, controlSize int, from netip.AddrPort, err error) {
	n, controlSize, _, from, err = m.conn.ReadMsgUDPAddrPort(buf, control)
	return n, controlSize, from, err
}

func (m messenger) write(packet, control []byte, to netip.AddrPort) (err error) {
	if control == nil {
		_, err = m.conn.WriteToUDPAddrPort(packet, to)
	} else {
		_, _, err = m.conn.WriteMsgUDPAddrPort(packet, control, to)
	}
	return err
}
