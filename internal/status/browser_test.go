package status

import (
	"context"
	_ "embed"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/partylinkd/partylinkd/internal/test/browsertest"
	"github.com/partylinkd/partylinkd/wire"
)

// openBrowser starts a Chromium that can reach nothing but loopback.
func openBrowser(t *testing.T) context.Context { return browsertest.Open(t, "127.0.0.1") }

func evaluate[T any](t *testing.T, ctx context.Context, expression string) T {
	t.Helper()
	value, err := chromedp.Run(ctx, chromedp.Evaluate[T](expression))
	if err != nil {
		t.Fatalf("%s: %v", expression, err)
	}
	return value
}

// textOf returns what an element shows, with one space between its pieces.
func textOf(t *testing.T, ctx context.Context, id string) string {
	t.Helper()
	pieces := evaluate[string](t, ctx, fmt.Sprintf(
		`(document.getElementById(%q) ?? document.querySelector(%[1]q))?.innerText ?? ""`, id))
	return strings.Join(strings.Fields(pieces), " ")
}

// awaitText waits until an element shows text. The context bounds the wait.
func awaitText(t *testing.T, ctx context.Context, id, text string) {
	t.Helper()
	for !strings.Contains(textOf(t, ctx, id), text) {
		time.Sleep(20 * time.Millisecond)
	}
}

func visit(t *testing.T, ctx context.Context, url string) {
	t.Helper()
	if err := chromedp.Do(ctx, chromedp.Navigate(url)); err != nil {
		t.Fatal(err)
	}
	awaitText(t, ctx, "live", "live")
}

// serveLobby answers as the hub did.
func serveLobby(t *testing.T, scenes *scenes) *httptest.Server {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Write(scenes.lobby[r.URL.Path])
	}))
	t.Cleanup(server.Close)
	return server
}

// flawsScript lists what no page may have: injected markup, a value that is
// missing, a protocol's name for a state, text that is cut off, and text with a
// contrast under 4.5 to 1.
//
//go:embed testdata/flaws.js
var flawsScript string

func wantNoFlaws(t *testing.T, ctx context.Context) {
	t.Helper()
	for _, flaw := range evaluate[[]string](t, ctx, flawsScript) {
		t.Error(flaw)
	}
}

func TestPagesInABrowser(t *testing.T) {
	ctx, scenes := openBrowser(t), playScenes(t)
	console := chromedp.Console(ctx)
	if err := chromedp.Do(ctx, chromedp.EmulateViewport(390, 740)); err != nil {
		t.Fatal(err)
	}
	for name, want := range truths {
		t.Run(name, func(t *testing.T) {
			visit(t, ctx, serve(t, fixed(scenes.status[name])).URL)
			for id, patterns := range want.page {
				wantMatches(t, textOf(t, ctx, id), "", patterns...)
			}
			wantNoFlaws(t, ctx)
		})
	}
	t.Run("rooms", func(t *testing.T) {
		visit(t, ctx, serveLobby(t, scenes).URL)
		wantMatches(t, textOf(t, ctx, "rooms"), "", "夜明けのリンク open まいまい rating 15000 Master Waiting for a guest")
		wantMatches(t, string(scenes.lobby["/rooms.json"]), "", `!\d+\.\d+\.\d+\.\d+`)
		wantNoFlaws(t, ctx)
		full := `renderRoom({music: 1, players: [], full: true, age_seconds: 5}).textContent`
		wantMatches(t, evaluate[string](t, ctx, full), "", "full", "!Waiting")
	})
	t.Run("every state has plain words", func(t *testing.T) {
		visit(t, ctx, serve(t, fixed(scenes.status["mid-song"])).URL)
		for state := range wire.StateError + 1 {
			if !evaluate[bool](t, ctx, fmt.Sprintf("%q in activities", state)) {
				t.Errorf("none for %v", state)
			}
		}
	})
	t.Run("dark", func(t *testing.T) {
		visit(t, ctx, serve(t, fixed(scenes.status["mid-song"])).URL)
		evaluate[bool](t, ctx, useDarkScheme)
		wantNoFlaws(t, ctx)
	})
	t.Run("updates", func(t *testing.T) { testUpdates(t, ctx, scenes) })

	evaluate[bool](t, ctx, `console.log("the end"), true`)
	for message, err := range console {
		if err != nil || message.Text == "the end" {
			break
		}
		if !strings.Contains(message.Text, "ERR_CONNECTION") { // from servers that were stopped
			t.Errorf("in the console: %v", message)
		}
	}
}

const useDarkScheme = `[...document.styleSheets[0].cssRules].filter((rule) => rule.conditionText?.includes("dark"))
	.map((rule) => (rule.media.mediaText = "all")).length > 0`

func testUpdates(t *testing.T, ctx context.Context, scenes *scenes) {
	var scene atomic.Value
	scene.Store("mid-song")
	server := serve(t, func() Status { return scenes.status[scene.Load().(string)] })
	visit(t, ctx, server.URL)
	charts := evaluate[int](t, ctx, `document.querySelectorAll("#recent .chart .player1 .line").length`)
	if charts != 3 {
		t.Errorf("%d of 3 recent parties have a chart", charts)
	}
	selected := evaluate[string](t, ctx, `document.querySelector("#about a").focus();
		window.chosen = document.querySelector("#recent .figure");
		getSelection().selectAllChildren(chosen);
		getSelection().toString()`)

	scene.Store("far site stopped") // which puts another party before the selected one
	awaitText(t, ctx, "sites", "Down since")
	kept := evaluate[string](t, ctx, `[getSelection(), chosen.isConnected, document.activeElement.textContent].join()`)
	if want := selected + ",true,api/status"; kept != want || selected == "" {
		t.Errorf("after an update the selection and the focus are %q; want %q", kept, want)
	}

	scene.Store("mid-song")
	awaitText(t, ctx, "sites", "connected")
	evaluate[bool](t, ctx, `scrollTo(0, document.body.scrollHeight), true`)
	server.Close()
	awaitText(t, ctx, "live", "offline")
	wantMatches(t, textOf(t, ctx, "age"), "", `last update \d+ s ago`)
	for _, fact := range []string{
		`scrollY > 500`, `document.getElementById("live").getBoundingClientRect().top >= 0`,
		`getComputedStyle(document.querySelector("main")).filter === "grayscale(1)"`,
	} {
		if !evaluate[bool](t, ctx, fact) {
			t.Errorf("offline, this is false: %s", fact)
		}
	}
	wantNoFlaws(t, ctx)
}
