package check

import (
	"net/netip"
	"slices"
)

// A Set holds the first finding for each sender and [Finding.Key], so that each is
// reported once. The zero value is empty and unbounded. It is not safe for concurrent use.
type Set struct {
	// Limit is the maximum number of findings, or zero for no limit.
	Limit int

	keys     map[setKey]bool
	findings []Finding
}

type setKey struct {
	sender netip.Addr
	key    string
}

// Add adds f unless the set is full or contains its key, and reports whether it did.
func (s *Set) Add(f Finding) bool {
	if s.Limit > 0 && s.Len() >= s.Limit {
		return false
	}
	key := setKey{f.From, f.Key()}
	if s.keys[key] {
		return false
	}
	if s.keys == nil {
		s.keys = make(map[setKey]bool)
	}
	s.keys[key] = true
	s.findings = append(s.findings, f)
	return true
}

// Contains reports whether the set has a finding with the sender and the key of f.
func (s *Set) Contains(f Finding) bool { return s.keys[setKey{f.From, f.Key()}] }

// Len returns the number of findings.
func (s *Set) Len() int { return len(s.findings) }

// List returns a copy of the findings, in the order in which they were added.
func (s *Set) List() []Finding { return slices.Clone(s.findings) }
