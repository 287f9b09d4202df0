// Package check finds protocol violations in cabinet traffic, and anything that no
// known build sends. It has no sockets, timers or locks, so it serves a capture, a
// test and a live relay alike.
//
// [Body] validates one frame by itself. A [Session] also validates the order of the
// frames on one TCP connection, from either endpoint or from between the two, and compares
// them with the broadcasts that [Recruits] holds. A [Set] removes repeated findings,
// and a [Redactor] makes them safe to publish.
package check

import (
	"bytes"
	"fmt"
	"net/netip"
	"strings"
	"time"
	"unicode"

	"github.com/partylinkd/partylinkd/wire"
)

// A Kind says how much a finding weighs.
type Kind string

// The kinds of finding.
const (
	// A Violation would hang or jam a cabinet, make it throw, or give its players a wrong result.
	Violation Kind = "violation"
	// A Surprise is something that no known build sends. It may well be harmless.
	Surprise Kind = "surprise"
)

// A Rule names what was broken.
type Rule string

// The rules whose breach is a [Violation].
const (
	Malformed       Rule = "malformed"        // a body that [wire.Frame.Check] refuses
	BadSize         Rule = "bad_size"         // a size field that fits no frame
	WrongFraming    Rule = "wrong_framing"    // a frame that its receivers cannot decrypt
	EarlyOrder      Rule = "early_order"      // an order for a client that is not ready for it
	RanAhead        Rule = "ran_ahead"        // a state that the host has not yet led to
	SurplusMeasure  Rule = "surplus_measure"  // a ResponseMeasure that was not asked for
	MissedHeartbeat Rule = "missed_heartbeat" // no HeartBeatRequest within [wire.HeartbeatTimeout]
	NotInRoster     Rule = "not_in_roster"    // a roster in which the client cannot find itself
	WrongLayout     Rule = "wrong_layout"     // a roster in a layout that the client cannot read
	WrongMerge      Rule = "wrong_merge"      // scores that do not follow from the reports

	WrongJoin            Rule = "wrong_join"             // Success for a request that the host must reject
	MissingFinishRecruit Rule = "missing_finish_recruit" // a recruit that stays listed after its party has started
	WrongTrackCount      Rule = "wrong_track_count"      // an _eventModeMusicCount that is no index of a track count
	SwappedAddress       Rule = "swapped_address"        // an address with its octets in reverse order
	RosterMismatch       Rule = "roster_mismatch"        // a roster with wrong addresses or charts
	CumulativeCombo      Rule = "cumulative_combo"       // a combo sent as a running total
	WrongCount           Rule = "wrong_count"            // reports that are duplicated or out of order
	LostReport           Rule = "lost_report"            // reports or scores dropped between guest and merge
	LostFrame            Rule = "lost_frame"             // no response to a frame that arrived in fragments
)

// The rules whose breach is a [Surprise].
const (
	Command  Rule = "command"  // an unknown command, or a known one in the wrong place
	Member   Rule = "member"   // a JSON member that is new or missing
	Layout   Rule = "layout"   // a binary body whose fields are not where they should be
	Value    Rule = "value"    // a value outside its known range
	Length   Rule = "length"   // a body or an array that is longer than known
	Sequence Rule = "sequence" // a message at a moment when a cabinet does not send it
)

// Kind returns the weight of a breach of the rule.
func (r Rule) Kind() Kind {
	switch r {
	case Command, Member, Layout, Value, Length, Sequence:
		return Surprise
	}
	return Violation
}

// A Frame is an opened frame, and where it was seen.
type Frame struct {
	wire.Frame
	At   time.Time // zero if unknown; heartbeats are then not judged
	From netip.Addr
	// Number is the caller's, such as that of a packet in a capture.
	Number int64
	// Layout is as for [wire.Frame.Decode]. A [Session] knows its own.
	Layout wire.Layout
	// Fragmented is set if the frame was sent in several TCP segments.
	Fragmented bool
	// Unacknowledged is set if the sender's TCP had not yet acknowledged all of its peer's bytes.
	Unacknowledged bool
}

// A Finding is one breach of a rule. Its Detail may quote a misplaced private value
// until it has passed through [Redactor.Finding].
type Finding struct {
	Kind    Kind         `json:"kind"`
	Rule    Rule         `json:"rule"`
	At      time.Time    `json:"time,omitzero"`
	From    netip.Addr   `json:"from,omitzero"`
	Command wire.Command `json:"command,omitzero"`
	Frame   int64        `json:"frame,omitzero"` // [Frame.Number]
	Detail  string       `json:"detail"`
	// Body is a copy of the frame's as it came, so it is private.
	Body []byte `json:"-"`
	// RedactedBody is set by [Redactor.Finding].
	RedactedBody string `json:"body,omitzero"`
	// Cab is the sender's name, if it is a cab of a simulation.
	Cab string `json:"cab,omitzero"`
	// Intended is set if the simulation injected faults into that cab.
	Intended bool `json:"intended,omitzero"`

	// Detail is made from these, which a [Redactor] formats again with the private values blanked.
	format string
	args   []any
}

// Finding returns a breach of rule by f, for what only a caller can see, such
// as [BadSize] and [WrongFraming]. Format and every string in args must be constants of
// the program. Pass numbers, addresses and errors as they are, so that a [Redactor] can blank them.
func (f *Frame) Finding(rule Rule, format string, args ...any) Finding {
	return Finding{
		Kind: rule.Kind(), Rule: rule, At: f.At, From: f.From, Command: f.Command, Frame: f.Number,
		Detail: fmt.Sprintf(format, args...), Body: bytes.Clone(f.Body), format: format, args: args,
	}
}

// Key is the same for findings that differ only in sender, time and numbers.
func (f Finding) Key() string {
	detail := f.Detail
	if f.Rule != Member { // whose digits belong to a name
		detail = strings.Join(strings.FieldsFunc(detail, unicode.IsDigit), "")
	}
	return string(f.Rule) + " " + f.Command.String() + " " + detail
}

func (f Finding) String() string { return fmt.Sprintf("%s %s", f.Kind, f.Describe()) }

// Describe is [Finding.String] without the kind, for a list of one kind.
func (f Finding) Describe() string {
	text := string(f.Rule)
	if f.Frame != 0 {
		text += fmt.Sprint(" in frame ", f.Frame)
	}
	if f.From.IsValid() {
		text += " by " + f.From.String()
	}
	if f.Command != 0 {
		text += ", " + f.Command.String()
	}
	text += ": " + f.Detail
	switch {
	case f.Intended:
		text += " (" + f.Cab + ", which was given faults)"
	case f.Cab != "":
		text += " (" + f.Cab + ")"
	}
	return text
}
