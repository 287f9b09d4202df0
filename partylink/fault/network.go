package fault

import (
	"net"
	"net/netip"

	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan"
)

// tamper returns the frames in data as the cab's faults would have them. A cab
// only ever writes whole frames.
func (c *Cab) tamper(data []byte) ([]byte, error) {
	faults := c.Faults()
	if !faults.DropHeartbeats && !faults.WrongVersion && !faults.WrongGroup && !faults.WrongMusic {
		return data, nil
	}
	var out []byte
	for sealed, err := range wire.Split(data) {
		if err == nil {
			out, err = faults.appendFrame(out, c.framing, sealed)
		}
		if err != nil {
			return nil, err
		}
	}
	return out, nil
}

func (f Faults) appendFrame(out []byte, framing wire.Framing, sealed []byte) ([]byte, error) {
	frame, err := framing.Open(nil, sealed)
	if err != nil || f.DropHeartbeats && frame.Command == wire.CmdHeartBeatRequest {
		return out, err
	}
	if f.WrongVersion {
		frame.Versions.Data++
	}
	var request wire.RequestJoin
	if frame.Command != request.Command() {
		return framing.Seal(out, frame)
	}
	if err := frame.DecodeInto(&request); err != nil {
		return out, err
	}
	if f.WrongGroup {
		request.Group = wire.GroupOff
	}
	if f.WrongMusic {
		request.Mecha.Music++
	}
	return wire.Codec{Framing: framing, Versions: frame.Versions}.Append(out, &request)
}

// hooks pass all that a network sends through [Cab.tamper].
func (c *Cab) hooks() lan.Hooks {
	return lan.Hooks{
		Send: func(_ netip.AddrPort, data []byte, send func([]byte) error) error {
			data, err := c.tamper(data)
			if err != nil {
				return err
			}
			return send(data)
		},
		Conn: func(net.Conn, bool) lan.ConnHooks { return lan.ConnHooks{Write: c.tamper} },
	}
}
