//go:build manual

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/internal/test/testbed"
	"github.com/partylinkd/partylinkd/internal/tunnel"
)

// wineOverlay has the edits that Wine 10 needs, by the file's path. Go's net gives
// up at two of its gaps. And its services are not in session 0, by which a program
// knows that it is one, so here a service is told by its file's name.
var wineOverlay = map[string][2]string{
	"$GOROOT/src/net/fd_windows.go": {
		"err = syscall.WSAIoctl(fd.pfd.Sysfd, windows.SIO_UDP_NETRESET",
		"_ = syscall.WSAIoctl(fd.pfd.Sysfd, windows.SIO_UDP_NETRESET",
	},
	"$GOROOT/src/net/interface_windows.go": {"(syscall.AF_UNSPEC, flags,", "(syscall.AF_UNSPEC, 0,"},
	testbed.Path("cmd", "partylinkd", "service_windows.go"): {
		"isService, _ := svc.IsWindowsService()", `isService := strings.HasSuffix(os.Args[0], "service.exe")`,
	},
}

// A winePC is a host that runs Windows programs. They see dir as Z:\tmp, and start there.
type winePC struct {
	*testbed.Host
	t         *testing.T
	root, dir string
}

func newWinePC(t *testing.T) *winePC {
	pc := &winePC{t: t, root: os.Getenv("WINE_ROOT"), dir: t.TempDir()}
	if pc.root == "" {
		t.Skip("needs Wine 10: set WINE_ROOT to a Debian 13 folder that has it, as CONTRIBUTING.md describes")
	}
	pc.Host = testbed.NewHost(t)
	env := []string{"GOOS=windows", "GOARCH=amd64"}
	for name, source := range map[string]string{
		"partylinkd.exe": "./cmd/partylinkd", "explorer.exe": "./internal/test/e2e/testdata/windows",
	} {
		crossBuild(t, env, "-overlay", pc.writeOverlay(), "-o", filepath.Join(pc.dir, name), source)
	}
	pc.Run("ln", filepath.Join(pc.dir, "partylinkd.exe"), filepath.Join(pc.dir, "service.exe"))
	pc.write("key.toml", pc.read(testbed.KeyFile()))
	pc.write("link.secret", tunnel.NewSecret().Reveal())
	// Wine's own processes outlive the command, and must not hold its output open.
	// What services report to the event log goes there too.
	pc.Run(pc.inRoot("sh", "-c", "mkdir .wine && { wineserver -p && wine wineboot; } >wine.log 2>&1")...)
	t.Cleanup(func() { pc.Run(pc.inRoot("sh", "-c", "wineserver -k; wineserver -w")...) })
	return pc
}

func (pc *winePC) read(path string) string {
	data, err := os.ReadFile(path)
	if err != nil {
		pc.t.Fatal(err)
	}
	return string(data)
}

func (pc *winePC) write(name, content string) (path string) {
	path = filepath.Join(pc.dir, name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		pc.t.Fatal(err)
	}
	return path
}

func (pc *winePC) writeOverlay() (path string) {
	goroot, _ := exec.Command("go", "env", "GOROOT").Output()
	replace := make(map[string]string)
	for name, edit := range wineOverlay {
		original := strings.Replace(name, "$GOROOT", strings.TrimSpace(string(goroot)), 1)
		source := pc.read(original)
		if !strings.Contains(source, edit[0]) {
			pc.t.Fatalf("%s no longer has %q: bring wineOverlay up to date", original, edit[0])
		}
		replace[original] = pc.write(filepath.Base(name)+".txt", strings.Replace(source, edit[0], edit[1], 1))
	}
	overlay, _ := json.Marshal(map[string]any{"Replace": replace})
	return pc.write("overlay.json", string(overlay))
}

// inRoot returns a command line that runs args in the Debian folder. Its mounts
// are private, and end with it.
func (pc *winePC) inRoot(args ...string) []string {
	const script = `root=$1; mount --bind "$2" "$root/tmp"; shift 2
		for dir in proc sys dev; do mount --rbind /$dir "$root/$dir"; done
		exec chroot "$root" env -i -C /tmp PATH=/usr/bin HOME=/tmp XDG_RUNTIME_DIR=/tmp \
			WINEDEBUG=-all,+eventlog WINEDLLOVERRIDES='mscoree=;mshtml=' "$@"`
	return slices.Concat([]string{"unshare", "--mount", "sh", "-ec", script, "sh", pc.root, pc.dir}, args)
}

// wine starts a Windows program, for the length of a subtest.
func (pc *winePC) wine(t *testing.T, args ...string) *testbed.Process {
	p := pc.Start(pc.inRoot(append([]string{"wine"}, args...)...)...)
	t.Cleanup(func() {
		if p.Kill(); t.Failed() {
			t.Logf("%v:\n%s%s", args, p.Stdout(), p.Stderr())
		}
	})
	return p
}

func (pc *winePC) partylinkd(t *testing.T, args ...string) *testbed.Process {
	return pc.wine(t, append([]string{"partylinkd.exe"}, args...)...)
}

// plug gives the PC an adapter on a new LAN, for the length of a subtest.
func (pc *winePC) plug(t *testing.T, name string, prefixes ...string) *testbed.Switch {
	lan := testbed.NewSwitch(t)
	lan.Plug(pc.Host, name, prefixes...)
	t.Cleanup(func() { pc.IP("link delete %s", name) })
	return lan
}

// sc returns what the service manager's tool prints, even if it fails.
func (pc *winePC) sc(args ...string) string {
	p := pc.Start(pc.inRoot(append([]string{"wine", "sc"}, args...)...)...)
	p.Wait()
	return strings.Join(strings.Fields(p.Stdout()), " ")
}

func (pc *winePC) startService(name, arguments string) {
	pc.sc("create", name, "binPath=", `Z:\tmp\service.exe `+arguments)
	pc.sc("start", name)
}

func (pc *winePC) stoppedWith(service string, exitCode int) func() bool {
	return func() bool {
		return strings.Contains(pc.sc("query", service), fmt.Sprintf("STOPPED WIN32_EXIT_CODE : %d ", exitCode))
	}
}

func (pc *winePC) fileHas(name, line string) func() bool {
	return func() bool {
		content, _ := os.ReadFile(filepath.Join(pc.dir, name))
		return strings.Contains(string(content), line)
	}
}

func awaitTrue(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting for %s", what)
		}
	}
}

func TestUnderWine(t *testing.T) {
	pc := newWinePC(t)

	t.Run("demo", func(t *testing.T) { pc.partylinkd(t, "demo").Succeed() })

	t.Run("cab", func(t *testing.T) {
		playBeside(t, pc.plug(t, "cab0", bridgeOnLAN+"/24"), func(args ...string) *testbed.Process {
			return pc.partylinkd(t, args...)
		}, "key.toml")
	})

	t.Run("bridge linked to one on Linux", func(t *testing.T) {
		here, there := pc.plug(t, "bridge0", bridgeOnLAN+"/24"), testbed.NewSwitch(t)
		linux := there.NewHost(bridgeOnLAN + "/24")
		pc.plug(t, "wan0", "203.0.113.1/24").Plug(linux, "wan0", "203.0.113.2/24")
		pc.partylinkd(t, "bridge", "--lan", bridgeOnLAN+"/24", "--key-file", "key.toml",
			"--secret-file", "link.secret", "--listen", ":50200")
		linux.Partylinkd("bridge", "--lan", "eth0", "--key-file", testbed.KeyFile(),
			"--secret-file", filepath.Join(pc.dir, "link.secret"), "--peer", starCentre).Await("linked")
		playBothWays(t, newBridgedCab(here, stockCab), newBridgedCab(there, stockCab), "--setting", "host")
	})

	t.Run("the game keeps its port", func(t *testing.T) {
		pc.plug(t, "game0", stockCab+"/24")
		pc.wine(t, "./explorer.exe").Await("holding the port")
		cab := pc.partylinkd(t, "cab", "--lan", stockCab+"/24", "--plain", "--role", "join")
		if cab.Await("-SkipAsSource"); cab.Wait() != 1 {
			t.Error("the cab did not fail")
		}
	})

	t.Run("double click", func(t *testing.T) {
		for click, want := range map[string]string{"": "Looking for your cabinet", "nonsense": "unknown command"} {
			// The shell presses a key once the file "key" exists.
			window := pc.Start(pc.inRoot("sh", "-c", `rm -f key
				for i in $(seq 600); do [ -e key ] && printf x && break; sleep 0.1; done |
				wine ./explorer.exe ./partylinkd.exe `+click)...)
			window.Await(want)
			window.Await("Press any key")
			if time.Sleep(time.Second); strings.Contains(window.Stdout(), "the window closed") {
				t.Error("the window did not wait for a key")
			}
			pc.write("key", "")
			window.Succeed()
		}
	})

	// Wine's console, like the classic one, takes colours only through its API, and
	// passes them on to the terminal as escape sequences of its own.
	t.Run("colours in the console", func(t *testing.T) {
		const hub = "timeout --foreground 20 wine partylinkd.exe hub --lobby 127.0.0.1:8080 --relay 127.0.0.1:8081"
		console := pc.Start(pc.inRoot("script", "-qc", "stty cols 200 rows 50; "+hub, "/dev/null")...)
		console.Await("listening")
		console.Wait()
		screen := console.Stdout()
		plain := regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]`).ReplaceAllString(screen, "")
		if !regexp.MustCompile(`\x1b\[[39]2m(\x1b\[\d*m)*INF`).MatchString(screen) || strings.Contains(plain, "[32m") {
			t.Errorf("the level is not green, or an escape sequence shows as text: %q", screen)
		}
	})

	t.Run("hub as a service", func(t *testing.T) {
		pc.startService("hub", `hub --log-file Z:\tmp\hub.log`)
		awaitTrue(t, "the hub's log", pc.fileHas("hub.log", "the hub is listening"))
		host, guest := pc.Refcab("host", "--worldlink", worldLinkURL), pc.Refcab("join", "--worldlink", worldLinkURL)
		wantWorldLinkSong(t, host, "", "")
		wantWorldLinkSong(t, guest, "", "")
		pc.sc("stop", "hub")
		awaitTrue(t, "a clean stop", pc.stoppedWith("hub", 0))
	})

	t.Run("cab as a service", func(t *testing.T) {
		player := newBridgedCab(pc.plug(t, "service0", bridgeOnLAN+"/24"), stockCab).
			play("idle", "--setting", "host", "--verbose", "--stay", "60")
		pc.startService("cab", `cab --lan `+bridgeOnLAN+`/24 --key-file Z:\tmp\key.toml --role host --music 11692`)
		awaitTrue(t, "an entry in the event log", pc.fileHas("wine.log", "attached to the LAN"))
		player.Await("StartRecruit")
		pc.sc("stop", "cab")
		player.Await("FinishRecruit")
		awaitTrue(t, "a clean stop", pc.stoppedWith("cab", 0))
	})

	t.Run("service that fails", func(t *testing.T) {
		pc.startService("broken", "cab --role nonsense")
		awaitTrue(t, "the reason in the event log", pc.fileHas("wine.log", "bad value for --role"))
		const errorServiceSpecific = 1066
		awaitTrue(t, "a failed stop", pc.stoppedWith("broken", errorServiceSpecific))
	})
}
