package e2e

import (
	"encoding/json"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/partylinkd/partylinkd/internal/test/testbed"
)

// A duet is our cab and the reference cab, each on a machine of one LAN.
type duet struct {
	ours, theirs     *testbed.Host
	framing, keyFile []string
}

func newDuet(t *testing.T, encrypted bool) duet {
	t.Parallel()
	return duetOn(t, encrypted)
}

// duetOn is newDuet for a test that is parallel already.
func duetOn(t *testing.T, encrypted bool) duet {
	testbed.NeedRefcab(t)
	lan := testbed.NewSwitch(t)
	d := duet{ours: lan.NewHost("192.168.172.50/24"), theirs: lan.NewHost("192.168.172.11/24"),
		framing: []string{"--plain"}}
	if encrypted {
		d.keyFile = []string{"--key-file", testbed.KeyFile()}
		d.framing = d.keyFile
	}
	return d
}

// cab starts our cab. A guest learns the versions; a host hears none to learn.
func (d duet) cab(role string, args ...string) *testbed.Process {
	if role == "host" {
		args = append(args, "--music", "834", "--rom-version", "1.55.00", "--data-version", "1.55.03")
	}
	p := d.ours.Partylinkd(slices.Concat([]string{"cab", "--lan", "eth0", "--role", role, "--join-after", "0s"},
		d.framing, args)...)
	p.Await("listening to the LAN")
	return p
}

func (d duet) refcab(against string, args ...string) testbed.Refcab {
	role := map[string]string{"host": "join", "join": "host"}[against]
	return d.theirs.Refcab(slices.Concat([]string{role, "--addr", "192.168.172.11/24", "--timeout", "90"}, d.keyFile,
		args)...)
}

func inBothRoles(t *testing.T, test func(t *testing.T, role string)) {
	t.Parallel()
	for _, role := range []string{"host", "join"} {
		t.Run(role, func(t *testing.T) { test(t, role) })
	}
}

func TestCabFinishesSongs(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		encrypted    bool
		songs        string
		ours, theirs []string
	}{
		"plain":      {false, "1", nil, nil},
		"encrypted":  {true, "1", nil, []string{"--user-id", "10420007"}},
		"old layout": {true, "1", nil, []string{"--old-layout"}},
		"four seats, skipped reports, rush": {false, "1", []string{"--seats", "2"},
			[]string{"--seats", "2", "--skip-every", "3", "--rush"}},
		"three songs":                       {true, "3", nil, []string{"--song-seconds", "1"}},
		"longer than the heartbeat timeout": {true, "1", nil, []string{"--song-seconds", "14"}},
		"our song is longer": {false, "1", []string{"--song-length", "5s"},
			[]string{"--song-seconds", "1"}},
		"game on a PC": {false, "1", nil,
			[]string{"--announce", "10.9.8.7", "--broadcast", "255.255.255.255"}},
	} {
		t.Run(name, func(t *testing.T) {
			inBothRoles(t, func(t *testing.T, role string) {
				d := newDuet(t, test.encrypted)
				ours := d.cab(role, append([]string{"--json", "--songs", test.songs}, test.ours...)...)
				report := d.refcab(role, append([]string{"--songs", test.songs}, test.theirs...)...).Finish()
				ours.Succeed()
				if report.ReportsLost+report.WrongVersionFrames > 0 ||
					strings.Contains(ours.Stdout()+ours.Stderr(), "10420007") {
					t.Errorf("frames were lost, or a user id was printed: %+v", report)
				}
				checkSameResults(t, ours.Stdout(), report.Songs)
			})
		})
	}
}

// checkSameResults compares our JSON events with the reference cab's songs.
func checkSameResults(t *testing.T, events string, songs []testbed.Song) {
	for line := range strings.Lines(events) {
		var e struct {
			Event string
			Party struct {
				Scores struct {
					MaxChain int `json:"max_chain"`
					Members  [2]struct{ Seats [2]struct{ Achievement int } }
				}
			}
		}
		if err := json.Unmarshal([]byte(line), &e); err != nil || e.Event == "aborted" {
			t.Fatalf("%v: %s", err, line)
		}
		if e.Event != "result" {
			continue
		}
		song, scores := songs[0], e.Party.Scores
		for i, member := range scores.Members {
			got := [2]int{member.Seats[0].Achievement, member.Seats[1].Achievement}
			if got != song.Final.Member[i].Achieves || got[0] < 950_000 || scores.MaxChain != song.Final.MaxChain ||
				song.Roster[i].FumenDifs[0] != 3 {
				t.Errorf("we have %+v; the reference cab has %+v", scores, song)
			}
		}
		songs = songs[1:]
	}
	if len(songs) > 0 {
		t.Errorf("we did not finish the last %d songs", len(songs))
	}
}

func TestCabOutlivesAPartnerThatDies(t *testing.T) {
	inBothRoles(t, func(t *testing.T, role string) {
		d := newDuet(t, true)
		ours := d.cab(role, "--songs", "1")
		first := d.refcab(role, "--song-seconds", "60")
		ours.Await("scores:")
		first.Kill()
		ours.Await("party ended: ")
		d.refcab(role).Finish()
		ours.Succeed()
	})
}

func TestCabSaysGoodbyeOnASignal(t *testing.T) {
	inBothRoles(t, func(t *testing.T, role string) {
		d := newDuet(t, false)
		ours := d.cab(role)
		theirs := d.refcab(role, "--song-seconds", "60", "--verbose")
		ours.Await("scores:")
		if role == "join" && !signal.Ignored(syscall.SIGHUP) { // as under nohup, which the cab inherits
			ours.Signal(syscall.SIGHUP)
		} else {
			ours.Signal(syscall.SIGTERM)
		}
		ours.Succeed()
		theirs.Await(map[string]string{"host": "<- Kick", "join": "<- ClientState {'State': 2}"}[role])
	})
}

func TestCabSaysGoodbyeWhenItsOutputCloses(t *testing.T) {
	d := newDuet(t, false)
	theirs := d.refcab("join", "--song-seconds", "60", "--verbose")
	d.ours.Start("sh", "-c", `"$0" cab --lan eth0 --plain --role join --join-after 0s | sed /scores:/q`,
		testbed.Binary(t)).Await("broken pipe")
	theirs.Await("<- ClientState {'State': 2}")
}

func TestCabStaysSilentBesideAnotherFraming(t *testing.T) {
	d := newDuet(t, true)
	theirs := d.theirs.Refcab("idle", "--addr", "192.168.172.11/24", "--key-file", testbed.KeyFile(), "--delivery",
		"server", "--stay", "14", "--verbose")
	theirs.Await("AdvocateDelivery")
	d.framing = []string{"--plain"}
	ours := d.cab("host")
	theirs.Finish() // one plain datagram would be a fault
	if ours.Await("--key-file"); strings.Contains(ours.Stdout(), "recruiting") {
		t.Error("it recruited")
	}
}

func TestCabIsUnhealthyWithoutItsWorldLinkServer(t *testing.T) {
	t.Parallel()
	curl, host := testbed.NeedProgram(t, "curl"), testbed.NewHost(t)
	host.Partylinkd("cab", "--worldlink", "http://127.0.0.1:20100", "--role", "idle", "--http", "8080").Await("WRN")
	if got := host.Run(curl, "-si", "--noproxy", "*", "http://127.0.0.1:8080/healthz"); !strings.Contains(got,
		" 503 ") {
		t.Errorf("got %s", got)
	}
}
