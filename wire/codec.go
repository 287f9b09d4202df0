package wire

import "fmt"

// A Message is the decoded body of a frame. The pointer types named after the
// commands implement it, such as [*StartRecruit].
type Message interface {
	Command() Command

	appendBody(dst []byte) ([]byte, error)
	readBody(body []byte) error
	// validate refuses values that a cabinet does not tolerate.
	validate() error
}

// AppendBody appends the body of m to dst, without zero fill.
func AppendBody(dst []byte, m Message) ([]byte, error) {
	if err := m.validate(); err != nil {
		return dst, fmt.Errorf("%v: %w", m.Command(), err)
	}
	out, err := m.appendBody(dst)
	if err != nil {
		return dst, fmt.Errorf("%v: %w", m.Command(), err)
	}
	return out, nil
}

// DecodeInto decodes the body of f into m, which shares no memory with f
// afterwards. It does not allocate for [ClientPlayInfo] and [PartyPlayInfo].
func (f Frame) DecodeInto(m Message) error {
	if m.Command() != f.Command {
		return fmt.Errorf("cannot decode %v into %T", f.Command, m)
	}
	err := m.readBody(f.Body)
	if err == nil {
		err = m.validate()
	}
	if err != nil {
		return fmt.Errorf("%v: %w", f.Command, err)
	}
	return nil
}

// Decode decodes the body of f. The layout is that of the session; it matters
// only to [PartyMemberInfo], and [LayoutUnknown] picks the one that fits.
func (f Frame) Decode(layout Layout) (Message, error) {
	if !f.Command.Known() {
		return nil, &ValueError{Fault: ErrUnknownCommand, Value: int64(f.Command)}
	}
	m := schemas[f.Command].newMessage()
	if roster, ok := m.(*PartyMemberInfo); ok {
		roster.Layout = layout
	}
	if err := f.DecodeInto(m); err != nil {
		return nil, err
	}
	return m, nil
}

// A Codec is how one cab speaks: its framing and its versions.
type Codec struct {
	Framing  Framing
	Versions Versions
	// AnyVersion accepts frames of other versions, as the WorldLink mod does.
	AnyVersion bool
}

// Append appends m to dst as a sealed frame. On error dst is unchanged.
func (c Codec) Append(dst []byte, m Message) ([]byte, error) {
	buf, err := AppendBody(appendHeader(dst, c.Versions, m.Command()), m)
	if err != nil {
		return dst, err
	}
	return c.Framing.finish(buf, len(dst))
}

// Open is [Framing.Open] with a cabinet's version check. A frame that fails it
// is returned together with an error that wraps [ErrVersion].
func (c Codec) Open(scratch, sealed []byte) (Frame, error) {
	f, err := c.Framing.Open(scratch, sealed)
	if err != nil || c.AnyVersion || f.Versions == c.Versions || f.Command == CmdAdvocateDelivery {
		return f, err
	}
	return f, fmt.Errorf("%w: %v, while ours is %v", ErrVersion, f.Versions, c.Versions)
}
