package scenario

import (
	"fmt"
	"io"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/partylinkd/partylinkd/internal/sim/monitor"
	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/partylink/check"
)

// An Ending is why a run ended.
type Ending string

// The endings.
const (
	Done        Ending = "done"
	TimedOut    Ending = "timeout"
	Interrupted Ending = "interrupted"
	Failed      Ending = "error"
)

// A Report is the outcome of a run.
type Report struct {
	Name    string  `json:"name"`
	Seed    uint64  `json:"seed"`
	OK      bool    `json:"ok"`
	Ending  Ending  `json:"ending"`
	Seconds float64 `json:"seconds"`
	// Parties is how many the scenario's hosts set out to lead, and on a real LAN
	// also those that its guests set out to join with other hosts.
	Parties         int             `json:"parties"`
	PartiesFinished int             `json:"parties_finished"`
	Expectations    []Verdict       `json:"expectations"`
	Findings        []check.Finding `json:"findings"`
	Delay           *Delay          `json:"delay,omitzero"` // on WorldLink
	Cabs            []CabReport     `json:"cabs"`
}

// maxShown limits the findings and the failures in a large run's text.
const maxShown = 20

// A Verdict is how one expectation came out.
type Verdict struct {
	Expected string `json:"expected"`
	OK       bool   `json:"ok"`
	Problem  string `json:"problem,omitzero"`
}

// A CabReport is how one cab's parties ended.
type CabReport struct {
	Name    string       `json:"name"`
	Role    cab.Role     `json:"role"`
	Address netip.Addr   `json:"address"`
	Results []cab.Result `json:"results,omitzero"`
	Aborts  []string     `json:"aborts,omitzero"`
}

// newReport counts a run that was cut short as a failed expectation, so that
// every format shows it.
func (r *runner) newReport(ending Ending) *Report {
	report := &Report{Name: r.Name, Seed: r.Seed, OK: true, Ending: ending}
	switch ending {
	case Failed:
		report.expect("a complete run", r.failure.Error())
	case Interrupted:
		report.expect("a complete run", "it was interrupted")
	}
	return report
}

func (r *runner) report(ending Ending) *Report {
	report := r.newReport(ending)
	report.Seconds = time.Since(r.start).Seconds()
	byAddr := make(map[netip.Addr]*simCab)
	for _, a := range r.cabs {
		report.Cabs, byAddr[a.report.Address] = append(report.Cabs, a.report), a
	}
	report.Parties, report.PartiesFinished = r.countParties(byAddr)
	for _, f := range monitor.Findings(r.monitors...) {
		if sender := byAddr[f.From]; sender != nil {
			f.Cab, f.Intended = sender.report.Name, sender.HadFaults()
		}
		report.Findings = append(report.Findings, f)
	}
	if r.server != nil {
		report.Delay = r.server.delays.summary()
	}
	for i := range r.Expect {
		report.expect(keys(&r.Expect[i]), r.unmet(&r.Expect[i]))
	}
	report.expect("no violations", describeViolations(report.Findings))
	return report
}

func (r *Report) expect(expected, problem string) {
	r.Expectations, r.OK = append(r.Expectations, Verdict{expected, problem == "", problem}), r.OK && problem == ""
}

func (r *runner) countParties(byAddr map[netip.Addr]*simCab) (planned, finished int) {
	toJoin := 0
	for _, a := range r.cabs {
		if a.report.Role == cab.Host {
			planned, finished = planned+a.songs, finished+len(a.hosts)
			continue
		}
		toJoin += a.songs
		for _, host := range a.hosts {
			if byAddr[host] == nil {
				planned, finished = planned+1, finished+1
			}
		}
	}
	if r.onLAN() {
		planned = max(planned, toJoin)
	}
	return planned, finished
}

// describeViolations returns nothing if all were intended.
func describeViolations(findings []check.Finding) string {
	i := slices.IndexFunc(findings, func(f check.Finding) bool { return f.Kind == check.Violation && !f.Intended })
	if i < 0 {
		return ""
	}
	return "the first was " + findings[i].String()
}

func (r *Report) failures() (failed []Verdict) {
	for _, v := range r.Expectations {
		if !v.OK {
			failed = append(failed, v)
		}
	}
	return failed
}

// WriteText writes the findings, the failures and a summary, for people.
func (r *Report) WriteText(w io.Writer) error {
	var lines strings.Builder
	printf := func(format string, args ...any) { lines.WriteString(text.Clean(fmt.Sprintf(format, args...)) + "\n") }
	violations := 0
	for i, f := range r.Findings {
		if f.Kind == check.Violation {
			violations++
		}
		if i < maxShown {
			printf("%v", f)
		}
	}
	if hidden := len(r.Findings) - maxShown; hidden > 0 {
		printf("and %d more findings, which --json lists", hidden)
	}
	failures := r.failures()
	for _, v := range failures[:min(len(failures), maxShown)] {
		printf("FAILED %s: %s", v.Expected, v.Problem)
	}
	if hidden := len(failures) - maxShown; hidden > 0 {
		printf("and %d more failures, which --json lists", hidden)
	}
	if d := r.Delay; d != nil {
		printf("delay of %d reports through the server: median %.2f ms, 99th percentile %.2f ms, worst %.2f ms",
			d.Reports, d.Median, d.P99, d.Worst)
	}
	verdict := "ok"
	if !r.OK {
		verdict = "FAILED"
	}
	printf("%s: %d of %d parties finished, %d of %d expectations met, %d violations (%s after %.1fs, seed %d)",
		verdict, r.PartiesFinished, r.Parties, len(r.Expectations)-len(failures), len(r.Expectations), violations,
		r.Ending, r.Seconds, r.Seed)
	_, err := io.WriteString(w, lines.String())
	return err
}

// WriteJUnit writes one test case for each expectation.
func (r *Report) WriteJUnit(w io.Writer) error {
	var cases []text.JUnitCase
	for _, v := range r.Expectations {
		c := text.JUnitCase{Name: v.Expected}
		if !v.OK {
			c.Failure = &text.JUnitMessage{Message: v.Problem}
		}
		cases = append(cases, c)
	}
	return text.WriteJUnit(w, r.Name, r.Seconds, cases)
}
