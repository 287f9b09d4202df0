package cab

import (
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan"
)

// earlyNetwork has had the Party port open since the cab began to listen. The
// first to ask gets that port, with the recruits that came in the meantime,
// and so need not wait five seconds for them to be repeated.
type earlyNetwork struct {
	lan.Network
	party lan.PacketConn
}

func listenEarly(network lan.Network) (*earlyNetwork, error) {
	party, err := network.ListenPacket(wire.PartyPort)
	return &earlyNetwork{network, party}, err
}

func (n *earlyNetwork) ListenPacket(port uint16) (lan.PacketConn, error) {
	if conn := n.party; port == wire.PartyPort && conn != nil {
		n.party = nil
		return conn, nil
	}
	return n.Network.ListenPacket(port)
}

func (n *earlyNetwork) Unwrap() lan.Network { return n.Network }

func (n *earlyNetwork) close() {
	if n.party != nil {
		n.party.Close()
	}
}
