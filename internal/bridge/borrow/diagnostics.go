package borrow

import "github.com/partylinkd/partylinkd/wire/diag"

// The kinds of error that [Check] returns.
const (
	LocalAddress     diag.Kind = "borrow_local_address"
	PermissionDenied diag.Kind = "borrow_permission_denied"
	CheckFailed      diag.Kind = "borrow_check_failed"
	Unsupported      diag.Kind = "borrow_unsupported"
)
