// Package keyfile reads a cabinet's key from a TOML file. The file has either
// the key itself, in hex:
//
//	key = "00112233445566778899aabbccddeeff"
//	iv = "00112233445566778899aabbccddeeff"
//
// or what the game derives it from:
//
//	key_passphrase = "..."
//	iv_passphrase = "..."
//	salt = "00112233445566778899aabbccddeeff"
//
// Names may be in any letter case. Hex may have "0x", spaces, colons, commas or
// hyphens between its bytes. A passphrase is taken exactly as it is.
package keyfile

import (
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/partylinkd/partylinkd/internal/config/tomlfile"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/diag"
)

// InvisibleCharacter reports a passphrase with a character that is not printable.
const InvisibleCharacter diag.Kind = "passphrase_invisible_character"

var errNotPrintable = errors.New("contains a non-breaking space or another invisible character")

type file struct {
	Key           *block     `toml:"key"`
	IV            *block     `toml:"iv"`
	KeyPassphrase passphrase `toml:"key_passphrase"`
	IVPassphrase  passphrase `toml:"iv_passphrase"`
	Salt          *block     `toml:"salt"`
}

// Load reads a key file. Its errors never quote the file's values.
func Load(path string) (wire.Key, error) {
	var f file
	err := tomlfile.Decode(path, &f)
	if errors.Is(err, errNotPrintable) {
		return wire.Key{}, diag.Wrap(InvisibleCharacter, err, nil)
	}
	if err != nil {
		return wire.Key{}, fmt.Errorf("key file: %w", err)
	}
	switch given := f.given(); given {
	case "key, iv":
		return wire.NewKey(*f.Key, *f.IV), nil
	case "key_passphrase, iv_passphrase, salt":
		return wire.DeriveKey(string(f.KeyPassphrase), string(f.IVPassphrase), *f.Salt)
	default:
		return wire.Key{}, fmt.Errorf("key file: %s has %s, expected either key and iv, "+
			"or key_passphrase, iv_passphrase and salt", path, given)
	}
}

// given lists the names that have a value.
func (f file) given() string {
	var names []string
	add := func(name string, present bool) {
		if present {
			names = append(names, name)
		}
	}
	add("key", f.Key != nil)
	add("iv", f.IV != nil)
	add("key_passphrase", f.KeyPassphrase != "")
	add("iv_passphrase", f.IVPassphrase != "")
	add("salt", f.Salt != nil)
	add("no values", names == nil)
	return strings.Join(names, ", ")
}

// A passphrase has none of the invisible characters that pasting from a web page
// brings along. One would give a wrong key with nothing to show for it.
type passphrase string

func (p *passphrase) UnmarshalText(text []byte) error {
	if strings.ContainsFunc(string(text), func(r rune) bool { return !unicode.IsPrint(r) }) {
		return errNotPrintable
	}
	*p = passphrase(text)
	return nil
}

// A block is 16 bytes, written in hex.
type block [16]byte

func (b *block) UnmarshalText(text []byte) error {
	// Each group must hold whole bytes, or "0x1, 0x2" would be read as 0x12.
	var raw []byte
	separator := func(r rune) bool { return strings.ContainsRune(" \t\r\n:,-", r) }
	for group := range strings.FieldsFuncSeq(strings.ToLower(string(text)), separator) {
		var err error
		if raw, err = hex.AppendDecode(raw, []byte(strings.TrimPrefix(group, "0x"))); err != nil {
			return errors.New("expected 32 hex digits (0 to 9 and a to f) in quotes, two for each byte")
		}
	}
	if len(raw) != len(b) {
		return fmt.Errorf("expected 32 hex digits in quotes, got %d", 2*len(raw))
	}
	*b = block(raw)
	return nil
}
