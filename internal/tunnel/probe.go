package tunnel

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"net"
	"net/netip"

	"golang.org/x/time/rate"

	"github.com/partylinkd/partylinkd/internal/netaddr"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan"
)

// The first byte of a probe. Neither QUIC nor the rendezvous uses these.
const (
	kindProbeRequest  byte = 0x01
	kindProbeResponse byte = 0x02
)

const (
	macSize = 16
	// Probes that an endpoint sends in a second, and at once.
	probeRate, probeBurst = 50, 256
	// Probe responses in a second.
	responseRatePerAddress, responseRateTotal = 50, 200
)

// A probe is a small packet that tests whether a site is reachable at an address. A MAC
// follows it, so that only sites with the secret send requests and responses.
type probe struct {
	Kind      byte
	Requester InstanceID
	Responder InstanceID // zero in a request
	To        netaddr.Packed
}

// A prober sends and receives probes. It keeps no state for a request: the response repeats it.
type prober struct {
	self            InstanceID
	key             []byte
	requestLimiter  *rate.Limiter
	responseLimiter *netaddr.Limiter
	// onResponse receives the site that responded on a flow. It must not block.
	onResponse func(site InstanceID, at flow)
}

func newProber(secret Secret, self InstanceID, onResponse func(InstanceID, flow)) *prober {
	return &prober{
		self: self, key: secret.derive("probe key"), onResponse: onResponse,
		requestLimiter:  rate.NewLimiter(probeRate, probeBurst),
		responseLimiter: netaddr.NewLimiter(responseRatePerAddress, responseRateTotal),
	}
}

func (p *prober) mac(fields []byte) []byte {
	mac := hmac.New(sha256.New, p.key)
	mac.Write(fields)
	return mac.Sum(nil)[:macSize]
}

func (p *prober) encode(m probe) []byte {
	fields, _ := binary.Append(nil, binary.BigEndian, m) // it has a fixed size
	return append(fields, p.mac(fields)...)
}

// sendRequest returns the system's error for the send, if any.
func (p *prober) sendRequest(socket *netaddr.Socket, to netip.AddrPort) error {
	if !p.requestLimiter.Allow() {
		return nil
	}
	return socket.Try(p.encode(probe{kindProbeRequest, p.self, 0, netaddr.Pack(to)}), to)
}

// receive ignores a packet that is not a probe with a valid MAC. A site with another
// secret detects that in its handshake.
func (p *prober) receive(socket *socket, packet []byte, from net.Addr) {
	var m probe
	n, err := binary.Decode(packet, binary.BigEndian, &m)
	switch sender := lan.AddrPort(from); {
	case err != nil || !hmac.Equal(packet[n:], p.mac(packet[:n])):
	case m.Kind == kindProbeResponse && m.Requester == p.self:
		p.onResponse(m.Responder, flow{socket, m.To.Unpack()})
	case m.Kind != kindProbeRequest || m.Requester == p.self || wire.IsGamePort(sender.Port()):
	case p.responseLimiter.Allow(sender.Addr()):
		m.Kind, m.Responder = kindProbeResponse, p.self
		socket.WriteTo(p.encode(m), from)
	}
}
