package wlproto

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"net/netip"
	"strconv"

	"github.com/partylinkd/partylinkd/wire/drops"
)

// MaxLineLength is the longest relay line, its ending included. The largest
// frame needs about 2,800 bytes.
const MaxLineLength = 4096

// MaxLineLengthFour is that limit in a room of four, whose largest frame needs about 22,000 bytes.
const MaxLineLengthFour = 22 << 10

// Why a relay line is refused.
const (
	ErrBadLine  drops.Reason = "bad_relay_line"
	ErrLongLine drops.Reason = "relay_line_too_long"
)

// A Command says what a relay line is for.
type Command uint8

// The commands.
const (
	CmdStart     Command = 1 // Data is the keychip, or in the answer [Greeting]
	CmdHeartbeat Command = 3
	CmdConnect   Command = 4
	CmdAccept    Command = 5
	CmdClose     Command = 7  // Data may be a reason; most mods name no stream in it
	CmdSend      Command = 21 // Data is one frame in base64
	CmdBroadcast Command = 22
)

// Greeting is the data of a server's answer to [CmdStart].
const Greeting = "version=1"

var commandNames = map[Command]string{
	CmdStart: "start", CmdHeartbeat: "heartbeat", CmdConnect: "connect", CmdAccept: "accept",
	CmdClose: "close", CmdSend: "send", CmdBroadcast: "broadcast",
}

func (c Command) String() string { return cmp.Or(commandNames[c], "command "+strconv.Itoa(int(c))) }

// A Protocol is the kind of socket that the game believes it uses.
type Protocol uint8

// The protocols.
const (
	TCP Protocol = 6
	UDP Protocol = 17
)

// An Endpoint is one end of a stream.
type Endpoint struct {
	Addr Address
	Port uint16
}

// AddrPort returns e as a socket's address.
func (e Endpoint) AddrPort() netip.AddrPort { return netip.AddrPortFrom(e.Addr.IP(), e.Port) }

// A Line is one message to or from the relay. Empty fields are zero.
type Line struct {
	Command  Command
	Protocol Protocol
	Stream   uint32
	From, To Endpoint
	Data     []byte
}

const (
	byteOrderMark = "\xef\xbb\xbf"
	// unusedFields are fields 8 to 15, each with the comma that ends it.
	unusedFields = ",,,,,,,,"
)

// unboundPort is how a mod writes the port of an unbound socket. It reads as 0.
var unboundPort = []byte("-1")

// fieldLimits has the largest value of each numeric field.
var fieldLimits = [...]uint32{
	1, math.MaxUint8, math.MaxUint8, math.MaxUint32, math.MaxUint32, math.MaxUint16, math.MaxUint32, math.MaxUint16,
}

// ParseLine reads one line, with or without its ending and a byte-order mark.
// Data is a part of text. It allocates only for an error, which never quotes
// the line, since that may hold a keychip.
func ParseLine(text []byte) (Line, error) { return ParseLineUpTo(text, MaxLineLength) }

// ParseLineUpTo is [ParseLine] for a line of up to maxLength bytes.
func ParseLineUpTo(text []byte, maxLength int) (Line, error) {
	if len(text) > maxLength {
		return Line{}, ErrLongLine
	}
	text = trimLine(text)
	var fields [len(fieldLimits)]uint32
	at := 0
	for i := 0; i < len(fields) && at < len(text); i, at = i+1, at+1 {
		n := uint64(0)
		if text[at] == '-' && fieldLimits[i] == math.MaxUint16 && bytes.HasPrefix(text[at:], unboundPort) &&
			(at+2 == len(text) || text[at+2] == ',') {
			at += len(unboundPort)
		}
		for ; at < len(text) && text[at]-'0' <= 9 && n <= math.MaxUint32; at++ {
			n = n*10 + uint64(text[at]-'0')
		}
		if n > uint64(fieldLimits[i]) || at < len(text) && text[at] != ',' {
			return Line{}, fmt.Errorf("%w: field %d is not a number up to %d", ErrBadLine, i, fieldLimits[i])
		}
		fields[i] = uint32(n)
	}
	if fields[0] != 1 || fields[1] == 0 {
		return Line{}, fmt.Errorf("%w: it does not begin with 1 and a command", ErrBadLine)
	}
	return Line{
		Command: Command(fields[1]), Protocol: Protocol(fields[2]), Stream: fields[3],
		From: Endpoint{Address(fields[4]), uint16(fields[5])},
		To:   Endpoint{Address(fields[6]), uint16(fields[7])},
		Data: skipUnused(text[min(at, len(text)):]),
	}, nil
}

func trimLine(text []byte) []byte {
	if len(text) >= len(byteOrderMark) && string(text[:len(byteOrderMark)]) == byteOrderMark {
		text = text[len(byteOrderMark):]
	}
	for len(text) > 0 && (text[len(text)-1] == '\n' || text[len(text)-1] == '\r') {
		text = text[:len(text)-1]
	}
	return text
}

func skipUnused(text []byte) []byte {
	if len(text) > len(unusedFields) && string(text[:len(unusedFields)]) == unusedFields {
		return text[len(unusedFields):]
	}
	for range len(unusedFields) {
		_, text, _ = bytes.Cut(text, []byte{','})
	}
	return text
}

// Append appends l to dst, with a line feed.
func (l Line) Append(dst []byte) []byte {
	dst = append(l.AppendHead(dst), l.Data...)
	if len(l.Data) == 0 {
		dst = bytes.TrimRight(dst, ",")
	}
	return append(dst, '\n')
}

// AppendHead appends all that comes before the data. That is the same for every
// frame in one direction of a stream.
func (l Line) AppendHead(dst []byte) []byte {
	// The mod tells an empty field from 0, and needs all of a stream's.
	onStream := l.Protocol == TCP && l.To != Endpoint{}
	for _, n := range [...]uint32{
		1, uint32(l.Command), uint32(l.Protocol), l.Stream,
		uint32(l.From.Addr), uint32(l.From.Port), uint32(l.To.Addr), uint32(l.To.Port),
	} {
		if n != 0 || onStream {
			dst = strconv.AppendUint(dst, uint64(n), 10)
		}
		dst = append(dst, ',')
	}
	return append(dst, unusedFields...)
}
