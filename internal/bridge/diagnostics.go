package bridge

import "github.com/partylinkd/partylinkd/wire/diag"

// The kinds of error that [New] and [LoadPseudonymKey] return.
const (
	LANCount            diag.Kind = "bridge_lan_count"
	BorrowLimit         diag.Kind = "bridge_borrow_limit"
	LANRequired         diag.Kind = "bridge_lan_required"
	FramingChoice       diag.Kind = "bridge_framing_choice"
	OpaqueRequired      diag.Kind = "bridge_opaque_required"
	FramingRequired     diag.Kind = "bridge_framing_required"
	PlayWithLimit       diag.Kind = "bridge_play_with_limit"
	PlayWithUnsupported diag.Kind = "bridge_play_with_unsupported"
	InvalidPseudonymKey diag.Kind = "invalid_pseudonym_key"
)

// SelectionUnsupported is the error of [Bridge.SelectRecruit] in opaque mode.
const SelectionUnsupported diag.Kind = "selection_unsupported"

// SitesIncompatible means that a remote site has another protocol version or another [Mode].
const SitesIncompatible diag.Kind = "sites_incompatible"
