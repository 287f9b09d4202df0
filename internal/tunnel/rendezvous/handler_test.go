package rendezvous

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"

	"github.com/partylinkd/partylinkd/internal/httpdial"
	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

func TestParseHub(t *testing.T) {
	for given, expected := range map[string]string{
		"hub.example":                        "hub.example:20102",
		" [2001:db8::1]:7 ":                  "[2001:db8::1]:7",
		"http://hub.example:20100":           "http://hub.example:20100/rendezvous",
		" HTTPS://hub.example/r/friends/ ":   "https://hub.example/r/friends/rendezvous",
		"wss://hub.example/rendezvous/":      "https://hub.example/rendezvous",
		"https://me:word@hub.example?pass=1": "https://me:word@hub.example/rendezvous?pass=1",
		"udp://hub.example":                  "",
		"https://":                           "",
		"hub.example/r/friends":              "",
	} {
		hub, err := ParseHub(given)
		got := hub.String()
		if hub.url != nil {
			got = hub.url.String()
		}
		if (err != nil) != (expected == "") || err == nil && got != expected {
			t.Errorf("%q: got %q, %v; want %q", given, got, err, expected)
		}
	}
}

// withWeb gives a test a server on HTTP, and a client of it.
func withWeb(t *testing.T, config Config, run func(*testing.T, *Server, Hub, *httpdial.Client)) {
	synctest.Test(t, func(t *testing.T) {
		internet := memlan.New(1)
		machine, site := internet.MustAdd("10.0.0.1/24"), internet.MustAdd("10.0.0.2/24")
		config.Listen, config.ListenUDP = ":7", machine.ListenUDP
		server := test.Must(New(config))
		test.Run(t, server.Run)
		web := &http.Server{Handler: server}
		go web.Serve(test.Must(machine.Listen(80)))
		defer web.Close()
		run(t, server, test.Must(ParseHub("http://hub.example")), httpdial.NewClient(httpdial.Config{
			Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
				return site.Dial(ctx, netip.AddrPortFrom(machine.Addr(), 80))
			}}))
	})
}

func TestURLTellsTheUDPAddress(t *testing.T) {
	for host, expected := range map[string]string{"": "hub.example:7", "2001:db8::1": "[2001:db8::1]:7"} {
		withWeb(t, Config{UDPHost: host}, func(t *testing.T, _ *Server, hub Hub, client *httpdial.Client) {
			if got, err := hub.requestUDPAddress(t.Context(), client); got.String() != expected {
				t.Errorf("got %v, %v; want %s", got, err, expected)
			}
		})
	}
}

func TestWebSocketLimits(t *testing.T) {
	withWeb(t, Config{}, func(t *testing.T, server *Server, hub Hub, client *httpdial.Client) {
		var conns []*websocket.Conn
		for range webSocketsPerSubscriber {
			conns = append(conns, test.Must(hub.openWebSocket(t.Context(), client)))
			defer conns[len(conns)-1].CloseNow()
		}
		if _, err := hub.openWebSocket(t.Context(), client); err != ErrFull {
			t.Errorf("one too many: got %v", err)
		}
		assertOpenCount := func(expected int) {
			t.Helper()
			time.Sleep(time.Second)
			if server.Snapshot().WebSockets != expected {
				t.Errorf("%d are open, want %d", server.Snapshot().WebSockets, expected)
			}
		}
		conns[0].Write(t.Context(), websocket.MessageBinary, []byte("no packet"))
		conns[1].Write(t.Context(), websocket.MessageBinary, data{}.encode(make([]byte, 2*MaxPayload)))
		assertOpenCount(len(conns) - 2)
		time.Sleep(registrationTTL) // none has registered
		assertOpenCount(0)
	})
}

func FuzzInfo(f *testing.F) {
	f.Add("hub.example", uint16(DefaultPort))
	f.Add("192.168.172.11", uint16(50100))
	f.Fuzz(func(t *testing.T, host string, port uint16) {
		if udp, err := (info{format, host, port}).udpAddress("hub.example"); err == nil &&
			(udp.Port != port || port == 50100) {
			t.Errorf("joins would go to %v", udp)
		}
	})
}
