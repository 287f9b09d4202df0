package memlan_test

import (
	"context"
	"net"
	"net/netip"
	"testing"

	"golang.org/x/net/nettest"

	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

func pair(l *memlan.LAN) (a, b *memlan.Node) {
	return l.MustAdd("192.168.172.11/24"), l.MustAdd("192.168.172.12/24")
}

func connect(t testing.TB, from, to *memlan.Node) (near, far net.Conn) {
	t.Helper()
	listener, err := to.Listen(50100)
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if near, err = from.Dial(context.Background(), netip.AddrPortFrom(to.Addr(), 50100)); err != nil {
		t.Fatal(err)
	}
	if far, err = listener.Accept(); err != nil {
		t.Fatal(err)
	}
	return near, far
}

func TestConnIsANetConn(t *testing.T) {
	nettest.TestConn(t, func() (c1, c2 net.Conn, stop func(), err error) {
		a, b := pair(memlan.New(1))
		c1, c2 = connect(t, a, b)
		return c1, c2, func() { c1.Close(); c2.Close() }, nil
	})
}
