package tunnel

import (
	"bytes"
	"crypto/cipher"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/quic-go/quic-go"
	"golang.org/x/crypto/chacha20poly1305"
)

const (
	// kindData is the first byte of a data packet. QUIC, probes and the rendezvous do not use it.
	kindData byte = 0x03
	// ackWindow is how many packets before the largest one an ack describes.
	ackWindow = 64
	// maxPacketOverhead bounds what a data packet adds to a record in a session of play:
	// its own header and tag, a hub's header, and those of UDP and IPv6.
	maxPacketOverhead = 45 + 18 + 48
)

// The flags of a data packet.
const flagAckRequested, flagPaired = 1, 2

// A channelID selects the key for a data packet.
type channelID [8]byte

// A dataPacket is the plaintext of a packet that travels beside QUIC.
type dataPacket struct {
	number       uint64 // from 1, in each direction of a path
	ackRequested bool
	isPaired     bool          // sent together with the previous packet
	byteTime     time.Duration // of the bottleneck towards the sender; see [pairEstimator]
	ack          packetAck
	ackDelay     time.Duration // since the sender received ack.largest
	delivered    uint64        // the sender has delivered every fragment with a lower number
	fragment     []byte        // an encoded record, or empty
}

// A packetAck describes the received packets. It is also the replay window.
type packetAck struct {
	largest uint64
	missing uint64 // bit i is set if packet largest-1-i has not been received
}

// covers reports whether the ack describes the packet.
func (a packetAck) covers(number uint64) bool {
	return number <= a.largest && a.largest-number <= ackWindow
}

// contains reports whether the ack says that the packet was received.
func (a packetAck) contains(number uint64) bool {
	return number == a.largest || a.covers(number) && a.missing>>(a.largest-1-number)&1 == 0
}

// isNew reports whether the packet is neither a duplicate nor too old to tell.
func (a packetAck) isNew(number uint64) bool {
	return number > a.largest || a.covers(number) && !a.contains(number)
}

// add records a packet for which isNew is true.
func (a *packetAck) add(number uint64) {
	if number < a.largest {
		a.missing &^= 1 << (a.largest - 1 - number)
		return
	}
	distance := number - a.largest
	a.largest, a.missing = number, a.missing<<distance|(1<<(distance-1)-1)
}

// A packetKey protects one direction of a path.
type packetKey struct {
	id   channelID
	aead cipher.AEAD
}

// exportPacketKey derives the key of the packets that sender sends from the TLS
// session of conn (RFC 8446, section 7.5). No two connections or directions share one.
func exportPacketKey(conn *quic.Conn, sender InstanceID) (packetKey, error) {
	const label, idSize = "EXPORTER-partylinkd data packets", len(channelID{})
	state := conn.ConnectionState().TLS
	senderBytes := binary.BigEndian.AppendUint64(nil, uint64(sender))
	material, err := state.ExportKeyingMaterial(label, senderBytes, idSize+chacha20poly1305.KeySize)
	if err != nil {
		return packetKey{}, fmt.Errorf("export packet key: %w", err)
	}
	aead, err := chacha20poly1305.New(material[idSize:])
	return packetKey{channelID(material), aead}, err
}

func makeNonce(packetNumber uint64) []byte {
	return binary.BigEndian.AppendUint64(make([]byte, 4, chacha20poly1305.NonceSize), packetNumber)
}

// encrypt returns p as it is sent. The caller never repeats a packet number.
func (k packetKey) encrypt(p dataPacket) []byte {
	plaintext := make([]byte, 1, 32+len(p.fragment))
	if p.ackRequested {
		plaintext[0] |= flagAckRequested
	}
	if p.isPaired {
		plaintext[0] |= flagPaired
	}
	for _, field := range [...]uint64{
		p.ack.largest, p.ack.missing, uint64(p.ackDelay.Microseconds()), p.delivered, uint64(p.byteTime.Microseconds()),
	} {
		plaintext = binary.AppendUvarint(plaintext, field)
	}
	plaintext = append(plaintext, p.fragment...)
	header := binary.AppendUvarint(append([]byte{kindData}, k.id[:]...), p.number)
	return k.aead.Seal(bytes.Clone(header), makeNonce(p.number), plaintext, header)
}

// decrypt authenticates a packet that starts with kindData and k.id.
func (k packetKey) decrypt(packet []byte) (number uint64, plaintext []byte, isAuthentic bool) {
	numberOffset := 1 + len(k.id)
	number, numberSize := binary.Uvarint(packet[numberOffset:])
	if numberSize <= 0 {
		return 0, nil, false
	}
	header, ciphertext := packet[:numberOffset+numberSize], packet[numberOffset+numberSize:]
	plaintext, err := k.aead.Open(nil, makeNonce(number), ciphertext, header)
	return number, plaintext, err == nil
}

// parseDataPacket decodes plaintext. The record has kind 0 if the packet has no fragment.
func parseDataPacket(number uint64, plaintext []byte) (dataPacket, record, error) {
	reader := bytes.NewReader(plaintext)
	var fields [6]uint64
	for i := range fields {
		var err error
		fields[i], err = binary.ReadUvarint(reader)
		if err != nil {
			return dataPacket{}, record{}, fmt.Errorf("%w: field %d of a data packet: %v", ErrProtocol, i, err)
		}
	}
	p := dataPacket{
		number: number, ackRequested: fields[0]&flagAckRequested != 0, isPaired: fields[0]&flagPaired != 0,
		ack: packetAck{fields[1], fields[2]}, ackDelay: decodeMicroseconds(fields[3]),
		delivered: fields[4], byteTime: decodeMicroseconds(fields[5]),
	}
	if reader.Len() == 0 {
		return p, record{}, nil
	}
	fragment, err := readRecord(reader)
	if err != nil || !fragment.isFragment() || reader.Len() > 0 {
		return dataPacket{}, record{}, fmt.Errorf("%w: data packet %d does not end in one fragment", ErrProtocol, number)
	}
	return p, fragment, nil
}

// decodeMicroseconds limits count to an hour, so that no later calculation overflows.
func decodeMicroseconds(count uint64) time.Duration {
	return time.Duration(min(count, uint64(time.Hour.Microseconds()))) * time.Microsecond
}
