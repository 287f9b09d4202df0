package translate

import (
	"net"
	"net/netip"

	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan"
)

// A cabMode is a class of recruits. A cab ignores those that are not of its own group
// and event mode, so one address can advertise a recruit of each class at once, and the
// bridge need not know the mode of its cabs.
type cabMode int

const (
	normalMode cabMode = iota
	eventMode
	otherGroup
	modeCount
)

// shownFileKinds names the state file of each mode's slot.
var shownFileKinds = [modeCount]string{"shown", "shown-event", "shown-group"}

func classifyMode(group wire.Group, isEventMode bool) cabMode {
	switch {
	case group != wire.GroupOn:
		return otherGroup
	case isEventMode:
		return eventMode
	}
	return normalMode
}

func (r *recruit) mode() cabMode { return classifyMode(r.info.Group, r.info.EventMode) }

// slotMode returns the mode of the slots that l uses for recruits of mode. A lobby
// keeps one recruit for each client, whatever its mode.
func (l *LAN) slotMode(mode cabMode) cabMode {
	if l.isLobby() {
		return normalMode
	}
	return mode
}

// An address is the Party ports on one of the bridge's addresses on a LAN.
type address struct {
	addr     netip.Addr
	conn     lan.PacketConn
	listener net.Listener
	slots    [modeCount]*slot

	versions wire.Versions // of the last broadcast; guarded by the table's lock
}

func openAddress(network lan.Network) (*address, error) {
	conn, err := network.ListenPacket(wire.PartyPort)
	if err != nil {
		return nil, err
	}
	listener, err := network.Listen(wire.PartyPort)
	if err != nil {
		conn.Close()
		return nil, err
	}
	a := &address{addr: network.Prefix().Addr(), conn: conn, listener: listener}
	for mode := range modeCount {
		a.slots[mode] = &slot{address: a, mode: mode}
	}
	return a, nil
}

// findRequested returns the recruit that join, received at a, refers to, or nil. The
// slot may have changed since the player picked it, which the song then reveals.
func (l *LAN) findRequested(a *address, join *wire.RequestJoin) *recruit {
	s := a.slots[l.slotMode(classifyMode(join.Group, join.EventMode))]
	if music := join.Mecha.Music; s.lastShown.Music != music && s.previous.Music == music {
		return l.table.recruits[s.previous]
	}
	return l.table.recruits[s.lastShown]
}
