//go:build linux

package status

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/partylinkd/partylinkd/internal/hub"
	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/internal/test/modcab"
)

// A liveHub is a hub on loopback with its status page. Its games are at 127.0.1.1 and up.
type liveHub struct {
	*hub.Hub
	t                              *testing.T
	lobbyURL, relayAddr, statusURL string
	banPath                        string
	cabCount                       int
}

func startLiveHub(t *testing.T) *liveHub {
	h := &liveHub{t: t, banPath: filepath.Join(t.TempDir(), "bans.txt")}
	os.WriteFile(h.banPath, []byte("198.51.100.0/24\n"), 0o600)
	lobby, relay := test.Must(net.Listen("tcp", "127.0.0.1:0")), test.Must(net.Listen("tcp", "127.0.0.1:0"))
	h.Hub = hub.New(hub.Config{Lobby: lobby, Relay: relay, Titles: titles, Bans: test.Must(hub.OpenBanFile(h.banPath))})
	test.Run(t, h.Run)
	p := newProgram("hub")
	p.sources = []Source{Hub(h.Snapshot)}
	h.lobbyURL, h.relayAddr, h.statusURL = "http://"+lobby.Addr().String(), relay.Addr().String(), serve(t, p.status).URL
	return h
}

func (h *liveHub) connect(lobbyPath string, isFour bool) *modcab.Cab {
	h.cabCount++
	return modcab.ConnectLoopback(h.t, h.lobbyURL+lobbyPath, h.relayAddr, h.cabCount, isFour)
}

// startSong returns a party after its first round, and its last guest.
func (h *liveHub) startSong(lobbyPath string, cabCount int) (room *modcab.Room, guest *modcab.Cab) {
	room = h.connect(lobbyPath, cabCount > 2).Recruit()
	for range cabCount - 1 {
		guest = h.connect(lobbyPath, cabCount > 2)
		room.Join(guest)
	}
	room.Start()
	room.Play(1)
	return room, guest
}

func expectTrue(t *testing.T, ctx context.Context, expressions ...string) {
	t.Helper()
	for _, expression := range expressions {
		if !evaluate[bool](t, ctx, expression) {
			t.Errorf("false: %s", expression)
		}
	}
}

// isInView returns an expression for whether the whole element is on the screen, below the header.
func isInView(selector string) string {
	return fmt.Sprintf(`((box) => box.height > 0 && box.top >= 50 && box.bottom <= innerHeight)(
		document.querySelector(%q).getBoundingClientRect())`, selector)
}

func TestHubPagesInBrowser(t *testing.T) {
	ctx := openBrowser(t)
	if err := chromedp.Do(ctx, chromedp.EmulateViewport(390, 740)); err != nil {
		t.Fatal(err)
	}
	h := startLiveHub(t)
	firstRoom, _ := h.startSong("", 4)
	var lastGuest *modcab.Cab
	for range 49 {
		_, lastGuest = h.startSong("", 2)
	}
	h.startSong("/r/friends", 2) // cabs 103 and 104
	idleCab := h.connect("", false)
	h.connect("", true).Recruit()

	t.Run("fifty songs", func(t *testing.T) {
		visit(t, ctx, h.lobbyURL)
		wantMatches(t, textOf(t, ctx, "stats"), "", "106 online 1 open room 50 parties")
		wantMatches(t, textOf(t, ctx, "rooms"), "", "P106.*1 of 4")
		wantMatches(t, textOf(t, ctx, "parties"), "", "^Night Drive playing #4 P1 Master 10.0000% #3 P2 .* #1 P4 ",
			"P102", "!P103", `!127\.`)
		wantMatches(t, textOf(t, ctx, "join"), "", `WorldLink\.toml.*LobbyUrl="`+h.lobbyURL+`"`)
		expectTrue(t, ctx, `document.querySelectorAll("#parties article").length === 50`, isInView("#join pre"))
		firstRoom.Play(2)
		awaitText(t, ctx, "parties", "P1 Master 20.0000%")
		wantNoFlaws(t, ctx)
	})
	t.Run("unlisted lobby", func(t *testing.T) {
		visit(t, ctx, h.lobbyURL+"/r/friends")
		wantMatches(t, textOf(t, ctx, "main"), "", "2 cabs in this lobby 0 open rooms 1 party", "P103.*P104", "!P1 ",
			`LobbyUrl=".*/r/friends"`)
	})
	t.Run("selection", func(t *testing.T) {
		visit(t, ctx, h.statusURL)
		wantMatches(t, textOf(t, ctx, "parties"), "", "^Night Drive playing Host [^N]*P1 [^N]*P2 [^N]*P3 [^N]*P4 ")
		const listAddresses = `[...document.querySelectorAll("#clients b")]`
		evaluate[bool](t, ctx, `window.before = `+listAddresses+`; getSelection().selectAllChildren(before.at(-1)), true`)
		idleCab.Recruit()
		awaitText(t, ctx, "clients", "P105 recruiting")
		expectTrue(t, ctx, `getSelection().toString() === "127.0.1.106"`,
			listAddresses+`.every((node, index) => node === before[index])`)
	})
	t.Run("filter and links", func(t *testing.T) {
		visit(t, ctx, h.statusURL)
		expectTrue(t, ctx, isInView("#sections"),
			`[...document.querySelectorAll("#sections a")].every((link) => document.querySelector(link.hash))`)
		evaluate[bool](t, ctx, `document.querySelector('#sections [data-key="clients"]').click(), true`)
		expectTrue(t, ctx, isInView("#filter"), isInView("#clients .item"))
		for _, query := range []string{"p77", "127.0.1.77 "} {
			evaluate[bool](t, ctx, fmt.Sprintf(`clientFilter.value = %q, clientFilter.dispatchEvent(new Event("input"))`, query))
			wantMatches(t, textOf(t, ctx, "clients"), "", `^127\.0\.1\.77 P77 `, `!127.*127`)
		}
		wantNoFlaws(t, ctx)
	})
	t.Run("recent clients and bans", func(t *testing.T) {
		visit(t, ctx, h.statusURL)
		lastGuest.Quit()
		awaitText(t, ctx, "recent-clients", "127.0.1.102 P102 left while in a party public room Night Drive")
		os.WriteFile(h.banPath, []byte("198.51.100.0/24\n127.0.1.102\n"), 0o600)
		awaitText(t, ctx, "bans", "198.51.100.0/24 127.0.1.102")
		wantNoFlaws(t, ctx)
	})
	t.Run("stopping", func(t *testing.T) {
		visit(t, ctx, h.lobbyURL)
		deadline := time.Now().Add(time.Hour)
		test.Run(t, func(ctx context.Context) error {
			ctx, cancel := context.WithDeadline(ctx, deadline)
			defer cancel()
			h.Drain(ctx)
			return nil
		})
		awaitText(t, ctx, "live", "stopping")
		wantMatches(t, textOf(t, ctx, "main"), "", "is stopping.*by "+deadline.Format("3:04:05"), "!Nobody", "P1 Master")
		wantNoFlaws(t, ctx)
	})
	for languages, expected := range map[string][2]string{
		"ja-JP,en": {"ja", "参加方法"}, "fr,zh-CN": {"zh-Hans", "如何加入"}, "zh-TW": {"zh-Hant", "房間"}, "de": {"en", "How to"},
	} {
		t.Run(languages, func(t *testing.T) {
			params := emulation.SetUserAgentOverrideParams{UserAgent: "test", AcceptLanguage: languages}
			test.Must(chromedp.Call(ctx, emulation.SetUserAgentOverride, params))
			if err := chromedp.Do(ctx, chromedp.Navigate(h.lobbyURL)); err != nil {
				t.Fatal(err)
			}
			awaitText(t, ctx, "parties", "P1")
			wantMatches(t, textOf(t, ctx, "main"), "", expected[1], `![{}]`)
			expectTrue(t, ctx, fmt.Sprintf("document.documentElement.lang === %q", expected[0]), isInView("#join pre"))
			wantNoFlaws(t, ctx)
		})
	}
}
