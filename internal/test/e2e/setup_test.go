package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/partylinkd/partylinkd/internal/invite"
	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/internal/test/testbed"
)

const (
	menuPrompt  = "Type a number ["
	startPrompt = "Start it now?"
)

var invitePattern = regexp.MustCompile(`partyinvite1-[a-z2-7]{20,}`)

// A setupUser runs the program on a host, with a configuration directory of its own.
type setupUser struct {
	t    *testing.T
	host *testbed.Host
	home string
}

func newSetupUser(t *testing.T, host *testbed.Host) setupUser { return setupUser{t, host, t.TempDir()} }

func (u setupUser) buildCommand(args ...string) []string {
	return append([]string{"env", "XDG_CONFIG_HOME=" + u.home, testbed.Binary(u.t)}, args...)
}

func (u setupUser) startDialogue(flags ...string) *testbed.Terminal {
	return u.host.StartInTerminal(append(u.buildCommand("setup"), flags...)...)
}

// runUnattended runs setup with --yes and no terminal.
func (u setupUser) runUnattended(flags ...string) (status int, output string) {
	process := u.host.Start(append(u.buildCommand("setup", "--yes", "--for", "100ms"), flags...)...)
	status = process.Wait()
	return status, process.Stdout() + process.Stderr()
}

func (u setupUser) buildPath(name string) string { return filepath.Join(u.home, "partylinkd", name) }

func (u setupUser) readFile(name string) string {
	return string(test.Must(os.ReadFile(u.buildPath(name))))
}

func (u setupUser) expectNoFiles() {
	u.t.Helper()
	if entries := test.Must(os.ReadDir(u.home)); len(entries) > 0 {
		u.t.Errorf("setup created %v", entries)
	}
}

func (u setupUser) expectConfigLines(name string, lines ...string) {
	u.t.Helper()
	content := u.readFile(name)
	for _, line := range lines {
		if !strings.Contains(content, "\n"+line+"\n") {
			u.t.Errorf("%s lacks %q:\n%s", name, line, content)
		}
	}
}

// startBootedCab runs a parent cabinet that broadcasts, until the test ends.
func startBootedCab(host *testbed.Host, flags ...string) testbed.Refcab {
	return host.Refcab(append(strings.Fields("idle --addr "+stockCab+"/24 --delivery server --setting host "+
		"--stay 100 --timeout 110"), flags...)...)
}

func TestSetupLinksTwoNewSitesBehindNATs(t *testing.T) {
	w := newLinkWorld(t)
	w.startHub()
	east, west := newLinkSite(t, w.internet, 1), newLinkSite(t, w.internet, 2)
	var dialogues []*testbed.Terminal
	var users []setupUser
	var cabs []testbed.Refcab
	for _, site := range []linkSite{east, west} {
		site.bridge.IP("address flush dev eth0")
		cabs = append(cabs, startBootedCab(site.cab, "--key-file", testbed.KeyFile()))
		user := newSetupUser(t, site.bridge)
		users, dialogues = append(users, user), append(dialogues, user.startDialogue("--for", "5s"))
	}
	for _, dialogue := range dialogues {
		dialogue.Answer("Key file", "'"+testbed.KeyFile()+"' ")
	}
	for i, dialogue := range dialogues {
		dialogue.Answer("Run that now?", "y")
		dialogue.Answer(menuPrompt, "2")
		dialogue.Answer("Site name", []string{"East", "西"}[i])
	}
	inviter, guest := dialogues[0], dialogues[1]
	inviter.Answer(menuPrompt, "2")
	inviter.Answer("Hub:", linkHubURL)
	inviter.Answer(startPrompt, "")
	line := invitePattern.FindString(inviter.Stdout())

	guest.Answer(menuPrompt, "1")
	guest.Answer("Invite:", line[:40]+line[41:]+"aa")
	guest.Answer("Invite:", "Join us:\r\n> \""+line[:60]+"\r\n> "+line[60:]+"\"")
	guest.Answer(startPrompt, "yes")
	for i, dialogue := range dialogues {
		dialogue.Await("linked")
		dialogue.Await("bridging")
		cabs[i].Kill()
	}
	playOverLink(t, east, west)

	// Another host of the home network reads the page.
	page := west.router.Run("python3", "-c", `import urllib.request as r
print(r.build_opener(r.ProxyHandler({})).open("http://192.168.1.20:8080/api/status").read().decode())`)
	if !strings.Contains(page, `"East"`) {
		t.Errorf("the status lacks the other site: %s", page)
	}
	for i, user := range users {
		dialogues[i].Type("\x03")
		dialogues[i].Succeed()
		names := []string{"bridge.invite", "bridge.key.toml", "bridge.toml", "bridge.token", "bridge.history.jsonl"}
		if dialogues[i] == inviter {
			names = append(names, "bridge.secret")
		}
		for _, name := range names {
			if mode := test.Must(os.Stat(user.buildPath(name))).Mode().Perm(); mode != 0o600 {
				t.Errorf("%s has mode %v", name, mode)
			}
		}
		// Every member can print the group's invite.
		reprinted := user.host.Run(user.buildCommand("invite", "--config", user.buildPath("bridge.toml"))...)
		if invitePattern.FindString(reprinted) != line {
			t.Errorf("site %d prints another invite: %s", i, reprinted)
		}
	}
}

func TestSetupBootsSilentChildAndPractices(t *testing.T) {
	t.Parallel()
	lan := testbed.NewSwitch(t)
	cabinet, user := lan.NewHost("10.77.3.12/24"), newSetupUser(t, lan.NewHost())
	user.host.IP("link set eth0 down")
	child := cabinet.Refcab(strings.Fields("idle --setting child --delivery client --addr 10.77.3.12/24 --timeout 90")...)
	lookForGateway(cabinet, "10.77.3.254")

	dialogue := user.startDialogue("--for", "1500ms")
	dialogue.Answer(menuPrompt, "1") // switch the adapter on
	dialogue.Answer("[10.77.3.12]", "10.77.3")
	dialogue.Answer("[10.77.3.12]", "")
	dialogue.Answer("Key file", "missing.toml")
	dialogue.Answer("Key file", "Plain")
	dialogue.Answer("Run that now?", "") // consent has no default
	dialogue.Answer("Run that now?", "yes")
	dialogue.Answer(menuPrompt, "practice")
	dialogue.Answer(startPrompt, "")
	child.Finish()
	user.expectConfigLines("cab.toml", "lan = '10.77.3.50/24'", "plain = true", "child = ['10.77.3.12']", "role = 'join'")
	dialogue.Type("\x03")
	dialogue.Succeed()

	again := user.startDialogue()
	again.Answer(menuPrompt, "") // start the saved config
	again.Await("attached to the LAN")
}

func TestSetupRejectsFramingThatCabinetContradicts(t *testing.T) {
	t.Parallel()
	lan := testbed.NewSwitch(t)
	startBootedCab(lan.NewHost(stockCab+"/24"), "--key-file", testbed.KeyFile())
	user := newSetupUser(t, lan.NewHost(bridgeOnLAN+"/24"))
	wrongKey := filepath.Join(t.TempDir(), "key.toml")
	os.WriteFile(wrongKey, fmt.Appendf(nil, "key = '%032d'\niv = '%032d'", 1, 2), 0o600)
	for _, flags := range [][]string{{"--plain"}, {"--key-file", wrongKey}} {
		if status, output := user.runUnattended(append(flags, "--for", "4s")...); status != 1 {
			t.Errorf("%v: status %d:\n%s", flags, status, output)
		}
	}
	dialogue := user.startDialogue("--for", "4s")
	dialogue.Answer("Key file", "plain")
	dialogue.Answer("Key file", wrongKey)
	dialogue.Answer("Key file", testbed.KeyFile())
	dialogue.Await(menuPrompt)
	dialogue.Type("\x03")
	if status := dialogue.Wait(); status != 1 {
		t.Errorf("status %d after Ctrl-C", status)
	}
	user.expectNoFiles()
}

func TestSetupWritesNothingAtEndOfInput(t *testing.T) {
	t.Parallel()
	user := newSetupUser(t, testbed.NewSwitch(t).NewHost(bridgeOnLAN+"/24"))
	dialogue := user.startDialogue("--for", "100ms", "--plain")
	dialogue.Await(menuPrompt)
	dialogue.Type("\x04")
	if status := dialogue.Wait(); status != 1 {
		t.Errorf("status %d", status)
	}
	user.expectNoFiles()
}

func TestSetupUnattendedChangesNothingUnasked(t *testing.T) {
	t.Parallel()
	user := newSetupUser(t, testbed.NewSwitch(t).NewHost())
	if status, output := user.runUnattended("--plain", "--make-invite"); status != 1 {
		t.Errorf("status %d with no way to be reached:\n%s", status, output)
	}
	user.expectNoFiles()

	flags := []string{"--plain", "--child", "10.77.3.50", "--via", linkHubURL}
	const command = "ip address add 10.77.3.51/24 dev eth0"
	status, output := user.runUnattended(flags...)
	if status != 0 || !strings.Contains(output, command) || invitePattern.MatchString(output) {
		t.Fatalf("status %d; expected the command, and no invite outside a terminal:\n%s", status, output)
	}
	if addresses := user.host.IP("-4 address show eth0"); addresses != "" {
		t.Errorf("the network changed without consent: %s", addresses)
	}
	firstConfig, firstInvite := user.readFile("bridge.toml"), user.readFile("bridge.invite")

	flags = append(flags, "--site-name", `Anna's "garage"`)
	if status, _ := user.runUnattended(flags...); status != 1 || user.readFile("bridge.toml") != firstConfig {
		t.Errorf("status %d; expected the config to be kept", status)
	}
	status, output = user.runUnattended(append(flags, "--overwrite", "--configure-network")...)
	if status != 0 || user.readFile("bridge.invite") != firstInvite {
		t.Errorf("status %d; expected the same secret:\n%s", status, output)
	}
	user.expectConfigLines("bridge.toml", `site-name = "Anna's \"garage\""`, "control-token-file = 'bridge.token'")
	user.host.Partylinkd("bridge", "--config", user.buildPath("bridge.toml")).Await("attached to the LAN")
}

// After "sudo partylinkd setup --output FILE", the unit runs as root in a directory of another user.
func TestSetupUnitCapabilitiesSufficeInOtherUsersDirectory(t *testing.T) {
	t.Parallel()
	testbed.NeedProgram(t, "setpriv")
	user := newSetupUser(t, testbed.NewSwitch(t).NewHost(bridgeOnLAN+"/24"))
	const nobodyID = 65534
	if err := os.Chown(user.home, nobodyID, nobodyID); err != nil {
		t.Skipf("needs a second user: %v", err)
	}
	configPath := filepath.Join(user.home, "site.toml")
	const withSystemd = `mount -t tmpfs tmpfs /run && mkdir -p /run/systemd/system && exec "$@"`
	user.host.Run(append([]string{"unshare", "--mount", "sh", "-c", withSystemd, "sh"},
		user.buildCommand("setup", "--yes", "--for", "100ms", "--plain", "--via", linkHubURL, "--output", configPath)...)...)
	unit := test.Must(os.ReadFile(filepath.Join(user.home, "site.service")))
	capability := regexp.MustCompile(`CapabilityBoundingSet=CAP_(\w+)`).FindSubmatch(unit)[1]
	restriction := []string{"setpriv", "--no-new-privs", "--bounding-set=-all,+" + strings.ToLower(string(capability))}
	user.host.Start(append(restriction, user.buildCommand("bridge", "--config", configPath)...)...).
		Await("attached to the LAN")
}

func TestSetupInvitesToForwardedPortAndIPv6(t *testing.T) {
	t.Parallel()
	home := newForwardingHome(t, testbed.NewSwitch(t), "198.51.100.1")
	home.startDaemon("natpmp", "ext_ip="+declaredAddr)
	user := newSetupUser(t, home.machine)
	expected := []string{declaredAddr + ":50200"}
	if strings.Contains(home.machine.IP("address show dev lo"), "::1") {
		home.machine.IP("address add 2001:db8:1::20/64 dev eth0 nodad")
		home.machine.IP("address add fd00::20/64 dev eth0 nodad")
		expected = append(expected, "[2001:db8:1::20]:50200")
	}
	if status, output := user.runUnattended("--plain", "--forward-port"); status != 0 {
		t.Fatalf("status %d:\n%s", status, output)
	}
	if rules := home.forwards(); strings.Contains(rules, "dnat") {
		t.Errorf("the forward outlasted setup:\n%s", rules)
	}
	user.expectConfigLines("bridge.toml", "lan = '192.168.1.0/24'", "listen = ':50200'", "forward-port = true")
	printed := home.machine.Run(user.buildCommand("invite", "--config", user.buildPath("bridge.toml"))...)
	for _, text := range []string{user.readFile("bridge.invite"), invitePattern.FindString(printed)} {
		if diff := cmp.Diff(expected, test.Must(invite.Parse(text)).Peers); diff != "" {
			t.Error(diff)
		}
	}
}

// Each router keeps source ports and forwards none, so each site's packets open its NAT for the other.
func TestSitesLinkThroughTwoNATsWithNoServer(t *testing.T) {
	w := newLinkWorld(t)
	testbed.NeedRefcab(t)
	east, west := w.portKeepingSite(1), w.portKeepingSite(2)
	listen := []string{"--listen", ":50200", "--peer"}
	first := east.startBridge(w.secret, slices.Concat(listen, []string{"198.51.100.2"})...)
	first.Await("bridging") // it has dialled a closed NAT for seconds
	second := west.startBridge(w.secret, slices.Concat(listen, []string{"198.51.100.1"})...)
	first.Await("linked")
	second.Await("linked")
	playOverLink(t, east, west)
}
