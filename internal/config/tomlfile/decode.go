package tomlfile

import (
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// Decode reads the file at path into the struct that into points to. What the
// file leaves out keeps its value.
//
// A field's key is its "toml" tag or else its name, and an embedded struct adds
// its own fields. A field may be a string, bool, number, [time.Duration] ("10s"),
// [encoding.TextUnmarshaler], struct, or a pointer or slice of those. A single
// value or table will do for a list of one.
func Decode(path string, into any) error {
	root, err := Read(path)
	if err != nil {
		return err
	}
	return root.Decode(into)
}

// Decode is [Decode] for a table that has been read.
func (v *Value) Decode(into any) error { return v.decode(reflect.ValueOf(into).Elem()) }

func (v *Value) decode(into reflect.Value) error {
	if _, readsItself := into.Addr().Interface().(encoding.TextUnmarshaler); !readsItself {
		switch into.Kind() {
		case reflect.Pointer:
			if into.IsNil() {
				into.Set(reflect.New(into.Type().Elem()))
			}
			return v.decode(into.Elem())
		case reflect.Struct:
			return v.decodeStruct(into)
		case reflect.Slice:
			return v.decodeList(into)
		}
	}
	text, err := v.Text()
	if err != nil {
		return err
	}
	if err := setText(into, text); err != nil {
		return fmt.Errorf("%s: bad value for %s: %w", v.Place(), v.quotedName(), err)
	}
	return nil
}

func (v *Value) decodeStruct(into reflect.Value) error {
	var names []string
	targets := make(map[string]reflect.Value)
	for _, field := range reflect.VisibleFields(into.Type()) {
		tag, _, _ := strings.Cut(field.Tag.Get("toml"), ",")
		if field.IsExported() && !field.Anonymous && tag != "-" {
			name := cmp.Or(tag, strings.ToLower(field.Name))
			names, targets[name] = append(names, name), into.FieldByIndex(field.Index)
		}
	}
	fields, err := v.Fields(names)
	for _, name := range names {
		if field := fields[name]; field != nil && err == nil {
			err = field.decode(targets[name])
		}
	}
	return err
}

func (v *Value) decodeList(into reflect.Value) error {
	items := v.Items()
	into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
	for i, item := range items {
		if err := item.decode(into.Index(i)); err != nil {
			return err
		}
	}
	return nil
}

// ParseText reads text as a field of type T would. Flags and variables use it
// too, so that a value is written the same way everywhere.
func ParseText[T any](text string) (value T, err error) {
	err = setText(reflect.ValueOf(&value).Elem(), text)
	return value, err
}

func setText(into reflect.Value, text string) error {
	trimmed := strings.TrimSpace(text)
	switch target := into.Addr().Interface().(type) {
	case encoding.TextUnmarshaler:
		return target.UnmarshalText([]byte(text))
	case *time.Duration:
		d, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(trimmed, " ", "")))
		if err != nil {
			return errors.New(`give a duration with its unit, like "500ms", "10s" or "2m30s"`)
		}
		*target = d
		return nil
	}
	switch {
	case into.Kind() == reflect.String:
		into.SetString(text)
	case into.Kind() == reflect.Bool:
		switch strings.ToLower(trimmed) {
		case "true", "yes", "on", "1":
			into.SetBool(true)
		case "false", "no", "off", "0":
			into.SetBool(false)
		default:
			return errors.New("give true or false")
		}
	case into.CanInt():
		n, err := strconv.ParseInt(trimmed, 10, into.Type().Bits())
		if errors.Is(err, strconv.ErrRange) {
			highest := int64(math.MaxInt64) >> (64 - into.Type().Bits())
			return fmt.Errorf("give a whole number from %d to %d", -highest-1, highest)
		} else if err != nil {
			return errors.New("give a whole number")
		}
		into.SetInt(n)
	case into.CanUint():
		n, err := strconv.ParseUint(strings.TrimPrefix(trimmed, "+"), 10, into.Type().Bits())
		if err != nil {
			return fmt.Errorf("give a whole number from 0 to %d", uint64(math.MaxUint64)>>(64-into.Type().Bits()))
		}
		into.SetUint(n)
	case into.CanFloat():
		f, err := strconv.ParseFloat(trimmed, into.Type().Bits())
		if err != nil || math.IsNaN(f) || math.IsInf(f, 0) {
			return errors.New("give a number, like 0.25")
		}
		into.SetFloat(f)
	default:
		return fmt.Errorf("a field of type %v cannot be read from a file", into.Type())
	}
	return nil
}
