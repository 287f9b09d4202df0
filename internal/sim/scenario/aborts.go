package scenario

import (
	"errors"
	"strings"

	"github.com/partylinkd/partylinkd/partylink"
	"github.com/partylinkd/partylinkd/wire"
)

// releasedPhrases are the texts that errors had when format 1 was released. Stored
// scenario files match them with `aborted`.
var releasedPhrases = map[error]string{
	partylink.ErrSilent:         "no heartbeat for 6 s",
	partylink.ErrSlowPeer:       "peer stopped reading",
	partylink.ErrTooManyReports: "too many reports",
	wire.ErrDecrypt:             "frame does not decrypt",
}

// formatReleasedReason returns the text that err had when format 1 was released.
func formatReleasedReason(err error) string {
	for target, phrase := range releasedPhrases {
		if errors.Is(err, target) {
			return strings.Replace(err.Error(), target.Error(), phrase, 1)
		}
	}
	return err.Error()
}
