package keyfile_test

import (
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/keyfile"
)

// The made-up key of testdata/test-key.toml.
const key, iv = "4a71a74c50379bfabf632b2a2211a0ca", "94a9b0b8bc9e4b82dc32df17e0ad9d4c"

func ExampleLoad() {
	key, err := keyfile.Load("../../testdata/test-key.toml")
	if err != nil {
		log.Fatal(err)
	}
	frame, err := wire.Codec{Framing: wire.Encrypted(key)}.Append(nil, &wire.HeartBeatRequest{})
	fmt.Println(key, len(frame), err)
	// Output: [key] 36 <nil>
}

func load(t testing.TB, text string) (wire.Key, error) {
	path := filepath.Join(t.TempDir(), "k.toml")
	if err := os.WriteFile(path, []byte(strings.NewReplacer("<key>", key, "<iv>", iv).Replace(text)), 0o600); err != nil {
		t.Fatal(err)
	}
	return keyfile.Load(path)
}

func TestEverySpellingGivesTheSameKey(t *testing.T) {
	want, err := keyfile.Load("../../testdata/test-key-derived.toml")
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{
		"key = '<key>'\niv = '<iv>'",
		"\ufeffKEY = \"<key>\"\r\nIv = \"" + strings.ToUpper(iv) + "\"\r\n",
		"key = ' 0x<key> '\niv = '94-A9-B0-B8 bc:9e:4b:82, 0xdc, 0x32 df17e0ad9d4c'",
		"Key-Passphrase = 'example key phrase'\nIV_passphrase = 'example iv phrase'\nsalt = '000102030405060708090a0b0c0d0e0f'",
	} {
		if got, err := load(t, text); err != nil || got != want {
			t.Errorf("%q gives another key, or %v", text, err)
		}
	}
}

func TestErrorsNameTheCauseAndNoValue(t *testing.T) {
	for text, want := range map[string]string{
		"":                                    "k.toml has no values, expected either key and iv, or",
		"key = '<key>'":                       "has key, expected either",
		"key='<key>'\niv='<iv>'\nsalt='<iv>'": "has key, iv, salt, expected either",
		"key = '<key>'\niv = '<iv>00'":        `line 2: bad value for "iv": expected 32 hex digits in quotes, got 34`,
		"key = '<key>g'":                      `line 1: bad value for "key": expected 32 hex digits (0 to 9`,
		"key = '4 " + key[1:] + "'":           "two for each byte",
		"iv_passphrase = 'a\u00a0<key>'":      "non-breaking space",
		"key = <key>":                         "line 1: this is not valid TOML",
		"key = 0x<key>":                       "line 1: this is not valid TOML",
		"<key>":                               "line 1: this is not valid TOML",
		"<key> = '<iv>'":                      "unknown key (too long to show)",
		"key = ['<key>']":                     "must be a single value",
		"aes = '<key>'":                       "allowed here are key, iv, key_passphrase, iv_passphrase, salt",
	} {
		_, err := load(t, text)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), key[1:9]) || strings.Contains(err.Error(), iv[:8]) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestLoadRejectsInvisibleCharacter(t *testing.T) {
	_, err := load(t, `key_passphrase = "a\tb"`)
	if !errors.Is(err, keyfile.InvisibleCharacter) {
		t.Errorf("error is %v", err)
	}
}

func FuzzLoad(f *testing.F) {
	f.Add("key = '", "'\niv = '<iv>'")
	f.Add("salt = 0x", "\n[key]")
	f.Fuzz(func(t *testing.T, before, after string) {
		if _, err := load(t, before+key+after); err != nil && strings.Contains(err.Error(), key) {
			t.Errorf("the error quotes the key: %v", err)
		}
	})
}

func TestFilesOfTheFirstReleaseOpen(t *testing.T) {
	want, _ := load(t, "key = '<key>'\niv = '<iv>'")
	for _, name := range []string{"key.toml", "key-derived.toml"} {
		if got, err := keyfile.Load("../../testdata/format1/" + name); err != nil || got != want {
			t.Errorf("%s gives another key, or %v", name, err)
		}
	}
}
