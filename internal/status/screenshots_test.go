//go:build manual

package status

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/partylinkd/partylinkd/internal/test"
)

var screenshots = flag.String("screenshots", os.TempDir(), "save pictures of the pages in this `folder`")

// TestScreenshots makes docs/status.png, among others.
func TestScreenshots(t *testing.T) {
	ctx, scenes := openBrowser(t), playScenes(t)
	scene := func(name string) string { return serve(t, fixed(scenes.status[name])).URL }
	for name, view := range map[string]struct {
		url   string
		width int64
	}{
		"status": {scene("mid-song"), 1100}, "phone": {scene("mid-song"), 390},
		"dark": {scene("far site stopped"), 1100},
		"hub":  {scene("hub"), 1100}, "hub-phone": {scene("hub"), 390}, "rooms": {serveLobby(t, scenes).URL, 390},
		"gateway": {scene("gateway without server"), 390}, "cab": {scene("event mode"), 1100},
	} {
		if err := chromedp.Do(ctx, chromedp.EmulateViewport(view.width, 600, chromedp.EmulateScale(1.5))); err != nil {
			t.Fatal(err)
		}
		if visit(t, ctx, view.url); name == "dark" {
			evaluate[bool](t, ctx, useDarkScheme)
		}
		picture := test.Must(chromedp.Run(ctx, chromedp.FullScreenshot(100)))
		if err := os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o644); err != nil {
			t.Fatal(err)
		}
	}
}
