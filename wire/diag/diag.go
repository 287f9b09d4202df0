// Package diag describes problems that an operator can act on, such as a wrong
// key or a missing route. A [Diagnostic] is data: a stable [Kind] with fields. It
// holds no advice and names no flag, so each program words it for its own users.
// A [Set] holds the diagnostics that currently apply, and logs each one once.
package diag

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/rs/zerolog"
)

// A Kind identifies a class of problem, in snake case. It is stable across releases.
// errors.Is(err, kind) reports whether err wraps a [Diagnostic] of that kind.
type Kind string

func (k Kind) Error() string { return strings.ReplaceAll(string(k), "_", " ") }

// Fields are the parameters of a diagnostic, by snake-case name. The values are
// data, such as addresses, counts and identifiers, and can be encoded as JSON.
type Fields map[string]any

// A Diagnostic is one problem. A pointer to it is an error. It must not be
// modified once it has been returned or raised.
type Diagnostic struct {
	Kind Kind `json:"kind"`
	// Subject distinguishes diagnostics of one kind: a site, an interface or an address.
	Subject string `json:"subject,omitempty"`
	// Cabs are the source addresses of the cabs concerned.
	Cabs []netip.Addr `json:"cabs,omitempty"`
	// Minor marks a problem that does not hinder this program.
	Minor  bool   `json:"minor,omitempty"`
	Fields Fields `json:"fields,omitempty"`
	// Err is the underlying error, if any.
	Err error `json:"-"`
}

// New returns a diagnostic with no underlying error. fields may be nil.
func New(kind Kind, fields Fields) *Diagnostic { return &Diagnostic{Kind: kind, Fields: fields} }

// Wrap returns a diagnostic whose underlying error is err. fields may be nil.
func Wrap(kind Kind, err error, fields Fields) *Diagnostic {
	return &Diagnostic{Kind: kind, Fields: fields, Err: err}
}

// Error lists the kind, the subject, the fields and the underlying error.
func (d *Diagnostic) Error() string {
	var text strings.Builder
	text.WriteString(d.Kind.Error())
	if d.Subject != "" {
		fmt.Fprintf(&text, " %q", d.Subject)
	}
	if len(d.Cabs) > 0 {
		fmt.Fprintf(&text, " cabs=%v", d.Cabs)
	}
	for _, name := range slices.Sorted(maps.Keys(d.Fields)) {
		fmt.Fprintf(&text, " %s=%v", name, d.Fields[name])
	}
	if d.Err != nil {
		fmt.Fprintf(&text, ": %v", d.Err)
	}
	return text.String()
}

// Is reports whether target is d's [Kind].
func (d *Diagnostic) Is(target error) bool { return target == d.Kind }

// Unwrap returns d.Err.
func (d *Diagnostic) Unwrap() error { return d.Err }

type contextKey struct{}

// Log writes d as a warning, or at the info level if it is minor.
func (d *Diagnostic) Log(log zerolog.Logger) {
	level := zerolog.WarnLevel
	if d.Minor {
		level = zerolog.InfoLevel
	}
	ctx := context.WithValue(context.Background(), contextKey{}, d)
	log.WithLevel(level).Ctx(ctx).Str("finding", string(d.Kind)).Func(d.addDetails).Send()
}

// addDetails adds all of d except its kind to event, as one member.
func (d *Diagnostic) addDetails(event *zerolog.Event) {
	details := make(map[string]any, len(d.Fields))
	maps.Copy(details, d.Fields)
	if d.Subject != "" {
		details["subject"] = d.Subject
	}
	if len(d.Cabs) > 0 {
		details["cabs"] = d.Cabs
	}
	if d.Err != nil {
		details["error"] = d.Err.Error()
	}
	if len(details) > 0 {
		event.Interface(DetailsFieldName, details)
	}
}

// DetailsFieldName is the member of a log line that holds a diagnostic's fields.
const DetailsFieldName = "details"

// FromEvent returns the diagnostic that [Diagnostic.Log] is writing as event, or
// nil. The event has no message, so that a [zerolog.Hook] can add one.
func FromEvent(event *zerolog.Event) *Diagnostic {
	d, _ := event.GetCtx().Value(contextKey{}).(*Diagnostic)
	return d
}
