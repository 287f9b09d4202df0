package tomlfile

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// A builder makes Values of go-toml's syntax tree, the only form in which that
// library tells where things are.
type builder struct {
	path     string
	text     []byte
	lineEnds []int // the offset just after each line
	parser   unstable.Parser
}

var errTooDeep = fmt.Errorf("keys, tables and lists are nested more than %d levels deep", maxDepth)

func parse(path string, text []byte) (*Value, error) {
	if offset := findExcessDepth(text); offset >= 0 {
		return nil, fmt.Errorf("%s, line %d: %w", path, 1+bytes.Count(text[:offset], []byte("\n")), errTooDeep)
	}
	b := builder{path: path, text: text, lineEnds: make([]int, 0, 1+bytes.Count(text, []byte("\n")))}
	end := 0
	for line := range bytes.Lines(text) {
		end += len(line)
		b.lineEnds = append(b.lineEnds, end)
	}
	root := &Value{path: path, line: 1, kind: table}
	b.parser.Reset(text)
	for current := root; b.parser.NextExpression(); {
		var err error
		if node := b.parser.Expression(); node.Kind == unstable.KeyValue {
			err = b.assign(current, node)
		} else {
			current, err = b.header(root, node)
		}
		if err != nil {
			return nil, err
		}
	}
	if err := b.parser.Error(); err != nil {
		offset := len(text)
		if failure, ok := errors.AsType[*unstable.ParserError](err); ok && len(failure.Highlight) > 0 {
			offset = int(b.parser.Range(failure.Highlight).Offset)
		}
		return nil, b.syntaxError(b.lineAt(offset))
	}
	return root, nil
}

func (b *builder) lineAt(offset int) int {
	i, _ := slices.BinarySearch(b.lineEnds, offset+1)
	return min(i+1, len(b.lineEnds))
}

func (b *builder) lineText(line int) []byte {
	start := 0
	if line > 1 {
		start = b.lineEnds[line-2]
	}
	return b.text[start:b.lineEnds[line-1]]
}

// syntaxError does not pass on the parser's message, which quotes the input.
func (b *builder) syntaxError(line int) error {
	advice := `write each setting like name = "text", name = 12, name = true or name = ["a", "b"], ` +
		`with its quotes and brackets closed`
	switch text := b.lineText(line); {
	case !utf8.Valid(text):
		advice = "save the file as UTF-8"
	case bytes.ContainsRune(bytes.TrimSuffix(text, []byte("\r\n")), '\r'):
		advice = "save the file with LF or CRLF line ends"
	case bytes.HasPrefix(text, []byte("```")):
		advice = "remove the lines of backticks around the text"
	case bytes.ContainsAny(text, "“”‘’＂"):
		advice = `use straight quotes (") in place of curly ones`
	case bytes.ContainsAny(text, "\u00a0\u3000＝"):
		advice = `type the spaces and "=" as plain ASCII, not full-width or non-breaking`
	case bytes.ContainsRune(text, '\\'):
		advice = `put text that has backslashes in single quotes, like 'C:\keys\cab.toml'`
	}
	return fmt.Errorf("%s, line %d: this is not valid TOML: %s", b.path, line, advice)
}

// descend follows a dotted key from a table. It returns the table that holds
// the last part, and a blank Value with that part's name and place.
func (b *builder) descend(parent *Value, node *unstable.Node) (holder, last *Value, err error) {
	for key := node.Key(); key.Next(); {
		line := b.lineAt(int(key.Node().Raw.Offset))
		last = &Value{path: b.path, line: line, name: string(key.Node().Data), kind: table}
		if key.IsLast() {
			break
		}
		next := parent.findField(last.name)
		switch {
		case next == nil:
			next, last.implied = last, true
			parent.add(next)
		case next.isListOfTables():
			next = next.children[len(next.children)-1]
		case next.kind != table:
			return nil, nil, last.repeats(next)
		}
		parent = next
	}
	return parent, last, nil
}

// header returns the table that [name] or [[name]] opens.
func (b *builder) header(root *Value, node *unstable.Node) (*Value, error) {
	parent, opened, err := b.descend(root, node)
	if err != nil {
		return nil, err
	}
	switch earlier, repeated := parent.findField(opened.name), node.Kind == unstable.ArrayTable; {
	case earlier == nil && repeated:
		parent.add(&Value{path: b.path, line: opened.line, name: opened.name, kind: list, children: []*Value{opened}})
	case earlier == nil:
		parent.add(opened)
	case repeated && earlier.isListOfTables():
		earlier.children = append(earlier.children, opened)
	case !repeated && earlier.implied:
		opened, earlier.implied = earlier, false
	default:
		return nil, opened.repeats(earlier)
	}
	return opened, nil
}

func (b *builder) assign(parent *Value, node *unstable.Node) error {
	parent, field, err := b.descend(parent, node)
	if err != nil {
		return err
	}
	if earlier := parent.findField(field.name); earlier != nil {
		return field.repeats(earlier)
	}
	parent.add(field)
	return b.fill(field, node.Value())
}

func (b *builder) fill(v *Value, node *unstable.Node) error {
	switch node.Kind {
	case unstable.Array:
		v.kind = list
		for items := node.Children(); items.Next(); {
			item := &Value{path: b.path, line: v.line, name: v.name}
			if raw := items.Node().Raw; raw.Length > 0 {
				item.line = b.lineAt(int(raw.Offset))
			}
			v.children = append(v.children, item)
			if err := b.fill(item, items.Node()); err != nil {
				return err
			}
		}
	case unstable.InlineTable:
		v.kind = table
		for fields := node.Children(); fields.Next(); {
			if err := b.assign(v, fields.Node()); err != nil {
				return err
			}
		}
	case unstable.String, unstable.Bool:
		v.kind, v.text = scalar, string(node.Data)
	default:
		// The parser only finds where a number ends. A float keeps its spelling,
		// because the version 1.50 is not 1.5. So does a sign: the target +1 is not 1.
		var checked struct{ V any }
		if toml.Unmarshal(append([]byte("v="), node.Data...), &checked) != nil {
			return b.syntaxError(v.line)
		}
		v.kind, v.text = scalar, strings.ReplaceAll(string(node.Data), "_", "")
		if n, ok := checked.V.(int64); ok && strings.HasPrefix(v.text, "0") { // it may be in another base
			v.text = strconv.FormatInt(n, 10)
		}
	}
	return nil
}

// maxUnindexedFields is how many fields a table has without a map, which would
// take several times the memory of a small table.
const maxUnindexedFields = 8

func (v *Value) add(field *Value) {
	v.children = append(v.children, field)
	if len(v.children) <= maxUnindexedFields {
		return
	}
	if v.byName == nil {
		v.byName = make(map[string]*Value)
	}
	for _, child := range v.children[len(v.byName):] {
		v.byName[Fold(child.name)] = child
	}
}

// findField returns a table's field with any spelling of name, or nil.
func (v *Value) findField(name string) *Value {
	name = Fold(name)
	if v.byName != nil {
		return v.byName[name]
	}
	for _, child := range v.children {
		if Fold(child.name) == name {
			return child
		}
	}
	return nil
}

func (v *Value) isListOfTables() bool {
	return v.kind == list && len(v.children) > 0 && v.children[len(v.children)-1].kind == table
}

func (v *Value) repeats(earlier *Value) error {
	return v.errorf(`is already set on line %d: keep one of the two, `+
		`or write several values as one list, like ["a", "b"]`, earlier.line)
}
