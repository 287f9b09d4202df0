package hub

import (
	"bufio"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/internal/wlproto"
	"github.com/partylinkd/partylinkd/partylink/worldlink"
)

func TestTheListIsCompressedOnceForThoseWhoAcceptIt(t *testing.T) {
	inWorld(t, Config{}, func(w *world) {
		for range 2 {
			w.start(w.game())
			plain := w.get("/recruit/list")
			offers := map[string]bool{"gzip": true, "br, GZIP;q=0.5": true, "gzip;q=0": false, "br": false}
			for accept, want := range offers {
				a := w.ask("10.0.0.1", "GET", "/recruit/list", "", "Accept-Encoding: "+accept)
				if want {
					a.text = string(test.Must(io.ReadAll(test.Must(gzip.NewReader(strings.NewReader(a.text))))))
				}
				if a.text != plain || (a.Header.Get("Content-Encoding") == "gzip") != want {
					w.Errorf("%s: got %q with %v", accept, a.text, a.Header)
				}
			}
			if first, again := w.hub.listOf("").gzipped(), w.hub.listOf("").gzipped(); &first[0] != &again[0] {
				w.Error("it was compressed again")
			}
		}
	})
}

func TestATightPollerCostsItsNeighboursNothing(t *testing.T) {
	const nat = "10.0.0.1"
	for name, loops := range map[string]int{"one loop": 1, "forty loops": 40} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, Config{}, func(w *world) {
				var spent atomic.Int64
				began, kept := time.Now(), w.dial(nat, worldlink.LobbyPort)
				for range loops {
					conn := w.dial(nat, worldlink.LobbyPort)
					test.Run(w, func(ctx context.Context) error {
						for ; ctx.Err() == nil; spent.Add(1) {
							exchange(conn, "GET", "/recruit/list", "")
						}
						return nil
					})
				}
				for i := range 5 {
					time.Sleep(time.Second)
					asked := time.Now()
					w.start(w.gameAt(nat))
					w.ask(nat, "GET", "/info", "")
					a, err := exchange(kept, "GET", "/recruit/list", "")
					if err != nil || a.StatusCode != http.StatusOK || i > 0 && time.Since(asked) != 0 {
						w.Fatalf("a neighbour got %v (%v) after %v", a.Response, err, time.Since(asked))
					}
					if a := w.ask(nat, "GET", "/recruit/list", ""); a.StatusCode != http.StatusOK {
						w.Fatalf("a neighbour on a new connection got %s", a.Status)
					}
				}
				if limit := requestBurst + time.Since(began).Seconds()*requestRate; float64(spent.Load()) > limit {
					w.Errorf("the poller made %d requests, want at most %.0f", spent.Load(), limit)
				}
			})
		})
	}
}

func TestPollsPastTheQueueAreRefusedByClientBehindAProxy(t *testing.T) {
	inWorld(t, Config{}, func(w *world) {
		var polls sync.WaitGroup
		for i := range requestBurst + requestRate + 1 {
			conn := w.dial(proxyIP, worldlink.LobbyPort)
			polls.Go(func() {
				exchange(conn, "GET", "/online", "", fmt.Sprintf("X-Forwarded-For: 10.1.1.%d, 10.0.0.1", i%250))
			})
			synctest.Wait()
		}
		w.wantDrops(wlproto.ErrRequestRateLimit, 1)
		began := time.Now()
		if w.ask(proxyIP, "GET", "/online", "", "X-Forwarded-For: 10.0.0.2"); time.Since(began) != 0 {
			w.Errorf("another client waited for %v", time.Since(began))
		}
		polls.Wait()
	})
}

func TestPostsAreChargedToTheirClient(t *testing.T) {
	inWorld(t, Config{}, func(w *world) {
		g := w.game()
		for range postBurst {
			w.start(g)
		}
		w.wantPost(http.StatusTooManyRequests, g.ip, "/recruit/start", g.body())
		w.start(w.gameAt(g.ip))
		w.post(g, "/recruit/finish", "", "")
	})
}

// However its requests are cut up, a connection answers each of them once.
func TestAKeptConnectionLosesNoRequest(t *testing.T) {
	const poll = "GET /online HTTP/1.1\r\nHost: hub\r\n\r\n"
	long := strings.Replace(poll, "Host", "X: "+strings.Repeat("x", 300)+"\r\nHost", 1)
	post := "POST /recruit/start HTTP/1.1\r\nHost: hub\r\nContent-Length: 2\r\n\r\n{}"
	inWorld(t, Config{}, func(w *world) {
		conn := w.dial("10.0.0.1", worldlink.LobbyPort)
		answers := bufio.NewReader(conn)
		for _, requests := range [][]string{{poll}, {poll, poll}, {poll, post}, {post, poll}, {long}, {poll, long}} {
			all := strings.Join(requests, "")
			for cut := range min(len(all), 110) {
				io.WriteString(conn, all[:cut])
				time.Sleep(time.Second)
				io.WriteString(conn, all[cut:])
				for _, request := range requests {
					a, err := http.ReadResponse(answers, nil)
					if err != nil || (a.StatusCode == http.StatusOK) == (request == post) {
						w.Fatalf("%q cut at %d: got %v (%v)", all, cut, a, err)
					}
					io.Copy(io.Discard, a.Body)
				}
			}
		}
		began := time.Now()
		exchange(conn, "GET", "/online", "")
		if _, err := conn.Read(make([]byte, 1)); err != io.EOF || time.Since(began) != 30*time.Second {
			w.Errorf("an idle connection ended with %v after %v", err, time.Since(began))
		}
	})
}
