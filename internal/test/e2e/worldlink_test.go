package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/internal/test/testbed"
	"github.com/partylinkd/partylinkd/partylink/worldlink"
)

const worldLinkURL = "http://127.0.0.1:20100"

// disconnectedLogField is in the JSON log of a client that cannot reach its server.
const disconnectedLogField = `"finding":"` + string(worldlink.Disconnected) + `"`

// startWorldLinkHub starts a hub on its default ports.
func startWorldLinkHub(host *testbed.Host) *testbed.Process {
	hub := host.Partylinkd("hub", "--log-level", "debug")
	hub.Await("the hub is listening")
	return hub
}

// wantWorldLinkSong checks that a reference cab played one song with a partner.
func wantWorldLinkSong(t *testing.T, cab testbed.Refcab, names ...string) {
	t.Helper()
	report := cab.Finish()
	if len(report.Songs) != 1 || report.ReportsLost != 0 {
		t.Fatalf("%d songs with %d reports lost, want 1 with none", len(report.Songs), report.ReportsLost)
	}
	song := report.Songs[0]
	for i, name := range names {
		if got := song.Roster[i].UserNames[0]; name != "" && got != name {
			t.Errorf("member %d is %q, want %q", i, got, name)
		}
		if song.Final.Member[i].Achieves[0] == 0 {
			t.Errorf("member %d has no final score", i)
		}
	}
}

// Three parties at once: each guest joins the first recruit that it sees, so it
// ends up with its own host only if the lobbies are apart.
func TestWorldLinkGamesPlayThroughTheHub(t *testing.T) {
	t.Parallel()
	testbed.NeedRefcab(t)
	machine := testbed.NewHost(t)
	hub := startWorldLinkHub(machine)
	const userID = "12345678"
	lobbies := map[string][]string{
		"PUBLIC": {"--worldlink", worldLinkURL},
		"HIDDEN": {"--worldlink", worldLinkURL + "/r/our-secret"},
		"OLD":    {"--worldlink", worldLinkURL + "/r/old-games/", "--old-layout"},
	}
	hosts, guests := map[string]testbed.Refcab{}, map[string]testbed.Refcab{}
	for name, args := range lobbies {
		hosts[name] = machine.Refcab(append([]string{"host", "--name", name, "--user-id", userID}, args...)...)
		guests[name] = machine.Refcab(append([]string{"join", "--name", "TO " + name[:3]}, args...)...)
	}
	for name := range lobbies {
		wantWorldLinkSong(t, hosts[name], name, "TO "+name[:3])
		wantWorldLinkSong(t, guests[name], name, "TO "+name[:3])
	}
	hub.Stop()
	for _, secret := range []string{"W9", userID, "our-secret"} {
		if strings.Contains(hub.Stderr(), secret) {
			t.Errorf("the hub logged %q", secret)
		}
	}
}

// Our cab outlives the hub, and the reference cab, like the mod, starts afresh.
func TestWorldLinkCabPlaysBeforeAndAfterTheHubRestarts(t *testing.T) {
	t.Parallel()
	const url = worldLinkURL + "/r/practice"
	for role, c := range map[string]struct {
		args        []string
		partnerRole string
		names       []string
	}{
		"host": {[]string{"--music", "11692"}, "join", []string{"", "ALICE"}},
		"join": {[]string{"--partner", "ALICE", "--join-after", "0s"}, "host", []string{"ALICE", ""}},
	} {
		t.Run(role, func(t *testing.T) {
			t.Parallel()
			testbed.NeedRefcab(t)
			machine := testbed.NewHost(t)
			cab := machine.Partylinkd(append([]string{"cab", "--worldlink", url, "--role", role, "--songs", "2",
				"--json"}, c.args...)...)
			cab.Await(disconnectedLogField)
			for round := 1; round <= 2; round++ {
				hub := startWorldLinkHub(machine)
				cab.AwaitCount("connected to the WorldLink server", round)
				wantWorldLinkSong(t, machine.Refcab(c.partnerRole, "--worldlink", url, "--name", "ALICE"), c.names...)
				if round == 1 {
					hub.Kill()
				}
			}
			cab.Succeed()
		})
	}
}

func TestWorldLinkHubTakesWorldlinkdsSettings(t *testing.T) {
	t.Parallel()
	testbed.NeedProgram(t, "curl")
	machine := testbed.NewHost(t)
	hub := machine.Start("env", "HOST_OVERRIDE=relay.example", testbed.Binary(t), "hub", "--rendezvous", "20102",
		"--http", "8080")
	hub.Await("rendezvous is open")
	const want = `{"relayHost":"relay.example","relayPort":20101}`
	if got := machine.Run("curl", "--silent", "--noproxy", "*", worldLinkURL+"/info"); got != want {
		t.Errorf("/info is %s, want %s", got, want)
	}
	got := machine.Run("curl", "--silent", "--noproxy", "*", "http://127.0.0.1:8080/api/status")
	if !strings.Contains(got, `"rendezvous"`) {
		t.Errorf("the status is %s", got)
	}
	if second := machine.Partylinkd("hub"); second.Wait() != 1 || !strings.Contains(second.Stderr(), "--lobby") {
		t.Errorf("a second hub on the same ports said: %s", second.Stderr())
	}
	hub.Stop()
}

func TestWorldLinkRoomsPageShowsNamesAsText(t *testing.T) {
	t.Parallel()
	chromium := testbed.NeedProgram(t, "chromium")
	machine := testbed.NewHost(t)
	startWorldLinkHub(machine)
	const url = worldLinkURL + "/r/friends"
	machine.Refcab("host", "--worldlink", url, "--music", "834", "--name", "<b>x</b>",
		"--verbose").Await("StartRecruit")

	// Namespaces need root, as which Chromium starts only without its sandbox.
	var page string
	for began := time.Now(); !strings.Contains(page, "Song 834") && time.Since(began) < 30*time.Second; {
		browser := machine.Start(chromium, "--headless", "--no-sandbox", "--disable-gpu", "--disable-quic",
			"--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync",
			"--user-data-dir="+t.TempDir(), "--virtual-time-budget=3000", "--dump-dom", url)
		browser.Succeed()
		page = browser.Stdout()
	}
	for _, want := range []string{"<h3>Song 834</h3>", "<bdi>&lt;b&gt;x&lt;/b&gt;</bdi>", `LobbyUrl="` + url + `"`,
		">live</span>"} {
		if !strings.Contains(page, want) {
			t.Errorf("the page lacks %s:\n%s", want, regexp.MustCompile(`(?s)<body>.*</main>`).FindString(page))
		}
	}
}

// The games are on other machines than the proxy, so the hub sees only loopback
// and must take both addresses from what the proxy tells it.
func TestWorldLinkGamesPlayThroughAProxy(t *testing.T) {
	t.Parallel()
	testbed.NeedRefcab(t)
	haproxy := testbed.NeedProgram(t, "haproxy")
	internet := testbed.NewSwitch(t)
	server := internet.NewHost("203.0.113.1/24")
	server.Partylinkd("hub", "--lobby", "127.0.0.1:8080", "--relay", "127.0.0.1:8081", "--relay-host",
		"203.0.113.1:20101", "--trusted-proxy", "127.0.0.1").Await("listening")
	config := filepath.Join(t.TempDir(), "haproxy.cfg")
	if err := os.WriteFile(config, []byte(`defaults
  timeout connect 30s
  timeout client 30s
  timeout server 30s
listen lobby
  mode http
  bind 203.0.113.1:80
  option forwardfor
  server hub 127.0.0.1:8080
listen relay
  bind 203.0.113.1:20101
  server hub 127.0.0.1:8081 send-proxy
`), 0o600); err != nil {
		t.Fatal(err)
	}
	server.Start(haproxy, "-d", "-f", config).Await("as the polling mechanism")

	host := internet.NewHost("203.0.113.2/24").Refcab("host", "--worldlink", "http://203.0.113.1", "--name", "ALICE")
	guest := internet.NewHost("203.0.113.3/24").Refcab("join", "--worldlink", "http://203.0.113.1", "--name", "BOB")
	wantWorldLinkSong(t, host, "ALICE", "BOB")
	wantWorldLinkSong(t, guest, "ALICE", "BOB")
}

// The hub and the client carry what known builds never send.
func TestWorldLinkCarriesUnknownBuilds(t *testing.T) {
	t.Parallel()
	testbed.NeedRefcab(t)
	machine := testbed.NewHost(t)
	startWorldLinkHub(machine)
	game := func(role, lobby string, args ...string) testbed.Refcab {
		return machine.Refcab(append([]string{role, "--worldlink", worldLinkURL + "/r/" + lobby}, args...)...)
	}
	games := []testbed.Refcab{
		game("host", "odd", "--odd-layout"), game("join", "odd", "--odd-layout"),
		game("host", "utage", "--score", "2020000"), game("join", "utage", "--score", "2020000"),
		game("host", "ours", "--odd-layout", "--score", "2020000"),
	}
	cab := machine.Partylinkd("cab", "--worldlink", worldLinkURL+"/r/ours", "--role", "join", "--partner", "any",
		"--join-after", "0s", "--songs", "1")
	for _, g := range games {
		wantWorldLinkSong(t, g, "", "")
	}
	cab.Succeed()
}
