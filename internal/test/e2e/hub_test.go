package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/internal/hub"
	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/internal/test/testbed"
	"github.com/partylinkd/partylinkd/internal/wlproto"
	"github.com/partylinkd/partylinkd/wire/diag"
)

// A hubMachine has a hub on its default ports, with its status page on 8080.
type hubMachine struct {
	*testbed.Host
	t   *testing.T
	hub *testbed.Process
}

func newHubMachine(t *testing.T, args ...string) hubMachine {
	t.Parallel()
	testbed.NeedRefcab(t)
	testbed.NeedProgram(t, "curl")
	m := hubMachine{Host: testbed.NewHost(t), t: t}
	m.hub = m.Partylinkd(append([]string{"hub", "--http", "8080"}, args...)...)
	m.hub.Await("the hub is listening")
	return m
}

func (m hubMachine) game(role string, args ...string) testbed.Refcab {
	return m.Refcab(append([]string{role, "--worldlink", worldLinkURL, "--verbose"}, args...)...)
}

func (m hubMachine) get(url string) string { return m.Run("curl", "--silent", "--noproxy", "*", url) }

// await returns the first answer that matches a pattern.
func (m hubMachine) await(url, pattern string) (answer string) {
	m.t.Helper()
	for began := time.Now(); time.Since(began) < 30*time.Second; time.Sleep(100 * time.Millisecond) {
		if answer = m.get(url); regexp.MustCompile(pattern).MatchString(answer) {
			return answer
		}
	}
	m.t.Fatalf("%s never matched %s: %s", url, pattern, answer)
	return ""
}

const hubListURL, hubStatusURL = worldLinkURL + "/recruit/list", "http://127.0.0.1:8080/api/status"

// A hubFinding is a diagnostic in a status page's JSON.
type hubFinding struct {
	Kind, Fix string
	Fields    map[string]any
}

// listFindings returns the findings in the JSON of a status page.
func listFindings(t *testing.T, status string) []hubFinding {
	t.Helper()
	var page struct{ Findings []hubFinding }
	if err := json.Unmarshal([]byte(status), &page); err != nil {
		t.Fatalf("%v: %s", err, status)
	}
	return page.Findings
}

// awaitFinding waits until the hub's status has a finding of that kind, and returns it.
func (m hubMachine) awaitFinding(kind diag.Kind) hubFinding {
	m.t.Helper()
	findings := listFindings(m.t, m.await(hubStatusURL, `"kind":"`+string(kind)+`"`))
	return findings[slices.IndexFunc(findings, func(f hubFinding) bool { return f.Kind == string(kind) })]
}

// rawGame runs Python that has say and hear for lines, and the listed room's host.
func (m hubMachine) rawGame(script string) *testbed.Process {
	host := regexp.MustCompile(`"IpAddress":(\d+)`).FindStringSubmatch(m.await(hubListURL, "IpAddress"))[1]
	return m.Start("python3", "-u", "-c", `import base64, socket, struct, time
host, sock = `+host+`, socket.create_connection(("127.0.0.1", 20101))
say, hear = lambda line: sock.sendall(line.encode() + b"\n"), sock.makefile().readline
say("1,1,,,,,,,,,,,,,,,W9123456789")
hear()
`+script)
}

// The loser's lobby goes on showing the room as open, as a list that is 10 s old does.
func TestHubRefusesTheSecondOfTwoGuests(t *testing.T) {
	m := newHubMachine(t)
	host := m.game("host", "--song-seconds", "7") // longer than a dead session lasts
	stale := t.TempDir()
	os.Mkdir(filepath.Join(stale, "recruit"), 0o755)
	os.WriteFile(filepath.Join(stale, "recruit", "list"), []byte(m.await(hubListURL, `"JoinNumber":1`)), 0o644)
	os.WriteFile(filepath.Join(stale, "info"), []byte(m.get(worldLinkURL+"/info")), 0o644)
	m.Start("python3", "-u", "-m", "http.server", "--bind", "127.0.0.1", "--directory", stale, "8000").Await("Serving")

	join := []string{"join", "--worldlink", "http://127.0.0.1:8000", "--song-seconds", "7"}
	one, two := m.Refcab(join...), m.Refcab(join...)
	wantWorldLinkSong(t, host, "", "")
	faults := slices.Concat(one.Report().Faults, two.Report().Faults)
	if fmt.Sprint(faults) != "[join refused with 2]" {
		t.Errorf("the guests' faults are %q, want one refusal as Full", faults)
	}
}

func TestHubMasksUserIDsInEveryLayout(t *testing.T) {
	m := newHubMachine(t)
	ids := []int64{12345678, 87654321}
	var games []testbed.Refcab
	for _, layout := range []string{"--seats=2", "--old-layout", "--odd-layout"} {
		for i, role := range []string{"host", "join"} {
			url := worldLinkURL + "/r/" + layout
			games = append(games, m.Refcab(role, "--worldlink", url, "--verbose", layout, "--user-id",
				fmt.Sprint(ids[i])))
		}
	}
	for i, game := range games {
		own, other := i%2, 1-i%2
		if roster := game.Finish().Songs[0].Roster; roster[own].UserIDs[0] != ids[own] {
			t.Errorf("game %d does not have its own id back: %+v", i, roster)
		}
		if strings.Contains(game.Stderr(), fmt.Sprint(ids[other])) {
			t.Errorf("game %d received its partner's id", i)
		}
	}
}

func TestHubKeepsAHarmfulAndRestlessClientFromARoom(t *testing.T) {
	m := newHubMachine(t)
	host := m.game("host")
	pest := m.rawGame(`say(f"1,4,6,1,0,60000,{host},50100")
hear()
body = b'{"MechaInfo":{"UserIDs":[1]}}'.ljust(36, b"\0")
say("1,21,6,1,,,,,,,,,,,,," + base64.b64encode(struct.pack("<4I", 52, 0, 0, 9) + body).decode())
print(hear())
for stream in range(2, 600):
    say(f"1,4,6,{stream},0,60000,{host},50100")
    time.sleep(0.05)
`)
	pest.Await("malformed body")
	wantWorldLinkSong(t, m.game("join", "--name", "BOB"), "", "BOB")
	wantWorldLinkSong(t, host, "", "BOB")
}

func TestHubServesTheNeighboursOfATightPoller(t *testing.T) {
	m := newHubMachine(t)
	poller := m.Start("python3", "-u", "-c", `import http.client
for n in range(3000):
    lobby = http.client.HTTPConnection("127.0.0.1", 20100)
    lobby.request("GET", "/recruit/list")
    lobby.getresponse().read()
    print(f"poll {n}.")
`)
	poller.Await("poll 500.")
	host, guest := m.game("host"), m.game("join") // a refused poll is the end of these
	wantWorldLinkSong(t, host, "", "")
	wantWorldLinkSong(t, guest, "", "")
}

func TestHubFinishesItsSongsBeforeItStops(t *testing.T) {
	m := newHubMachine(t)
	const otherLobby = worldLinkURL + "/r/other"
	m.Refcab("host", "--worldlink", otherLobby, "--name", "WAITING", "--timeout", "300")
	m.await(otherLobby+"/recruit/list", "WAITING")
	m.hub.Signal(syscall.SIGHUP)

	// The whole song is played after the signal.
	host, guest := m.game("host", "--name", "ALICE", "--song-seconds", "10"), m.game("join", "--song-seconds", "10")
	guest.Await("JoinResult")
	m.hub.Signal(syscall.SIGTERM)
	m.await(otherLobby+"/recruit/list", `^\n$`)
	status := m.await(hubStatusURL, `"achievement":[1-9]`)
	if !strings.Contains(status, `"address":"127.0.0.1","name":"ALICE","state":"in a party"`) {
		t.Errorf("the status is %s", status)
	}
	wantWorldLinkSong(t, host, "ALICE", "")
	wantWorldLinkSong(t, guest, "ALICE", "")
	m.hub.Succeed()
	if log := m.hub.Stderr(); strings.Count(log, "WRN") > strings.Count(log, string(hub.SharedAddress)) {
		t.Errorf("the hub warned: %s", m.hub.Stderr())
	}
}

func TestHubStopsInMidSongWhenToldTo(t *testing.T) {
	t.Parallel()
	for name, drain := range map[string]string{"second signal": "5m", "limit": "1s"} {
		t.Run(name, func(t *testing.T) {
			m := newHubMachine(t, "--drain", drain)
			m.game("host", "--song-seconds", "300", "--timeout", "300")
			m.game("join", "--song-seconds", "300", "--timeout", "300").Await("JoinResult")
			m.hub.Signal(syscall.SIGTERM)
			m.hub.Await(string(hub.Draining))
			if drain == "5m" {
				m.hub.Signal(syscall.SIGTERM)
			}
			m.hub.Succeed()
		})
	}
}

// relayPrelude is Python for raw relay clients. read_line skips heartbeats.
const relayPrelude = `import base64, hashlib, socket, struct, time
def connect(keychip, prefix=""):
    sock = socket.create_connection(("127.0.0.1", 20101), timeout=30)
    sock.sendall(f"{prefix}1,1,,,,,,,,,,,,,,,{keychip}\n".encode())
    return sock.makefile("rw", buffering=1)
def send_line(client, line):
    print(line, file=client, flush=True)
def read_line(client):
    return next(line for line in client if line != "1,3\n").strip()
`

func (m hubMachine) startRelayScript(script string) *testbed.Process {
	return m.Start("python3", "-u", "-c", relayPrelude+script)
}

// A TCP tunnel delivers a player's own header or PROXY line from loopback, as these clients do.
func TestHubTrustsLoopbackOnlyAfterItsFixIsApplied(t *testing.T) {
	bans := filepath.Join(t.TempDir(), "bans.txt")
	os.WriteFile(bans, []byte("127.0.0.1\n"), 0o644)
	m := newHubMachine(t, "--ban-file", bans, "--rendezvous", "127.0.0.1:20102")
	expectAccess := func(httpStatus, relayLine string) {
		t.Helper()
		for _, path := range []string{"/recruit/list", "/rendezvous"} {
			actual := m.Run("curl", "--silent", "--noproxy", "*", "--output", os.DevNull, "--write-out", "%{http_code}",
				"--header", "X-Forwarded-For: 198.51.100.7", worldLinkURL+path)
			if actual != httpStatus {
				t.Errorf("GET %s: status %s, expected %s", path, actual, httpStatus)
			}
		}
		m.startRelayScript(`print(read_line(connect("W91", "PROXY TCP4 198.51.100.7 127.0.0.1 1 2\r\n")))`).
			Await(relayLine)
	}
	expectAccess("403", "1,7,")
	flags := strings.Fields(regexp.MustCompile(`--trusted-proxy \S+`).FindString(m.awaitFinding(hub.UntrustedProxy).Fix))
	m.hub.Stop()

	m.Partylinkd(append([]string{"hub", "--ban-file", bans, "--rendezvous", "127.0.0.1:20102"}, flags...)...).
		Await("the hub is listening")
	expectAccess("200", "version=1")
}

func TestHubReportsClientsThatAllUseLoopback(t *testing.T) {
	m := newHubMachine(t)
	m.startRelayScript(`clients = [connect(f"W9{n}") for n in range(3)]
time.sleep(60)`)
	if finding := m.awaitFinding(hub.SharedAddress); finding.Fields["address"] != "127.0.0.1" {
		t.Errorf("finding is %+v, expected the address 127.0.0.1", finding)
	}
}

func TestHubReplacesOnlyClosedOrIdleConnection(t *testing.T) {
	m := newHubMachine(t)
	m.startRelayScript(`player = connect("W91")
read_line(player)
neighbour = connect("W91")
for _ in range(22):  # longer than the neighbour may wait
    time.sleep(0.2)
    send_line(player, "1,3")
    assert player.readline() == "1,3\n"
assert read_line(neighbour).endswith("address is in use")
redial = connect("W91")
player.close()
assert read_line(redial).endswith("version=1")
assert read_line(connect("W91")).endswith("version=1")  # once redial is idle
`).Succeed()
}

func TestHubAnswersPendingJoinBeforeExit(t *testing.T) {
	t.Parallel()
	for _, drain := range []string{"5m", "0s"} {
		t.Run(drain, func(t *testing.T) {
			m := newHubMachine(t, "--drain", drain)
			// The host accepts the connection, and never responds to RequestJoin.
			host := m.startRelayScript(`import json, urllib.request
host, address = connect("W91"), struct.unpack(">I", hashlib.md5(b"W91").digest()[:4])[0]
read_line(host)
mecha = dict(IsJoin=True, IpAddress=address, MusicID=834, Entrys=[True, False], UserIDs=[1000, 0], UserNames=["A", ""],
    IconIDs=[1, 1], FumenDifs=[3, -1], Rateing=[0, 0], ClassValue=[0, 0], MaxClassValue=[0, 0], UserType=[0, 0])
recruit = dict(MechaInfo=mecha, MusicID=834, GroupID=0, EventModeID=False, JoinNumber=1, PartyStance=0,
    _startTimeTicks=638725464510308001, _recvTimeTicks=0)
urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
    "` + worldLinkURL + `/recruit/start", json.dumps(dict(RecruitInfo=recruit, Keychip="W91")).encode())
send_line(host, "1,5,6," + read_line(host).split(",")[3])
while b"MechaInfo" not in base64.b64decode(read_line(host).split(",")[16]):
    pass
print("requested")
time.sleep(60)`)
			guest := m.game("join")
			host.Await("requested")
			m.hub.Signal(syscall.SIGTERM)
			m.hub.Succeed()
			if faults := guest.Report().Faults; fmt.Sprint(faults) != "[join refused with 3]" {
				t.Errorf("the guest's faults are %q, expected one rejection as NoRecruit", faults)
			}
		})
	}
}

func TestHubBansAConnectedGame(t *testing.T) {
	bans := filepath.Join(t.TempDir(), "bans.txt")
	os.WriteFile(bans, []byte("# nobody yet\n"), 0o644)
	m := newHubMachine(t, "--ban-file", bans)
	cab := m.Partylinkd("cab", "--worldlink", worldLinkURL, "--role", "host", "--music", "834", "--json")
	m.await(hubListURL, "834")
	os.WriteFile(bans, []byte("127.0.0.0/8 # everybody\n"), 0o644)
	cab.Await(disconnectedLogField)
	os.WriteFile(bans, []byte("\n127.0.0.l\n"), 0o644)
	m.awaitFinding(hub.BanFileUnusable)
	m.await(hubListURL, wlproto.FormatReason(wlproto.ErrBanned))
	os.WriteFile(bans, nil, 0o644)
	m.await(hubListURL, "834")
}

// The host's HTTP comes from the proxy's address, and its relay connection from its own.
func TestHubLetsAGameBehindAWebProxyHost(t *testing.T) {
	t.Parallel()
	testbed.NeedRefcab(t)
	haproxy := testbed.NeedProgram(t, "haproxy")
	internet := testbed.NewSwitch(t)
	server := internet.NewHost("203.0.113.1/24").Partylinkd("hub", "--relay-host", "203.0.113.1")
	server.Await("listening")
	config := filepath.Join(t.TempDir(), "haproxy.cfg")
	os.WriteFile(config, []byte(`defaults
  timeout connect 30s
  timeout client 30s
  timeout server 30s
listen web
  mode http
  bind 203.0.113.9:80
  server lobby 203.0.113.1:20100
listen checked
  bind 203.0.113.9:81
  server relay 203.0.113.1:20101 check inter 200ms
listen binary
  bind 203.0.113.9:82
  server relay 203.0.113.1:20101 send-proxy-v2
`), 0o600)
	internet.NewHost("203.0.113.9/24").Start(haproxy, "-d", "-f", config).Await("as the polling mechanism")

	home := internet.NewHost("203.0.113.2/24")
	host := home.Refcab("host", "--worldlink", "http://203.0.113.9")
	guest := internet.NewHost("203.0.113.3/24").Refcab("join", "--worldlink", "http://203.0.113.1:20100")
	wantWorldLinkSong(t, host, "", "")
	wantWorldLinkSong(t, guest, "", "")
	if strings.Contains(server.Stderr(), "WRN") {
		t.Errorf("a song or the health checks drew a warning: %s", server.Stderr())
	}
	home.Start("python3", "-c", `import socket; socket.create_connection(("203.0.113.9", 82)).recv(1)`)
	server.Await(string(hub.ProxyVersion2))
}

func TestHubTakesNyanLinksPorts(t *testing.T) {
	t.Parallel()
	machine := testbed.NewHost(t)
	server := machine.Start("env", "LOBBY_PORT=30100", "RELAY_PORT=30101", testbed.Binary(t), "hub")
	server.Await(":30100")
	server.Await(":30101")
	flagWins := machine.Start("env", "LOBBY_PORT=30100", "RELAY_PORT=x", testbed.Binary(t), "hub", "--lobby", "1")
	if flagWins.Wait() != 1 || !strings.Contains(flagWins.Stderr(), "RELAY_PORT") {
		t.Errorf("with a bad port it said: %s", flagWins.Stderr())
	}
}

func TestHubKeepsAHistoryAndShowsTitles(t *testing.T) {
	history, songs := filepath.Join(t.TempDir(), "history.jsonl"), filepath.Join(t.TempDir(), "songs.csv")
	os.WriteFile(songs, []byte("id,title\n11692,A Made-up Song\n"), 0o644)
	m := newHubMachine(t, "--history", history, "--music-file", songs)
	host := m.game("host", "--name", "ALICE", "--user-id", "12345678", "--odd-layout")
	m.await(worldLinkURL+"/rooms.json", `"title":"A Made-up Song"`)
	wantWorldLinkSong(t, m.game("join", "--name", "BOB", "--score", "987654", "--odd-layout"), "ALICE", "BOB")
	wantWorldLinkSong(t, host, "ALICE", "BOB")
	m.hub.Stop()
	line := string(test.Must(os.ReadFile(history)))
	for _, want := range []string{`"finished"`, "A Made-up Song", "ALICE", "BOB", "1005000", "987654", `"reports"`} {
		if !strings.Contains(line, want) || strings.Count(line, "\n") != 1 {
			t.Errorf("the history lacks %s, in one line: %s", want, line)
		}
	}
	if regexp.MustCompile(`12345678|W9\d{9}|127\.0\.0\.1|"address"`).MatchString(line) {
		t.Errorf("the history has something private: %s", line)
	}
}
