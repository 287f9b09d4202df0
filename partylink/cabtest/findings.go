package cabtest

import (
	"slices"

	"github.com/partylinkd/partylinkd/internal/sim/monitor"
	"github.com/partylinkd/partylinkd/partylink/check"
)

// FailOnViolation fails the test, when it ends, if anyone sent what would hang or
// jam a cabinet, make it throw or give its players a wrong result. That includes a relay
// that loses or alters frames. Only a [Cab] that was given faults may do that.
func FailOnViolation() Option { return func(l *LAN) { l.failOnViolation = true } }

// Findings returns the violations and surprises so far, each once for a sender.
// A test that fails logs them.
func (l *LAN) Findings() []check.Finding { return monitor.Findings(l.monitors...) }

// review fails the test for violations if it asked for that, and tells a test
// that has failed what happened.
func (l *LAN) review() {
	var others []string
	for _, f := range l.Findings() {
		excused := slices.ContainsFunc(l.cabs, func(c *Cab) bool { return c.Node.Addr() == f.From && c.HadFaults() })
		if line := l.timeline.describeFinding(f); l.failOnViolation && f.Kind == check.Violation && !excused {
			l.t.Errorf("cabtest: %s", line)
		} else {
			others = append(others, line)
		}
	}
	if l.t.Failed() {
		l.t.Logf("frames on the LAN (seed %d):\n%s", l.seed, l.Timeline())
		for _, line := range others {
			l.t.Logf("cabtest: %s", line)
		}
	}
}
