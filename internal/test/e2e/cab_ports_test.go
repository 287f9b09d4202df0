package e2e

import (
	"testing"

	"github.com/partylinkd/partylinkd/internal/test/testbed"
)

// The usual range of ephemeral ports holds the protocol's four. Here they are half of it.
func TestNoEphemeralPortIsOneOfTheProtocols(t *testing.T) {
	t.Parallel()
	machine := testbed.NewSwitch(t).NewHost("192.168.172.50/24")
	machine.Run("sh", "-c", "echo 50098 50105 > /proc/sys/net/ipv4/ip_local_port_range")
	for range 3 {
		cab := machine.Partylinkd("cab", "--lan", "eth0", "--plain", "--role", "idle")
		cab.Await("listening to the LAN")
		cab.Stop()
	}
}
