package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/partylinkd/partylinkd/internal/test/testbed"
)

var versionFlags = []string{"--rom-version", "1.55.00", "--data-version", "1.55.03"}

func wrongKeyFile(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "wrong.toml")
	text := "key = \"" + strings.Repeat("ab", 16) + "\"\niv = \"" + strings.Repeat("cd", 16) + "\"\n"
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// eachWrongFraming runs a test with the flags of each mistake that jams a stock cabinet.
func eachWrongFraming(t *testing.T, test func(t *testing.T, wrong []string)) {
	t.Parallel()
	t.Run("another key", func(t *testing.T) { test(t, []string{"--key-file", wrongKeyFile(t)}) })
	t.Run("plain", func(t *testing.T) { test(t, []string{"--plain"}) })
}

// wantUnharmed has the cab sit through one repeat of a recruit. A frame that it
// cannot read is a fault.
func (c bridgedCab) wantUnharmed(t *testing.T) {
	t.Helper()
	if report := c.playUnheard("idle", "--stay", "7").Finish(); report.Recruits.Starts > 0 {
		t.Errorf("the cab was shown %d recruits", report.Recruits.Starts)
	}
}

// recruitOnce starts a recruit, and ends the cab when the bridge has heard it.
func (c bridgedCab) recruitOnce(at *bridgeSite) {
	at.bridge.Await("bridging")
	const heard = "heard a recruit from=eth0"
	before := strings.Count(at.bridge.Stderr(), heard)
	host := c.play("host")
	at.bridge.AwaitCount(heard, before+1)
	host.Kill()
}

func TestABridgeSendsNothingToASilentCab(t *testing.T) {
	eachWrongFraming(t, func(t *testing.T, wrong []string) {
		star := newBridgeStar(t)
		far, near := star.keyedSite(), star.site(bridgeOnLAN+"/24", wrong...)
		newBridgedCab(far.lan, stockCab).play("host")
		near.bridge.Await("or give --rom-version")
		near.bridge.Await("heard a recruit")
		newBridgedCab(near.lan, stockCab).wantUnharmed(t)
	})
}

// The neighbour's first recruit comes just before the program starts, and its next
// more than 4 s later. Then it falls silent, and the program restarts.
func TestNothingIsSentBesideARecruitThatCannotBeRead(t *testing.T) {
	t.Parallel()
	// Each program has a recruit to send: its own, or that of a host on another LAN.
	for name, command := range map[string]string{
		"cab": "cab --lan eth0 --role host --music 1", "bridge": "bridge --lan eth0 --lan eth1",
	} {
		t.Run(name, func(t *testing.T) {
			eachWrongFraming(t, func(t *testing.T, wrong []string) { straddleRecruits(t, command, wrong) })
		})
	}
}

func straddleRecruits(t *testing.T, command string, wrong []string) {
	t.Parallel()
	lan, otherLAN := testbed.NewSwitch(t), testbed.NewSwitch(t)
	machine, neighbour := lan.NewHost(bridgeOnLAN+"/24"), newBridgedCab(lan, stockCab)
	otherLAN.Plug(machine, "eth1", "10.2.2.50/24")
	otherLAN.NewHost("10.2.2.11/24").Partylinkd(slices.Concat(strings.Fields("cab --lan eth0 --role host --music 1"),
		versionFlags, wrong)...)
	args := slices.Concat(strings.Fields(command), versionFlags, wrong)
	recruiter := neighbour.play("host", "--verbose", "--timeout", "12")
	recruiter.Await("StartRecruit")
	program := machine.Partylinkd(args...)
	if faults := recruiter.Report().Faults; len(faults) != 1 || !strings.HasPrefix(faults[0], "timed out") {
		t.Errorf("the recruiting cab found %q", faults)
	}
	program.Await("muted_by_framing")
	idle := neighbour.playUnheard("idle", "--stay", "15")
	program.Stop()
	machine.Partylinkd(args...).Await("spoke another earlier")
	idle.Finish()
}

func TestAMutedBridgeStaysSilentWhenTheCabStopsRecruiting(t *testing.T) {
	eachWrongFraming(t, func(t *testing.T, wrong []string) {
		star := newBridgeStar(t)
		far, near := star.keyedSite(), star.site(bridgeOnLAN+"/24", slices.Concat(wrong, versionFlags)...)
		neighbour := newBridgedCab(near.lan, stockCab)
		recruiter := neighbour.play("host")
		near.bridge.Await("muted_by_framing")
		recruiter.Kill()
		newBridgedCab(far.lan, stockCab).play("host")
		neighbour.playUnheard("idle", "--stay", "18").Finish()
	})
}

func TestOpaqueSitesWithDifferentKeysJamNothing(t *testing.T) {
	star := newBridgeStar(t)
	far, near := star.site("10.1.1.1/24", "--opaque"), star.site("10.2.2.1/24", "--opaque")
	newBridgedCab(far.lan, "10.1.1.11", "--key-file", wrongKeyFile(t)).play("host")
	cab := newBridgedCab(near.lan, "10.2.2.11")
	idle := cab.playUnheard("idle", "--stay", "12")
	near.bridge.Await("needs_local_recruit")
	idle.Finish()

	cab.recruitOnce(near)
	near.bridge.Stop()
	near.start()
	cab.playUnheard("idle", "--stay", "12").Finish()
	near.bridge.Await("other_key_or_versions")
}

func TestAProofOutlastsARestartUnderItsOwnKeyOnly(t *testing.T) {
	star := newBridgeStar(t)
	far, near := star.keyedSite(), star.keyedSite()
	host, guest := newBridgedCab(far.lan, stockCab), newBridgedCab(near.lan, stockCab)
	guest.recruitOnce(near)
	near.bridge.Stop()
	near.start()
	host.play("host")
	guest.playUnheard("join").Finish()

	near.bridge.Stop()
	near.args[len(near.args)-1] = wrongKeyFile(t)
	near.start()
	newBridgedCab(far.lan, "192.168.172.12").play("host")
	near.bridge.Await("waiting_for_verification")
	guest.wantUnharmed(t)
}

func TestAFullDiskLeavesNoPseudonymKeyAndAnEmptyOneIsReplaced(t *testing.T) {
	t.Parallel()
	machine := testbed.NewHost(t)
	key := filepath.Join(machine.StateDir(), "pseudonym.key")
	args := strings.Fields("bridge --lan 127.0.0.50/8 --plain --worldlink http://127.0.0.1:1 --pseudonym-file " + key)
	full := machine.Start(slices.Concat([]string{"sh", "-c", `ulimit -f 0; exec "$@"`, "sh", testbed.Binary(t)},
		args)...)
	status := full.Wait()
	if left, _ := os.ReadDir(machine.StateDir()); status != 1 || len(left) > 0 {
		t.Fatalf("with no room it ends with status %d, and leaves %v", status, left)
	}
	if err := os.WriteFile(key, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	machine.Partylinkd(args...).Await("listening to the LAN")
	if text, _ := os.ReadFile(key); len(text) != 65 {
		t.Errorf("the key file holds %d bytes", len(text))
	}
}
