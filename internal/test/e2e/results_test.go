package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/internal/test/testbed"
	"github.com/partylinkd/partylinkd/internal/wlproto"
	"github.com/partylinkd/partylinkd/wire"
)

// writeInput creates a file and its directories, and returns its path.
func writeInput(t *testing.T, content string, pathElements ...string) string {
	t.Helper()
	path := filepath.Join(pathElements...)
	os.MkdirAll(filepath.Dir(path), 0o700)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// The outside host is the reference cab, with its merge patched to report a wrong chain.
func TestSimOnLANFailsOnOutsideViolation(t *testing.T) {
	t.Parallel()
	const wrongMerge = `import runpy, sys
sys.argv.pop(0)
sys.path.insert(0, sys.argv[0])
import merge
build_info = merge.Merge.info
merge.Merge.info = lambda *args: build_info(*args) | {"Chain": 9999, "MaxChain": 9999}
runpy.run_path(sys.argv[0], run_name="__main__")`
	lan, dir := testbed.NewSwitch(t), t.TempDir()
	scenario, junit := writeInput(t, "cab = {name = 'BOB', role = 'join'}", dir, "s.toml"), filepath.Join(dir, "r.xml")
	sim := lan.NewHost("10.0.0.2/24").Partylinkd("sim", scenario, "--lan", "eth0", "--key-file", testbed.KeyFile(),
		"--junit", junit)
	lan.NewHost("10.0.0.1/24").Start(testbed.NeedProgram(t, "python3"), "-B", "-c", wrongMerge, testbed.NeedRefcab(t),
		"host", "--addr", "10.0.0.1/24", "--key-file", testbed.KeyFile(), "--song-seconds", "1")
	status := sim.Wait()
	report := string(test.Must(os.ReadFile(junit)))
	if status != 1 || !strings.Contains(report, `failures="1"`) || !strings.Contains(report, "wrong_merge") {
		t.Errorf("status %d:\n%s", status, report)
	}
}

// A named lobby has no unlisted lobbies below it.
func TestSimInSharedLobbyRequiresMusic(t *testing.T) {
	t.Parallel()
	host := testbed.NewHost(t)
	startWorldLinkHub(host)
	args := []string{"sim", "--worldlink", worldLinkURL + "/r/shared", "--cabs", "2", "--song-length", "1s"}
	rejected := host.Partylinkd(args...)
	if status := rejected.Wait(); status != 1 || !strings.Contains(rejected.Stderr(), "--music") {
		t.Errorf("status %d: %s", status, rejected.Stderr())
	}
	host.Partylinkd(append(args, "--music", "834")...).Succeed()
}

func TestDecodeHistoryHasBridgedPartyOnce(t *testing.T) {
	t.Parallel()
	left, right, dir := testbed.NewSwitch(t), testbed.NewSwitch(t), t.TempDir()
	host, recording := left.NewHost("10.1.0.50/24"), filepath.Join(dir, "bridge.pcapng")
	right.Plug(host, "eth1", "10.2.0.50/24")
	bridge := host.Partylinkd("bridge", "--lan", "eth0", "--lan", "eth1", "--key-file", testbed.KeyFile(),
		"--record", recording)
	startBridgedSong(newBridgedCab(left, "10.1.0.11"), newBridgedCab(right, "10.2.0.12")).finish(t)
	bridge.Stop()

	history := filepath.Join(dir, "history.jsonl")
	decodeOn(host, recording, "--summary", "--history", history)
	parties, _ := partiesIn(t, host, history)
	if len(parties) != 1 || !parties[0].Final {
		t.Fatalf("expected one party with a result, got %+v", parties)
	}
	members := parties[0].Members
	cabs := fmt.Sprintf("%s %v, %s %v", members[0].Site, members[0].Addr, members[1].Site, members[1].Addr)
	if cabs != "eth0 10.1.0.11, eth1 10.2.0.12" {
		t.Errorf("the cabs are at %s", cabs)
	}
}

func TestDecodeHistoryHasGatewayPartyOnce(t *testing.T) {
	t.Parallel()
	lan, dir := testbed.NewSwitch(t), t.TempDir()
	host, recording := lan.NewHost("10.1.0.50/24"), filepath.Join(dir, "gateway.pcapng")
	startWorldLinkHub(host)
	gateway := host.Partylinkd("bridge", "--lan", "eth0", "--key-file", testbed.KeyFile(), "--worldlink", worldLinkURL,
		"--record", recording)
	startBridgedSong(newBridgedCab(lan, "10.1.0.11"), bridgedCab{host, []string{"--worldlink", worldLinkURL}}).finish(t)
	gateway.Stop()

	history := filepath.Join(dir, "history.jsonl")
	decodeOn(host, recording, "--summary", "--history", history)
	parties, _ := partiesIn(t, host, history)
	if len(parties) != 1 || parties[0].Members[0].Site != "eth0" || parties[0].Members[1].Site != "WorldLink" {
		t.Errorf("expected one party between eth0 and WorldLink, got %+v", parties)
	}
}

func TestHistoryOfRelayTextHasNoDate(t *testing.T) {
	t.Parallel()
	codec := wire.Codec{Framing: wire.Plain(), Versions: wire.Versions{ROM: 1_055_000, Data: 1_055_003}}
	guest, hostEnd := wlproto.Endpoint{Addr: 8, Port: 60000}, wlproto.Endpoint{Addr: 7, Port: wire.PartyPort}
	formatLine := func(from, to wlproto.Endpoint, message wire.Message) string {
		line := wlproto.Line{Command: wlproto.CmdSend, Protocol: wlproto.TCP, Stream: 42, From: from, To: to}
		return string(line.WithFrame(test.Must(codec.Append(nil, message))).Append(nil))
	}
	mecha := wire.MechaInfo{Joined: true, Addr: guest.Addr.IP(), Music: 834}
	host, dir := testbed.NewHost(t), t.TempDir()
	input := writeInput(t, formatLine(guest, hostEnd, &wire.RequestJoin{Mecha: mecha})+
		formatLine(hostEnd, guest, &wire.StartPlay{}), dir, "relay.txt")
	history := filepath.Join(dir, "history.jsonl")
	decodeOn(host, input, "--history", history)
	parties, _ := partiesIn(t, host, history)
	table := host.Run(testbed.Binary(t), "history", history)
	if len(parties) != 1 || !parties[0].Started.IsZero() || strings.Contains(table, "000") {
		t.Errorf("%+v\n%s", parties, table)
	}
}

func TestSongsNamesSkippedDirectories(t *testing.T) {
	t.Parallel()
	dir, names := t.TempDir(), []string{"A000", "A500_off", "A003 - Copy", "backup"}
	for id, name := range names {
		writeInput(t, fmt.Sprintf("<MusicData><name><id>%d</id><str>Song</str></name></MusicData>", id),
			dir, name, "music", "music000001", "Music.xml")
	}
	songs := testbed.NewHost(t).Partylinkd("songs", dir)
	songs.Succeed()
	if songs.Stdout() != "id,title\n0,Song\n" {
		t.Errorf("songs listed %q", songs.Stdout())
	}
	wantWords(t, songs.Stderr(), names[1:]...)
}

func TestMusicFileGivesTitlesOrWarns(t *testing.T) {
	t.Parallel()
	host := testbed.NewHost(t)
	for header, hasTitles := range map[string]bool{"id,name": true, "id,remark": false} {
		songs := writeInput(t, header+"\n11692,Example Song\n", t.TempDir(), "songs.csv")
		decode := host.Partylinkd("decode", testbed.Path("testdata", "session-encrypted.pcap"),
			"--key-file", testbed.KeyFile(), "--music-file", songs)
		decode.Succeed()
		if strings.Contains(decode.Stdout(), "Example Song") != hasTitles || (decode.Stderr() == "") != hasTitles {
			t.Errorf("%s: stderr is %q", header, decode.Stderr())
		}
	}
}

func TestLogFileFollowsRename(t *testing.T) {
	t.Parallel()
	host, path := testbed.NewHost(t), filepath.Join(t.TempDir(), "cab.log")
	waitForLine := func(text string) { host.Start("tail", "-n", "+1", "-F", "-s", "0.1", path).Await(text) }
	host.Partylinkd("cab", "--worldlink", worldLinkURL, "--role", "join", "--partner", "any", "--log-file", path)
	waitForLine("no connection to the WorldLink server")
	if err := os.Rename(path, path+".1"); err != nil {
		t.Fatal(err)
	}
	startWorldLinkHub(host)
	waitForLine("connected to the WorldLink server")
}

func TestLogFileOnFullDiskAllowsStart(t *testing.T) {
	t.Parallel()
	const script = `mount -t tmpfs -o nr_inodes=1 none "$0" && exec "$1" songs --log-file "$0/log" "$2"`
	game := t.TempDir()
	writeInput(t, "<MusicData><name><id>834</id></name></MusicData>", game, "A000", "music", "music000834", "Music.xml")
	songs := testbed.NewHost(t).Start(testbed.NeedProgram(t, "unshare"), "--mount", "sh", "-c", script,
		t.TempDir(), testbed.Binary(t), game)
	songs.Succeed()
	wantWords(t, songs.Stderr(), "--log-file")
}

func TestDeepTOMLKeyIsRejected(t *testing.T) {
	t.Parallel()
	path := writeInput(t, "\n"+strings.Repeat("a.", 400_000)+"a = 1", t.TempDir(), "deep.toml")
	sim := testbed.NewHost(t).Partylinkd("sim", path)
	if status := sim.Wait(); status != 1 {
		t.Errorf("status %d", status)
	}
	wantWords(t, sim.Stderr(), "line 2", "16 levels")
}
