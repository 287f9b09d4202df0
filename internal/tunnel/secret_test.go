package tunnel

import (
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/partylinkd/partylinkd/wire/diag"
)

// Files like this one are in use, so neither it nor its keys may ever change.
const (
	lastingSecret  = "partylink1-aaaqeayeaudaocajbifqydiob4ibceqtcqkrmfyydenbwha5dypwgdon"
	lastingLinkKey = "20176197800645808dec9ecbee3020b718f6d7c44932f333722e828c89648e74"
)

func load(t *testing.T, text string) (Secret, error) {
	path := filepath.Join(t.TempDir(), "link.secret")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return LoadSecret(path)
}

func TestSecretAsPeopleSaveIt(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(lastingSecret + "\r\n")
	for _, text := range []string{
		lastingSecret, utf16, "\ufeff" + lastingSecret + "\r\n", `"` + lastingSecret + "\" \r\n",
		strings.ToUpper(lastingSecret),
		"# ours\r\r  " + lastingSecret + " # since May", lastingSecret[:40] + "\n" + lastingSecret[40:],
		"\u200b" + lastingSecret + "\u00a0",
	} {
		secret, err := load(t, text)
		if err != nil || secret.Reveal() != lastingSecret ||
			hex.EncodeToString(secret.derive("link key")) != lastingLinkKey {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestSecretOfFormat1(t *testing.T) {
	secret, err := LoadSecret("../../testdata/format1/link.secret")
	if err != nil || hex.EncodeToString(secret.derive("link key")) != lastingLinkKey {
		t.Errorf("the key has changed, or %v", err)
	}
}

func TestBadSecret(t *testing.T) {
	for text, expected := range map[string]secretDefect{
		"# nothing\n":                                 errSecretEmpty,
		"correct horse":                               errSecretPrefix,
		lastingSecret + "\n" + lastingSecret:          errSecretMultiple,
		lastingSecret[:len(lastingSecret)-8]:          errSecretChecksum,
		lastingSecret[:20] + "7" + lastingSecret[21:]: errSecretChecksum,
	} {
		_, err := load(t, text)
		d, _ := errors.AsType[*diag.Diagnostic](err)
		if kindOf(d) != InvalidSecretFile || d.Fields["defect"] != expected ||
			strings.Contains(err.Error(), lastingSecret[25:35]) {
			t.Errorf("%q: got %v, expected %q", text, err, expected)
		}
	}
}

func TestSecretIsNotPrinted(t *testing.T) {
	secret, _ := parseSecret(lastingSecret)
	config := Config{Secret: secret}
	if shown := fmt.Sprintf("%v %+v %#v", config, config, config); strings.Contains(shown, "1 2 3 4") ||
		strings.Contains(shown, "0x2, 0x3") {
		t.Error(shown)
	}
}

func FuzzSecret(f *testing.F) {
	f.Add(lastingSecret)
	f.Add("'" + NewSecret().Reveal() + "' # new")
	f.Fuzz(func(t *testing.T, text string) {
		if secret, err := parseSecret(text); err == nil {
			if again, err := parseSecret(secret.Reveal()); err != nil || *again.key != *secret.key {
				t.Errorf("does not come back: %v", err)
			}
		}
	})
}
