//go:build unix

package e2e

import (
	"encoding/json"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/partylinkd/partylinkd/internal/test/testbed"
)

// lastSong is what these tests read of the reference cab's report.
type lastSong struct {
	Seconds float64
	Final   struct {
		MaxChain int
		Member   [2]struct {
			Achieves, FullCombos [2]int
			GameOvers            [2]bool
		}
	}
}

// playOneSong returns the song as the reference cab saw it, and our place in it.
func playOneSong(t *testing.T, role string, ours []string, theirs ...string) (song lastSong, member int) {
	d := newDuet(t, true)
	cab := d.cab(role, append(ours, "--songs", "1")...)
	song = lastSongOf(t, d.refcab(role, theirs...))
	cab.Succeed()
	return song, slices.Index([]string{"host", "join"}, role)
}

func lastSongOf(t *testing.T, refcab testbed.Refcab) lastSong {
	refcab.Finish()
	var report struct{ Songs [1]lastSong }
	if err := json.Unmarshal([]byte(refcab.Stdout()), &report); err != nil {
		t.Fatal(err)
	}
	return report.Songs[0]
}

func TestCabSkipsTheTrackWithItsPartner(t *testing.T) {
	inBothRoles(t, func(t *testing.T, role string) {
		song, ours := playOneSong(t, role, []string{"--skill", "1"}, "--song-seconds", "25", "--track-skip", "2")
		if seat := song.Final.Member[ours]; song.Seconds > 10 || !seat.GameOvers[0] || seat.FullCombos[0] != 0 {
			t.Errorf("got %+v", song)
		}
	})
}

func TestCabPlaysAsManyNotesAsItsPartner(t *testing.T) {
	inBothRoles(t, func(t *testing.T, role string) {
		song, ours := playOneSong(t, role, []string{"--skill", "1"},
			"--song-seconds", "5", "--notes", "1", "--skip-every", "3", "--score", "2020000")
		const chart = 20 // a late frame can add a note at the end
		seat := song.Final.Member[ours]
		if chain := song.Final.MaxChain; chain < 2*chart-2 || chain > 2*chart+4 || seat.FullCombos[0] == 0 ||
			seat.Achieves[0] != 2_020_000 {
			t.Errorf("got %+v", song)
		}
	})
}

func TestTwoCabsGiveWayToACabinetsRecruitAndOneComesBack(t *testing.T) {
	t.Parallel()
	testbed.NeedRefcab(t)
	lan := testbed.NewSwitch(t)
	refcab := func(addr string, args ...string) testbed.Refcab {
		return lan.NewHost(addr).Refcab(append(args, "--addr", addr, "--verbose", "--timeout", "90")...)
	}
	host := strings.Fields("cab --lan eth0 --plain --role host --music 834 --rom-version 1.55.00 --data-version 1.55.03")
	first, second := lan.NewHost("192.168.172.50/24").Partylinkd(host...),
		lan.NewHost("192.168.172.51/24").Partylinkd(host...)
	first.Await("recruiting")
	second.Await("recruiting")
	player := refcab("192.168.172.12/24", "idle", "--stay", "10")
	player.Await("StartRecruit")
	cabinet := refcab("192.168.172.11/24", "host")
	player.Finish()
	var report struct{ Recruits struct{ Listed []int } }
	err := json.Unmarshal([]byte(player.Stdout()), &report)
	if listed := report.Recruits.Listed; err != nil || !slices.Equal(listed, []int{11692}) {
		t.Errorf("the player's list is %v (%v); want only the cabinet's song", listed, err)
	}

	cabinet.Kill() // with no FinishRecruit
	songs := refcab("192.168.172.13/24", "join", "--song-seconds", "1").Finish().Songs
	if host := songs[0].Roster[0].IPAddress; !strings.HasPrefix(host, "192.168.172.5") {
		t.Errorf("afterwards a player joined %s", host)
	}
}

// lateGuest is the reference cab as a guest whose timer ran out on Re:Master. It
// corrects that after ToReady, and must load no other chart than its own.
const lateGuest = `import runpy, sys
sys.path.insert(0, sys.argv.pop(1))
from party import Client, State
enter = Client.enter
def late(self, state):
    if state in (State.Request, State.BeginPlay):
        self.mecha["FumenDifs"] = [4 if state == State.Request else 1, -1]
    if state == State.BeginPlay:
        self.session.send("UpdateMechaInfo", {"MechaInfo": self.mecha})
    if state == State.AllBeginPlay and [m["FumenDifs"][0] for m in self.roster] != [1, 1]:
        self.cab.fault(f"loading {self.roster}")
    enter(self, state)
Client.enter = late
runpy.run_path(sys.path[0], run_name="__main__")
`

func TestCabFollowsALateDifficulty(t *testing.T) {
	d := newDuet(t, false)
	d.cab("host")
	d.theirs.Start("python3", "-B", "-c", lateGuest, testbed.NeedRefcab(t),
		"join", "--addr", "192.168.172.11/24", "--song-seconds", "1").Succeed()
}

func TestCabJoinsABuildThatItHasNeverSeen(t *testing.T) {
	song, ours := playOneSong(t, "join", nil, "--odd-layout")
	if song.Final.Member[ours].Achieves[0] < 950_000 {
		t.Errorf("got %+v", song)
	}
}

func TestCabSendsNoRosterThatItsGuestWouldMisread(t *testing.T) {
	d := newDuet(t, true)
	ours := d.cab("host")
	if faults := d.refcab("host", "--odd-layout").Report().Faults; !slices.Equal(faults,
		[]string{"join refused with 3"}) {
		t.Errorf("got %q", faults)
	}
	ours.Await("let that cab host")
}

// A connection would end the song that the host began during the pause.
func TestCabDialsNoHostThatStartedWhileItWasPaused(t *testing.T) {
	t.Parallel()
	testbed.NeedRefcab(t)
	lan := testbed.NewSwitch(t)
	ours := lan.NewHost("192.168.172.50/24").Partylinkd("cab", "--lan", "eth0", "--plain", "--role", "join",
		"--join-after", "3s",
		"--rom-version", "1.55.00", "--data-version", "1.55.03", "--json")
	ours.Await(`"running"`)
	host := lan.NewHost("192.168.172.11/24").Refcab("host", "--addr", "192.168.172.11/24", "--song-seconds", "5",
		"--verbose")
	ours.Await(`"recruit"`)
	ours.Signal(syscall.SIGSTOP)
	guest := lan.NewHost("192.168.172.12/24").Refcab("join", "--addr", "192.168.172.12/24")
	host.Await("<- ClientPlayInfo")
	ours.Signal(syscall.SIGCONT)
	host.Finish()
	guest.Finish()
	if strings.Contains(ours.Stdout(), "Connect") {
		t.Errorf("it dialled: %s", ours.Stdout())
	}
}
