package statefile

import "time"

const (
	// LeaseTTL is how long a verification of a LAN's framing stays valid while the
	// program is not on that LAN. After that, the cabinets may be different ones.
	LeaseTTL = 10 * time.Minute
	// RenewInterval is how often a running program calls [Lease.Renew].
	RenewInterval = time.Minute
)

// A Lease limits the lifetime of a stored verification. Embed it in the file's
// record. The zero value, which a file without the member yields, has expired.
type Lease struct {
	// LastRun has no monotonic reading, since only the wall clock counts a suspend.
	LastRun time.Time `json:"last_run,omitzero"`
}

// Renew records that the program is on the LAN at now.
func (l *Lease) Renew(now time.Time) { l.LastRun = now.UTC().Round(0) }

// Expired reports whether now is more than [LeaseTTL] after the last renewal. It
// is also true if the clock has been set back by more than [RenewInterval], which
// leaves the age unknown.
func (l Lease) Expired(now time.Time) bool {
	age := now.Sub(l.LastRun)
	return age > LeaseTTL || age < -RenewInterval
}
