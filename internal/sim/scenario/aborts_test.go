package scenario

import (
	"net/netip"
	"testing"

	"github.com/partylinkd/partylinkd/partylink"
	"github.com/partylinkd/partylinkd/wire"
)

func TestAbortKeepsFormat1Text(t *testing.T) {
	for err, phrase := range map[error]string{
		partylink.ErrSilent:     "no heartbeat for 6 s",
		partylink.ErrSlowPeer:   "peer stopped reading",
		partylink.ErrPeerClosed: "closed by the peer",
		partylink.ErrGuestLeft:  "left the party",
	} {
		lost := &partylink.LostError{Cab: netip.MustParseAddr("192.168.172.12"), State: wire.StatePlay, Err: err}
		if actual, expected := formatReleasedReason(lost), "lost 192.168.172.12 in Play: "+phrase; actual != expected {
			t.Errorf("got %q, expected %q", actual, expected)
		}
	}
}
