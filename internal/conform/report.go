package conform

import (
	"fmt"
	"strings"
)

// A Status is the outcome of a case.
type Status string

// The statuses.
const (
	Passed  Status = "pass"
	Warned  Status = "warn" // passed, with differences that cannot hang or mislead a cabinet
	Failed  Status = "fail"
	Skipped Status = "skip"
)

// A Result is the outcome of one case.
type Result struct {
	Case
	Status     Status   `json:"status"`
	Seconds    float64  `json:"seconds"`
	Attempts   int      `json:"attempts"`
	Failure    *Failure `json:"failure,omitzero"`
	Warnings   []string `json:"warnings,omitzero"`
	SkipReason string   `json:"skip_reason,omitzero"`
}

// A Failure is the first rule that the target broke in a case.
type Failure struct {
	Expected string `json:"expected"`
	Actual   string `json:"actual"`
	// Frames has the last frames in both directions, one to a line.
	Frames []string `json:"frames"`
	// Output is the end of what the target wrote, if the suite started it.
	Output string `json:"output,omitzero"`
}

// Details returns the lines that explain the status, each ending in a newline.
func (r Result) Details() string {
	var lines strings.Builder
	if failure := r.Failure; failure != nil {
		fmt.Fprintf(&lines, "rule:     %s (%s)\n", r.Rule, r.Citation())
		fmt.Fprintf(&lines, "expected: %s\nactual:   %s\n", failure.Expected, failure.Actual)
		if len(failure.Frames) > 0 {
			fmt.Fprintf(&lines, "last frames:\n  %s\n", strings.Join(failure.Frames, "\n  "))
		}
		if failure.Output != "" {
			fmt.Fprintf(&lines, "last output:\n  %s\n", strings.ReplaceAll(failure.Output, "\n", "\n  "))
		}
	}
	for _, warning := range r.Warnings {
		fmt.Fprintf(&lines, "warning: %s\n", warning)
	}
	if r.SkipReason != "" {
		fmt.Fprintf(&lines, "skipped: %s\n", r.SkipReason)
	}
	return lines.String()
}
