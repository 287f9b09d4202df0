package hub

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/partylink/worldlink"
	"github.com/partylinkd/partylinkd/wire/diag"
)

func TestBanFilesAsPeopleWriteThem(t *testing.T) {
	const content = "# spammers\r\n\r\n 203.0.113.7  # ＡＬＩＣＥ\r\n198.51.100.9/24 ; SBL1\r2001:DB8::/48\n" +
		"::ffff:192.0.2.1\n[2001:db8:1::1]:4711\n::ffff:10.1.0.0/112"
	path := filepath.Join(t.TempDir(), "bans")
	os.WriteFile(path, []byte("\ufeff"+content), 0o600)
	bans := test.Must(OpenBanFile(path))
	for addr, want := range map[string]bool{
		"203.0.113.7": true, "::ffff:203.0.113.7": true, "203.0.113.8": false, "198.51.100.200": true,
		"2001:db8::5%eth0": true, "2001:db8:1::1": true, "2001:db8:1::2": false,
		"192.0.2.1": true, "10.1.2.3": true, "10.2.0.0": false,
	} {
		if bans.Has(netip.MustParseAddr(addr)) != want {
			t.Errorf("%s: want banned to be %v", addr, want)
		}
	}
	for _, bad := range []string{"host.example", "10.0.0.1 10.0.0.2", "10.0.0.0/33", "10.0.0.*", "10.0.0.1-10.0.0.9"} {
		os.WriteFile(path, []byte("10.0.0.1\n"+bad), 0o600)
		_, err := OpenBanFile(path)
		d, ok := errors.AsType[*diag.Diagnostic](err)
		if !ok || d.Kind != BadBanLine || d.Fields["path"] != path || d.Fields["line"] != 2 ||
			d.Err.(*diag.Diagnostic).Fields["text"] != bad {
			t.Errorf("%s: %v", bad, err)
		}
	}
}

func TestBanFileFormat1Loads(t *testing.T) {
	bans := test.Must(OpenBanFile("../../testdata/format1/bans.txt"))
	for addr, expected := range map[string]bool{
		"203.0.113.7": true, "203.0.113.8": false, "203.0.113.9": true, "203.0.113.10": false,
		"198.51.100.200": true, "192.0.2.1": true, "192.0.2.2": false, "192.0.2.130": true,
		"2001:db8:7::5": true, "2001:db8:8::1": true, "2001:db8:9::1": true, "2001:db8:9::2": false,
	} {
		if actual := bans.Has(netip.MustParseAddr(addr)); actual != expected {
			t.Errorf("Has(%s) = %v, expected %v", addr, actual, expected)
		}
	}
	if len(bans.listNetworks()) != 8 {
		t.Errorf("loaded %d entries, expected 8", len(bans.listNetworks()))
	}
}

func TestABanTakesHoldAndABadLineKeepsTheOldList(t *testing.T) {
	path := filepath.Join(t.TempDir(), "bans")
	os.WriteFile(path, nil, 0o600)
	inWorld(t, Config{Bans: test.Must(OpenBanFile(path))}, func(w *world) {
		write := func(content string) {
			os.WriteFile(path, []byte(content), 0o600)
			time.Sleep(5 * time.Second)
		}
		wantBanned := func() {
			w.Helper()
			w.connect("10.6.6.7", "").want("1,7,,,,,,,,,,,,,,,address is banned")
			w.wantPost(http.StatusForbidden, proxyIP, "/recruit/start", "", "X-Forwarded-For: 10.6.6.7")
		}
		direct, proxied, bystander := w.gameAt("10.6.6.6"), w.connect(proxyIP, "W9123456789"), w.game()
		proxied.say("PROXY TCP6 2001:db8::6 2001:db8::1 40000 20101")
		proxied.register()
		w.start(direct)

		write("10.6.6.0/24\n2001:db8::6\n")
		direct.wantDropped()
		proxied.wantDropped()
		bystander.wantQuiet()
		w.wantRows("", 0)
		wantBanned()

		write("# none\noops\n")
		wantBanned()
		if s := w.snapshot(); s.Bans != 2 || w.log.Count(`"finding":"ban_file"`) != 1 {
			w.Errorf("with a bad line: %+v\n%s", s, &w.log)
		}
		w.expectDiagnostics(BanFileUnusable)
		os.Remove(path)
		time.Sleep(5 * time.Second)
		wantBanned()

		write("")
		w.gameAt("10.6.6.6")
		w.expectDiagnostics()
	})
}

// expectDiagnostics checks the kinds of the diagnostics that are not minor, and returns those.
func (w *world) expectDiagnostics(expected ...diag.Kind) []*diag.Diagnostic {
	w.Helper()
	actual := slices.DeleteFunc(w.snapshot().Diagnostics, func(d *diag.Diagnostic) bool { return d.Minor })
	if !slices.EqualFunc(actual, expected, func(d *diag.Diagnostic, kind diag.Kind) bool { return d.Kind == kind }) {
		w.Fatalf("diagnostics are %v, expected %v", actual, expected)
	}
	return actual
}

func TestRejectionRaisesMinorDiagnosticOnce(t *testing.T) {
	const peer = "198.51.100.80"
	for kind, provoke := range map[diag.Kind]func(*world){
		ProxyVersion2:      func(w *world) { io.WriteString(w.connect(peer, "").conn, "\r\n\r\n\x00\r\nQUIT\n") },
		UntrustedProxyLine: func(w *world) { w.connect(peer, "").say("PROXY TCP4 10.0.0.3 10.0.0.4 1 2") },
		AddressConnectionLimit: func(w *world) {
			for range maxOriginClients + 1 {
				w.connect(peer, "")
				synctest.Wait()
			}
		},
		RecruitWithoutRelay: func(w *world) { w.ask(peer, "POST", "/recruit/start", newGame(w.T, nil, "W91").body()) },
		RecruitAddressMismatch: func(w *world) {
			host := w.game()
			w.start(host)
			w.ask(peer, "POST", "/recruit/start", host.body())
		},
	} {
		inWorld(t, Config{}, func(w *world) {
			provoke(w)
			provoke(w)
			actual := w.snapshot().Diagnostics
			if len(actual) != 1 || actual[0].Kind != kind || !actual[0].Minor ||
				actual[0].Fields["address"] != netip.MustParseAddr(peer) || w.log.Count(`"finding"`) != 1 {
				w.Errorf("diagnostics are %v, expected %v; log:\n%s", actual, kind, &w.log)
			}
			time.Sleep(diagnosticTTL + time.Second)
			if actual := w.snapshot().Diagnostics; len(actual) > 0 {
				w.Errorf("%v did not expire", actual)
			}
		})
	}
}

func TestARelayThatNobodyReachesIsNamed(t *testing.T) {
	inWorld(t, Config{}, func(w *world) {
		w.get("/info", "Host: hub.example", "CDN-Loop: cloudflare")
		w.expectDiagnostics(RelayUnreached)
		w.game().conn.Close()
		w.expectDiagnostics()

		w.get("/info")
		time.Sleep(time.Minute)
		w.get("/info") // as a monitor does
		w.expectDiagnostics()
		w.get("/recruit/list")
		w.expectDiagnostics(RelayUnreached)
	})
}

func TestClientsThatAllShareAnAddressAreNamed(t *testing.T) {
	inWorld(t, Config{}, func(w *world) {
		for range sharingClients {
			w.expectDiagnostics()
			w.gameAt("172.17.0.1")
			time.Sleep(checkInterval)
		}
		w.expectDiagnostics(SharedAddress)
		w.game()
		time.Sleep(checkInterval)
		w.expectDiagnostics()
	})
}

func TestAHealthCheckIsNoWarning(t *testing.T) {
	inWorld(t, Config{}, func(w *world) {
		for _, port := range []uint16{worldlink.LobbyPort, worldlink.RelayPort} {
			w.dial("10.0.0.1", port).Close()
			w.dial("10.0.0.2", port)
			synctest.Wait()
			w.machine("10.0.0.2").Reset()
		}
		check := w.connect(proxyIP, "")
		check.say("PROXY UNKNOWN")
		check.conn.Close()
		time.Sleep(time.Minute)
		if s := w.snapshot(); len(s.Drops) > 0 || w.log.Count(`"warn"`) > 0 {
			w.Errorf("drops: %v; log:\n%s", s.Drops, &w.log)
		}
	})
}

// A fakeRendezvous echoes requests, and carries a song for a minute.
type fakeRendezvous struct{ since *time.Time }

func (fakeRendezvous) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	fmt.Fprint(w, r.RemoteAddr, r.URL.Path)
}
func (f fakeRendezvous) Busy() bool { return time.Since(*f.since) < time.Minute }

func TestTheRendezvousIsOfferedAndWaitedForIfThereIsOne(t *testing.T) {
	var began time.Time
	inWorld(t, Config{Rendezvous: fakeRendezvous{&began}}, func(w *world) {
		began = time.Now()
		if w.hub.Drain(w.Context()); time.Since(began) != time.Minute {
			w.Errorf("draining took %v", time.Since(began))
		}
		paths := map[string]string{"/rendezvous": "/rendezvous", "/r/a//rendezvous/ws": "/rendezvous/ws"}
		for path, want := range paths {
			if got := w.ask(proxyIP, "GET", path, "", "X-Forwarded-For: 10.0.0.9").text; got != "10.0.0.9:0"+want {
				w.Errorf("%s: got %q", path, got)
			}
		}
	})
	inWorld(t, Config{}, func(w *world) {
		if a := w.ask("10.0.0.1", "GET", "/rendezvous", ""); a.StatusCode != http.StatusNotFound {
			w.Errorf("with none: %s", a.Status)
		}
	})
}
