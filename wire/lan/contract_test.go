package lan_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/netip"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/wire/lan"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

// port is outside the link's, so that no cab on loopback hears these tests.
var port = uint16(20000 + rand.IntN(10000))

func onLoopback(t *testing.T) (nodes [3]*lan.Interface) {
	if runtime.GOOS != "linux" {
		t.Skip("needs a loopback interface with broadcasts and many addresses, as on Linux")
	}
	block := fmt.Sprintf("127.%d.%d.", 1+rand.IntN(254), rand.IntN(256))
	for i := range nodes {
		nodes[i] = test.Must(lan.Open(test.Must(lan.ParseSpec(fmt.Sprint(block, i+2, "/8")))))
	}
	return nodes
}

// TestContract holds every network to what [lan.Network] promises.
func TestContract(t *testing.T) {
	networks := map[string]func(*testing.T) (a, b, c lan.Network){
		"memory": func(*testing.T) (a, b, c lan.Network) {
			l := memlan.New(1)
			return l.MustAdd("10.0.0.1/24"), l.MustAdd("10.0.0.2/24"), l.MustAdd("10.0.0.3/24")
		},
		"wrapped": func(t *testing.T) (a, b, c lan.Network) {
			nodes := onLoopback(t)
			return lan.Tap(nodes[0], func(lan.Record) {}), lan.Tap(nodes[1], func(lan.Record) {}), nodes[2]
		},
		"filtered": func(t *testing.T) (a, b, c lan.Network) {
			nodes := onLoopback(t)
			hooks := lan.Hooks{Filter: func(*lan.Packet) bool { return true }}
			return lan.Wrap(nodes[0], hooks), lan.Wrap(nodes[1], hooks), nodes[2]
		},
		"sockets": func(t *testing.T) (a, b, c lan.Network) {
			nodes := onLoopback(t)
			return nodes[0], nodes[1], nodes[2]
		},
	}
	for name, attach := range networks {
		for promise, check := range map[string]func(t *testing.T, a, b, c lan.Network){
			"broadcast": checkBroadcast, "unicast": checkUnicast, "closing": checkClosing, "streams": checkStreams,
			"drain": checkDrain,
		} {
			t.Run(name+"/"+promise, func(t *testing.T) {
				a, b, c := attach(t)
				check(t, a, b, c)
			})
		}
	}
}

// checkDrain relies on loopback, which queues a datagram before its send returns.
func checkDrain(t *testing.T, a, b, _ lan.Network) {
	sender, receiver := listen(t, a), listen(t, b)
	payloads := []string{"first", "", "last"}
	for round := range 200 {
		for _, payload := range payloads {
			sender.Send(b.Prefix().Addr(), []byte(payload))
		}
		lan.Drain(receiver)
		if count := len(receiver.Packets()); count != len(payloads) {
			t.Fatalf("round %d: %d datagrams queued after Drain, expected %d", round, count, len(payloads))
		}
		for _, payload := range payloads {
			expect(t, receiver, payload, a)
		}
	}
	receiver.Close()
	lan.Drain(receiver) // must not block
}

func listen(t *testing.T, n lan.Network) lan.PacketConn {
	conn := test.Must(n.ListenPacket(port))
	t.Cleanup(func() { conn.Close() })
	return conn
}

func expect(t *testing.T, conn lan.PacketConn, data string, from lan.Network) *lan.Packet {
	t.Helper()
	select {
	case p := <-conn.Packets():
		if string(p.Data) != data || p.From.Addr() != from.Prefix().Addr() || p.From.Port() == port || p.At.IsZero() {
			t.Errorf("got %q from %v at %v; want %q from an ephemeral port of %v", p.Data, p.From, p.At, data,
				from.Prefix())
		}
		return p
	case <-time.After(10 * time.Second):
		t.Fatalf("%q did not arrive", data)
		return nil
	}
}

func checkBroadcast(t *testing.T, a, b, _ lan.Network) {
	conns := []lan.PacketConn{listen(t, a), listen(t, b), listen(t, b)}
	test.Must(0, conns[0].Broadcast([]byte("subnet")))
	for _, conn := range conns {
		if p := expect(t, conn, "subnet", a); p.To != netip.AddrPortFrom(lan.BroadcastAddr(a.Prefix()), port) {
			t.Errorf("it arrived on %v", p.To)
		}
	}
}

func checkUnicast(t *testing.T, a, b, c lan.Network) {
	sender, first, second, other := listen(t, a), listen(t, b), listen(t, b), listen(t, c)
	test.Must(0, sender.Send(b.Prefix().Addr(), []byte("for b")))
	test.Must(0, sender.Send(c.Prefix().Addr(), []byte("for c")))
	expect(t, first, "for b", a)
	expect(t, second, "for b", a)
	expect(t, other, "for c", a)
}

func checkClosing(t *testing.T, a, b, _ lan.Network) {
	sender, closed, open := listen(t, a), listen(t, b), listen(t, b)
	test.Must(0, closed.Close())
	if err := errors.Join(closed.Close(), closed.Broadcast(nil)); strings.Count(fmt.Sprint(err),
		net.ErrClosed.Error()) != 2 {
		t.Errorf("using a closed port gave %v", err)
	}
	test.Must(0, sender.Send(b.Prefix().Addr(), []byte("one")))
	expect(t, open, "one", a)
	test.Must(0, open.Close())
	reopened := listen(t, b)
	test.Must(0, sender.Send(b.Prefix().Addr(), []byte("two")))
	expect(t, reopened, "two", a)
	if len(closed.Packets()) > 0 {
		t.Error("a closed port still receives")
	}
}

func checkStreams(t *testing.T, a, b, _ lan.Network) {
	to := netip.AddrPortFrom(b.Prefix().Addr(), port)
	if _, err := a.Dial(context.Background(), to); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("dialing a closed port gave %v", err)
	}
	listener := test.Must(b.Listen(port))
	if _, err := b.Listen(port); !errors.Is(err, syscall.EADDRINUSE) {
		t.Errorf("listening twice gave %v", err)
	}
	near, far := test.Must(a.Dial(context.Background(), to)), test.Must(listener.Accept())
	defer far.Close()
	if got := lan.AddrPort(far.RemoteAddr()); got.Addr() != a.Prefix().Addr() || lan.AddrPort(near.RemoteAddr()) != to {
		t.Errorf("the connection runs from %v to %v", got, near.RemoteAddr())
	}
	test.Must(near.Write([]byte("last words")))
	near.Close()
	if got, err := io.ReadAll(far); string(got) != "last words" || err != nil {
		t.Errorf("read %q, %v", got, err)
	}
	listener.Close()
	if _, err := listener.Accept(); !errors.Is(err, net.ErrClosed) {
		t.Errorf("accepting after Close gave %v", err)
	}
}

func TestATakenPortIsExplainedAndCanBeObserved(t *testing.T) {
	nodes := onLoopback(t)
	owner, twin := listen(t, nodes[0]), nodes[1].WithAddr(nodes[0].Prefix().Addr())
	if _, err := twin.ListenPacket(port); !errors.Is(err, syscall.EADDRINUSE) ||
		!errors.Is(err, lan.ErrPortInUse) {
		t.Errorf("got %v", err)
	}
	observer, sender := listen(t, twin.Passive()), listen(t, nodes[2])
	test.Must(0, sender.Send(nodes[0].Prefix().Addr(), []byte("private")))
	expect(t, owner, "private", nodes[2])
	test.Must(0, sender.Broadcast([]byte("public")))
	expect(t, observer, "public", nodes[2])
}
