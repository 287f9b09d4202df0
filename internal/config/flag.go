package config

import (
	"errors"
	"fmt"
	"time"

	"github.com/partylinkd/partylinkd/internal/config/tomlfile"
)

// A Flag binds one setting to a field of an options struct. The field keeps its
// value unless a source sets the flag.
type Flag struct {
	Name string
	// Usage is the help text. A word in backquotes is the placeholder of the value.
	Usage string
	// Default describes the default value in the help text.
	Default string
	// IsSwitch marks a flag that needs no value on the command line, IsPath one whose
	// value is a file path, and IsList one that may be repeated.
	IsSwitch, IsPath, IsList bool

	fallbackVariable string
	// parse validates text, and returns the function that stores the result.
	parse func(text string) (store func(), err error)
}

// Parsed binds a flag whose text is converted by parse.
func Parsed[T any](target *T, name, usage string, parse func(string) (T, error)) Flag {
	return Flag{Name: name, Usage: usage, parse: func(text string) (func(), error) {
		value, err := parse(text)
		return func() { *target = value }, err
	}}
}

// Value binds a switch, a string, a number, a duration or an [encoding.TextUnmarshaler].
func Value[T any](target *T, name, usage string) Flag {
	flag := Parsed(target, name, usage, parseValue[T])
	_, flag.IsSwitch = any(target).(*bool)
	return flag
}

// Optional is like [Value], for a field that stays nil unless a source sets the flag.
func Optional[T any](target **T, name, usage string) Flag {
	flag := Parsed(target, name, usage, func(text string) (*T, error) {
		value, err := parseValue[T](text)
		return &value, err
	})
	_, flag.IsSwitch = any(target).(**bool)
	return flag
}

// Path binds a file path. In a config file it is relative to that file.
func Path(target *string, name, usage string) Flag {
	flag := Value(target, name, usage)
	flag.IsPath = true
	return flag
}

// List binds a repeatable flag. Commas also separate its values.
func List[T any](target *[]T, name, usage string, parse func(string) (T, error)) Flag {
	return Flag{Name: name, Usage: usage, IsList: true, parse: func(text string) (func(), error) {
		value, err := parse(text)
		return func() { *target = append(*target, value) }, err
	}}
}

// Strings binds a repeatable flag whose values need no conversion.
func Strings(target *[]string, name, usage string) Flag {
	return List(target, name, usage, parseValue[string])
}

// Int binds an integer from minimum to maximum.
func Int[T ~int | ~int32 | ~uint16](target *T, name, usage string, minimum, maximum T) Flag {
	return Parsed(target, name, usage, func(text string) (T, error) {
		value, err := parseValue[T](text)
		if err != nil || value < minimum || value > maximum {
			return 0, fmt.Errorf("%q is not a whole number from %d to %d", text, minimum, maximum)
		}
		return value, nil
	})
}

// WithDefault returns f with the help text for its default value.
func (f Flag) WithDefault(value any) Flag {
	f.Default = fmt.Sprint(value)
	return f
}

// WithFallback returns f with a variable that applies if no other source sets the flag.
func (f Flag) WithFallback(variable string) Flag {
	f.fallbackVariable = variable
	return f
}

func parseValue[T any](text string) (T, error) {
	value, err := tomlfile.ParseText[T](text)
	duration, _ := any(value).(time.Duration)
	if duration < 0 {
		return value, errors.New("give a duration that is not negative")
	}
	return value, err
}
