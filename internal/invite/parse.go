package invite

import (
	"regexp"
	"strings"

	"golang.org/x/text/width"

	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/internal/tunnel"
	"github.com/partylinkd/partylinkd/wire/diag"
)

var (
	prefixPattern  = regexp.MustCompile(formatName + `(\d+)-`)
	commentPattern = regexp.MustCompile(`(?m)(^|\r)[ \t]*#[^\r\n]*`)
)

// normalize keeps only letters, digits and hyphens, in ASCII and in lower case.
func normalize(source string) string {
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' || r == '-' {
			return r
		}
		return -1
	}, strings.ToLower(width.Fold.String(source)))
}

// ContainsPrefix reports whether source contains the prefix of an invite of any version.
func ContainsPrefix(source string) bool { return prefixPattern.MatchString(normalize(source)) }

// IsPresent reports whether source contains the start of an invite of any version, with
// enough digits to reveal a part of the secret.
func IsPresent(source string) bool {
	const minDigitCount = 16
	source = normalize(source)
	bounds := prefixPattern.FindStringIndex(source)
	return bounds != nil && len(source)-bounds[1] >= minDigitCount
}

// Parse finds the invite in source. It ignores the text around it, lines that start with
// "#", and the case, white space and punctuation that a chat or an email may change.
func Parse(source string) (Invite, error) {
	source = normalize(commentPattern.ReplaceAllString(source, ""))
	matches := prefixPattern.FindAllStringSubmatchIndex(source, 2)
	switch {
	case len(matches) == 0 && strings.Contains(source, tunnel.SecretPrefix):
		return Invite{}, diag.New(ErrBareSecret, nil)
	case len(matches) == 0:
		return Invite{}, diag.New(ErrMissing, nil)
	case len(matches) > 1:
		return Invite{}, diag.New(ErrMultiple, nil)
	}
	prefixEnd, version := matches[0][1], source[matches[0][2]:matches[0][3]]
	if version != formatVersion {
		return Invite{}, diag.New(ErrVersion, nil)
	}
	return decode(strings.ReplaceAll(source[prefixEnd:], "-", ""))
}

// Load reads the invite in the file at path.
func Load(path string) (Invite, error) {
	content, err := text.ReadFile(path)
	if err != nil {
		return Invite{}, err
	}
	return Parse(string(content))
}
