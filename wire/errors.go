package wire

import (
	"fmt"
	"strconv"
	"strings"
)

// A Fault identifies a class of bad input, in snake case. Every error about a frame's
// content wraps one, so callers can test for it with errors.Is or count by it with errors.As.
type Fault string

func (f Fault) Error() string { return strings.ReplaceAll(string(f), "_", " ") }

// The faults of frames and messages.
const (
	ErrTruncated      Fault = "truncated_frame"
	ErrSize           Fault = "bad_frame_size"
	ErrDecrypt        Fault = "decryption_failed"
	ErrVersion        Fault = "version_mismatch"
	ErrUnknownCommand Fault = "unknown_command"
	ErrUnknownLayout  Fault = "unknown_layout"
	ErrMalformed      Fault = "malformed_body"
	ErrRange          Fault = "value_out_of_range"
)

// within reports a field that lies outside lo..hi. It is small enough to inline.
func within[T ~uint8 | ~int32 | ~int64 | ~int](field string, value, lo, hi T) error {
	if value < lo || value > hi {
		return &ValueError{ErrRange, int64(value), field, int64(lo), int64(hi)}
	}
	return nil
}

// A ValueError is a [Fault] that quotes numbers from the input. They may be private,
// since a user id or an address can stand at the wrong offset.
type ValueError struct {
	Fault Fault
	Value int64
	// Field, Min and Max are set for [ErrRange], and Max for [ErrSize] too.
	Field    string
	Min, Max int64
}

func (e *ValueError) Unwrap() error { return e.Fault }

func (e *ValueError) Error() string {
	return e.Describe(func(n int64) string { return strconv.FormatInt(n, 10) })
}

// Describe returns the error's text, with each number from the input written by formatNumber.
func (e *ValueError) Describe(formatNumber func(int64) string) string {
	value := formatNumber(e.Value)
	switch e.Fault {
	case ErrRange:
		return fmt.Sprintf("%v: %s is %s, want %d to %s", e.Fault, e.Field, value, e.Min, formatNumber(e.Max))
	case ErrSize:
		return fmt.Sprintf("%v: %s, expected 20, 36, 52 and so on up to %d", e.Fault, value, e.Max)
	}
	return fmt.Sprintf("%v %s", e.Fault, value)
}

// first returns the first of errs that is not nil. It is quicker at that than cmp.Or.
func first(errs ...error) error {
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}
