package tomlfile

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
)

func joinKey(partCount int) string { return "a" + strings.Repeat(".a", partCount-1) }

func nest(prefix, suffix string, count int) string {
	return strings.Repeat(prefix, count) + "1" + strings.Repeat(suffix, count)
}

// nestings has each way of nesting, as a document of a given depth.
var nestings = map[string]func(depth int) string{
	"dotted key":      func(n int) string { return joinKey(n) + " = 1.5" },
	"quoted key":      func(n int) string { return "a" + strings.Repeat(`.""`, n-1) + " = 1" },
	"header":          func(n int) string { return "[" + joinKey(n) + "]" },
	"array of tables": func(n int) string { return "[[" + joinKey(n) + "]]" },
	"header and key":  func(n int) string { return "[b.b]\nc.c = 1\n[" + joinKey(n-2) + "]\nb = 1\nc.c = 1" },
	"arrays":          func(n int) string { return "a = " + nest("[", "]", n-1) },
	"inline tables":   func(n int) string { return "a = " + nest("{a=", "}", n-1) },
	"inline key":      func(n int) string { return "a = [{b.b = [1]},\n{b = 1, " + joinKey(n-2) + " = 1}]" },
	"after strings": func(n int) string {
		return `b = ["\"", '\', """\"""#""""", '''"'''', ""] # '` + "\n" + joinKey(n) + " = 1"
	},
}

func measureParse(text []byte) (allocated uint64, err error) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err = parse("f", text)
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc, err
}

func TestParseLimitsDepth(t *testing.T) {
	for name, build := range nestings {
		if _, err := parse("f", []byte(build(maxDepth))); err != nil {
			t.Errorf("%s at the limit: %v", name, err)
		}
		for _, depth := range []int{maxDepth + 1, 250_000} {
			allocated, err := measureParse([]byte(build(depth)))
			if !errors.Is(err, errTooDeep) || allocated > 64<<10 {
				t.Errorf("%s of depth %d: %v, after %d bytes allocated", name, depth, err, allocated)
			}
		}
	}
}

func TestDepthIgnoresStringsAndComments(t *testing.T) {
	const template = "# X\n'X' = \"\\\"X\" # X\nb = '''\n'X'''\nc = \"\"\"\n\"\"X\"\"\""
	text := strings.ReplaceAll(template, "X", strings.Repeat("a.[{=", 2*maxDepth))
	if _, err := parse("f", []byte(text)); err != nil {
		t.Error(err)
	}
}

func TestParseBoundsMemoryBelowDepthLimit(t *testing.T) {
	var text []byte
	for i := 0; len(text) < 800_000; i++ {
		text = fmt.Appendf(text, "%d.%s=true\n", i, joinKey(maxDepth-1))
	}
	allocated, err := measureParse(text)
	if err != nil || allocated > 64<<20 {
		t.Errorf("%v, after %d bytes allocated", err, allocated)
	}
}
