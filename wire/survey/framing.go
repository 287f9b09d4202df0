package survey

import (
	"github.com/partylinkd/partylinkd/wire"
)

// A Framing is how a frame turned out to be sealed.
type Framing string

// The framings. Only frames of the first two can be read.
const (
	Plain     Framing = "plain"
	Encrypted Framing = "encrypted" // under the key at hand
	OtherKey  Framing = "other_key" // encrypted, and the key at hand does not open it
	NoKey     Framing = "no_key"    // encrypted, and no key is at hand
)

// Readable reports whether frames in this framing could be opened.
func (f Framing) Readable() bool { return f == Plain || f == Encrypted }

// framingOf names the framing that a program speaks, if it has one.
func framingOf(ours wire.Framing) Framing {
	switch {
	case ours.IsZero():
		return ""
	case ours.IsEncrypted():
		return Encrypted
	}
	return Plain
}

// Open finds the framing of one well-sized frame, and opens it if it is plain
// or under the key of ours. The frame's body lives in scratch if that has room.
func Open(ours wire.Framing, scratch, sealed []byte) (wire.Frame, Framing) {
	if ours.IsEncrypted() {
		if frame, err := ours.Open(scratch, sealed); err == nil {
			return frame, Encrypted
		}
	}
	// Ciphertext passes for a command this small once in 16 million frames, and
	// the commands of newer builds still count as plain.
	const commandLimit = 256
	if frame, err := wire.Plain().Open(scratch, sealed); err == nil && uint32(frame.Command) < commandLimit {
		return frame, Plain
	}
	if ours.IsEncrypted() {
		return wire.Frame{}, OtherKey
	}
	return wire.Frame{}, NoKey
}
