package e2e

import (
	"strconv"
	"strings"
	"testing"

	"github.com/partylinkd/partylinkd/internal/test/testbed"
)

const hostUserID, guestUserID = 10420007, 12345678

// checkPseudonym checks that the roster in report has localID at localIndex, and for
// the other member a pseudonym that fits a play log.
func checkPseudonym(t *testing.T, report testbed.Report, localIndex int, localID int64) {
	t.Helper()
	roster := report.Songs[0].Roster
	if actual := roster[localIndex].UserIDs[0]; actual != localID {
		t.Errorf("local id is %d, expected %d", actual, localID)
	}
	pseudonym := roster[1-localIndex].UserIDs[0]
	if int32(pseudonym) < 1<<30 {
		t.Errorf("remote id %d has low 32 bits outside [2^30, 2^31)", pseudonym)
	}
}

func TestLinkedSitesReceiveOnlyPseudonyms(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{"known layout": nil, "unknown_layout": {"--odd-layout"}} {
		t.Run(name, func(t *testing.T) {
			star := newBridgeStar(t)
			hostSite, guestSite := star.keyedSite(), star.keyedSite()
			hostCab := newBridgedCab(hostSite.lan, stockCab, "--user-id", strconv.Itoa(hostUserID))
			guestCab := newBridgedCab(guestSite.lan, stockCab, "--user-id", strconv.Itoa(guestUserID))
			host, guest := startBridgedSong(hostCab, guestCab, flags...).finish(t)
			checkPseudonym(t, host, 0, hostUserID)
			checkPseudonym(t, guest, 1, guestUserID)
		})
	}
}

func TestHubPseudonymsFitPlayLog(t *testing.T) {
	m := newHubMachine(t)
	host := m.game("host", "--song-seconds", "1", "--user-id", strconv.Itoa(hostUserID))
	guest := m.game("join", "--song-seconds", "1", "--user-id", strconv.Itoa(guestUserID))
	checkPseudonym(t, host.Finish(), 0, hostUserID)
	checkPseudonym(t, guest.Finish(), 1, guestUserID)
}

func TestReportBlanksIDOfUnnamedSeat(t *testing.T) {
	t.Parallel()
	machine, file := captureSong(t, "--odd-layout", "--name=", "--user-id", "77", "--song-seconds", "1")
	_, report := decodeOn(machine, file, "--report")
	wantWords(t, report, "01 <user id:8> 00000000")
	if strings.Contains(report, "4d000000") || strings.Contains(report, "[77,") {
		t.Errorf("report contains id 77:\n%s", report)
	}
}
