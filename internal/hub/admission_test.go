package hub

import (
	"net/http"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"
)

func TestTheRelayLeavesDescriptorsToTheLobby(t *testing.T) {
	for files, wantClients := range map[int]int{1000 + spareFiles: 900, 1 << 20: maxConnections} {
		a, clients := newAdmission(Config{NoRateLimits: true}, files), 0
		for a.enter(relayService, netip.Addr{}) == nil {
			clients++
		}
		if err := a.enter(lobbyService, netip.Addr{}); clients != wantClients || err != nil {
			t.Errorf("%d files: %d clients, want %d; the lobby: %v", files, clients, wantClients, err)
		}
	}
}

func TestACrowdedLobbyStopsKeepingConnections(t *testing.T) {
	inWorld(t, Config{}, func(w *world) {
		synctest.Wait()
		w.hub.admission.mu.Lock()
		w.hub.admission.files, w.hub.admission.conns[relayService] = 100, keepAliveShare-1
		w.hub.admission.mu.Unlock()
		for _, wantClose := range []bool{false, true} {
			if a, err := exchange(w.dial("10.0.0.1", 20100), "GET", "/online", ""); err != nil || a.Close != wantClose {
				w.Errorf("got %+v (%v), want Close to be %v", a.Response, err, wantClose)
			}
		}
	})
}

func TestOriginsAreBoundedAndForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, addr := newAdmission(Config{}, 1000), netip.MustParseAddr("10.0.0.0")
		a.enter(relayService, addr)
		request := func() error {
			_, err := a.request(lobbyService, addr, 0)
			return err
		}
		for request() == nil {
			addr = addr.Next()
		}
		if len(a.origins) != maxOrigins {
			t.Errorf("%d origins, want %d", len(a.origins), maxOrigins)
		}
		time.Sleep(forgetInterval)
		if err := request(); err != nil || len(a.origins) != 2 {
			t.Errorf("later: %v with %d origins, want the connected one and the new one", err, len(a.origins))
		}
	})
}

// Whatever a client puts in front, the origin is what the proxy appended.
func FuzzOrigin(f *testing.F) {
	f.Add("10.0.0.1, [2001:db8::1]:80")
	f.Add("PROXY TCP4 10.0.0.1 10.0.0.2 1 2\r\n")
	f.Fuzz(func(t *testing.T, text string) {
		parseProxyLine(text)
		r := &http.Request{RemoteAddr: "127.0.0.1:9", Header: http.Header{"X-Forwarded-For": {text + ", 198.51.100.7"}}}
		if got := (proxies{netip.MustParsePrefix("127.0.0.1/32")}).client(r); got.String() != "198.51.100.7" {
			t.Errorf("origin %v", got)
		}
	})
}
