package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/internal/test/testbed"
)

// startStandIn starts a cab that has no version flags, and so searches.
func startStandIn(host *testbed.Host, flags ...string) *testbed.Process {
	return host.Partylinkd(slices.Concat(strings.Fields("cab --lan eth0 --role idle --stand-in"), flags)...)
}

func TestStandInWithWrongFramingLeavesUnnamedChildIntact(t *testing.T) {
	eachWrongFraming(t, func(t *testing.T, wrong []string) {
		l := newBootLAN(t)
		child := l.cabinet("idle --setting child --delivery client --timeout 90")
		l.NewHost("192.168.172.12/24")
		standIn := startStandIn(l.ours, append(wrong, "--child", "192.168.172.12")...)
		standIn.Await("looking for the versions")
		standIn.Stop()
		bootCab(l.ours, bootStandIn)
		child.Finish()
	})
}

func TestStandInSendsNothingToParentWhoseCableComesUpLate(t *testing.T) {
	l := newBootLAN(t)
	l.SetForwarding(false)
	standIn := startStandIn(l.ours, "--key-file", testbed.KeyFile())
	standIn.Await("no_child_named")
	standIn.AwaitCount("serving as", 2)
	parent := l.cabinet("idle --setting host --delivery server --stay 8 --verbose")
	parent.Await("SettingHostAddress")
	l.SetForwarding(true)
	parent.Finish()
	standIn.AwaitCount(bootYields, 2)
}

func TestStandInSendsNothingToNamedParentWhoseCableComesUpLate(t *testing.T) {
	l := newBootLAN(t)
	l.SetForwarding(false)
	flags := []string{"--key-file", testbed.KeyFile(), "--child", bootTheirs}
	standIn := startStandIn(l.ours, append(flags, versionFlags...)...)
	standIn.Await("child_unreachable")
	standIn.AwaitCount("serving as", 2)
	parent := l.cabinet("idle --setting host --delivery server --stay 8 --verbose")
	parent.Await("SettingHostAddress")
	l.SetForwarding(true)
	parent.Finish()
	standIn.AwaitCount(bootYields, 2)
}

func TestStandInServesNamedChildWhoseCableComesUpLate(t *testing.T) {
	l := newBootLAN(t)
	l.SetForwarding(false)
	bootCab(l.ours, bootStandIn).Await("child_unreachable")
	l.SetForwarding(true)
	l.bootsChild(t, bootOurs)
}

// The reference cab starts all its services at once, so a second process plays the
// Setting step that follows the delivery check.
func TestStandInYieldsToNamedParentThatWaitedForDeliveryServer(t *testing.T) {
	l := newBootLAN(t)
	deliveryStep := l.cabinet("idle --delivery client")
	flags := []string{"--key-file", testbed.KeyFile(), "--child", bootTheirs}
	standIn := startStandIn(l.ours, flags...)
	deliveryStep.Finish()
	l.cabinet("idle --setting host --stay 7").Finish()
	standIn.Await(bootYields + " the setting host")
	standIn.Stop()
	startStandIn(l.ours, append(flags, versionFlags...)...).Await("was the setting host last time")
}

func TestStandInServesRememberedChildWithoutFlag(t *testing.T) {
	l := newBootLAN(t)
	first := bootCab(l.ours, bootStandIn)
	l.bootsChild(t, bootOurs)
	first.Stop()
	startStandIn(l.ours, "--key-file", testbed.KeyFile())
	l.bootsChild(t, bootOurs)
}

func TestPlainBridgeWithExpiredProofSendsNothingToStockCab(t *testing.T) {
	star := newBridgeStar(t)
	remote, local := star.keyedSite(), star.site(bridgeOnLAN+"/24", "--plain")
	cabinet := newBridgedCab(local.lan, stockCab)
	modded := cabinet.Refcab("host", "--addr", stockCab+"/24")
	local.bridge.Await("heard a recruit from=eth0")
	modded.Kill()
	local.bridge.Stop()

	paths := test.Must(filepath.Glob(filepath.Join(local.machine.StateDir(), "proof-*")))
	if len(paths) != 1 {
		t.Fatalf("proof files are %v, expected one", paths)
	}
	stored, lastRun := test.Must(os.ReadFile(paths[0])), regexp.MustCompile(`"holds":true,"last_run":"[^"]+"`)
	if !lastRun.Match(stored) {
		t.Fatalf("no valid proof in %s", stored)
	}
	expired := `"holds":true,"last_run":"` + time.Now().Add(-11*time.Minute).Format(time.RFC3339) + `"`
	if err := os.WriteFile(paths[0], lastRun.ReplaceAll(stored, []byte(expired)), 0o600); err != nil {
		t.Fatal(err)
	}
	local.start()
	newBridgedCab(remote.lan, stockCab).play("host")
	local.bridge.Await("waiting_for_verification")
	local.bridge.Await("heard a recruit")
	cabinet.wantUnharmed(t)
}
