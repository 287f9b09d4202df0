//go:build manual

package e2e

import (
	"testing"

	"github.com/partylinkd/partylinkd/internal/test/testbed"
)

// TestForwardOutlastsARouterRestart waits a minute for a renewal.
func TestForwardOutlastsARouterRestart(t *testing.T) {
	for _, protocol := range []string{"upnp", "natpmp"} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			internet := testbed.NewSwitch(t)
			home, far := newForwardingHome(t, internet, "198.51.100.1"), internet.NewHost("198.51.100.2/24")
			secret, daemon := newLinkSecret(t, far), home.startDaemon(protocol, "ext_ip="+declaredAddr)
			startLinkedBridge(home.machine, secret, "--listen", ":50200", "--forward-port").Await("--peer " +
				declaredAddr)

			daemon.Kill()
			home.router.Run("nft", "flush chain inet filter prerouting_miniupnpd; flush chain inet filter miniupnpd")
			home.startDaemon(protocol, "ext_ip="+declaredAddr)
			startLinkedBridge(far, secret, "--peer", "198.51.100.1:50200").Await("linked")
		})
	}
}
