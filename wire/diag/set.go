package diag

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"
)

// MaxDiagnostics is the capacity of a [Set]. Further diagnostics are neither held nor logged.
const MaxDiagnostics = 32

// A Set holds one diagnostic for each kind and subject. It logs a diagnostic when
// it is added and when its Minor field changes. It is safe for concurrent use.
type Set struct {
	log zerolog.Logger

	mu      sync.Mutex
	entries map[key]entry
}

type key struct {
	kind    Kind
	subject string
}

type entry struct {
	diagnostic *Diagnostic
	expiry     time.Time // zero if it lasts until it is cleared
}

// NewSet returns an empty set that logs to log.
func NewSet(log zerolog.Logger) *Set { return &Set{log: log, entries: make(map[key]entry)} }

// Raise adds or updates d, which then applies until it is cleared.
func (s *Set) Raise(d *Diagnostic) { s.store(entry{diagnostic: d}) }

// RaiseFor adds or updates d, which then expires after ttl unless it is raised again.
func (s *Set) RaiseFor(d *Diagnostic, ttl time.Duration) { s.store(entry{d, time.Now().Add(ttl)}) }

func (s *Set) store(e entry) {
	k := key{e.diagnostic.Kind, e.diagnostic.Subject}
	s.mu.Lock()
	s.deleteExpired()
	previous, exists := s.entries[k]
	fits := exists || len(s.entries) < MaxDiagnostics
	if fits {
		s.entries[k] = e
	}
	s.mu.Unlock()
	if fits && (!exists || previous.diagnostic.Minor != e.diagnostic.Minor) {
		e.diagnostic.Log(s.log)
	}
}

// Clear removes the diagnostic with that kind and subject, if there is one.
func (s *Set) Clear(kind Kind, subject string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.entries, key{kind, subject})
}

// Replace makes diagnostics the whole content of the set. It logs only those that are new.
func (s *Set) Replace(diagnostics []*Diagnostic) {
	s.mu.Lock()
	maps.DeleteFunc(s.entries, func(k key, _ entry) bool {
		return !slices.ContainsFunc(diagnostics, func(d *Diagnostic) bool { return k == key{d.Kind, d.Subject} })
	})
	s.mu.Unlock()
	for _, d := range diagnostics {
		s.Raise(d)
	}
}

// List returns the diagnostics that apply, ordered by kind and subject.
func (s *Set) List() []*Diagnostic {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.deleteExpired()
	list := make([]*Diagnostic, 0, len(s.entries))
	for _, e := range s.entries {
		list = append(list, e.diagnostic)
	}
	slices.SortFunc(list, func(a, b *Diagnostic) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Subject, b.Subject))
	})
	return list
}

func (s *Set) deleteExpired() {
	now := time.Now()
	maps.DeleteFunc(s.entries, func(_ key, e entry) bool { return !e.expiry.IsZero() && now.After(e.expiry) })
}
