package relay

import (
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/partylink/check"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/diag"
)

// Surprise reports protocol findings about frames that a bridge has carried.
const Surprise diag.Kind = "surprise"

// NewSurpriseDiagnostic returns one diagnostic for findings, which must be redacted.
func NewSurpriseDiagnostic(findings ...check.Finding) *diag.Diagnostic {
	return &diag.Diagnostic{Kind: Surprise, Minor: true, Fields: diag.Fields{"findings": findings}}
}

const maxSurprises = 32

// Surprises records each [check.Surprise] in a bridge's traffic, and logs it once.
// It is safe for concurrent use.
type Surprises struct {
	Log zerolog.Logger

	mu       sync.Mutex
	findings check.Set
}

// Inspect is [wire.Frame.Inspect], and records the surprises in f.
func (s *Surprises) Inspect(f wire.Frame, layout wire.Layout) (wire.Reading, error) {
	return check.Body(check.Frame{Frame: f, Layout: layout}, s.recordFinding)
}

func (s *Surprises) recordFinding(f check.Finding) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// A violation ends the session, and is counted as a drop.
	if f.Kind != check.Surprise || s.findings.Len() == maxSurprises {
		return
	}
	f.At, f.Body = time.Now(), nil
	isNew := s.findings.Add(f)
	if isNew {
		NewSurpriseDiagnostic(redactFinding(f)).Log(s.Log)
	}
}

// All returns the redacted surprises so far, oldest first.
func (s *Surprises) All() []check.Finding {
	s.mu.Lock()
	defer s.mu.Unlock()
	findings := s.findings.List()
	for i, f := range findings {
		findings[i] = redactFinding(f)
	}
	return findings
}

func redactFinding(f check.Finding) check.Finding { return new(check.Redactor).Finding(f) }
