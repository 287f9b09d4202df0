// Package rendezvous lets sites that can only dial out exchange datagrams through
// a server that all can reach, by UDP or by WebSocket.
//
// A group of sites is named by a public key. To register in it, a site signs a
// cookie that the server sent to its address. So only holders of the key get in,
// the server never learns the private half, and it relays only to addresses that
// have lately asked for it. What it relays is opaque to it.
package rendezvous

import (
	"crypto/ed25519"
	"encoding/binary"
	"slices"
	"time"

	"github.com/partylinkd/partylinkd/internal/netaddr"
)

const (
	// DefaultPort is the usual UDP port of a rendezvous.
	DefaultPort = 20102
	// MaxSites is the size of the largest group.
	MaxSites = 16
	// MaxPayload is the size of the largest datagram that is relayed.
	MaxPayload = 1400

	// format numbers the layout of packets. It is the high half of their first byte.
	format     = 2
	dataHeader = 1 + len(ticket{}) + memberSize
	maxPacket  = dataHeader + MaxPayload
	memberSize = 9
)

// The first byte of a packet. None has QUIC's fixed bit, so both can share a socket.
const (
	kindJoin           byte = format<<4 + 1 + iota // to the server
	kindChallenge                                  // in answer to a join without a good cookie
	kindStatus                                     // in answer to any other, or when the group changes
	kindData                                       // both ways
	kindLeave                                      // to the server: a ticket
	kindAddressRequest                             // to the server, from any address
	kindAddressResponse
)

// A Protocol is how a site reaches the server. A site may use both at once.
type Protocol byte

const (
	UDP Protocol = iota
	WebSocket
)

func (p Protocol) String() string { return [...]string{"UDP", "WebSocket"}[p] }

// A Member is one registration of a site.
type Member struct {
	Site     uint64 // random for each run
	Protocol Protocol
}

type (
	groupKey [ed25519.PublicKeySize]byte
	// A nonce is random for each registration. Answers repeat it, so that one who
	// cannot see the traffic cannot forge them.
	nonce [8]byte
	// A cookie is a time, and the server's MAC of that and an address.
	cookie [8 + 16]byte
	// A ticket is the server's random name for a registration. It guards data as
	// the nonce does answers.
	ticket [8]byte
)

// The fixed parts of packets. A challenge, which goes to an unverified
// address, is a quarter of the size of a join.
type (
	join struct {
		Group     groupKey
		Site      uint64
		Nonce     nonce
		Cookie    cookie // zero until challenged
		Signature [ed25519.SignatureSize]byte
	}
	challenge struct {
		Nonce  nonce
		Cookie cookie
	}
	// A status is followed by the members of the group's other sites.
	status struct {
		Nonce  nonce
		Result joinResult
		Ticket ticket
		Seen   netaddr.Packed // where the join came from; port 0 on a WebSocket
	}
	// A data header is followed by the payload. The sender gives its own ticket
	// and names the receiver, and the server turns both around.
	data struct {
		Ticket ticket
		Remote Member
	}
	leave struct{ Ticket ticket }
	// An addressMessage reports the source of a request without registering it. The
	// request has the size of the response, which therefore amplifies nothing.
	addressMessage struct {
		Nonce nonce
		Seen  netaddr.Packed // zero in a request
	}
)

type joinResult byte

const (
	registered joinResult = iota
	groupFull
	serverFull
)

func (j join) signed() []byte {
	site := binary.BigEndian.AppendUint64(nil, j.Site)
	return slices.Concat([]byte("partylinkd rendezvous join 2"), j.Group[:], site, j.Nonce[:], j.Cookie[:])
}

func (j join) isSigned() bool { return ed25519.Verify(j.Group[:], j.signed(), j.Signature[:]) }

func (c cookie) issued() time.Duration { return time.Duration(binary.BigEndian.Uint64(c[:])) }

// encode takes parts of a fixed size, for which it cannot fail.
func encode(kind byte, parts ...any) []byte {
	packet := []byte{kind}
	for _, part := range parts {
		packet, _ = binary.Append(packet, binary.BigEndian, part)
	}
	return packet
}

// decode reads a packet that has nothing after its fixed part.
func decode[T join | challenge | leave | addressMessage](packet []byte) (fields T, ok bool) {
	n, err := binary.Decode(packet[1:], binary.BigEndian, &fields)
	return fields, err == nil && n == len(packet)-1
}

func decodeStatus(packet []byte) (s status, members []Member, ok bool) {
	n, err := binary.Decode(packet[1:], binary.BigEndian, &s)
	rest := packet[1+n:]
	if err != nil || len(rest)%memberSize != 0 || len(rest) > 2*(MaxSites-1)*memberSize {
		return s, nil, false
	}
	for raw := range slices.Chunk(rest, memberSize) {
		members = append(members, decodeMember(raw))
	}
	return s, members, true
}

func decodeMember(raw []byte) Member {
	return Member{binary.BigEndian.Uint64(raw), min(Protocol(raw[8]), WebSocket)}
}

// encode spares data the reflection that other packets can afford.
func (d data) encode(payload []byte) []byte {
	packet := append(make([]byte, 0, dataHeader+len(payload)), kindData)
	packet = binary.BigEndian.AppendUint64(append(packet, d.Ticket[:]...), d.Remote.Site)
	return append(append(packet, byte(d.Remote.Protocol)), payload...)
}

func decodeData(packet []byte) (d data, payload []byte, ok bool) {
	if len(packet) < dataHeader || len(packet) > maxPacket {
		return d, nil, false
	}
	return data{ticket(packet[1:]), decodeMember(packet[dataHeader-memberSize:])}, packet[dataHeader:], true
}
