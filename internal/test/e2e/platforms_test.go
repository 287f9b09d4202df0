//go:build manual

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/partylinkd/partylinkd/internal/test/testbed"
)

// crossBuild runs go build for another platform.
func crossBuild(t *testing.T, env []string, args ...string) {
	t.Helper()
	cmd := exec.Command("go", append([]string{"build"}, args...)...)
	cmd.Dir, cmd.Env = testbed.Path(), append(append(os.Environ(), "CGO_ENABLED=0"), env...)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v:\n%s", err, out)
	}
}

// playBeside has a virtual cab host one song for the reference cab. Start runs
// partylinkd with the arguments, on a machine that is 192.168.172.50 on the LAN.
func playBeside(t *testing.T, lan *testbed.Switch, start func(args ...string) *testbed.Process, keyFile string) {
	t.Helper()
	guest := newBridgedCab(lan, stockCab).play("join", "--setting", "host")
	host := start("cab", "--lan", bridgeOnLAN+"/24", "--key-file", keyFile, "--role", "host", "--music", "11692",
		"--songs", "1")
	if report := guest.Finish(); len(report.Songs) != 1 || report.Songs[0].Final.Member[0].Achieves[0] == 0 {
		t.Errorf("want one song with the host's score, got %+v", report)
	}
	host.Succeed()
}

// The ARM1176 is the processor of the Raspberry Pi 1 and Zero.
func TestSongOnARMv6(t *testing.T) {
	testbed.NeedProgram(t, "qemu-arm")
	lan, program := testbed.NewSwitch(t), filepath.Join(t.TempDir(), "partylinkd")
	script, err := os.ReadFile(testbed.Path("packaging", "release"))
	asReleased := regexp.MustCompile(`GOARM=\d`).Find(script)
	if asReleased == nil {
		t.Fatalf("the release script sets no GOARM: %v", err)
	}
	crossBuild(t, []string{"GOARCH=arm", string(asReleased)}, "-o", program, "./cmd/partylinkd")
	pi := lan.NewHost(bridgeOnLAN + "/24")
	playBeside(t, lan, func(args ...string) *testbed.Process {
		return pi.Start(append([]string{"qemu-arm", "-cpu", "arm1176", program}, args...)...)
	}, testbed.KeyFile())
}
