package invite

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/width"

	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/internal/tunnel"
	"github.com/partylinkd/partylinkd/wire/diag"
)

const samplePath = "../../testdata/format1/friends.invite"

var (
	sampleText = strings.TrimSpace(string(test.Must(os.ReadFile(samplePath))))
	sample     = Invite{
		Secret: test.Must(tunnel.LoadSecret("../../testdata/format1/link.secret")),
		Via:    []string{"http://hub.example:20100"}, Peers: []string{"[2001:db8::7]:50200"},
	}
)

func isEqual(a, b Invite) bool {
	return bytes.Equal(a.Secret.Bytes(), b.Secret.Bytes()) && slices.Equal(a.Via, b.Via) && slices.Equal(a.Peers, b.Peers)
}

// encodeAddressFields returns an invite with a valid checksum and arbitrary address fields.
func encodeAddressFields(fields string) string {
	data := binary.BigEndian.AppendUint16(nil, uint16(minSize+len(fields)))
	data = slices.Concat(data, sample.Secret.Bytes(), []byte(fields))
	return "partyinvite1-" + encoding.EncodeToString(binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data)))
}

func TestFormat1SampleRoundTrips(t *testing.T) {
	if actual := test.Must(Load(samplePath)); !isEqual(actual, sample) {
		t.Errorf("loaded %v", actual)
	}
	if actual := test.Must(sample.Encode()); actual != sampleText {
		t.Errorf("encoded %s", actual)
	}
}

func TestLoadAcceptsReformattedText(t *testing.T) {
	utf16 := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder()
	for name, content := range map[string]string{
		"byte-order mark": "\uFEFF" + sampleText + "\r\n",
		"UTF-16":          test.Must(utf16.String(sampleText)),
		"quotes":          "“" + sampleText + "”",
		"upper case":      strings.ToUpper(sampleText),
		"full width":      width.Widen.String(sampleText),
		"email":           "> " + sampleText[:5] + "\r\n> " + sampleText[5:70] + "-\r\n> " + sampleText[70:],
		"zero-width":      sampleText[:30] + "\u200b\u00a0" + sampleText[30:],
		"chat":            "[20:15] see #arcade: `" + sampleText + "` see you at 8",
		"commented out":   "# " + encodeAddressFields("") + "\n" + sampleText,
	} {
		path := filepath.Join(t.TempDir(), "invite")
		os.WriteFile(path, []byte(content), 0o600)
		if actual, err := Load(path); err != nil || !isEqual(actual, sample) {
			t.Errorf("%s: %v, error %v", name, actual, err)
		}
	}
}

func TestParseRejectsInvalidText(t *testing.T) {
	for text, expected := range map[string]diag.Kind{
		"":                            ErrMissing,
		sample.Secret.Reveal():        ErrBareSecret,
		sampleText + " " + sampleText: ErrMultiple,
		sampleText[:15]:               ErrTruncated,
		sampleText[:90]:               ErrTruncated,
		strings.Replace(sampleText, "1-", "2-", 1):            ErrVersion,
		encodeAddressFields(""):                               ErrNoAddress,
		encodeAddressFields("\x02host"):                       ErrCorrupt,
		encodeAddressFields("\x09host\x00"):                   ErrVersion,
		encodeAddressFields("\x02192.168.172.11:50100\x00"):   ErrBadAddress,
		encodeAddressFields("\x01192.168.172.11:50103\x00"):   ErrBadAddress,
		encodeAddressFields("\x02host\x1b[2J\x00"):            ErrBadAddress,
		encodeAddressFields("\x01ftp://host\x00"):             ErrBadAddress,
		encodeAddressFields(strings.Repeat("\x01hub\x00", 5)): tunnel.HubLimit,
	} {
		if _, err := Parse(text); !errors.Is(err, expected) {
			t.Errorf("%q: error %v, expected %v", text, err, expected)
		}
	}
}

func TestParseDetectsEverySingleCharacterError(t *testing.T) {
	for i := range len(sampleText) {
		for _, replacement := range []string{"", "a", "7", "0", "aa"} {
			actual, err := Parse(sampleText[:i] + replacement + sampleText[i+1:])
			if err == nil && !isEqual(actual, sample) {
				t.Errorf("%q at index %d yields %v", replacement, i, actual)
			}
		}
	}
}

func TestEncodeRejectsOversizedInvite(t *testing.T) {
	oversized := Invite{Secret: sample.Secret, Via: []string{"https://hub.example/" + strings.Repeat("a", maxSize)}}
	if _, err := oversized.Encode(); !errors.Is(err, ErrTooLarge) {
		t.Errorf("error %v", err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sampleText, "\x01http://hub.example\x00\x02[::1]:1\x00")
	f.Fuzz(func(t *testing.T, text, fields string) {
		for _, source := range []string{text, encodeAddressFields(fields)} {
			parsed, err := Parse(source)
			if err != nil {
				continue
			}
			if again := test.Must(Parse(test.Must(parsed.Encode()))); !isEqual(again, parsed) {
				t.Errorf("%v became %v", parsed, again)
			}
		}
	})
}
