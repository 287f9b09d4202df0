package wire

import (
	"fmt"
	"strconv"
	"strings"
)

// names holds the names of an enumeration's values, from the lowest up.
type names[T ~int32] struct {
	lowest T
	list   []string
}

func (n names[T]) highest() T { return n.lowest + T(len(n.list)) - 1 }

// of returns a value's name, or its number if it has none.
func (n names[T]) of(value T) string {
	if value < n.lowest || value > n.highest() {
		return strconv.Itoa(int(value))
	}
	return n.list[value-n.lowest]
}

func (n names[T]) parse(into *T, text []byte) error {
	for i, name := range n.list {
		if strings.EqualFold(name, string(text)) {
			*into = n.lowest + T(i)
			return nil
		}
	}
	return fmt.Errorf("%q is not one of %s", text, strings.Join(n.list, ", "))
}

func (n names[T]) check(field string, value T) error {
	return within(field, value, n.lowest, n.highest())
}
