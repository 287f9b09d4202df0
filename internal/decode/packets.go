package decode

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"github.com/partylinkd/partylinkd/internal/capture"
	"github.com/partylinkd/partylinkd/wire"
)

// newEvent returns the event of p without its content.
func newEvent(p *capture.Packet, transport Transport, lan *surveyedLAN) Event {
	return Event{
		At: p.At, Packet: p.Number, LAN: lan.current().name, Transport: transport, From: p.From, To: p.To, own: p.Local,
	}
}

func (d *decoder) readCapture(input *bufio.Reader, format capture.Format) error {
	d.summary.Format = Format(format)
	reader, err := capture.NewReader(input, format)
	if err != nil {
		return err
	}
	d.tcp = &tcpTracker{d: d, conns: make(map[endPair][]*conn)}
	var p capture.Packet
	for {
		skipped, err := reader.Read(&p)
		if err != nil {
			d.summary.Damage = describeDamage(err, d.summary.Packets+1)
			return nil
		}
		d.summary.Packets++
		p.At = d.clock.advance(p.At)
		d.tcp.sweep()
		switch skipped {
		case "":
			d.route(&p)
		case capture.ErrOtherProtocol:
			d.otherTraffic.Add(&p)
		default:
			d.skip(skipped)
		}
	}
}

// describeDamage words the error that ended a capture at packetNumber. It returns "" for io.EOF.
func describeDamage(err error, packetNumber int64) string {
	switch {
	case errors.Is(err, io.EOF):
		return ""
	case errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Sprintf("the capture is cut short in packet %d", packetNumber)
	}
	return fmt.Sprintf("the capture cannot be read from packet %d on: %v", packetNumber, err)
}

func (d *decoder) route(p *capture.Packet) {
	isServer := func(port uint16) bool {
		return port == d.options.RelayPort ||
			p.From.Addr().Is4() && (port == wire.PartyPort || port == wire.SettingPort)
	}
	switch to := p.To.Port(); {
	case min(to, p.From.Port()) < 1024 && to != d.options.RelayPort && p.From.Port() != d.options.RelayPort:
		d.otherTraffic.Add(p) // DNS or the web, and a program whose port is by chance the link's
		return
	case p.TCP != nil && (isServer(to) || isServer(p.From.Port())):
		// A client's own port may happen to be one of the link's. Its SYN tells.
		toServer := isServer(to) && !(isServer(p.From.Port()) && p.TCP.SYN && p.TCP.ACK)
		d.tcp.segment(p, toServer)
	case p.TCP != nil || !wire.IsGamePort(to) || !p.From.Addr().Is4():
		d.otherTraffic.Add(p)
		return
	case p.Snapped == 0:
		d.datagram(p)
	}
	if p.Snapped > 0 {
		d.skip(capture.ErrSnapped)
	}
}
