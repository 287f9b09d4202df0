package text

import (
	"strings"
	"testing"
)

func TestTableAlignsByTerminalWidth(t *testing.T) {
	var out strings.Builder
	Table{Indent: " ", MaxWidth: 6, Rows: [][]string{
		{"夜", "a\tb", "last column"}, {"abc", "夜の曲です", "\x1b"},
	}}.Write(&out)
	const expected = " 夜   a\ufffdb     last column\n abc  夜の…   \ufffd\n"
	if out.String() != expected {
		t.Errorf("table is %q, expected %q", &out, expected)
	}
}

func TestNameKeyIgnoresCaseWidthAndSpaces(t *testing.T) {
	for _, names := range [][2]string{{"ＡＬＩＣＥ\u3000", " alice"}, {"ｶﾞｸ", "ガク"}} {
		if NameKey(names[0]) != NameKey(names[1]) {
			t.Errorf("%q have different keys", names)
		}
	}
	if NameKey("ガク") == NameKey("カク") {
		t.Error("different names have the same key")
	}
}

func TestCellEscaping(t *testing.T) {
	for _, c := range []struct{ cell, asText, reversible string }{
		{"Night", "Night", "Night"}, {"=1+1", "'=1+1", "'=1+1"}, {"'@a", "''@a", "''@a"},
		{"'39", "''39", "'39"}, {"MAY 5", "'MAY 5", "MAY 5"}, {"a;=1", "a；=1", "a;=1"},
	} {
		asText, reversible := EscapeCell(c.cell), EscapeFormula(c.cell)
		if asText != c.asText || reversible != c.reversible || UnescapeFormula(reversible) != c.cell {
			t.Errorf("%q is escaped as %q and %q", c.cell, asText, reversible)
		}
	}
}
