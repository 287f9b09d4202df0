package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/internal/test/testbed"
	"github.com/partylinkd/partylinkd/internal/tunnel"
)

const (
	// stockCab is the address of every default install.
	stockCab = "192.168.172.11"
	// bridgeOnLAN is the bridge's address at every site.
	bridgeOnLAN = "192.168.172.50"
	starCentre  = "203.0.113.1:50200"
)

// A bridgeStar is an internet of sites. The first listens, and the others dial it.
type bridgeStar struct {
	t        *testing.T
	internet *testbed.Switch
	secret   string
	sites    int
}

func newBridgeStar(t *testing.T) *bridgeStar {
	testbed.NeedRefcab(t)
	t.Parallel()
	secret := filepath.Join(t.TempDir(), "link.secret")
	if err := os.WriteFile(secret, []byte(tunnel.NewSecret().Reveal()), 0o600); err != nil {
		t.Fatal(err)
	}
	return &bridgeStar{t: t, internet: testbed.NewSwitch(t), secret: secret}
}

// A bridgeSite is a LAN with a bridge's machine on it.
type bridgeSite struct {
	lan     *testbed.Switch
	machine *testbed.Host
	args    []string
	bridge  *testbed.Process
}

// site starts a bridge with the given flags. Its eth0 is on the LAN, and its wan0
// on the internet.
func (n *bridgeStar) site(prefix string, flags ...string) *bridgeSite {
	n.sites++
	s := &bridgeSite{lan: testbed.NewSwitch(n.t)}
	s.machine = s.lan.NewHost(prefix)
	n.internet.Plug(s.machine, "wan0", fmt.Sprintf("203.0.113.%d/24", n.sites))
	s.args = slices.Concat([]string{"bridge", "--lan", "eth0", "--secret-file", n.secret, "--peer", starCentre}, flags)
	if n.sites == 1 {
		s.args[5] = "--listen"
	}
	s.start()
	return s
}

// keyedSite is a site with a default install's subnet and the test key.
func (n *bridgeStar) keyedSite(flags ...string) *bridgeSite {
	return n.site(bridgeOnLAN+"/24", append(flags, "--key-file", testbed.KeyFile())...)
}

func (s *bridgeSite) start() { s.bridge = s.machine.Partylinkd(s.args...) }

// awaitShownFile waits until the bridge has written down what it shows.
func (s *bridgeSite) awaitShownFile(t *testing.T) {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if paths, _ := filepath.Glob(filepath.Join(s.machine.StateDir(), "shown-*")); len(paths) > 0 {
			if data, _ := os.ReadFile(paths[0]); len(data) > 0 {
				return
			}
		}
	}
	t.Fatal("the bridge keeps no file of what it shows")
}

// A bridgedCab is a machine on which the reference cab runs, one role at a time.
type bridgedCab struct {
	*testbed.Host
	args []string
}

func newBridgedCab(on *testbed.Switch, addr string, flags ...string) bridgedCab {
	return bridgedCab{
		on.NewHost(addr + "/24"), slices.Concat([]string{"--addr", addr + "/24", "--key-file", testbed.KeyFile()},
			flags),
	}
}

// play runs the cab. One that does not recruit is its LAN's delivery server,
// which is how the bridge gets its proof.
func (c bridgedCab) play(role string, flags ...string) testbed.Refcab {
	if role != "host" {
		flags = append([]string{"--delivery", "server"}, flags...)
	}
	return c.playUnheard(role, flags...)
}

// playUnheard runs the cab with no boot role but those in flags.
func (c bridgedCab) playUnheard(role string, flags ...string) testbed.Refcab {
	return c.Refcab(slices.Concat([]string{role, "--song-seconds", "2", "--timeout", "90"}, c.args, flags)...)
}

// bridgedSong is one party under way.
type bridgedSong struct{ host, guest testbed.Refcab }

func startBridgedSong(host, guest bridgedCab, flags ...string) bridgedSong {
	return bridgedSong{
		guest: guest.play("join", append(flags, "--score", "970000")...),
		host:  host.play("host", append(flags, "--score", "1002000")...),
	}
}

// finish checks that both cabs end with the same, true scores.
func (s bridgedSong) finish(t *testing.T) (host, guest testbed.Report) {
	t.Helper()
	host, guest = s.host.Finish(), s.guest.Finish()
	for _, report := range []testbed.Report{host, guest} {
		if len(report.Songs) != 1 || report.ReportsLost != 0 || report.WrongVersionFrames != 0 {
			t.Fatalf("want one song with nothing lost or dropped, got %+v", report)
		}
		final := report.Songs[0].Final
		if final.Member[0].Achieves[0] != 1002000 || final.Member[1].Achieves[0] != 970000 ||
			final.Chain != host.Songs[0].Final.Chain {
			t.Errorf("wrong final scores: %+v", final)
		}
	}
	return host, guest
}

func playBothWays(t *testing.T, a, b bridgedCab, flags ...string) {
	t.Helper()
	startBridgedSong(a, b, flags...).finish(t)
	startBridgedSong(b, a, flags...).finish(t)
}

func awaitBridging(sites ...*bridgeSite) {
	for _, s := range sites {
		s.bridge.Await("bridging")
	}
}
