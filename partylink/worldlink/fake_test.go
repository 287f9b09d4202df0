package worldlink

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/partylinkd/partylinkd/internal/status/web"
	"github.com/partylinkd/partylinkd/internal/wlproto"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/drops"
	"github.com/partylinkd/partylinkd/wire/lan"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

// A fake is a server with worldlinkd's manners, whose lines and rows a test
// writes, and one client of it.
type fake struct {
	*testing.T
	node   *memlan.Node
	client *Client
	port   lan.PacketConn
	stop   func()
	heard  chan string // the relay's lines, but for starts and heartbeats

	mu       sync.Mutex
	info     string
	list     string
	listCode int
	posts    []string // as "start 7", with the recruit's ticks
	keychips []string
	relay    net.Conn // the registered connection
	mute     bool     // in an outage, the end of a connection does not arrive either
	refusal  string
	// postRejection, if set, is the body of a 403 response to each post.
	postRejection string
	replaced      chan struct{} // closed when the latest connection is
}

// withFake runs a test once the client is connected.
func withFake(t *testing.T, test func(*fake)) {
	synctest.Test(t, func(t *testing.T) {
		network := memlan.New(1)
		f := &fake{
			T: t, node: network.MustAdd("203.0.113.1/24"), heard: make(chan string, 1000),
			info: `{"relayHost":"203.0.113.1","relayPort":20101,"more":1}`, listCode: http.StatusOK,
		}
		lobby, _ := f.node.Listen(LobbyPort)
		relay, _ := f.node.Listen(RelayPort)
		serving, stopServing := context.WithCancel(context.Background())
		var server sync.WaitGroup
		server.Go(func() { web.Serve(serving, web.NewServer(http.StripPrefix("/r/our-secret", f)), lobby) })
		server.Go(func() {
			for conn, err := relay.Accept(); err == nil; conn, err = relay.Accept() {
				server.Go(func() { f.serveRelay(conn) })
			}
		})

		home := network.MustAdd("10.0.0.1/24")
		url, _ := ParseURL("203.0.113.1/r/our-secret/")
		f.client, _ = NewClient(Config{URL: url, Dial: func(ctx context.Context, _, address string) (net.Conn, error) {
			return home.Dial(ctx, netip.MustParseAddrPort(address))
		}})
		f.port, _ = f.client.ListenPacket(wire.PartyPort)
		ctx, cancel := context.WithCancel(context.Background())
		var client sync.WaitGroup
		client.Go(func() { f.client.Run(ctx) })
		f.stop = func() { cancel(); client.Wait() }
		defer func() { f.stop(); stopServing(); relay.Close(); server.Wait() }()
		synctest.Wait()
		test(f)
	})
}

// with reads or changes the fake once all else is at rest.
func (f *fake) with(use func()) {
	synctest.Wait()
	f.mu.Lock()
	defer f.mu.Unlock()
	use()
}

func (f *fake) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	if r.Method == http.MethodPost {
		time.Sleep(100 * time.Millisecond)
	}
	f.mu.Lock()
	info, list, listCode, postRejection := f.info, f.list, f.listCode, f.postRejection
	if recruit, keychip, err := wlproto.ParseRecruit(body); err == nil && string(keychip) == f.keychips[0] {
		f.posts = append(f.posts, fmt.Sprint(strings.TrimPrefix(r.URL.Path, "/recruit/"), " ", recruit.Info.StartTicks))
	}
	f.mu.Unlock()
	if r.Method == http.MethodPost && postRejection != "" {
		http.Error(w, postRejection, http.StatusForbidden)
		return
	}
	switch r.URL.Path {
	case wlproto.PathInfo:
		io.WriteString(w, info)
	case wlproto.PathList:
		w.WriteHeader(listCode)
		io.WriteString(w, list)
	default:
		http.NotFound(w, r)
	}
}

// serveRelay has the fault of worldlinkd and NyanLink: the clean-up of a
// connection unregisters whichever one has its keychip by then.
func (f *fake) serveRelay(conn net.Conn) {
	replaced := make(chan struct{})
	defer func() {
		f.mu.Lock()
		unnoticed := f.mute
		f.mu.Unlock()
		if unnoticed {
			select {
			case <-replaced:
			case <-time.After(20 * time.Second):
			}
		}
		conn.Close()
		time.Sleep(10 * time.Millisecond)
		f.mu.Lock()
		defer f.mu.Unlock()
		f.relay = nil
	}()
	for lines := bufio.NewScanner(conn); lines.Scan(); {
		f.mu.Lock()
		switch keychip, isStart := strings.CutPrefix(lines.Text(), "1,1,,,,,,,,,,,,,,,"); {
		case isStart && f.refusal != "":
			io.WriteString(conn, "1,7,,,,,,,,,,,,,,,"+f.refusal+"\n")
		case isStart:
			if f.replaced != nil {
				close(f.replaced)
			}
			f.keychips, f.relay, f.replaced = append(f.keychips, keychip), conn, replaced
			io.WriteString(conn, "1,1,,,,,,,,,,,,,,,version=1\r\n")
		case lines.Text() != "1,3":
			f.heard <- lines.Text()
		case !f.mute:
			io.WriteString(conn, "1,3\r\n")
		}
		f.mu.Unlock()
	}
}

func (f *fake) say(line wlproto.Line) { f.with(func() { f.relay.Write(line.Append(nil)) }) }

func (f *fake) want(want wlproto.Line) {
	f.Helper()
	if got := <-f.heard + "\n"; got != string(want.Append(nil)) {
		f.Fatalf("the relay got %q, want %q", got, want.Append(nil))
	}
}

func (f *fake) snapshot() Snapshot {
	synctest.Wait()
	return f.client.Snapshot()
}

func (f *fake) wantDrops(reason error, want uint64) {
	f.Helper()
	if got := f.snapshot().Drops; got[drops.ReasonOf(reason)] != want {
		f.Errorf("drops are %v, want %d of %q", got, want, reason)
	}
}

// row returns a row of a list, with a member that this program does not know.
func row(host wlproto.Address, ticks int) string {
	return fmt.Sprintf(`{"RecruitInfo":{"MechaInfo":{"IpAddress":%d},"New":1,"_startTimeTicks":%d}}`, host, ticks)
}

func (f *fake) broadcast(command wire.Command, ticks int) {
	f.Helper()
	sealed, _ := wire.Plain().Seal(nil, wire.Frame{Command: command, Body: []byte(row(f.client.addr, ticks))})
	if err := f.port.Broadcast(sealed); err != nil {
		f.Fatal(err)
	}
}

// datagrams describes those that arrive in the given time.
func (f *fake) datagrams(wait time.Duration) (got []string) {
	time.Sleep(wait)
	for synctest.Wait(); len(f.port.Packets()) > 0; {
		packet := <-f.port.Packets()
		frame, _ := wire.Plain().Open(nil, packet.Data)
		got = append(got, fmt.Sprint(packet.From.Addr(), " ", frame.Command, " ",
			strings.TrimRight(string(frame.Body), "\x00")))
	}
	return got
}

func frameOfSize(size int) []byte {
	return append(binary.LittleEndian.AppendUint32(nil, uint32(size)), make([]byte, size-4)...)
}
