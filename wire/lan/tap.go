package lan

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"time"
)

// A RecordKind says what a [Record] is.
type RecordKind uint8

// The kinds of record.
const (
	RecordDatagram RecordKind = iota
	RecordConnect             // From opened a TCP connection to To
	RecordStream              // TCP bytes, cut anywhere
	RecordClose               // From closed its end
)

// A Record is one thing that a tapped network sent or received.
type Record struct {
	Kind     RecordKind
	At       time.Time
	Sent     bool // by the tapped network, and not received by it
	From, To netip.AddrPort
	Data     []byte // valid only during the call
}

// Tap returns network with a tap on it. Observe is called from many
// goroutines, and holds up the traffic for as long as it takes.
func Tap(network Network, observe func(Record)) Network {
	return tap(network, observe, true)
}

// TapSent is [Tap] for only what the network sends, which costs less.
func TapSent(network Network, observe func(Record)) Network { return tap(network, observe, false) }

func tap(network Network, observe func(Record), received bool) Network {
	hooks := Hooks{
		Send: func(to netip.AddrPort, data []byte, send func([]byte) error) error {
			// The ephemeral port is not known here, so the service's stands in.
			from, at := netip.AddrPortFrom(network.Prefix().Addr(), to.Port()), time.Now()
			err := send(data)
			if err == nil {
				observe(Record{Kind: RecordDatagram, At: at, Sent: true, From: from, To: to, Data: data})
			}
			return err
		},
		Conn: func(conn net.Conn, dialed bool) ConnHooks { return tapConn(conn, dialed, observe, received) },
	}
	if received {
		hooks.Received = func(p *Packet) {
			if p.From.Addr() != network.Prefix().Addr() { // our own were recorded when sent
				observe(Record{Kind: RecordDatagram, At: p.At, From: p.From, To: p.To, Data: p.Data})
			}
		}
	}
	return Wrap(network, hooks)
}

func tapConn(conn net.Conn, dialed bool, observe func(Record), received bool) ConnHooks {
	local, remote := AddrPort(conn.LocalAddr()), AddrPort(conn.RemoteAddr())
	record := func(kind RecordKind, sent bool, data []byte) {
		switch {
		case sent:
			observe(Record{Kind: kind, At: time.Now(), Sent: true, From: local, To: remote, Data: data})
		case received:
			observe(Record{Kind: kind, At: time.Now(), From: remote, To: local, Data: data})
		}
	}
	record(RecordConnect, dialed, nil)
	ended := false
	return ConnHooks{
		Read: func(data []byte, err error) {
			if len(data) > 0 {
				record(RecordStream, false, data)
			}
			if errors.Is(err, io.EOF) && !ended {
				ended = true
				record(RecordClose, false, nil)
			}
		},
		// Recorded before it is written, or the answer could come before the question.
		Write: func(data []byte) ([]byte, error) {
			record(RecordStream, true, data)
			return data, nil
		},
		Close: func() { record(RecordClose, true, nil) },
	}
}
