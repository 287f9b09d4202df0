package netaddr

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"runtime"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

func TestSocketOnTheSystem(t *testing.T) {
	for _, address := range []string{"127.0.0.1:0", "[::1]:0"} {
		var refusals int
		open := func() *Socket {
			s, err := Listen(address, nil, func(netip.Addr, error) { refusals++ })
			if err != nil {
				t.Skipf("needs %s: %v", address, err)
			}
			t.Cleanup(func() { s.Close() })
			s.SetReadDeadline(time.Now().Add(time.Minute))
			return s
		}
		a, b, buf := open(), open(), make([]byte, 100)
		a.WriteTo([]byte("there"), b.LocalAddr())
		n, from, err := b.ReadFrom(buf)
		if string(buf[:n]) != "there" || lan.AddrPort(from) != a.Addr() {
			t.Fatalf("got %q from %v, %v", buf[:n], from, err)
		}
		b.WriteTo([]byte("back"), from)
		if n, _, err := a.ReadFrom(buf); string(buf[:n]) != "back" {
			t.Errorf("got %q, %v", buf[:n], err)
		}
		if _, err := a.WriteTo(make([]byte, 1<<16), b.LocalAddr()); err != nil || refusals != 1 {
			t.Errorf("a packet too large gave %v, and %d refusals", err, refusals)
		}
		a.SetReadDeadline(time.Now())
		if _, _, err := a.ReadFrom(buf); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("past the deadline: %v", err)
		}
		a.Close()
		if _, err := a.WriteTo(buf, b.LocalAddr()); !errors.Is(err, net.ErrClosed) {
			t.Errorf("once closed: %v", err)
		}
	}
}

func TestSocketCannotBroadcast(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs a loopback network with a broadcast address")
	}
	s := test.Must(Listen("127.0.0.1:0", nil, nil))
	defer s.Close()
	to := netip.AddrPortFrom(netip.MustParseAddr("127.255.255.255"), s.Addr().Port())
	if err := s.Try([]byte("all"), to); !errors.Is(err, os.ErrPermission) {
		t.Errorf("a broadcast gave %v", err)
	}
}

func TestSocketLeavesTheGameItsPorts(t *testing.T) {
	node, next := memlan.New(1).MustAdd("10.0.0.1/24"), uint16(wire.PartyPort)
	s := test.Must(Listen(":0", func(uint16) (net.PacketConn, error) {
		next++
		return node.ListenUDP(next - 1)
	}, nil))
	defer s.Close()
	if s.Addr().Port() != wire.DeliveryPort+1 {
		t.Errorf("it took %v", s.Addr())
	}
	for port := uint16(wire.PartyPort); wire.IsGamePort(port); port++ {
		test.Must(node.ListenUDP(port)).Close()
	}
}

func TestSocketHearsNoCabinet(t *testing.T) {
	network := memlan.New(1)
	s := test.Must(Listen(":50200", network.MustAdd("10.0.0.1/24").ListenUDP, nil))
	defer s.Close()
	cabinet, to := network.MustAdd("10.0.0.2/24"), netip.MustParseAddrPort("10.0.0.1:50200")
	for _, port := range []uint16{wire.PartyPort, wire.DeliveryPort, 7} {
		conn := test.Must(cabinet.ListenUDP(port))
		defer conn.Close()
		conn.WriteTo([]byte("answer me"), net.UDPAddrFromAddrPort(to))
	}
	if _, from, err := s.ReadFrom(make([]byte, 100)); err != nil || lan.AddrPort(from).Port() != 7 {
		t.Errorf("heard %v, %v", from, err)
	}
}
