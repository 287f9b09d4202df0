//go:build manual

package e2e

import (
	"testing"

	"github.com/partylinkd/partylinkd/internal/tunnel"
	"github.com/partylinkd/partylinkd/partylink/record"
)

// It takes [tunnel.MaxOutage].
func TestBothSitesRecordLostLink(t *testing.T) {
	song := startRecordedSong(t)
	song.west.machine.IP("address flush dev wan0")
	for path, remote := range map[string]record.Role{song.eastHistory: record.Guest, song.westHistory: record.Host} {
		expected := newCauseInPlay(record.LinkLost, remote)
		expected.Detail = string(tunnel.ErrOutage)
		expectCause(t, expected, path)
	}
}
