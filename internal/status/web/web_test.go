package web

import (
	"crypto/sha256"
	"encoding/base64"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

func TestThePolicyAllowsExactlyThePagesOwnParts(t *testing.T) {
	w := httptest.NewRecorder()
	Page{Title: "a <b>", Body: "<p>{script}</p>", Style: "p {}\r\n", Script: "poll()\r\n"}.Handler().ServeHTTP(w, nil)
	page, policy := w.Body.String(), w.Header().Get("Content-Security-Policy")
	for _, tag := range []string{"style", "script"} {
		inside := regexp.MustCompile(`(?s)<` + tag + `>(.*)</` + tag + `>`).FindStringSubmatch(page)[1]
		sum := sha256.Sum256([]byte(inside))
		if want := tag + "-src 'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "';"; !strings.Contains(policy,
			want) {
			t.Errorf("the policy %q lacks %q", policy, want)
		}
	}
	if !strings.Contains(page, "<h1>a &lt;b&gt;</h1>") || !strings.Contains(page, "<p>{script}</p>") ||
		strings.Contains(page, "\r\n}") {
		t.Errorf("the page is:\n%s", page)
	}
	if outside := regexp.MustCompile(`(src|href)="[^d]|url\(|@import`).FindString(page); outside != "" {
		t.Errorf("the page loads something: %s", outside)
	}
}

func TestServerLimits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node := memlan.New(1).MustAdd("10.0.0.1/24")
		listener, _ := node.Listen(80)
		done := make(chan error)
		go func() { done <- Serve(t.Context(), NewServer(http.NotFoundHandler()), listener) }()
		t.Cleanup(func() {
			if err := <-done; err != nil {
				t.Error(err)
			}
		})
		exchange := func(request string) (answer string, took time.Duration) {
			conn, _ := node.Dial(t.Context(), netip.MustParseAddrPort("10.0.0.1:80"))
			defer conn.Close()
			began := time.Now()
			io.WriteString(conn, request)
			text, _ := io.ReadAll(conn)
			return string(text), time.Since(began)
		}
		const head = "GET / HTTP/1.0\r\nX: "
		for size, status := range map[int]string{16 << 10: " 404 ", 24 << 10: " 431 "} {
			if answer, _ := exchange(head + strings.Repeat("x",
				size-len(head)-4) + "\r\n\r\n"); !strings.Contains(answer, status) {
				t.Errorf("a header of %d bytes got %q, want%s", size, answer, status)
			}
		}
		if _, took := exchange(head); took != 10*time.Second {
			t.Errorf("an unfinished request was dropped after %v", took)
		}
	})
}
