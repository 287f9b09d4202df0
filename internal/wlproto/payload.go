package wlproto

import (
	"encoding/base64"
	"fmt"
	"slices"

	simd "github.com/segmentio/asm/base64"

	"github.com/partylinkd/partylinkd/wire"
)

var errNotBase64 = fmt.Errorf("%w: its data is not base64", ErrBadLine)

// AppendFrame appends the plain, sealed frame of a [CmdSend] line to dst. The
// data must be exactly one frame with a true size field: any other size can
// freeze a game.
func (l Line) AppendFrame(dst []byte) ([]byte, error) {
	// Every relayed frame is decoded, which with package base64 is a third of the hub's own work.
	out := slices.Grow(dst, base64.StdEncoding.DecodedLen(len(l.Data)))
	n, err := simd.StdEncoding.Decode(out[len(dst):cap(out)], l.Data)
	out, sealed := out[:len(dst)+n], out[len(dst):len(dst)+n]
	// A decoder skips a carriage return, at which the mod would start another line.
	if err != nil || len(l.Data) != base64.StdEncoding.EncodedLen(len(sealed)) {
		return dst, errNotBase64
	}
	size, err := wire.FrameSize(sealed)
	if err != nil {
		return dst, err
	}
	if size != len(sealed) {
		return dst, fmt.Errorf("%w: %d, in a frame of %d bytes", wire.ErrSize, size, len(sealed))
	}
	return out, nil
}

// Frame opens the frame of a [CmdSend] line. Its body lives in scratch if that is
// large enough.
func (l Line) Frame(scratch []byte) (wire.Frame, error) {
	sealed, err := l.AppendFrame(scratch[:0])
	if err != nil {
		return wire.Frame{}, err
	}
	return wire.Plain().Open(sealed[len(sealed):], sealed)
}

// FrameFour is [Line.Frame] with the size limit of a room of four.
func (l Line) FrameFour() (wire.Frame, error) {
	sealed, err := base64.StdEncoding.AppendDecode(nil, l.Data)
	if err != nil || len(l.Data) != base64.StdEncoding.EncodedLen(len(sealed)) {
		return wire.Frame{}, errNotBase64
	}
	return wire.PlainFour().Open(nil, sealed)
}

// WithFrame returns l as the [CmdSend] line that carries a sealed frame.
func (l Line) WithFrame(sealed []byte) Line {
	l.Command, l.Data = CmdSend, base64.StdEncoding.AppendEncode(nil, sealed)
	return l
}
