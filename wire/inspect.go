package wire

import (
	"cmp"
	"fmt"
)

// Check is the one rule by which a relay refuses a frame. It returns an error
// only for what is known to harm a cabinet: a binary body that is too short, JSON
// that does not read as the types of its members, a short array, an undefined
// state, or ticks that are no date. Anything else may come from a build that
// this package has never seen. Check does not allocate for binary bodies.
func (f Frame) Check() error {
	if !f.Command.Known() {
		return nil
	}
	if minSize := schemas[f.Command].minSize; minSize > 0 {
		if len(f.Body) < minSize {
			return fmt.Errorf("%v: %w: %d bytes, expected at least %d", f.Command, ErrMalformed, len(f.Body), minSize)
		}
		return nil
	}
	_, err := f.readHarmless()
	return err
}

// readHarmless decodes a JSON body, and applies the rule of [Frame.Check].
func (f Frame) readHarmless() (Message, error) {
	m := schemas[f.Command].newMessage()
	err := m.readBody(f.Body)
	if err == nil {
		switch m := m.(type) {
		case *ClientState, *StartClientState, *PartyMemberState:
			err = m.validate()
		case interface{ checkTicks() error }:
			err = m.checkTicks()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%v: %w", f.Command, err)
	}
	return m, nil
}

// A Reading is what a relay can tell of a frame that does no known harm.
type Reading struct {
	// Message has the values as they came, in range or not. It is nil for an
	// unknown command, and for a binary body in an unknown layout.
	Message Message
	// Surprise is the first thing in the frame that no known build sends, or nil.
	// It wraps a [Fault], and quotes no name or user id.
	Surprise error
}

// Inspect is [Frame.Check] for a relay that follows what it carries. The layout
// is as for [Frame.Decode].
func (f Frame) Inspect(layout Layout) (Reading, error) {
	if !f.Command.Known() {
		return Reading{Surprise: &ValueError{Fault: ErrUnknownCommand, Value: int64(f.Command)}}, nil
	}
	var r Reading
	var err error
	if !f.Command.isBinary() {
		if r.Message, err = f.readHarmless(); err == nil {
			r.Surprise = cmp.Or(r.Message.validate(), f.checkLayout())
		}
	} else if err = f.Check(); err == nil {
		r = f.inspectBinary(layout)
	}
	if r.Surprise != nil {
		r.Surprise = fmt.Errorf("%v: %w", f.Command, r.Surprise)
	}
	return r, err
}

// inspectBinary trusts no value of a body that is longer than its layout, since
// the new fields may lie anywhere in it.
func (f Frame) inspectBinary(layout Layout) Reading {
	m := schemas[f.Command].newMessage()
	var fits bool
	if roster, ok := m.(*PartyMemberInfo); ok {
		fits = roster.readExactly(f.Body, layout)
	} else {
		fits = isFill(f.Body[schemas[f.Command].minSize:]) && m.readBody(f.Body) == nil
	}
	if !fits {
		return Reading{Surprise: ErrUnknownLayout}
	}
	return Reading{Message: m, Surprise: m.validate()}
}

// isFill reports whether rest could be the zero fill of a body.
func isFill(rest []byte) bool { return len(rest) < blockLen && len(trimFill(rest)) == 0 }

// checkLayout returns an error for the first unknown member or long array of a valid JSON body.
func (f Frame) checkLayout() error {
	for deviation := range f.Deviations() {
		if deviation.Kind != MissingMember {
			return fmt.Errorf("%w: %v", ErrUnknownLayout, deviation)
		}
	}
	return nil
}
