package text

import (
	"strings"

	"golang.org/x/text/unicode/norm"
	"golang.org/x/text/width"
)

// FoldName returns a player's name as it is typed. The game stores it at full width.
func FoldName(name string) string { return norm.NFC.String(width.Fold.String(name)) }

// NameKey returns a string that is equal for names that differ only in case, in
// width or in surrounding spaces.
func NameKey(name string) string { return strings.ToUpper(strings.TrimSpace(FoldName(name))) }
