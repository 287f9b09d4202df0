package capture

import (
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/gopacket/gopacket/layers"
	"github.com/gopacket/gopacket/pcapgo"

	"github.com/partylinkd/partylinkd/wire/lan"
)

const (
	segmentSize = 1460
	// keptClosed is how many ended connections are remembered for late records.
	keptClosed = 1024
)

// A recordedLAN turns the records of all taps on one LAN into the packets that
// a capture there would show.
type recordedLAN struct {
	recorder *Recorder
	iface    pcapgo.NgInterface
	index    int // of iface, once the queue's goroutine has written it

	tapped map[netip.Addr]bool
	heard  Recent[DatagramID, heardDatagram]
	conns  map[[2]netip.AddrPort]*syntheticEnd // by sender and receiver
	closes int
	opens  uint32
}

type heardDatagram struct {
	by netip.Addr
	at time.Time
}

// A syntheticEnd is the sending side of one end of a TCP connection.
type syntheticEnd struct {
	from, to  netip.AddrPort
	peer      *syntheticEnd
	seq       uint32
	connected bool // its tap has reported the connection
	closed    bool
}

// add takes a record from the tap at observer.
func (l *recordedLAN) add(observer netip.Addr, r lan.Record) {
	switch end := l.conns[[2]netip.AddrPort{r.From, r.To}]; {
	case !r.From.Addr().Is4() || !r.To.Addr().Is4():
	case r.Kind == lan.RecordConnect:
		l.connect(r)
	case !r.Sent && l.tapped[r.From.Addr()]: // recorded when it was sent
	case r.Kind == lan.RecordDatagram:
		l.datagram(observer, r)
	case end == nil || end.closed:
	case r.Kind == lan.RecordStream:
		for data := range slices.Chunk(r.Data, segmentSize) {
			l.segment(r.At, end, &layers.TCP{ACK: true, PSH: true}, data)
		}
	case r.Kind == lan.RecordClose:
		l.close(r.At, end)
	}
}

func (l *recordedLAN) datagram(observer netip.Addr, r lan.Record) {
	if !r.Sent {
		// Every tap hears a stranger's broadcast.
		id := identify(r.From, 0, r.Data)
		if first, again := l.heard.Get(id); again && first.by != observer && r.At.Sub(first.at).Abs() <= copyWindow {
			return
		}
		l.heard.Put(id, heardDatagram{observer, r.At})
	}
	ip := l.ipHeader(r.From, r.To, layers.IPProtocolUDP)
	udp := &layers.UDP{SrcPort: layers.UDPPort(r.From.Port()), DstPort: layers.UDPPort(r.To.Port())}
	udp.SetNetworkLayerForChecksum(ip)
	l.enqueue(r.At, ip, udp, r.Data)
}

// connect writes the handshake when the first of the two ends reports it.
func (l *recordedLAN) connect(r lan.Record) {
	reporter := func(dialer *syntheticEnd) *syntheticEnd {
		if r.Sent {
			return dialer
		}
		return dialer.peer
	}
	dialer := l.conns[[2]netip.AddrPort{r.From, r.To}]
	if dialer == nil || reporter(dialer).connected {
		// Each connection starts elsewhere, or one that reuses a port would look like a repeat.
		l.opens++
		dialer = &syntheticEnd{from: r.From, to: r.To, seq: l.opens << 16}
		dialer.peer = &syntheticEnd{from: r.To, to: r.From, seq: l.opens << 16, peer: dialer}
		l.conns[[2]netip.AddrPort{r.From, r.To}], l.conns[[2]netip.AddrPort{r.To, r.From}] = dialer, dialer.peer
		l.segment(r.At, dialer, &layers.TCP{SYN: true}, nil)
		l.segment(r.At, dialer.peer, &layers.TCP{SYN: true, ACK: true}, nil)
		l.segment(r.At, dialer, &layers.TCP{ACK: true}, nil)
	}
	reporter(dialer).connected = true
}

func (l *recordedLAN) close(at time.Time, end *syntheticEnd) {
	l.segment(at, end, &layers.TCP{FIN: true, ACK: true}, nil)
	l.closes++
	if l.closes%keptClosed == 0 {
		over := func(e *syntheticEnd) bool { return e.closed || !e.connected }
		maps.DeleteFunc(l.conns, func(_ [2]netip.AddrPort, e *syntheticEnd) bool { return over(e) && over(e.peer) })
	}
	end.closed = true
}

func (l *recordedLAN) segment(at time.Time, end *syntheticEnd, tcp *layers.TCP, data []byte) {
	ip := l.ipHeader(end.from, end.to, layers.IPProtocolTCP)
	tcp.SrcPort, tcp.DstPort = layers.TCPPort(end.from.Port()), layers.TCPPort(end.to.Port())
	tcp.Seq, tcp.Window = end.seq, 65535
	if tcp.ACK {
		tcp.Ack = end.peer.seq
	}
	end.seq += uint32(len(data))
	if tcp.SYN || tcp.FIN {
		end.seq++
	}
	tcp.SetNetworkLayerForChecksum(ip)
	l.enqueue(at, ip, tcp, data)
}

func (l *recordedLAN) ipHeader(from, to netip.AddrPort, protocol layers.IPProtocol) *layers.IPv4 {
	ip := &layers.IPv4{Version: 4, TTL: 64, Protocol: protocol}
	ip.SrcIP, ip.DstIP = from.Addr().AsSlice(), to.Addr().AsSlice()
	if l.tapped[from.Addr()] {
		ip.TTL = ownTTL
	}
	return ip
}
