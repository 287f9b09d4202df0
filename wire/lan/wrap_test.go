package lan_test

import (
	"bytes"
	"errors"
	"io"
	"net"
	"net/netip"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"golang.org/x/net/nettest"

	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/wire/lan"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

func TestPipeIsANetConn(t *testing.T) {
	nettest.TestConn(t, func() (c1, c2 net.Conn, stop func(), err error) {
		c1, c2 = lan.Pipe()
		return c1, c2, func() { c1.Close(); c2.Close() }, nil
	})
}

func TestHooksAlterDatagrams(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, received := memlan.New(1), new(atomic.Int32)
		a := lan.Wrap(l.MustAdd("10.0.0.1/24"), lan.Hooks{
			Send: func(_ netip.AddrPort, data []byte,
				send func([]byte) error) error {
				return send(bytes.ToUpper(data))
			},
		})
		b := lan.Wrap(l.MustAdd("10.0.0.2/24"), lan.Hooks{
			Filter:   func(p *lan.Packet) bool { return string(p.Data) != "NOISE" },
			Received: func(*lan.Packet) { received.Add(1) },
		})
		sender, first, second := listen(t, a), listen(t, b), listen(t, b)
		sender.Broadcast([]byte("noise"))
		sender.Send(b.Prefix().Addr(), []byte("news"))
		expect(t, first, "NEWS", a)
		expect(t, second, "NEWS", a)
		if synctest.Wait(); received.Load() != 2 {
			t.Errorf("the hook saw %d datagrams, want each of the two once", received.Load())
		}
	})
}

func TestHooksAlterConnections(t *testing.T) {
	l, errRefused, closes := memlan.New(1), errors.New("refused"), 0
	to := netip.AddrPortFrom(netip.MustParseAddr("10.0.0.2"), port)
	listener := test.Must(l.MustAdd("10.0.0.2/24").Listen(port))
	dialer := lan.Wrap(l.MustAdd("10.0.0.1/24"), lan.Hooks{
		Dial: func(wanted netip.AddrPort) error { return map[bool]error{true: errRefused}[wanted != to] },
		Conn: func(net.Conn, bool) lan.ConnHooks {
			return lan.ConnHooks{
				Write: func(data []byte) ([]byte, error) { return bytes.TrimSpace(data), nil },
				Close: func() { closes++ },
			}
		},
	})
	if _, err := dialer.Dial(t.Context(), netip.AddrPortFrom(to.Addr(), 1)); err != errRefused {
		t.Errorf("Dial = %v", err)
	}
	conn := test.Must(dialer.Dial(t.Context(), to))
	n := test.Must(conn.Write([]byte(" words ")))
	lan.CloseWrite(conn)
	conn.Close()
	if got := test.Must(io.ReadAll(test.Must(listener.Accept()))); string(got) != "words" || n != 7 || closes != 1 {
		t.Errorf("wrote %d bytes, of which %q arrived, and closed %d times", n, got, closes)
	}
}

func TestInterfaceOfLooksThroughWrappers(t *testing.T) {
	real, fake := onLoopback(t)[0], memlan.New(1).MustAdd("10.0.0.1/24")
	wrap := func(n lan.Network) lan.Network { return lan.Tap(lan.Wrap(n, lan.Hooks{}), nil) }
	if lan.InterfaceOf(wrap(real)) != real || lan.InterfaceOf(wrap(fake)) != nil {
		t.Error("it mistakes what is behind two wrappers")
	}
}
