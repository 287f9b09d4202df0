// Package tomlfile reads key, config and scenario files as people write them.
//
// Names match in any letter case, with "-" or "_". Every error gives the file,
// the line and what is allowed there. This package's own errors never quote a
// value, since it may be a secret.
package tomlfile

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/partylinkd/partylinkd/internal/text"
)

// maxNameShown is shorter than any key or secret, which could have been typed
// where a name belongs.
const maxNameShown = 30

// A Value is a table, a list or a single value, and its place in a file.
type Value struct {
	path string
	line int
	name string // as it was written; a list's items have the list's name
	kind kind

	text     string            // of a scalar
	children []*Value          // a list's items or a table's fields, in the file's order
	byName   map[string]*Value // a large table's fields, by folded name
	implied  bool              // a table that has had no header of its own
}

type kind int

const (
	scalar kind = iota
	list
	table
)

// Read returns the top-level table of a file.
func Read(path string) (*Value, error) {
	text, err := text.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%w: check the path", err)
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("%w: let the user that runs partylinkd read it", err)
	case err != nil:
		return nil, err
	}
	return parse(path, text)
}

// Fold returns the spelling of a name that all its other spellings share.
func Fold(name string) string { return strings.ReplaceAll(strings.ToLower(name), "_", "-") }

// Fields returns a table's values under the spellings in allowed. Any other
// name is an error.
func (v *Value) Fields(allowed []string) (map[string]*Value, error) {
	if v.kind != table {
		return nil, v.errorf("must be a table with the keys %s", strings.Join(allowed, ", "))
	}
	fields, known := make(map[string]*Value), make(map[*Value]bool)
	for _, name := range allowed {
		if field := v.findField(name); field != nil {
			fields[name], known[field] = field, true
		}
	}
	for _, field := range v.children {
		if !known[field] {
			return nil, fmt.Errorf("%s: unknown key %s. The keys allowed here are %s",
				field.Place(), field.quotedName(), strings.Join(allowed, ", "))
		}
	}
	return fields, nil
}

// Has reports whether v is a table with the field name, in any spelling.
func (v *Value) Has(name string) bool { return v.kind == table && v.findField(name) != nil }

// Items returns a list's items. Anything else counts as a list of one.
func (v *Value) Items() []*Value {
	if v.kind == list {
		return v.children
	}
	return []*Value{v}
}

// Text returns a string as it is, and any other single value as it would be
// typed on a command line.
func (v *Value) Text() (string, error) {
	if v.kind != scalar {
		return "", v.errorf("must be a single value, not a list or a table")
	}
	return v.text, nil
}

// Place returns the file and the line, to begin an error with.
func (v *Value) Place() string { return fmt.Sprintf("%s, line %d", v.path, v.line) }

func (v *Value) quotedName() string {
	if len(v.name) > maxNameShown {
		return "(too long to show)"
	}
	return fmt.Sprintf("%q", v.name)
}

func (v *Value) errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %s %w", v.Place(), v.quotedName(), fmt.Errorf(format, args...))
}
