package text

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"unicode"
	"unicode/utf16"
)

// WriteJSON writes v as one line. It also escapes the control characters that
// JSON allows as they are, since the line may well end up on a terminal.
func WriteJSON(w io.Writer, v any) error {
	line, err := json.Marshal(v)
	if err != nil {
		return err
	}
	unsafe := func(r rune) bool { return r > '~' && !unicode.IsGraphic(r) }
	if bytes.ContainsFunc(line, unsafe) {
		var escaped []byte
		for _, r := range string(line) {
			if !unsafe(r) {
				escaped = append(escaped, string(r)...)
				continue
			}
			for _, unit := range utf16.AppendRune(nil, r) {
				escaped = fmt.Appendf(escaped, `\u%04x`, unit)
			}
		}
		line = escaped
	}
	_, err = w.Write(append(line, '\n'))
	return err
}
