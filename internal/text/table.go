package text

import (
	"cmp"
	"fmt"
	"io"
	"math"
)

// A Table aligns cells by their width on a terminal, which text/tabwriter
// miscounts for Japanese. All rows have the same number of cells, at least one.
type Table struct {
	Rows [][]string
	// Indent precedes each row.
	Indent string
	// MaxWidth, if positive, truncates the cells of each column but the last.
	MaxWidth int
}

// Write writes the rows with each cell cleaned. It ignores write errors, so w
// should be a buffer that retains the first.
func (t Table) Write(w io.Writer) {
	if len(t.Rows) == 0 {
		return
	}
	maxWidth := cmp.Or(t.MaxWidth, math.MaxInt)
	widths := make([]int, len(t.Rows[0])-1)
	for _, row := range t.Rows {
		for i := range widths {
			widths[i] = min(max(widths[i], Width(row[i])), maxWidth)
		}
	}
	var line []byte
	for _, row := range t.Rows {
		line = append(line[:0], t.Indent...)
		for i, columns := range widths {
			line = append(line, Pad(truncate(row[i], maxWidth), columns)...)
			line = append(line, "  "...)
		}
		line = append(line, Clean(row[len(widths)])...)
		line = append(line, '\n')
		w.Write(line)
	}
}

// truncate shortens a cell that is wider than maxWidth, and ends it with an ellipsis.
func truncate(cell string, maxWidth int) string {
	if len(cell) <= maxWidth || Width(cell) <= maxWidth {
		return cell
	}
	columns := 0
	for i, r := range cell {
		columns += Width(string(r))
		if columns >= maxWidth {
			return cell[:i] + "…"
		}
	}
	return cell
}

// FormatCell returns value as a table cell, or a dash if it is not known.
func FormatCell(known bool, value any) string {
	if !known {
		return "-"
	}
	return fmt.Sprint(value)
}
