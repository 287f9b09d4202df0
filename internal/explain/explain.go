// Package explain turns causes into words for people. Its table gives each
// [diag.Kind] a message and a fix, and is the only code below the commands that
// names a flag.
package explain

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"text/template"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/wire/diag"
)

// An entry words one kind, in full sentences. Both strings are templates over the
// diagnostic's fields, and over .subject, .cabs and .err, the worded underlying error.
type entry struct{ problem, fix string }

// A section is the part of the table for one area of the program.
type section map[diag.Kind]entry

var table = []section{
	captureSection, musicSection, surveySection, lanSection, linkSection, bridgeSection, hubSection, keySection,
	networkSection,
	inviteSection, selectionSection,
}

func findEntry(kind diag.Kind) (entry, bool) {
	for _, s := range table {
		if e, ok := s[kind]; ok {
			return e, true
		}
	}
	return entry{}, false
}

// A Finding is a diagnostic as pages, reports and their JSON show it.
type Finding struct {
	Kind    diag.Kind    `json:"kind"`
	Problem string       `json:"problem"`
	Fix     string       `json:"fix"`
	Cabs    []netip.Addr `json:"cabs,omitempty"`
	Minor   bool         `json:"minor,omitempty"`
	Fields  diag.Fields  `json:"fields,omitempty"`
}

// Diagnostic words d. The text holds no control characters.
func Diagnostic(d *diag.Diagnostic) Finding {
	finding := Finding{Kind: d.Kind, Cabs: d.Cabs, Minor: d.Minor, Fields: d.Fields}
	e, ok := findEntry(d.Kind)
	if !ok {
		finding.Problem = text.Clean(d.Error())
		return finding
	}
	data := diag.Fields{"subject": d.Subject, "cabs": d.Cabs, "err": ""}
	if d.Err != nil {
		data["err"] = strings.TrimSuffix(Error(d.Err), ".")
	}
	maps.Copy(data, d.Fields)
	finding.Problem, finding.Fix = render(e.problem, data), render(e.fix, data)
	return finding
}

// Diagnostics words each of list. The result is never nil.
func Diagnostics(list []*diag.Diagnostic) []Finding {
	findings := make([]Finding, len(list))
	for i, d := range list {
		findings[i] = Diagnostic(d)
	}
	return findings
}

// Error returns the text of err, with the message and the fix of each diagnostic that
// it wraps or joins in place of that diagnostic's own text.
func Error(err error) string {
	if d, ok := err.(*diag.Diagnostic); ok {
		finding := Diagnostic(d)
		return strings.TrimSpace(finding.Problem + " " + finding.Fix)
	}
	var message strings.Builder
	remainder := err.Error()
	for _, wrapped := range unwrapAll(err) {
		before, after, found := strings.Cut(remainder, wrapped.Error())
		if !found {
			continue
		}
		explanation := Error(wrapped)
		if strings.HasPrefix(after, ".") {
			explanation = strings.TrimSuffix(explanation, ".")
		}
		message.WriteString(before + explanation)
		remainder = after
	}
	return message.String() + remainder
}

// unwrapAll returns the errors that err wraps directly.
func unwrapAll(err error) []error {
	if wrapper, ok := err.(interface{ Unwrap() []error }); ok {
		return wrapper.Unwrap()
	}
	if wrapped := errors.Unwrap(err); wrapped != nil {
		return []error{wrapped}
	}
	return nil
}

// LogHook adds the message and the fix to the log line of a diagnostic.
func LogHook(event *zerolog.Event, _ zerolog.Level, _ string) {
	addCauseText(event)
	d := diag.FromEvent(event)
	if d == nil {
		return
	}
	finding := Diagnostic(d)
	if finding.Fix != "" {
		event.Str("fix", finding.Fix)
	}
	event.Str(zerolog.MessageFieldName, finding.Problem)
}

var templateFuncs = template.FuncMap{"list": formatList, "hosts": formatHosts, "abridge": abridgeRecords}

func parseTemplate(source string) (*template.Template, error) {
	return template.New("").Funcs(templateFuncs).Parse(source)
}

// render executes source over data. A faulty template yields its error as the text.
func render(source string, data diag.Fields) string {
	var out strings.Builder
	parsed, err := parseTemplate(source)
	if err == nil {
		err = parsed.Execute(&out, data)
	}
	if err != nil {
		return err.Error()
	}
	return text.Clean(out.String())
}

// maxListItems keeps a message readable on a LAN with hundreds of cabs.
const maxListItems = 6

// formatList writes the elements of slice as "a, b and c".
func formatList(slice any) string {
	var items []string
	for _, item := range reflect.ValueOf(slice).Seq2() {
		items = append(items, fmt.Sprint(item))
	}
	if count := len(items); count > maxListItems {
		items = slices.Replace(items, maxListItems-1, count, fmt.Sprintf("%d more", count-maxListItems+1))
	}
	last := len(items) - 1
	if last < 1 {
		return strings.Join(items, "")
	}
	return strings.Join(items[:last], ", ") + " and " + items[last]
}

// formatHosts is [formatList] for addresses. It marks those that are among local.
func formatHosts(addresses, local []netip.Addr) string {
	names := make([]string, len(addresses))
	for i, address := range addresses {
		names[i] = address.String()
		if slices.Contains(local, address) {
			names[i] += " (this program)"
		}
	}
	return formatList(names)
}

// abridgeRecords limits records to maxListItems. The last then has only the field "omitted_count".
func abridgeRecords(records []diag.Fields) []diag.Fields {
	if len(records) <= maxListItems {
		return records
	}
	const keptCount = maxListItems - 1
	return append(records[:keptCount:keptCount], diag.Fields{"omitted_count": len(records) - keptCount})
}

// repeatTemplate returns a template that executes item for each record of the
// named field, a []diag.Fields, with semicolons between them.
func repeatTemplate(field, item string) string {
	return "{{range $i, $record := abridge ." + field + "}}{{if $i}}; {{end}}" +
		"{{with .omitted_count}}{{.}} more{{else}}" + item + "{{end}}{{end}}"
}
