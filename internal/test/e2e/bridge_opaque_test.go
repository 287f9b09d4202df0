package e2e

import (
	"strings"
	"testing"
	"time"
)

func TestOpaqueBridgeOverRoutedSubnets(t *testing.T) {
	star := newBridgeStar(t)
	a, b := star.site("10.1.1.1/24", "--opaque"), star.site("10.2.2.1/24", "--opaque")
	cabA, cabB := newBridgedCab(a.lan, "10.1.1.11"), newBridgedCab(b.lan, "10.2.2.11")
	a.machine.IP("route add 10.2.2.0/24 via 203.0.113.2")
	b.machine.IP("route add 10.1.1.0/24 via 203.0.113.1")
	cabA.IP("route add default via 10.1.1.1")
	cabB.IP("route add default via 10.2.2.1")
	for _, s := range []*bridgeSite{a, b} {
		s.machine.Run("sh", "-c", "echo 1 >/proc/sys/net/ipv4/ip_forward")
	}
	cabB.recruitOnce(b)
	playBothWays(t, cabA, cabB)
}

func TestOpaqueBridgeBorrowsAddresses(t *testing.T) {
	const secondCab = "192.168.172.12"
	star := newBridgeStar(t)
	a := star.site(bridgeOnLAN+"/24", "--opaque", "--borrow", secondCab, "--http", "8080")
	reader := readEvents(t, a.machine, a.bridge, "8080")
	b := star.site(bridgeOnLAN+"/24", "--opaque", "--borrow", stockCab)
	cabB := newBridgedCab(b.lan, secondCab)
	cabB.recruitOnce(b)
	playBothWays(t, newBridgedCab(a.lan, stockCab), cabB, "--delivery", "server")

	holds := func(s *bridgeSite, addr string) bool {
		return strings.Contains(s.machine.IP("address show eth0"), addr+"/")
	}
	if !holds(a, secondCab) || !holds(b, stockCab) {
		t.Fatal("the addresses are not held just after their use")
	}
	if a.bridge.Stop(); holds(a, secondCab) {
		t.Error("the address was not given back on exit")
	}
	if log := a.bridge.Stderr(); !strings.Contains(log, "party session ended") ||
		strings.Contains(log, "song_finished") {
		t.Errorf("want the end of a session logged with no word on the song, got:\n%s", log)
	}
	reader.Succeed()
	for _, kind := range []string{"party_started", "party_ended"} {
		if count := strings.Count(reader.Stdout(), "event: "+kind); count != 2 {
			t.Errorf("%d %s events, expected one for each of 2 songs", count, kind)
		}
	}
	b.bridge.Kill()
	for deadline := time.Now().Add(time.Minute); holds(b, stockCab); time.Sleep(500 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the address did not expire after a kill")
		}
	}
}

func TestOpaqueBridgeLeavesATakenAddressAlone(t *testing.T) {
	star := newBridgeStar(t)
	a, b := star.site(bridgeOnLAN+"/24", "--opaque"), star.site(bridgeOnLAN+"/24", "--opaque", "--borrow", stockCab)
	cab := newBridgedCab(b.lan, stockCab)
	cab.recruitOnce(b)
	listener := cab.play("idle", "--verbose", "--stay", "90")
	newBridgedCab(a.lan, stockCab).play("host")
	b.bridge.Await("finding=cannot_borrow")
	if strings.Contains(b.machine.IP("address show eth0"), stockCab) || strings.Contains(listener.Stderr(), "Recruit") {
		t.Error("the bridge took the address of a cab, or showed the recruit")
	}
}
