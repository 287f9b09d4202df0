package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
)

const (
	// MaxFrameSize is the most that a cabinet accepts, size field included.
	MaxFrameSize = 2048

	sizeFieldLen = 4
	headerLen    = 12 // ROM version, data version, command
	blockLen     = 16
	minFrameSize = sizeFieldLen + blockLen
)

// A Frame is one command with its body still encoded.
type Frame struct {
	Versions Versions
	Command  Command
	// Body may end in zero fill: only decoding shows where a binary body ends.
	Body []byte
}

// NewFrame encodes m.
func NewFrame(versions Versions, m Message) (Frame, error) {
	body, err := AppendBody(nil, m)
	return Frame{Versions: versions, Command: m.Command(), Body: body}, err
}

// Clone returns a copy of f that shares no memory with it.
func (f Frame) Clone() Frame {
	f.Body = slices.Clone(f.Body)
	return f
}

// FrameSize reads and checks the size field at the start of sealed. It needs
// no key, and no more of the frame than those four bytes.
func FrameSize(sealed []byte) (int, error) { return readFrameSize(sealed, MaxFrameSize) }

func readFrameSize(sealed []byte, maxSize int) (int, error) {
	if len(sealed) < sizeFieldLen {
		return 0, fmt.Errorf("%w: %d bytes hold no size field", ErrTruncated, len(sealed))
	}
	size := binary.LittleEndian.Uint32(sealed)
	if size < minFrameSize || size > uint32(maxSize) || size%blockLen != sizeFieldLen {
		return 0, &ValueError{Fault: ErrSize, Value: int64(size), Max: int64(maxSize)}
	}
	return int(size), nil
}

// Cut slices the first sealed frame off data. The error wraps [ErrTruncated]
// if more bytes could still complete it.
func Cut(data []byte) (sealed, rest []byte, err error) { return cutFrame(data, MaxFrameSize) }

func cutFrame(data []byte, maxSize int) (sealed, rest []byte, err error) {
	size, err := readFrameSize(data, maxSize)
	if err != nil {
		return nil, data, err
	}
	if len(data) < size {
		return nil, data, fmt.Errorf("%w: %d of %d bytes", ErrTruncated, len(data), size)
	}
	return data[:size:size], data[size:], nil
}

// Split yields the sealed frames of a datagram. It stops after an error.
func Split(datagram []byte) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		for rest := datagram; ; {
			sealed, after, err := Cut(rest)
			if rest = after; !yield(sealed, err) || err != nil || len(rest) == 0 {
				return
			}
		}
	}
}

// A Reader splits a TCP stream into sealed frames.
type Reader struct {
	source     io.Reader
	start, end int // the unread part of buf
	buf        []byte
}

// NewReader returns a Reader that reads ahead from source.
func NewReader(source io.Reader) *Reader {
	const usualFrameSize = 512 // holds all that cabinets send
	return &Reader{source: source, buf: make([]byte, usualFrameSize)}
}

// Next returns the next sealed frame, which is valid until the following call.
// The error is [io.EOF] only if the stream ends between frames.
func (r *Reader) Next() ([]byte, error) {
	if err := r.fill(sizeFieldLen); err != nil {
		return nil, err
	}
	size, err := FrameSize(r.buf[r.start:r.end])
	if err != nil {
		return nil, err
	}
	if err := r.fill(size); err != nil {
		return nil, err
	}
	r.start += size
	return r.buf[r.start-size : r.start : r.start], nil
}

// fill reads until at least want bytes are unread.
func (r *Reader) fill(want int) error {
	if r.end-r.start >= want {
		return nil
	}
	unread := r.buf[r.start:r.end]
	if wasFull := r.end == len(r.buf); len(r.buf) < MaxFrameSize && (wasFull || want > len(r.buf)) {
		r.buf = make([]byte, MaxFrameSize)
	}
	r.start, r.end = 0, copy(r.buf, unread)
	n, err := io.ReadAtLeast(r.source, r.buf[r.end:], want-r.end)
	r.end += n
	if r.end > 0 && (errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)) {
		return fmt.Errorf("%w: the stream ends %d bytes into a frame", ErrTruncated, r.end)
	}
	return err
}
