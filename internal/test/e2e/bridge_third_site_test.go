package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/partylinkd/partylinkd/internal/test/testbed"
)

// The guest's site receives the recruit through the idle site, and links to the host's site later.
func TestSongSurvivesStopOfSiteThatForwardedTheRecruit(t *testing.T) {
	star := newBridgeStar(t)
	idle := star.keyedSite()
	hosts := star.keyedSite("--site-name", "hosts", "--listen", ":50200")
	guests := star.keyedSite("--peer", "203.0.113.102")
	awaitBridging(hosts, guests)
	flags := []string{"--song-seconds", "3", "--verbose"}
	song := bridgedSong{host: newBridgedCab(hosts.lan, stockCab).play("host", append(flags, "--score", "1002000")...)}
	guests.bridge.Await("from=hosts")
	hosts.machine.IP("address add 203.0.113.102/24 dev wan0")
	guests.bridge.Await("site=hosts")

	song.guest = newBridgedCab(guests.lan, stockCab).play("join", append(flags, "--score", "970000")...)
	song.guest.Await("<- PartyPlayInfo")
	idle.bridge.Stop()
	song.finish(t)
}

// Three sites have one name and one stored site ID. The idle one restarts during an outage of the guest's.
func TestSongSurvivesRestartOfIdleClone(t *testing.T) {
	star := newBridgeStar(t)
	var sites []*bridgeSite
	for range 3 {
		site := star.keyedSite("--site-name", "raspberrypi")
		site.bridge.Kill()
		// Without hardware_addresses, no bridge detects that the file is a copy.
		const state = `{"version":1,"site_id":"3fa2c4d1907be655","instance_id":"81c07a5e22d4f9b3"}`
		if err := os.WriteFile(filepath.Join(site.machine.StateDir(), "site-1.json"), []byte(state), 0o600); err != nil {
			t.Fatal(err)
		}
		site.start()
		sites = append(sites, site)
	}
	hosts, guests, idle := sites[0], sites[1], sites[2]
	awaitBridging(sites...)
	hosts.bridge.AwaitCount("linked", 2)
	song := startBridgedSong(newBridgedCab(hosts.lan, stockCab), newBridgedCab(guests.lan, stockCab),
		"--song-seconds", "6", "--verbose")
	song.guest.Await("<- PartyPlayInfo")

	guests.machine.IP("address flush dev wan0")
	idle.bridge.Kill()
	hosts.bridge.AwaitCount("link interrupted", 2)
	idle.start()
	hosts.bridge.Await("finding=link_remote_restarted")
	guests.machine.IP("address add 203.0.113.2/24 dev wan0")
	song.finish(t)

	if names := listSiteTags(hosts.bridge); len(names) < 2 {
		t.Errorf("expected a tag for each remote site in the log, got %q", names)
	}
}

func listSiteTags(bridge *testbed.Process) []string {
	names := regexp.MustCompile(`site=raspberrypi#[0-9a-f]{4}`).FindAllString(bridge.Stderr(), -1)
	slices.Sort(names)
	return slices.Compact(names)
}
