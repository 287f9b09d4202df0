package hub

import (
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/internal/wlproto"
)

// These tests use real sockets, for which Linux has a path of its own.

func startOnLoopback(t testing.TB, config Config) *Hub {
	t.Helper()
	for _, listener := range []*net.Listener{&config.Lobby, &config.Relay} {
		var err error
		if *listener, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
			t.Fatal(err)
		}
	}
	h := New(config)
	test.Run(t, h.Run)
	return h
}

func loopbackGame(t testing.TB, h *Hub, n int) *game {
	t.Helper()
	conn, err := net.Dial("tcp", h.config.Relay.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	g := newGame(t, conn, fmt.Sprint("W9", n)).register()
	g.ip = "127.0.0.1"
	return g
}

// The end of a stream raises no event of its own when it arrives with data.
func TestACloseRightAfterDataIsNoticed(t *testing.T) {
	h := startOnLoopback(t, Config{NoRateLimits: true})
	for id := 1; id <= 100; id++ {
		host, guest := loopbackGame(t, h, -id), loopbackGame(t, h, id)
		guest.join(host, id)
		guest.say("1,7,6")
		guest.conn.Close()
		host.wantClose(id, wlproto.ErrGuestDisconnected)
	}
}

// The receiver starts to read only once the kernel has stopped taking lines, so
// writes pass from the sender's goroutine to one that waits, and back.
func TestLinesStayInOrderWhenTheKernelIsFull(t *testing.T) {
	h := startOnLoopback(t, Config{NoRateLimits: true})
	host, guest := loopbackGame(t, h, 0), loopbackGame(t, h, 1)
	guest.join(host, 1)
	h.mu.Lock()
	outbox := &h.clients[wlproto.Address(host.addr)].outbox
	h.mu.Unlock()
	backlog := func() int {
		outbox.mu.Lock()
		defer outbox.mu.Unlock()
		if outbox.queued == nil {
			return 0
		}
		return len(outbox.queued.data)
	}
	line := func(i int) string {
		size := 1028 + 16*(i%60)
		return guest.toHost(host, 1, frame(size, uint32(size)))
	}
	sent := 0
	for ; backlog() < maxQueued/4; sent++ {
		guest.say("%s", line(sent))
		guest.wantQuiet()
	}
	for i := range sent {
		host.want("%s", line(i))
	}
	guest.wantReaches(host, 1)
}

// BenchmarkRelay relays the host's scores in a party, the dearest of the usual frames.
func BenchmarkRelay(b *testing.B) {
	const inFlight = 32
	h := startOnLoopback(b, Config{NoRateLimits: true})
	host, guest := loopbackGame(b, h, 0), loopbackGame(b, h, 1)
	startParty(guest, host, 1)
	host.send(1, scores(host, guest, 1))
	line, _ := guest.read()
	guest.conn.SetDeadline(time.Time{})
	lines := []byte(strings.Repeat(line, inFlight))
	b.ReportAllocs()
	for b.Loop() {
		host.conn.Write(lines)
		if _, err := io.ReadFull(guest.conn, lines); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*inFlight), "ns/line")
}
