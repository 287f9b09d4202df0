package tunnel

import (
	"bytes"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"io/fs"
	"strings"
	"unicode"

	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/wire/diag"
)

const (
	// SecretPrefix starts the text of a secret.
	SecretPrefix = "partylink1-"
	// SecretSize is the size of a secret in bytes.
	SecretSize = 32
	checkSize  = 3
)

// A Secret is what the sites of one link share. The zero value is no secret.
// Its bytes are behind a pointer, so that printing a [Config] cannot show them.
type Secret struct{ key *[SecretSize]byte }

// NewSecret returns a random secret.
func NewSecret() Secret {
	key := new([SecretSize]byte)
	rand.Read(key[:])
	return Secret{key}
}

// SecretFromBytes is the inverse of [Secret.Bytes].
func SecretFromBytes(key [SecretSize]byte) Secret { return Secret{&key} }

// Bytes returns a copy of the secret's key.
func (s Secret) Bytes() []byte { return bytes.Clone(s.key[:]) }

// String hides the secret.
func (Secret) String() string { return "(secret)" }

// Reveal returns the text of a secret file. It ends in a checksum, which tells
// a slip in copying from a different secret.
func (s Secret) Reveal() string {
	return SecretPrefix + strings.ToLower(base32.StdEncoding.EncodeToString(s.withCheck()))
}

func (s Secret) withCheck() []byte {
	check := sha256.Sum256(s.key[:])
	return append(s.key[:], check[:checkSize]...)
}

// LoadSecret reads a secret file. Its errors never quote the content.
func LoadSecret(path string) (Secret, error) {
	content, err := text.ReadFile(path)
	if err != nil {
		isDenied := errors.Is(err, fs.ErrPermission)
		return Secret{}, diag.Wrap(SecretUnreadable, err, diag.Fields{"permission_denied": isDenied})
	}
	secret, err := parseSecret(string(content))
	if err != nil {
		return Secret{}, diag.New(InvalidSecretFile, diag.Fields{"path": path, "defect": err, "prefix": SecretPrefix})
	}
	return secret, nil
}

// A secretDefect identifies why text is not a secret.
type secretDefect string

func (d secretDefect) Error() string { return string(d) }

const (
	errSecretEmpty    secretDefect = "empty"
	errSecretPrefix   secretDefect = "missing_prefix"
	errSecretMultiple secretDefect = "multiple_secrets"
	errSecretChecksum secretDefect = "bad_checksum"
)

// parseSecret ignores comments, case, white space and quotes, which a secret
// picks up on its way through a chat or a shell.
func parseSecret(text string) (Secret, error) {
	var words []string
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		line, _, _ = strings.Cut(line, "#")
		words = append(words, strings.FieldsFunc(line, isInvisible)...)
	}
	text = strings.ToLower(strings.Trim(strings.Join(words, ""), "\"'`“”‘’"))
	digits, ok := strings.CutPrefix(text, SecretPrefix)
	switch {
	case text == "":
		return Secret{}, errSecretEmpty
	case !ok:
		return Secret{}, errSecretPrefix
	case strings.Contains(digits, SecretPrefix):
		return Secret{}, errSecretMultiple
	}
	raw, err := base32.StdEncoding.DecodeString(strings.ToUpper(digits))
	if err == nil && len(raw) == SecretSize+checkSize {
		if secret := (Secret{(*[SecretSize]byte)(raw)}); bytes.Equal(secret.withCheck(), raw) {
			return secret, nil
		}
	}
	return Secret{}, errSecretChecksum
}

func isInvisible(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) }

// derive returns a key that serves one purpose and says nothing of the others.
func (s Secret) derive(purpose string) []byte {
	key, err := hkdf.Key(sha256.New, s.key[:], nil, "partylinkd "+purpose, 32)
	if err != nil {
		panic(err) // only for a length that SHA-256 cannot give
	}
	return key
}
