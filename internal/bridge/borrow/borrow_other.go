//go:build !linux

package borrow

import (
	"context"
	"net/netip"

	"github.com/partylinkd/partylinkd/wire/diag"
	"github.com/partylinkd/partylinkd/wire/lan"
)

var errNotLinux = diag.New(Unsupported, nil)

// Check reports why addr could never be borrowed on the interface.
func Check(lan.Attachment, netip.Addr) error { return errNotLinux }

// Hold puts addr on the interface while use runs.
func Hold(context.Context, lan.Attachment, netip.Addr, func(context.Context) error) error {
	return errNotLinux
}
