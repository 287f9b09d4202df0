package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/partylinkd/partylinkd/internal/explain"
)

// A ValueError reports text that a flag cannot parse.
type ValueError struct {
	Name string
	// Origin is the variable, or the file and line. It is empty for the command line.
	Origin string
	Err    error
}

func (e *ValueError) Error() string {
	if e.Origin == "" {
		return fmt.Sprintf("bad value for --%s: %v", e.Name, e.Err)
	}
	return fmt.Sprintf("%s: bad value for %q: %v", e.Origin, e.Name, e.Err)
}

func (e *ValueError) Unwrap() error { return e.Err }

// A SettingError attributes an error to the settings that caused it.
type SettingError struct {
	// Names are flag names, without dashes.
	Names []string
	Err   error

	prefix string // of the message
}

func (e *SettingError) Error() string { return e.prefix + e.Err.Error() }

func (e *SettingError) Unwrap() error { return e.Err }

// NewError returns a [SettingError] with a message about the named settings.
func NewError(message string, names ...string) error {
	return Attribute(errors.New(message), names...)
}

// Attribute returns err as a [SettingError] of the named settings, or nil if err is nil.
func Attribute(err error, names ...string) error {
	if err == nil {
		return nil
	}
	return &SettingError{Names: names, Err: err}
}

// WrapError is like [Attribute], and prefixes the message with the flag.
func WrapError(err error, name string) error {
	if err == nil {
		return nil
	}
	return &SettingError{Names: []string{name}, Err: err, prefix: "--" + name + ": "}
}

// Origins lists, by flag name, the variables or lines that set a flag. It omits flags
// that were set on the command line.
type Origins map[string][]string

func (o Origins) add(name, origin string) {
	if origin != "" && !slices.Contains(o[name], origin) {
		o[name] = append(o[name], origin)
	}
}

// Explain returns [explain.Error] of err, followed by the origin of each setting that
// err is attributed to. It explains each error of an [errors.Join] on its own line.
func (o Origins) Explain(err error) string {
	parts := splitJoined(err)
	if parts == nil {
		return o.explainSingle(err)
	}
	lines := make([]string, len(parts))
	for i, part := range parts {
		lines[i] = o.Explain(part)
	}
	return strings.Join(lines, "\n")
}

// splitJoined returns the arguments of the [errors.Join] that made err, or nil.
func splitJoined(err error) []error {
	wrapper, ok := err.(interface{ Unwrap() []error })
	// fmt.Errorf with several %w verbs has the same method, and text of its own.
	if !ok || errors.Join(wrapper.Unwrap()...).Error() != err.Error() {
		return nil
	}
	return wrapper.Unwrap()
}

func (o Origins) explainSingle(err error) string {
	message := explain.Error(err)
	settingErr, ok := errors.AsType[*SettingError](err)
	if !ok {
		return message
	}
	var notes []string
	for _, name := range settingErr.Names {
		for _, origin := range o[name] {
			notes = append(notes, fmt.Sprintf("--%s is set by %s", name, origin))
		}
	}
	if notes == nil {
		return message
	}
	return fmt.Sprintf("%s (%s)", message, strings.Join(notes, "; "))
}
