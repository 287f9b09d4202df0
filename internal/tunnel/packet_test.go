package tunnel

import (
	"bytes"
	"errors"
	"testing"

	"pgregory.net/rapid"
)

func TestPacketAckMatchesASet(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var ack packetAck
		received := map[uint64]bool{0: true}
		for _, number := range rapid.SliceOf(rapid.Uint64Range(0, 200)).Draw(t, "numbers") {
			expected := !received[number] && number+ackWindow >= ack.largest
			if ack.isNew(number) != expected {
				t.Fatalf("isNew(%d) of %+v is not %v", number, ack, expected)
			}
			if expected {
				ack.add(number)
				received[number] = true
			}
		}
	})
}

func FuzzDataPacket(f *testing.F) {
	header := []byte{1, 2, 3, 4, 5, 6}
	f.Add(header)
	f.Add(header[:3])
	f.Add(record{kindSequence, 7, []byte("\x01hi")}.append(bytes.Clone(header)))
	f.Add(record{kind: kindSequence}.append(bytes.Clone(header)))
	f.Add(record{kind: kindClose}.append(bytes.Clone(header)))
	f.Fuzz(func(t *testing.T, plaintext []byte) {
		packet, fragment, err := parseDataPacket(1, plaintext)
		switch {
		case err != nil && !errors.Is(err, ErrProtocol), packet.ackDelay < 0, packet.byteTime < 0:
			t.Fatalf("packet %+v, error %v", packet, err)
		case fragment.kind == 0:
		case !fragment.isFragment() || !bytes.HasSuffix(plaintext, fragment.append(nil)):
			t.Fatalf("accepted the record %+v", fragment)
		default:
			var buffer reorderBuffer
			buffer.add(fragment)
			buffer.takeMessage()
		}
	})
}
