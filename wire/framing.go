package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

// ErrNoFraming reports the use of a zero [Framing].
var ErrNoFraming = errors.New("no framing chosen: use wire.Plain or wire.Encrypted")

// A Framing puts frames on the network, plain or encrypted. There is no
// default, because one datagram in the wrong framing jams a cabinet's port:
// the zero Framing refuses to work. A Framing is safe for concurrent use.
type Framing struct {
	plain     bool
	extraSize uint16 // added to MaxFrameSize
	cipher    *cbc
}

func (fr Framing) maxSize() int { return MaxFrameSize + int(fr.extraSize) }

// Plain returns the framing of games that run the WorldLink mod.
func Plain() Framing { return Framing{plain: true} }

// Encrypted returns the framing of stock cabinets.
func Encrypted(key Key) Framing { return Framing{cipher: newCBC(key)} }

// IsZero reports whether no framing was chosen.
func (fr Framing) IsZero() bool { return fr == Framing{} }

// IsEncrypted reports whether fr has a key.
func (fr Framing) IsEncrypted() bool { return fr.cipher != nil }

func (fr Framing) String() string {
	switch {
	case fr.IsEncrypted():
		return "encrypted"
	case fr.plain:
		return "plain"
	}
	return "unset"
}

// Bodies are zero-filled to whole blocks first, so PKCS#7 always adds this.
var paddingBlock = bytes.Repeat([]byte{blockLen}, blockLen)

// Seal appends f to dst as it goes on the network. On error dst is unchanged.
func (fr Framing) Seal(dst []byte, f Frame) ([]byte, error) {
	return fr.finish(append(appendHeader(dst, f.Versions, f.Command), f.Body...), len(dst))
}

func appendHeader(dst []byte, versions Versions, command Command) []byte {
	dst = binary.LittleEndian.AppendUint32(dst, 0) // finish sets the size
	dst = binary.LittleEndian.AppendUint32(dst, uint32(versions.ROM))
	dst = binary.LittleEndian.AppendUint32(dst, uint32(versions.Data))
	return binary.LittleEndian.AppendUint32(dst, uint32(command))
}

// finish fills, encrypts and sizes the header and body at buf[start:].
func (fr Framing) finish(buf []byte, start int) ([]byte, error) {
	if fr.IsZero() {
		return buf[:start], ErrNoFraming
	}
	inner := start + sizeFieldLen
	var zeros [blockLen]byte
	buf = append(buf, zeros[:(inner-len(buf))&(blockLen-1)]...)
	if fr.IsEncrypted() {
		buf = append(buf, paddingBlock...)
		fr.cipher.encrypt(buf[inner:])
	}
	size := len(buf) - start
	if size > fr.maxSize() {
		return buf[:start], fmt.Errorf("%w: %d, more than %d", ErrSize, size, fr.maxSize())
	}
	binary.LittleEndian.PutUint32(buf[start:], uint32(size))
	return buf, nil
}

// Open reads one sealed frame, and leaves those bytes unchanged. The frame's
// body lives in scratch if that is large enough, and otherwise in new memory.
//
// Any well-sized frame opens as plain. An encrypted one then shows itself by a
// command that is not [Command.Known].
func (fr Framing) Open(scratch, sealed []byte) (Frame, error) {
	if fr.IsZero() {
		return Frame{}, ErrNoFraming
	}
	_, rest, err := cutFrame(sealed, fr.maxSize())
	if err != nil {
		return Frame{}, err
	}
	if len(rest) > 0 {
		return Frame{}, fmt.Errorf("%w: %d bytes follow the frame", ErrSize, len(rest))
	}
	sealed = sealed[sizeFieldLen:]
	inner := slices.Grow(scratch[:0], len(sealed))[:len(sealed)]
	if fr.IsEncrypted() {
		fr.cipher.decrypt(inner, sealed)
		var padded bool
		if inner, padded = bytes.CutSuffix(inner, paddingBlock); !padded || len(inner) == 0 {
			return Frame{}, ErrDecrypt
		}
	} else {
		copy(inner, sealed)
	}
	return Frame{
		Versions: Versions{
			ROM:  Version(binary.LittleEndian.Uint32(inner)),
			Data: Version(binary.LittleEndian.Uint32(inner[4:])),
		},
		Command: Command(binary.LittleEndian.Uint32(inner[8:])),
		Body:    inner[headerLen:],
	}, nil
}
