package bridge

import (
	"errors"

	"github.com/partylinkd/partylinkd/internal/tunnel"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire/diag"
)

// classifyLinkEnd returns the cause for the parties on a link that ended with err.
func classifyLinkEnd(err error) record.Cause {
	kind, _ := errors.AsType[diag.Kind](err)
	if kind == tunnel.ErrBanned {
		return record.Cause{Code: record.BridgeBanned}
	}
	return record.Cause{Code: record.LinkLost, Detail: string(kind)}
}
