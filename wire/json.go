package wire

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
)

// JSON bodies go through encoding/json/v2 because its defaults are a cabinet's:
// names are case-sensitive, a short array is an error, and text is not
// escaped. It also refuses duplicate names, so a relay cannot check one value
// while a cabinet reads another.

func appendJSON(dst []byte, v any) ([]byte, error) {
	body, err := json.Marshal(v)
	if err != nil {
		return dst, fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	return append(dst, body...), nil
}

// exacting covers the two differences. Null would read as a zero value here, and
// is an exception in a cabinet, which in turn takes an array that is too long.
var exacting = json.WithUnmarshalers(json.JoinUnmarshalers(
	json.UnmarshalFromFunc(func(dec *jsontext.Decoder, _ any) error {
		if dec.PeekKind() == 'n' {
			return errors.New("null")
		}
		return errors.ErrUnsupported // carry on in the usual way
	}),
	json.UnmarshalFromFunc(readPair[bool]), json.UnmarshalFromFunc(readPair[string]),
	json.UnmarshalFromFunc(readPair[int32]), json.UnmarshalFromFunc(readPair[int64]),
))

func readPair[T any](dec *jsontext.Decoder, pair *[2]T) error {
	var all []T
	err := json.UnmarshalDecode(dec, &all)
	if err == nil && copy(pair[:], all) < len(pair) {
		return errors.New("too short")
	}
	return err
}

func readJSON(body []byte, v any) error {
	body = trimFill(body)
	if !bytes.Contains(body, []byte("null")) && json.Unmarshal(body, v) == nil {
		return nil // the usual body, without the hooks, which are slow
	}
	return jsonFault(json.Unmarshal(body, v, exacting))
}

// jsonFault names the place of a JSON error. It leaves out the library's text,
// which may quote the value, and that may be a user id.
func jsonFault(err error) error {
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok {
		return fmt.Errorf("%w: wrong type, length or range at %q", ErrMalformed, semantic.JSONPointer)
	}
	if syntactic, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("%w: invalid JSON at byte %d", ErrMalformed, syntactic.ByteOffset)
	}
	if err != nil {
		return fmt.Errorf("%w: invalid JSON", ErrMalformed)
	}
	return nil
}

func trimFill(body []byte) []byte { return bytes.TrimRight(body, "\x00") }

// empty is the body of the messages that carry nothing.
type empty struct{}

func (empty) appendBody(dst []byte) ([]byte, error) { return append(dst, "{}"...), nil }
func (empty) validate() error                       { return nil }

func (empty) readBody(body []byte) error {
	if string(trimFill(body)) == "{}" {
		return nil
	}
	return readJSON(body, &struct{}{})
}
