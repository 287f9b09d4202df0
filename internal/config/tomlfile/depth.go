package tomlfile

import "bytes"

// maxDepth is how many key parts and array brackets may lead to a value, those
// of its table's header included. No file of this program needs more than three.
const maxDepth = 16

// findExcessDepth returns the offset at which text exceeds maxDepth, or -1. It
// runs before the parser, which allocates a node for every part of an expression
// before it returns any. It leaves syntax errors to the parser.
func findExcessDepth(text []byte) int {
	type container struct {
		depth   int
		isTable bool
	}
	var (
		open              []container // arrays and inline tables
		depth, tableDepth int
		inKey             = true
	)
	for offset := 0; offset < len(text); offset++ {
		atTopLevel := len(open) == 0
		switch char := text[offset]; {
		case char == '"', char == '\'':
			offset += measureString(text[offset:]) - 1
		case char == '#':
			comment, _, _ := bytes.Cut(text[offset:], []byte("\n"))
			offset += len(comment) - 1
		case char == '\n' && atTopLevel:
			depth, inKey = tableDepth, true
		case char == '.' && inKey:
			depth++
		case char == '=' && inKey:
			depth, inKey = depth+1, false
		case char == '[' && atTopLevel && inKey: // a header opens
			depth = 1
		case char == ']' && atTopLevel && inKey:
			tableDepth = depth
		case char == '[':
			depth++
			open = append(open, container{depth, false})
		case char == '{':
			open, inKey = append(open, container{depth, true}), true
		case char == ',' && !atTopLevel:
			parent := open[len(open)-1]
			depth, inKey = parent.depth, parent.isTable
		case (char == ']' || char == '}') && !atTopLevel:
			open, inKey = open[:len(open)-1], false
		}
		if max(depth, len(open)) > maxDepth {
			return offset
		}
	}
	return -1
}

// measureString returns the length of the quoted string with which text starts.
// An unterminated one takes all of text, since the parser stops there.
func measureString(text []byte) int {
	quote, delimiter := text[0], text[:1]
	if len(text) >= 3 && text[1] == quote && text[2] == quote {
		delimiter = text[:3]
	}
	for offset := len(delimiter); offset < len(text); offset++ {
		switch rest := text[offset:]; {
		case rest[0] == '\\' && quote == '"':
			offset++
		case len(delimiter) == 1 && rest[0] == quote:
			return offset + 1
		case bytes.HasPrefix(rest, delimiter): // the content may end in quotes too
			return len(text) - len(bytes.TrimLeft(rest, string(quote)))
		}
	}
	return len(text)
}
