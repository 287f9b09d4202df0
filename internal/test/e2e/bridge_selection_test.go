//go:build linux

package e2e

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/internal/test/browsertest"
	"github.com/partylinkd/partylinkd/internal/test/testbed"
)

var selectionScreenshot = flag.String("selection-screenshot", "", "save the phone's page to this PNG `file`")

// waitForExpression waits until a JavaScript expression is true. ctx bounds the wait.
func waitForExpression(t *testing.T, ctx context.Context, expression string) {
	t.Helper()
	for {
		isTrue, err := chromedp.Run(ctx, chromedp.Evaluate[bool]("Boolean("+expression+")"))
		if err != nil {
			t.Fatalf("%s: %v", expression, err)
		}
		if isTrue {
			return
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func TestPlayerSelectsNewerRecruitInBrowser(t *testing.T) {
	const homeAddr = "192.168.1.5"
	testbed.NeedProgram(t, "chromium")
	star := newBridgeStar(t)
	east := star.keyedSite(append([]string{"--site-name", "east"}, bridgeVersions...)...)
	west := star.keyedSite(append([]string{"--site-name", "west"}, bridgeVersions...)...)

	directory := t.TempDir()
	tokenFile, logFile := filepath.Join(directory, "control.token"), filepath.Join(directory, "bridge.log")
	songFile := filepath.Join(directory, "songs.csv")
	os.WriteFile(songFile, []byte("id,title\n834,Night Drive\n11692,Daybreak\n"), 0o600)
	cabLAN, homeLAN := testbed.NewSwitch(t), testbed.NewSwitch(t)
	box := cabLAN.NewHost(bridgeOnLAN + "/24")
	star.internet.Plug(box, "wan0", "203.0.113.9/24")
	homeLAN.Plug(box, "wlan0", homeAddr+"/24")
	terminal := box.StartInTerminal(slices.Concat([]string{
		"env", "TERM=xterm", testbed.Binary(t), "bridge", "--lan", "eth0", "--key-file", testbed.KeyFile(),
		"--secret-file", star.secret, "--peer", starCentre, "--music-file", songFile, "--http", "0.0.0.0:8080",
		"--control-token-file", tokenFile, "--log-file", logFile, "--log-level", "debug",
	}, bridgeVersions)...)
	terminal.Await("█")
	pageURL := regexp.MustCompile(`http://\S+`).FindString(terminal.Stdout())
	token := strings.TrimSpace(string(test.Must(os.ReadFile(tokenFile))))
	if expected := fmt.Sprintf("http://%s:8080/#token=%s", homeAddr, token); pageURL != expected {
		t.Fatalf("the first address is %q, expected %q", pageURL, expected)
	}

	phone := browsertest.Open(t, homeAddr, chromedp.ModifyCmdFunc(homeLAN.NewHost("192.168.1.77/24").WrapCommand))
	if err := chromedp.Do(phone, chromedp.EmulateViewport(390, 740), chromedp.Navigate(pageURL)); err != nil {
		t.Fatal(err)
	}
	const cards = `document.querySelectorAll("#recruits article")`
	newBridgedCab(east.lan, stockCab).play("host", "--name", "FRED", "--music", "834")
	waitForExpression(t, phone, cards+`[0]?.textContent.includes("shown on eth0")`)
	tina := newBridgedCab(west.lan, stockCab).play("host", "--name", "TINA", "--music", "11692")
	waitForExpression(t, phone, `/Daybreak.*TINA.*Master.*From west/.test(`+cards+`[1]?.textContent)`)
	if err := chromedp.Do(phone, chromedp.Click("#recruits article:nth-of-type(2) button")); err != nil {
		t.Fatal(err)
	}
	waitForExpression(t, phone, `/chosen.*shown on eth0/.test(`+cards+`[1].textContent)`)
	if *selectionScreenshot != "" {
		os.WriteFile(*selectionScreenshot, test.Must(chromedp.Run(phone, chromedp.FullScreenshot(100))), 0o644)
	}

	// The token has left the address bar, and outlasts a reload.
	if err := chromedp.Do(phone, chromedp.Reload()); err != nil {
		t.Fatal(err)
	}
	waitForExpression(t, phone, `location.hash === "" && document.querySelector("#recruits button")`)

	report := newBridgedCab(cabLAN, stockCab).play("join").Finish()
	if host := report.Songs[0].Roster[0].UserNames[0]; host != "TINA" || len(tina.Finish().Songs) != 1 {
		t.Errorf("the song's host was %q, expected TINA", host)
	}
	waitForExpression(t, phone, cards+`.length === 1 && /open.*FRED.*shown on eth0/.test(`+cards+`[0].textContent)`)

	terminal.Stop()
	log := string(test.Must(os.ReadFile(logFile)))
	if strings.Contains(log, token) || !strings.Contains(log, "selected") {
		t.Errorf("expected the selection but not the token in the log:\n%s", log)
	}
}

func TestControlTokenIsNotPrintedWithoutTerminal(t *testing.T) {
	t.Parallel()
	tokenFile := filepath.Join(t.TempDir(), "control.token")
	bridge := testbed.NewSwitch(t).NewHost(bridgeOnLAN+"/24").Partylinkd("bridge", "--lan", "eth0", "--plain",
		"--http", "0.0.0.0:8080", "--control-token-file", tokenFile, "--log-level", "debug")
	bridge.Await("file=" + tokenFile)
	bridge.Stop()
	token := strings.TrimSpace(string(test.Must(os.ReadFile(tokenFile))))
	if output := bridge.Stdout() + bridge.Stderr(); strings.Contains(output, token) {
		t.Errorf("the output has the token:\n%s", output)
	}
}
