package status

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

func TestConnectionsPastTheLimitWaitForAPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network, at := memlan.New(1), netip.MustParseAddrPort("10.0.0.1:8080")
		listener, browser := test.Must(network.MustAdd("10.0.0.1/24").Listen(at.Port())), network.MustAdd("10.0.0.2/24")
		stopped := make(chan error)
		go func() { stopped <- Serve(t.Context(), listener, Config{Command: "cab"}) }()
		t.Cleanup(func() {
			if err := <-stopped; err != nil { // with every place taken
				t.Errorf("Serve: %v", err)
			}
		})
		ask := func() net.Conn {
			conn := test.Must(browser.Dial(t.Context(), at))
			io.WriteString(conn, "GET /healthz HTTP/1.1\r\nHost: cab\r\n\r\n")
			return conn
		}
		answered := func(conn net.Conn, patience time.Duration) bool {
			conn.SetReadDeadline(time.Now().Add(patience))
			response, err := http.ReadResponse(bufio.NewReader(conn), nil)
			return err == nil && response.StatusCode == http.StatusOK
		}

		var conn net.Conn
		for i := range maxConnections {
			if conn = ask(); !answered(conn, time.Second) {
				t.Fatalf("connection %d has no answer", i+1)
			}
		}
		extra := ask()
		if answered(extra, 5*time.Second) {
			t.Fatal("one connection too many is served")
		}
		if conn.Close(); !answered(extra, time.Second) {
			t.Error("it does not get the place of one that closed")
		}
	})
}
