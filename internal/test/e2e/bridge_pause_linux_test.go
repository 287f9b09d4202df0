package e2e

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/internal/test/testbed"
	"github.com/partylinkd/partylinkd/wire"
)

// enterNamespace makes the test's goroutine open its sockets on host. Its thread
// stays locked, and so ends with it.
func enterNamespace(t *testing.T, host *testbed.Host) {
	namespace := test.Must(os.Open("/run/netns/" + strings.TrimSpace(host.Run("ip", "netns", "identify"))))
	defer namespace.Close()
	runtime.LockOSThread()
	if err := unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET); err != nil {
		t.Fatal(err)
	}
}

// While the bridge is stopped, a host's FinishRecruit queues up behind other
// datagrams, and then a guest asks for a seat. The request has the shorter way.
func TestBridgeDoesNotDialFinishedHostAfterPause(t *testing.T) {
	t.Parallel()
	lan := testbed.NewSwitch(t)
	bridge := lan.NewHost(bridgeOnLAN + "/24").
		Partylinkd(append([]string{"bridge", "--lan", "eth0", "--plain"}, bridgeVersions...)...)
	enterNamespace(t, lan.NewHost(stockCab+"/24", "192.168.172.12/24"))
	codec := wire.Codec{Framing: wire.Plain(), Versions: wire.Versions{ROM: 1055000, Data: 1055003}}
	seal := func(m wire.Message) []byte { return test.Must(codec.Append(nil, m)) }
	host := test.Must(net.Dial("udp", "192.168.172.255:50100"))
	defer host.Close()
	listener := test.Must(net.Listen("tcp", stockCab+":50100")).(*net.TCPListener)
	defer listener.Close()
	bridge.Await("bridging")

	// As a game on a PC does, the host announces an address that is not its own.
	mecha := wire.BlankMechaInfo()
	mecha.Joined, mecha.Addr, mecha.Music = true, netip.MustParseAddr("10.0.0.1"), 7
	for round := 1; round <= 60; round++ {
		recruit := wire.RecruitInfo{Mecha: mecha, Music: 7, JoinNumber: 1, StartTicks: wire.Ticks(round)}
		host.Write(seal(&wire.StartRecruit{RecruitInfo: recruit}))
		dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP("192.168.172.12")}}
		guest := test.Must(dialer.Dial("tcp", bridgeOnLAN+":50100"))
		defer guest.Close()
		bridge.AwaitCount("heard a recruit", round)

		bridge.Signal(syscall.SIGSTOP)
		for range 60 {
			host.Write(seal(&wire.Kick{RecruitInfo: recruit}))
		}
		host.Write(seal(&wire.FinishRecruit{RecruitInfo: recruit}))
		guest.Write(seal(&wire.RequestJoin{Mecha: mecha}))
		time.Sleep(20 * time.Millisecond)
		bridge.Signal(syscall.SIGCONT)
		// A busy machine may take the core away again at any point.
		for began := time.Now(); time.Since(began) < time.Duration(round%20)*50*time.Microsecond; {
		}
		bridge.Signal(syscall.SIGSTOP)
		time.Sleep(15 * time.Millisecond)
		bridge.Signal(syscall.SIGCONT)

		guest.SetReadDeadline(time.Now().Add(time.Minute))
		if result := readJoinResult(t, guest, codec); result != wire.JoinNoRecruit {
			t.Fatalf("round %d: join result %v, expected NoRecruit", round, result)
		}
		// The bridge responds after any dial, so that connection would be in the backlog.
		listener.SetDeadline(time.Now().Add(10 * time.Millisecond))
		if _, err := listener.Accept(); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatalf("round %d: the bridge connected to the host after its FinishRecruit (Accept: %v)", round, err)
		}
	}
}

// readJoinResult returns the result in the first JoinResult on conn.
func readJoinResult(t *testing.T, conn net.Conn, codec wire.Codec) wire.JoinResultID {
	reader := wire.NewReader(conn)
	for {
		encoded, err := reader.Next()
		if err != nil {
			t.Fatalf("read JoinResult: %v", err)
		}
		frame := test.Must(codec.Open(nil, encoded))
		if frame.Command == wire.CmdJoinResult {
			return test.Must(frame.Decode(wire.LayoutUnknown)).(*wire.JoinResult).Result
		}
	}
}
