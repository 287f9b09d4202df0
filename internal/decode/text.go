package decode

import (
	"bufio"
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"

	"github.com/partylinkd/partylinkd/internal/wlproto"
	"github.com/partylinkd/partylinkd/wire"
)

// maxHexText holds several of the largest frames, however they are spaced.
const maxHexText = 64 << 10

var errUnknownFormat = errors.New("it is not a pcap or pcapng capture, WorldLink relay lines, or a frame in hex. " +
	"Save it from Wireshark as pcapng, or write it with `tcpdump -w`")

// readText reads what people paste or save from an editor.
func (d *decoder) readText(input io.Reader) error {
	lineFeeds := runes.Map(func(r rune) rune {
		if r == '\r' {
			return '\n'
		}
		return r
	})
	decoded := transform.NewReader(input, transform.Chain(unicode.BOMOverride(transform.Nop), lineFeeds))
	text := bufio.NewReaderSize(decoded, 2*wlproto.MaxLineLengthFour)
	for next, _ := text.Peek(1); len(next) > 0 && len(bytes.TrimSpace(next)) == 0; next, _ = text.Peek(1) {
		text.Discard(1)
	}
	if start, _ := text.Peek(2); string(start) == "1," {
		d.readRelayLines(text)
		return nil
	}
	return d.readHex(text)
}

func (d *decoder) readRelayLines(text *bufio.Reader) {
	d.summary.Format = RelayLines
	session, route := &relaySession{d: d}, Event{Transport: Relay}
	for {
		line, err := text.ReadSlice('\n')
		line = bytes.TrimSpace(line)
		if len(line) > 0 {
			route.Packet++
			session.receive(route, 0, line)
			session.receive(route, 0, []byte("\n"))
		}
		for errors.Is(err, bufio.ErrBufferFull) { // the line was too long, and has been refused
			_, err = text.ReadSlice('\n')
		}
		if err != nil {
			if !errors.Is(err, io.EOF) {
				d.summary.Damage = err.Error()
			}
			return
		}
	}
}

// hexDecoration is what tools put around the digits.
var hexDecoration = strings.NewReplacer("0x", "", "0X", "", `\x`, "", ":", "", ",", "", "-", "", `"`, "")

func (d *decoder) readHex(input io.Reader) error {
	d.summary.Format = Hex
	text, err := io.ReadAll(io.LimitReader(input, maxHexText+1))
	if err != nil {
		return err
	}
	digits := strings.Join(strings.Fields(hexDecoration.Replace(string(text))), "")
	data, err := hex.DecodeString(digits)
	switch {
	case digits == "" || err != nil && !errors.Is(err, hex.ErrLength):
		return errUnknownFormat
	case len(text) > maxHexText:
		return errors.New("it is more than 64 KiB of hex: give one frame, or the capture itself")
	case err != nil:
		return fmt.Errorf("it has an odd number of hex digits, %d: copy the whole frame again", len(digits))
	}
	if _, _, err := wire.Cut(data); err != nil {
		return fmt.Errorf("%w. Give one whole frame from its size field on, without offsets: "+
			"in Wireshark, select the payload and choose Copy, as a Hex Stream", err)
	}
	d.frames(Event{}, data, nil)
	return nil
}
