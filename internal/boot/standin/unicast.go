package standin

import (
	"errors"
	"net/netip"

	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan"
	"github.com/partylinkd/partylinkd/wire/survey"
)

// unicastNetwork is a network on which the roles of a stand-in cannot broadcast.
type unicastNetwork struct {
	lan.Network
	watcher *survey.Watcher
	options Options
}

// Unwrap serves [lan.InterfaceOf].
func (n unicastNetwork) Unwrap() lan.Network { return n.Network }

func (n unicastNetwork) ListenPacket(port uint16) (lan.PacketConn, error) {
	conn, err := n.Network.ListenPacket(port)
	if err != nil {
		return nil, err
	}
	return unicastConn{PacketConn: conn, network: n, port: port}, nil
}

// mayBroadcast reports whether the role of port is taken outright and the framing
// is verified, which is when it would broadcast without a stand-in.
func (n unicastNetwork) mayBroadcast(port uint16) bool {
	outright := port == wire.SettingPort && n.options.SettingHost ||
		port == wire.DeliveryPort && n.options.DeliveryServer
	return outright && n.watcher.State() == survey.Ready
}

type unicastConn struct {
	lan.PacketConn
	network unicastNetwork
	port    uint16
}

func (c unicastConn) Broadcast(data []byte) error {
	switch {
	case c.network.mayBroadcast(c.port):
		return c.PacketConn.Broadcast(data)
	case c.port == wire.SettingPort:
		return nil // settingSender announces instead, on its own schedule
	}
	return sendToEach(c.PacketConn, c.network.watcher.Recipients(c.port), data)
}

// sendToEach sends data to every recipient, even if sending to one of them fails.
func sendToEach(conn lan.PacketConn, recipients []netip.Addr, data []byte) (err error) {
	for _, recipient := range recipients {
		err = errors.Join(err, conn.Send(recipient, data))
	}
	return err
}
