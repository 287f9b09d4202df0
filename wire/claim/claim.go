// Package claim describes how a machine takes a role that only one may have on
// a LAN: delivery server, or setting host of a group.
//
// A cabinet that has such a role goes into error on hearing one announcement
// from anyone else, whether it is booting or running. So a claimant always
// listens first, and falls silent as soon as a rival speaks. Packages delivery
// and setting both follow these rules.
package claim

import (
	"fmt"
	"net/netip"
	"time"

	"github.com/partylinkd/partylinkd/wire/diag"
)

const (
	// ListenTime is how long a LAN must be free of rivals before the first
	// announcement. It is longer than either role's interval.
	ListenTime = 4 * time.Second
	// RetakeTime is how long a rival must be silent for [Policy.Retake].
	RetakeTime = 10 * time.Second
)

// A Policy says what to do about rivals. With the zero value, a rival that is
// there first is a [*RivalError], and one that comes later means [Duplicate].
type Policy struct {
	// StandIn makes a rival no error: the claimant becomes [Yielded]. Of several
	// stand-ins that start together, one ends up serving.
	StandIn bool
	// Retake lets a stand-in serve again once its rival has been silent for
	// [RetakeTime]. A cabinet that is only rebooting may then hear the stand-in
	// first, and fail its check.
	Retake bool
	// Earlier, if not nil, tells what the caller has already heard, which saves
	// listening again. It is called once, just after the port is opened, so
	// that no announcement can fall between the two.
	Earlier func() Heard
	// LastSent, if not nil, returns when the caller last sent the role's announcement
	// on a schedule of its own, or zero. A rival's that crosses it decides nothing.
	LastSent func() time.Time
}

// Heard is what a caller knows about one role from its own listening.
type Heard struct {
	// Since is when its unbroken listening began, or zero.
	Since time.Time
	// Rival is the latest one that it heard, or zero.
	Rival Rival
}

// A Rival is another machine that announces the role.
type Rival struct {
	// Source is where its announcement came from.
	Source netip.Addr `json:"source"`
	// Announced is the address inside. That of a game on a PC may differ from
	// its source, and may even be ours.
	Announced netip.Addr `json:"announced"`
	// HeardAt is zero for one that is only remembered from an earlier run.
	HeardAt time.Time `json:"heard_at,omitzero"`
}

// IsZero reports whether r stands for no rival.
func (r Rival) IsZero() bool { return !r.Source.IsValid() }

func (r Rival) String() string {
	if r.Announced.IsValid() && r.Announced != r.Source {
		return fmt.Sprintf("%v (announcing %v)", r.Source, r.Announced)
	}
	return r.Source.String()
}

// The kinds of [diag.Diagnostic] about a boot role. Each has the field "role".
const (
	// RoleTaken wraps a [*RivalError].
	RoleTaken diag.Kind = "boot_role_taken"
	// RoleDuplicated is logged on entering [Duplicate].
	RoleDuplicated diag.Kind = "boot_role_duplicated"
	// RoleYieldedEarlier is logged by a stand-in that yields to the holder from an earlier run.
	RoleYieldedEarlier diag.Kind = "boot_role_yielded_earlier"
)

// A RivalError is the refusal to start beside a rival.
type RivalError struct {
	Role  string // "delivery server" or "setting host"
	Rival Rival
}

func (e *RivalError) Error() string {
	return fmt.Sprintf("%v is already the %s", e.Rival, e.Role)
}

// A State is how a claim stands. Only in Serving is anything announced.
type State string

// The states of a claim.
const (
	Listening State = "listening" // for a rival
	Serving   State = "serving"
	Yielded   State = "yielded"   // a stand-in has left the role to a rival
	Duplicate State = "duplicate" // a rival appeared later; this is final
)

// Status is a claim at one moment.
type Status struct {
	State State `json:"state"`
	// Rival is the latest one heard, in Yielded and Duplicate.
	Rival Rival `json:"rival,omitzero"`
	// Announcements counts those sent since Serving last began.
	Announcements int `json:"announcements"`
}
