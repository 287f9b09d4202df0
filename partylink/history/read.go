package history

import (
	"bufio"
	"bytes"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"iter"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/partylinkd/partylinkd/partylink/record"
)

// MaxLine is the length in bytes at which a line counts as damaged.
const MaxLine = 1 << 20

// A LineError is about a line that was skipped.
type LineError struct {
	Line int // from 1
	Err  error
}

func (e *LineError) Error() string { return fmt.Sprintf("line %d %v", e.Line, e.Err) }

func (e *LineError) Unwrap() error { return e.Err }

// Read yields the parties of a history in order, holding one at a time. For a
// line that it cannot use it yields a [*LineError] and goes on. Any other error
// is the last thing that it yields.
//
// Reports are left as text: see [record.Reports.Check].
func Read(r io.Reader) iter.Seq2[record.Party, error] { return read(r, decode) }

// ReadResults is [Read] without the players' reports, and several times as fast.
func ReadResults(r io.Reader) iter.Seq2[record.Party, error] {
	return read(r, func(data []byte) (record.Party, error) { return decode(blankReports(data)) })
}

func read(r io.Reader, decode func([]byte) (record.Party, error)) iter.Seq2[record.Party, error] {
	return func(yield func(record.Party, error) bool) {
		lines := bufio.NewReaderSize(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), MaxLine)
		for number := 1; ; number++ {
			data, err := lines.ReadSlice('\n')
			tooLong := err == bufio.ErrBufferFull
			for err == bufio.ErrBufferFull {
				_, err = lines.ReadSlice('\n')
			}
			if err != nil && err != io.EOF {
				yield(record.Party{}, err)
				return
			}
			party, fault := record.Party{}, errTooLong
			if !tooLong {
				party, fault = decode(data)
			}
			if fault != nil && fault != errBlank {
				fault = &LineError{number, fault}
			}
			if fault != errBlank && !yield(party, fault) || err == io.EOF {
				return
			}
		}
	}
}

// padding may stand around a line: a power cut can leave zeros, and an editor a
// byte-order mark.
const padding = "\ufeff\x00 \t\r\n"

var (
	errBlank   = errors.New("is blank")
	errTooLong = errors.New("is longer than 1 MiB")
)

func decode(data []byte) (record.Party, error) {
	if data = bytes.Trim(data, padding); len(data) == 0 {
		return record.Party{}, errBlank
	}
	var l line
	switch err := json.Unmarshal(data, &l); {
	case l.Format > Format:
		return record.Party{}, fmt.Errorf("is in format %d, which needs a newer partylinkd", l.Format)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return record.Party{}, errors.New("is cut short")
	case err != nil:
		return record.Party{}, fmt.Errorf("is damaged: %w", err)
	case l.Format < 1 || l.Outcome == "":
		return record.Party{}, errors.New("is not a party")
	}
	return l.Party, nil
}

// blankReports empties each string of reports in place. They are nine tenths of a
// line, and a search passes them far faster than a JSON parser. The key cannot
// occur inside a string, where its quotes would be escaped.
func blankReports(data []byte) []byte {
	const key = `"reports":"`
	kept, rest := data[:0], data
	for {
		before, after, found := bytes.Cut(rest, []byte(key))
		end := bytes.IndexByte(after, '"')
		if !found || end < 0 {
			return append(kept, rest...)
		}
		kept, rest = append(kept, rest[:len(before)+len(key)]...), after[end:]
	}
}
