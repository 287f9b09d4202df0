package e2e

import (
	"strings"
	"testing"

	"github.com/partylinkd/partylinkd/internal/test/testbed"
)

func TestBridgeSaysWhyItCannotStart(t *testing.T) {
	t.Parallel()
	machine := testbed.NewSwitch(t).NewHost(bridgeOnLAN + "/24")
	var spares string
	for host := range strings.FieldsSeq("60 61 62 63 64 65 66 67 68 69 70 71 72 73 74 75 76") {
		spares += " --spare 192.168.172." + host
	}
	// Each error must name the flag to change.
	for args, expected := range map[string]string{
		"--plain":                                              "--lan",
		"--lan eth0":                                           "--opaque",
		"--lan eth0 --lan eth0 --plain":                        "--lan eth0",
		"--lan eth0 --opaque":                                  "--listen",
		"--lan eth0 --plain --listen :50200":                   "--secret-file",
		"--lan eth0 --plain --spare 10.9.9.9":                  "--spare 10.9.9.9",
		"--lan eth0 --plain" + spares:                          "16 --spare",
		"--lan eth0 --plain --music-file /missing":             "--music-file",
		"--lan eth0 --opaque --stand-in":                       "--stand-in",
		"--lan eth0 --lan lo --opaque --borrow " + bridgeOnLAN: "--borrow",
	} {
		bridge := machine.Partylinkd(strings.Fields("bridge " + args)...)
		if status := bridge.Wait(); status != 1 || !strings.Contains(bridge.Stderr(), expected) {
			t.Errorf("%s: status %d, and no %q in:\n%s", args, status, expected, bridge.Stderr())
		}
	}
}

func TestBridgeOutlivesTheReaderOfItsLog(t *testing.T) {
	t.Parallel()
	machine := testbed.NewSwitch(t).NewHost(bridgeOnLAN + "/24")
	// The bridge logs again after 6 s of listening. 124 is the status of a timeout.
	const script = `{ timeout 8 "$0" bridge --lan eth0 --plain 2>&1; echo "status $?" >&2; } | true`
	if out := machine.Run("sh", "-c", script, testbed.Binary(t)); !strings.Contains(out, "status 124") {
		t.Errorf("the bridge ended by itself, with %s", out)
	}
}
