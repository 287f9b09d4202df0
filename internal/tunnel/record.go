package tunnel

import (
	"encoding/binary"
	"fmt"
	"io"
)

// A record is the unit of the stream, and the payload of a data packet: one byte of
// kind, eight of number and two of length, big-endian, then the body.
type record struct {
	kind   kind
	number uint64
	body   []byte
}

type kind byte

const (
	kindHello    kind = iota + 1 // number: the count of delivered fragments; body: the sender's and the receiver's linkID
	kindPart                     // a fragment of a message, with more to follow
	kindLast                     // the last fragment of a message
	kindSequence                 // a whole message of a [Sequence], after one byte: the distance to its predecessor
	kindClose
	kindPeerInfo // the last fragment of a peerInfo, which the link itself consumes
)

const (
	headerSize  = 11
	maxFragment = 1 << 10 // so that any record fits a data packet
)

func (r record) isFragment() bool {
	return r.kind == kindPart || r.kind == kindLast || r.kind == kindSequence || r.kind == kindPeerInfo
}

func (r record) append(buf []byte) []byte {
	buf = append(buf, byte(r.kind))
	buf = binary.BigEndian.AppendUint64(buf, r.number)
	buf = binary.BigEndian.AppendUint16(buf, uint16(len(r.body)))
	return append(buf, r.body...)
}

func readRecord(from io.Reader) (record, error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(from, header[:]); err != nil {
		return record{}, err
	}
	r := record{kind: kind(header[0]), number: binary.BigEndian.Uint64(header[1:])}
	size := binary.BigEndian.Uint16(header[9:])
	if r.kind < kindHello || r.kind > kindPeerInfo || size > maxFragment || r.kind == kindSequence && size == 0 {
		return record{}, fmt.Errorf("%w: a record of kind %d and %d bytes", ErrProtocol, r.kind, size)
	}
	r.body = make([]byte, size)
	_, err := io.ReadFull(from, r.body)
	return r, err
}

// A hello opens each direction of a connection. It names the link that the
// sender means to carry on, so that two ends never resume different ones.
type hello struct {
	sender, receiver linkID // receiver is zero while the link is new
	received         uint64
}

func (h hello) record() record {
	body := binary.BigEndian.AppendUint64(nil, uint64(h.sender))
	return record{kindHello, h.received, binary.BigEndian.AppendUint64(body, uint64(h.receiver))}
}

func readHello(from io.Reader) (hello, error) {
	r, err := readRecord(from)
	if err != nil {
		return hello{}, err
	}
	if r.kind != kindHello || len(r.body) != 16 || binary.BigEndian.Uint64(r.body) == 0 {
		return hello{}, fmt.Errorf("%w: no hello", ErrProtocol)
	}
	sender, receiver := binary.BigEndian.Uint64(r.body), binary.BigEndian.Uint64(r.body[8:])
	return hello{linkID(sender), linkID(receiver), r.number}, nil
}
