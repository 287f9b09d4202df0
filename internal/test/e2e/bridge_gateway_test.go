package e2e

import (
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/partylinkd/partylinkd/internal/test/testbed"
)

// The cabinet is encrypted and of an old build; the WorldLink player is neither.
func TestGatewayJoinsACabinetAndAWorldLinkPlayer(t *testing.T) {
	const lobby, userID = "http://203.0.113.9:20100", 12345678
	t.Parallel()
	internet, lan := testbed.NewSwitch(t), testbed.NewSwitch(t)
	server := internet.NewHost("203.0.113.9/24")
	server.Partylinkd("hub").Await("20100")
	machine := lan.NewHost(bridgeOnLAN + "/24")
	internet.Plug(machine, "wan0", "203.0.113.1/24")
	gateway := machine.Partylinkd("bridge", "--lan", "eth0", "--key-file", testbed.KeyFile(), "--worldlink", lobby,
		"--pseudonym-file", filepath.Join(t.TempDir(), "pseudonym.key"))
	cabinet := newBridgedCab(lan, stockCab, "--user-id", strconv.Itoa(userID), "--rom-version", "1.40.00",
		"--data-version", "1.40.07", "--old-layout")
	player := bridgedCab{internet.NewHost("203.0.113.2/24"), []string{"--worldlink", lobby, "--verbose"}}

	// The cabinet hosts first, which shows that it has the song.
	out := startBridgedSong(cabinet, player)
	_, asGuest := out.finish(t)
	in := startBridgedSong(player, cabinet)
	asHost, cabinetAsGuest := in.finish(t)

	first, second := asGuest.Songs[0].Roster[0].UserIDs[0], asHost.Songs[0].Roster[1].UserIDs[0]
	if first != second || first == 0 {
		t.Errorf("the pseudonym is not stable: %d, then %d", first, second)
	}
	if strings.Contains(out.guest.Stderr()+in.host.Stderr()+gateway.Stderr(), "["+strconv.Itoa(userID)+",") {
		t.Error("the real user id left the LAN")
	}
	if own := cabinetAsGuest.Songs[0].Roster[1].UserIDs[0]; own != userID {
		t.Errorf("the cabinet is told that its player is %d", own)
	}
}
