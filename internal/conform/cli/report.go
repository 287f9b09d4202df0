package cli

import (
	"fmt"
	"io"
	"net/netip"
	"strings"

	"github.com/partylinkd/partylinkd/internal/conform"
	"github.com/partylinkd/partylinkd/internal/console"
	"github.com/partylinkd/partylinkd/internal/text"
)

// reportVersion is the format of the JSON report.
const reportVersion = 1

// A report is the outcome of a run.
type report struct {
	Version int              `json:"version"`
	Role    conform.Role     `json:"role"`
	Target  netip.Addr       `json:"target"`
	OK      bool             `json:"ok"`
	Error   string           `json:"error,omitzero"` // why the run is incomplete
	Seconds float64          `json:"seconds"`
	Passed  int              `json:"passed"`
	Warned  int              `json:"warned"`
	Failed  int              `json:"failed"`
	Skipped int              `json:"skipped"`
	Cases   []conform.Result `json:"cases"`
}

func (r *report) add(result conform.Result) {
	r.Cases = append(r.Cases, result)
	switch result.Status {
	case conform.Passed:
		r.Passed++
	case conform.Warned:
		r.Warned++
	case conform.Failed:
		r.Failed++
	case conform.Skipped:
		r.Skipped++
	}
}

func (r *report) summarize() string {
	outcome := "ok"
	if !r.OK {
		outcome = "FAILED"
	}
	return fmt.Sprintf("%s: %d passed, %d passed with warnings, %d failed, %d skipped, in %.0fs",
		outcome, r.Passed, r.Warned, r.Failed, r.Skipped, r.Seconds)
}

func writeResult(w io.Writer, position string, result conform.Result) {
	fmt.Fprintf(w, "%s %s %s (%.1fs)\n", position, strings.ToUpper(string(result.Status)), result.Name, result.Seconds)
	for line := range strings.Lines(result.Details()) {
		fmt.Fprint(w, "      ", line)
	}
}

func writeList(out *console.Console, cases []conform.Case) error {
	if out.JSON {
		return text.WriteJSON(out.Stdout, cases)
	}
	var lines strings.Builder
	for _, c := range cases {
		fmt.Fprintf(&lines, "%-6s %-16s %s (%s)\n", c.Role, c.Name, c.Rule, c.Citation())
	}
	_, err := io.WriteString(out.Stdout, lines.String())
	return err
}

func (r *report) writeJUnit(w io.Writer) error {
	var cases []text.JUnitCase
	for _, result := range r.Cases {
		c := text.JUnitCase{Name: result.Name, Seconds: result.Seconds, Output: strings.Join(result.Warnings, "\n")}
		if failure := result.Failure; failure != nil {
			message := fmt.Sprintf("expected %s; actual: %s", failure.Expected, failure.Actual)
			c.Failure = &text.JUnitMessage{Message: message, Details: result.Details()}
		}
		if result.Status == conform.Skipped {
			c.Skipped = &text.JUnitMessage{Message: result.SkipReason}
		}
		cases = append(cases, c)
	}
	if r.Error != "" {
		cases = append(cases, text.JUnitCase{Name: "a complete run", Failure: &text.JUnitMessage{Message: r.Error}})
	}
	return text.WriteJUnit(w, "conform "+string(r.Role), r.Seconds, cases)
}
