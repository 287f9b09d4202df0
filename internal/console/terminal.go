package console

import "io"

// FindTerminal returns stderr or stdout if one is a terminal, and otherwise nil. It is
// for secrets, which must not reach a file or a journal.
func (c *Console) FindTerminal() (terminal io.Writer, supportsEscapes bool) {
	for _, stream := range []io.Writer{c.Stderr, c.Stdout} {
		if IsTerminal(stream) {
			return wrapTerminal(stream)
		}
	}
	return nil, false
}
