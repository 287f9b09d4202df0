package wire

import (
	"encoding/binary"
	"fmt"
	"net/netip"
)

func appendInt[T ~int32](dst []byte, n T) []byte {
	return binary.LittleEndian.AppendUint32(dst, uint32(n))
}

func appendAddr(dst []byte, addr netip.Addr) []byte {
	return binary.LittleEndian.AppendUint32(dst, AddrToUint32(addr))
}

func appendUserID(dst []byte, id UserID) []byte {
	return binary.LittleEndian.AppendUint64(dst, uint64(id))
}

func appendBool(dst []byte, b bool) []byte {
	if b {
		return append(dst, 1)
	}
	return append(dst, 0)
}

func appendString(dst []byte, s string) []byte {
	return append(appendInt(dst, int32(len(s))), s...)
}

// A cursor reads a binary body. It keeps the first problem and reads zeros
// after it, so a layout needs only one check, at its end.
type cursor struct {
	body      []byte
	at        int
	problem   string
	problemAt int
}

func (c *cursor) fail(problem string) {
	if c.problem == "" {
		c.problem, c.problemAt = problem, c.at
	}
	c.at = len(c.body)
}

func (c *cursor) err() error {
	if c.problem == "" {
		return nil
	}
	return fmt.Errorf("%w: %s at byte %d", ErrMalformed, c.problem, c.problemAt)
}

const endsEarly = "the body ends inside the field"

func (c *cursor) byte() byte {
	if c.at >= len(c.body) {
		c.fail(endsEarly)
		return 0
	}
	c.at++
	return c.body[c.at-1]
}

func (c *cursor) bool() bool {
	if c.at >= len(c.body) || c.body[c.at] > 1 {
		c.fail("no bool of 0 or 1")
		return false
	}
	c.at++
	return c.body[c.at-1] == 1
}

func (c *cursor) int32() int32 {
	if len(c.body)-c.at < 4 {
		c.fail(endsEarly)
		return 0
	}
	c.at += 4
	return int32(binary.LittleEndian.Uint32(c.body[c.at-4:]))
}

func (c *cursor) int64() int64 {
	low := uint32(c.int32())
	return int64(c.int32())<<32 | int64(low)
}

func (c *cursor) addr() netip.Addr { return AddrFromUint32(uint32(c.int32())) }

func (c *cursor) string() string {
	n := int(c.int32())
	if n < 0 || n > len(c.body)-c.at {
		c.fail(endsEarly)
		return ""
	}
	c.at += n
	return string(c.body[c.at-n : c.at])
}
