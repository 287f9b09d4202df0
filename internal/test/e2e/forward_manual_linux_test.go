//go:build manual

package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/internal/test/testbed"
	"github.com/partylinkd/partylinkd/internal/test/upnptest"
)

// TestForwardKeepsPortWhenTimedRenewalIsRejected waits a minute for a renewal.
func TestForwardKeepsPortWhenTimedRenewalIsRejected(t *testing.T) {
	testbed.NeedProgram(t, "nft")
	t.Parallel()
	model := &upnptest.Router{RenewalError: 718}
	host := serveRouter(t, model)
	bridge := startLinkedBridge(host, newLinkSecret(t, host), "--listen", ":50200", "--forward-port")
	const expectedAddCount = 3 // the first request, the rejected renewal and its repetition
	deadline := time.Now().Add(2 * time.Minute)
	for model.AddCount.Load() < expectedAddCount || len(model.Mappings()) == 0 {
		if time.Now().After(deadline) {
			t.Fatalf("%d requests, expected %d", model.AddCount.Load(), expectedAddCount)
		}
		time.Sleep(100 * time.Millisecond)
	}
	if mappings := model.Mappings(); len(mappings) != 1 || mappings[50200] == "" {
		t.Errorf("mappings after the renewal are %v, expected port 50200 alone", mappings)
	}
	bridge.Stop()
	if strings.Count(bridge.Stderr(), "--peer ") != 1 || len(model.Mappings()) > 0 {
		t.Errorf("mappings %v are left, with the log:\n%s", model.Mappings(), bridge.Stderr())
	}
}
