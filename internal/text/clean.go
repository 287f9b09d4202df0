package text

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"
)

// Clean replaces everything that is not a visible character or a space:
// control codes, line breaks, and marks that reverse the direction of text.
func Clean(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return unicode.ReplacementChar
	}, text)
}

// Width returns how many terminal columns text takes. A full-width character takes
// two, and a combining mark none.
func Width(text string) (columns int) {
	for _, r := range text {
		switch kind := width.LookupRune(r).Kind(); {
		case r >= utf8.RuneSelf && unicode.Is(unicode.Mn, r):
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			columns += 2
		default:
			columns++
		}
	}
	return columns
}

// Pad returns text, cleaned, with spaces after it to fill the given number of columns.
func Pad(text string, columns int) string {
	text = Clean(text)
	return text + strings.Repeat(" ", max(columns-Width(text), 0))
}
