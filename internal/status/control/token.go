package control

import (
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"

	"github.com/partylinkd/partylinkd/internal/statefile"
	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/wire/diag"
)

const (
	// TokenPrefix starts each generated token. Its digit is the version of the file format.
	TokenPrefix = "partylink-control1-"
	// reservedPrefix also starts link secrets, invites and later formats, which are not tokens.
	reservedPrefix = "partylink"

	minTokenLength, maxTokenLength = 16, 256
)

// tokenPattern is the syntax of a bearer token in RFC 6750.
var tokenPattern = regexp.MustCompile(`^[\w.~+/-]+=*$`)

// A Token authorizes changes. Its text is behind a pointer, so that it does not
// print. The zero Token matches nothing.
type Token struct{ text *string }

// LoadToken reads a token file, which it first creates if it is missing or empty.
func LoadToken(path string) (Token, error) {
	content, err := text.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(content) == 0 {
		generated := TokenPrefix + rand.Text()
		return Token{&generated}, statefile.Write(path, []byte(generated+"\n"))
	}
	if err != nil {
		return Token{}, err
	}
	token, err := parseToken(string(content))
	if err != nil {
		return Token{}, diag.Wrap(InvalidTokenFile, err, diag.Fields{"path": path})
	}
	return token, nil
}

// parseToken accepts a generated token or one of the operator's choice. Its errors do not quote content.
func parseToken(content string) (Token, error) {
	value := strings.Trim(strings.TrimSpace(content), `"'`)
	switch {
	case strings.HasPrefix(value, reservedPrefix) && !strings.HasPrefix(value, TokenPrefix):
		return Token{}, errors.New("it holds a link secret, an invite or a token of a later format")
	case !tokenPattern.MatchString(value):
		return Token{}, errors.New("expected one line of letters, digits and -._~+/")
	case len(strings.TrimPrefix(value, TokenPrefix)) < minTokenLength, len(value) > maxTokenLength:
		return Token{}, fmt.Errorf("expected %d to %d characters", minTokenLength, maxTokenLength)
	}
	return Token{&value}, nil
}

// IsZero reports whether t is the zero Token.
func (t Token) IsZero() bool { return t.text == nil }

// Matches compares candidate with t in constant time.
func (t Token) Matches(candidate string) bool {
	return !t.IsZero() && subtle.ConstantTimeCompare([]byte(*t.text), []byte(candidate)) == 1
}
