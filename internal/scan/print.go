package scan

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/partylinkd/partylinkd/internal/console/surveyview"
	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/wire/survey"
)

// WriteText writes the report for a terminal.
func (r *Result) WriteText(w io.Writer) error {
	var out strings.Builder
	fmt.Fprintf(&out, "Heard %s on %s in %v.\n\n", text.FormatCount(len(r.Cabs), "cab"), r.Name,
		r.Listened.Round(100*time.Millisecond))
	surveyview.WriteCabs(&out, r.Cabs, r.RoundTrips, nil)
	switch {
	case r.NoPing != "":
		text.WriteProse(&out, "", "No ping was sent. "+r.NoPing)
		out.WriteByte('\n')
	case r.RoundTrips != nil && len(r.RoundTrips) == 0:
		out.WriteString("No cab answered the ping, which is no fault: known cabinets never use Advertise.\n\n")
	}
	if r.Listened < survey.ListenTime {
		fmt.Fprintf(&out, "A scan of under %v can miss a cab, and cannot tell that a role is missing.\n\n",
			survey.ListenTime)
	}
	surveyview.WriteFindings(&out, r.Findings)
	for _, other := range r.Others {
		fmt.Fprintf(&out, "\nAlso heard %s on %s.\n\n", text.FormatCount(len(other.Cabs), "cab"), other.Name)
		surveyview.WriteCabs(&out, other.Cabs, nil, nil)
		surveyview.WriteFindings(&out, other.Findings)
	}
	writeSteps(&out, r.Next)
	_, err := io.WriteString(w, out.String())
	return err
}

func writeSteps(out *strings.Builder, steps []Step) {
	if len(steps) > 0 {
		out.WriteString("\nNext:\n")
	}
	for i, s := range steps {
		out.WriteByte('\n')
		text.WriteProse(out, fmt.Sprintf("%2d. ", i+1), s.Why)
		for _, line := range slices.Concat(s.Commands, s.Lines) {
			fmt.Fprintf(out, "      %s\n", line)
		}
	}
}
