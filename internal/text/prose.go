package text

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
)

// proseWidth keeps a paragraph readable when it is pasted into a chat.
const proseWidth = 100

// WriteProse writes label and paragraph, wrapped at spaces and indented by the width of label.
func WriteProse(w io.Writer, label, paragraph string) {
	line := label
	for word := range strings.FieldsSeq(paragraph) {
		if len(line) > len(label) && len(line)+len(word) > proseWidth {
			fmt.Fprintln(w, strings.TrimRight(line, " "))
			line = strings.Repeat(" ", len(label))
		}
		line += word + " "
	}
	fmt.Fprintln(w, strings.TrimRight(line, " "))
}

// FormatCount returns count and noun, as in "1 cab" and "2 cabs".
func FormatCount[N int | int64](count N, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", count, noun)
}

// FormatCounts lists counts in the order of their keys, as in "a (2), b (1)".
func FormatCounts[K ~string](counts map[K]int64) string {
	var parts []string
	for _, key := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%s (%d)", key, counts[key]))
	}
	return strings.Join(parts, ", ")
}
