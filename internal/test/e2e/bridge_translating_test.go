package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/partylinkd/partylinkd/internal/test/testbed"
)

var asGameOnPC = []string{"--announce", stockCab, "--broadcast", "255.255.255.255"}

// The reference cab faults on a second delivery server or setting host.
func TestBridgeJoinsSitesWithTheSameAddresses(t *testing.T) {
	star := newBridgeStar(t)
	a, b := star.keyedSite(), star.keyedSite()
	cabA, cabB := newBridgedCab(a.lan, stockCab), newBridgedCab(b.lan, stockCab)
	playBothWays(t, cabA, cabB, "--delivery", "server", "--setting", "host")
	a.bridge.Stop()
	b.bridge.Stop()
}

func TestBridgeJoinsGamesOnPCs(t *testing.T) {
	star := newBridgeStar(t)
	a, b := star.keyedSite(), star.keyedSite()
	playBothWays(t, newBridgedCab(a.lan, "192.168.172.21", asGameOnPC...),
		newBridgedCab(b.lan, "192.168.172.21", asGameOnPC...),
		"--delivery", "server", "--setting", "host")
}

func TestBridgeJoinsGamesOnPCsOnOneLAN(t *testing.T) {
	t.Parallel()
	lan := testbed.NewSwitch(t)
	lan.NewHost("10.1.1.50/24").Partylinkd("bridge", "--lan", "eth0", "--key-file", testbed.KeyFile())
	playBothWays(t, newBridgedCab(lan, "10.1.1.21", asGameOnPC...), newBridgedCab(lan, "10.1.1.22", asGameOnPC...))
}

func TestBridgeJoinsTwoSubnetsOfOneMachine(t *testing.T) {
	t.Parallel()
	for name, second := range map[string]string{"different": "10.2.2.", "equal": "192.168.172."} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			left, right := testbed.NewSwitch(t), testbed.NewSwitch(t)
			machine := left.NewHost(bridgeOnLAN + "/24")
			right.Plug(machine, "eth1", second+"51/24")
			machine.Run("sh", "-c", "for f in /proc/sys/net/ipv4/conf/*/rp_filter; do echo 2 >$f; done")
			machine.Partylinkd("bridge", "--lan", "eth0", "--lan", "eth1", "--key-file", testbed.KeyFile())
			playBothWays(t, newBridgedCab(left, stockCab), newBridgedCab(right, second+"11"))
		})
	}
}

// One party runs between the two outer sites, through the centre, while another
// runs between the centre and an outer site.
func TestBridgeStarCarriesTwoPartiesAtOnce(t *testing.T) {
	star := newBridgeStar(t)
	centre, east, west := star.keyedSite(), star.keyedSite(), star.keyedSite()
	first := startBridgedSong(newBridgedCab(east.lan, stockCab), newBridgedCab(west.lan, stockCab), "--song-seconds",
		"25")
	for _, s := range []*bridgeSite{centre, east, west} {
		s.bridge.Await("withdrew a recruit")
	}
	second := startBridgedSong(newBridgedCab(west.lan, "192.168.172.12"), newBridgedCab(centre.lan, stockCab),
		"--music", "834")
	later, _ := second.finish(t)
	earlier, _ := first.finish(t)
	if gap := later.Songs[0].Started - earlier.Songs[0].Started; gap > 25 {
		t.Errorf("the songs started %.0f s apart, and did not overlap", gap)
	}
}

func TestBridgeShowsMoreRecruitsWithSpares(t *testing.T) {
	star := newBridgeStar(t)
	hosts, guests := star.keyedSite(), star.keyedSite("--spare", "192.168.172.51")
	guests.bridge.Await("finding=waiting_for_lan")
	guests.machine.IP("address add 192.168.172.51/24 dev eth0")
	listener := newBridgedCab(guests.lan, stockCab).play("idle", "--verbose", "--stay", "90")
	newBridgedCab(hosts.lan, stockCab).play("host")
	newBridgedCab(hosts.lan, "192.168.172.12").play("host", "--music", "834")
	listener.Await("'IpAddress': 3232279602") // .50
	listener.Await("'IpAddress': 3232279603")
}

func TestBridgeRecoversFromAKill(t *testing.T) {
	t.Parallel()
	for _, victim := range []string{"host's", "guest's"} {
		t.Run(victim, func(t *testing.T) {
			star := newBridgeStar(t)
			a, b := star.keyedSite(), star.keyedSite()
			killed := map[string]*bridgeSite{"host's": a, "guest's": b}[victim]
			cabA, cabB := newBridgedCab(a.lan, stockCab), newBridgedCab(b.lan, stockCab)

			// The recruit ends while the bridge is down, and must still leave the list.
			listener, host := cabB.play("idle", "--verbose", "--stay", "90"), cabA.play("host", "--song-seconds", "0.5")
			listener.Await("<- StartRecruit")
			killed.bridge.Kill()
			newBridgedCab(a.lan, "192.168.172.12").play("join", "--song-seconds", "0.5").Finish()
			host.Finish()
			killed.start()
			listener.Await("<- FinishRecruit")
			listener.Kill()
			playBothWays(t, cabA, cabB)
		})
	}
}

// With the far bridge gone too, only its own file can tell a bridge what it showed.
func TestBridgeWithdrawsARecruitAfterBothAreKilled(t *testing.T) {
	star := newBridgeStar(t)
	a, b := star.keyedSite(), star.keyedSite()
	listener := newBridgedCab(b.lan, stockCab).play("idle", "--verbose", "--stay", "90")
	newBridgedCab(a.lan, stockCab).play("host")
	listener.Await("<- StartRecruit")
	b.awaitShownFile(t)
	b.bridge.Kill()
	a.bridge.Kill()
	b.start()
	listener.Await("<- FinishRecruit")
}

func TestBridgeMixesVersionsOnlyWhenAsked(t *testing.T) {
	star := newBridgeStar(t)
	a, b := star.keyedSite(), star.keyedSite()
	newer := newBridgedCab(a.lan, stockCab, "--setting", "host")
	older := newBridgedCab(b.lan, stockCab, "--setting", "host", "--rom-version", "1.40.00", "--data-version",
		"1.40.07", "--old-layout")
	host, listener := newer.play("host"), older.play("idle", "--stay", "90")
	music := filepath.Join(t.TempDir(), "music.txt")
	if err := os.WriteFile(music, []byte("# ours\r\n11692\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, s := range []*bridgeSite{a, b} {
		for _, text := range []string{"cannot play", "ROM 1.55.00, data 1.55.03", "ROM 1.40.00, data 1.40.07",
			"--mix-versions"} {
			s.bridge.Await(text)
		}
	}
	host.Kill()
	listener.Kill()
	a.args, b.args = append(a.args, "--mix-versions"), append(b.args, "--mix-versions", "--music-file", music)
	for _, s := range []*bridgeSite{a, b} {
		s.bridge.Stop()
		s.start()
	}
	// The second song is let in at a because its own cab recruited for the first.
	playBothWays(t, newer, older)
}

func TestBridgeStandsInForALoneCab(t *testing.T) {
	t.Parallel()
	lan := testbed.NewSwitch(t)
	lan.NewHost(bridgeOnLAN+"/24").Partylinkd("bridge", "--lan", "eth0", "--key-file", testbed.KeyFile(),
		"--stand-in", "--child", stockCab, "--rom-version", "1.55.00", "--data-version", "1.55.03")
	report := newBridgedCab(lan, stockCab).play("idle", "--delivery", "client", "--setting", "child").Finish()
	if report.DeliveryServer != bridgeOnLAN {
		t.Errorf("the delivery server is %q, want the bridge", report.DeliveryServer)
	}
}
