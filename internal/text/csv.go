package text

import (
	"regexp"
	"strings"
)

// formulaPattern matches a cell that a spreadsheet evaluates, and its escaped forms.
var formulaPattern = regexp.MustCompile(`^'*[-+=@]`)

// valuePattern matches what formulaPattern does, and also a cell that a spreadsheet
// may convert to a number, a date or a boolean.
var valuePattern = regexp.MustCompile(
	`^(?i:\PL|(true|false)$|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W*\d)`)

// EscapeCell keeps a CSV cell text in a spreadsheet, and cannot be reversed. It also
// replaces semicolons: many spreadsheets split a line there, which would let a
// formula start inside the cell.
func EscapeCell(cell string) string {
	return escapeMatch(valuePattern, strings.ReplaceAll(Clean(cell), ";", "；"))
}

// EscapeFormula escapes only formulas, for a file that [UnescapeFormula] reads back.
// Stored music files depend on exactly this rule.
func EscapeFormula(cell string) string { return escapeMatch(formulaPattern, cell) }

// UnescapeFormula reverses [EscapeFormula].
func UnescapeFormula(cell string) string {
	if formulaPattern.MatchString(cell) {
		return strings.TrimPrefix(cell, "'")
	}
	return cell
}

// escapeMatch prefixes an apostrophe, which marks a cell as text, if cell matches pattern.
func escapeMatch(pattern *regexp.Regexp, cell string) string {
	if pattern.MatchString(cell) {
		return "'" + cell
	}
	return cell
}
