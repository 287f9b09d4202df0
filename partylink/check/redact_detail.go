package check

import (
	"errors"
	"fmt"
	"io"
	"net/netip"
	"reflect"
	"strconv"
	"strings"

	"github.com/partylinkd/partylinkd/wire"
)

// A placeholder replaces an argument of a detail, whatever its formatting verb.
type placeholder string

func (p placeholder) Format(state fmt.State, _ rune) { io.WriteString(state, string(p)) }

// Detail formats the detail of f again, with each private argument of [Frame.Finding]
// blanked. A finding that has no arguments keeps its Detail.
func (r *Redactor) Detail(f Finding) string {
	if len(f.args) == 0 {
		return f.Detail
	}
	args := make([]any, len(f.args))
	for i, arg := range f.args {
		args[i] = r.redactArgument(arg)
	}
	return fmt.Sprintf(f.format, args...)
}

// redactArgument blanks arg unless its type and value are known to be public.
func (r *Redactor) redactArgument(arg any) any {
	switch arg := arg.(type) {
	case string, bool, float64: // constants of the program, flags and durations
		return arg
	case error:
		return r.Error(arg)
	case netip.Addr:
		return placeholder("<address>")
	case wire.Deviation:
		if r.names[arg.Name] {
			return arg.Describe("<name>")
		}
		return arg
	}
	var number int64
	switch value := reflect.ValueOf(arg); {
	case value.CanInt():
		number = value.Int()
	case value.CanUint():
		number = int64(min(value.Uint(), 1<<62))
	default:
		return placeholder("<data>")
	}
	if r.private(number) == "" {
		return arg
	}
	return placeholder(r.formatNumber(number))
}

// Error returns the text of an error about a frame, with its private numbers blanked.
// Package wire quotes the input only in a [wire.ValueError].
func (r *Redactor) Error(err error) string {
	quoting, isQuoting := errors.AsType[*wire.ValueError](err)
	if !isQuoting {
		return err.Error()
	}
	operation, isSuffix := strings.CutSuffix(err.Error(), quoting.Error())
	if !isSuffix {
		operation = ""
	}
	return operation + quoting.Describe(r.formatNumber)
}

func (r *Redactor) formatNumber(number int64) string {
	if label := r.private(number); label != "" {
		return "<" + label + ">"
	}
	return strconv.FormatInt(number, 10)
}
