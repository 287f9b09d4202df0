//go:build unix

package e2e

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/wire"
)

// A far guest picks a recruit whose host has since started a song with its
// neighbour, unheard by the bridge. A connection would end that song.
func TestBridgeDialsNoHostInMidSong(t *testing.T) {
	star := newBridgeStar(t)
	a, b := star.keyedSite(bridgeVersions...), star.keyedSite(bridgeVersions...)
	awaitBridging(a, b)
	late := newBridgedCab(b.lan, stockCab).play("join", "--verbose", "--delivery", "server")
	late.Await("=> AdvocateDelivery")
	late.Signal(syscall.SIGSTOP)
	host := newBridgedCab(a.lan, stockCab).play("host", "--song-seconds", "9")
	b.bridge.Await("heard a recruit")
	a.machine.Run("nft", "add table ip t; add chain ip t in { type filter hook input priority 0; }; "+
		"add rule ip t in udp dport 50100 drop")
	lastHeard := time.Now()
	neighbour := newBridgedCab(a.lan, "192.168.172.12").playUnheard("join", "--verbose", "--song-seconds", "9")
	neighbour.Await("<- StartPlay")
	for wire.StillRecruiting(lastHeard) {
		time.Sleep(100 * time.Millisecond)
	}
	late.Signal(syscall.SIGCONT)
	late.Await("-> RequestJoin")
	host.Finish()
	neighbour.Finish()
	if log := a.bridge.Stderr(); strings.Contains(log, "carrying a party session") {
		t.Errorf("the bridge dialled the host:\n%s", log)
	}
}

// A player sees only the first recruit on the cab's list.
func TestBridgeMakesWayForALocalRecruit(t *testing.T) {
	star := newBridgeStar(t)
	a, b := star.keyedSite(), star.keyedSite()
	player := newBridgedCab(b.lan, stockCab).play("idle", "--verbose", "--stay", "90", "--delivery", "server")
	newBridgedCab(a.lan, stockCab).play("host")
	player.Await("<- StartRecruit")
	local := newBridgedCab(b.lan, "192.168.172.12").play("host", "--music", "834", "--song-seconds", "0.5")
	player.Await("<- FinishRecruit")
	shown := strings.Count(player.Stderr(), "'IpAddress': 3232279602") // the bridge
	newBridgedCab(b.lan, "192.168.172.13").playUnheard("join", "--song-seconds", "0.5").Finish()
	local.Finish()
	player.AwaitCount("'IpAddress': 3232279602", shown+1)
}

var bridgeVersions = []string{"--rom-version", "1.55.00", "--data-version", "1.55.03"}
