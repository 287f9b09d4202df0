package hub

import (
	"bufio"
	"bytes"
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/internal/wlproto"
	"github.com/partylinkd/partylinkd/partylink/worldlink"
	"github.com/partylinkd/partylinkd/wire/drops"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

const (
	hubIP   = "203.0.113.1"
	proxyIP = "203.0.113.2"
	// privateID is the user id in every recruit of these tests.
	privateID = "31415926"
)

// A world is a hub in virtual time, and the machines around it.
type world struct {
	*testing.T
	hub      *Hub
	lan      *memlan.LAN
	machines map[string]*memlan.Node
	games    int
	log      test.Log
}

// inWorld runs a test against a hub that trusts proxyIP.
func inWorld(t *testing.T, config Config, run func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{T: t, lan: memlan.New(1), machines: map[string]*memlan.Node{}}
		config.Lobby, _ = w.machine(hubIP).Listen(worldlink.LobbyPort)
		config.Relay, _ = w.machine(hubIP).Listen(worldlink.RelayPort)
		config.Proxies, config.Log = []netip.Prefix{netip.MustParsePrefix(proxyIP + "/32")}, w.log.Logger()
		w.hub = New(config)
		test.Run(t, w.hub.Run)
		run(w)
	})
}

func (w *world) machine(ip string) *memlan.Node {
	if w.machines[ip] == nil {
		w.machines[ip] = w.lan.MustAdd(ip + "/24")
	}
	return w.machines[ip]
}

func (w *world) dial(from string, port uint16) net.Conn {
	w.Helper()
	conn, err := w.machine(from).Dial(context.Background(), netip.AddrPortFrom(netip.MustParseAddr(hubIP), port))
	if err != nil {
		w.Fatal(err)
	}
	w.Cleanup(func() { conn.Close() })
	return conn
}

func (w *world) snapshot() Snapshot {
	synctest.Wait()
	return w.hub.Snapshot()
}

func (w *world) wantDrops(reason error, want uint64) {
	w.Helper()
	if got := w.snapshot().Drops; got[drops.ReasonOf(reason)] != want {
		w.Errorf("drops are %v, want %d of %q", got, want, reason)
	}
}

// A game speaks to the hub as the mod does, byte for byte.
type game struct {
	testing.TB
	ip      string
	keychip string
	addr    uint32
	conn    net.Conn
	lines   *bufio.Reader
}

func newGame(t testing.TB, conn net.Conn, keychip string) *game {
	return &game{TB: t, keychip: keychip, addr: uint32(wlproto.Keychip(keychip).Address()), conn: conn,
		lines: bufio.NewReader(conn)}
}

// connect returns a game that has not sent its start line.
func (w *world) connect(ip, keychip string) *game {
	g := newGame(w.T, w.dial(ip, worldlink.RelayPort), keychip)
	g.ip = ip
	return g
}

// gameAt returns a registered game with a new keychip.
func (w *world) gameAt(ip string) *game {
	w.Helper()
	w.games++
	return w.connect(ip, fmt.Sprint("W9", 100_000_000+w.games)).register()
}

// game returns a registered game at an address of its own.
func (w *world) game() *game {
	w.Helper()
	return w.gameAt(fmt.Sprintf("10.0.%d.%d", w.games/250, 1+w.games%250))
}

func (g *game) sayStart() { g.say("\ufeff1,1,,,,,,,,,,,,,,,%s", g.keychip) }

func (g *game) register() *game {
	g.Helper()
	g.sayStart()
	g.want("1,1,,,,,,,,,,,,,,,version=1")
	return g
}

func (g *game) say(format string, args ...any) { fmt.Fprintf(g.conn, format+"\r\n", args...) }

func (g *game) read() (string, error) {
	g.conn.SetReadDeadline(time.Now().Add(15 * time.Second))
	return g.lines.ReadString('\n')
}

func (g *game) want(format string, args ...any) {
	g.Helper()
	if got, err := g.read(); got != fmt.Sprintf(format+"\n", args...) {
		g.Fatalf("got line %q (%v), want %q", got, err, fmt.Sprintf(format, args...))
	}
}

// wantQuiet checks that the game is connected and has no line waiting.
func (g *game) wantQuiet() {
	g.Helper()
	g.say("1,3")
	g.want("1,3")
}

func (g *game) wantDropped() {
	g.Helper()
	for {
		if _, err := g.read(); errors.Is(err, os.ErrDeadlineExceeded) {
			g.Fatal("the connection is still open")
		} else if err != nil {
			return
		}
	}
}

// idle lets time pass while the games keep up their heartbeats.
func idle(seconds int, games ...*game) {
	for range seconds {
		time.Sleep(time.Second)
		for _, g := range games {
			g.Helper()
			g.wantQuiet()
		}
	}
}

const guestPort = 60000

func (g *game) sayConnect(host *game, id int) {
	g.say("1,4,6,%d,%d,%d,%d,50100", id, g.addr, guestPort, host.addr)
}

func (g *game) wantConnect(guest *game, id int) {
	g.Helper()
	g.want("1,4,6,%d,%d,%d,%d,50100", id, guest.addr, guestPort, g.addr)
}

func (g *game) answer(guest *game, id int) {
	g.Helper()
	g.say("1,5,6,%d,%d,50100,%d,%d", id, g.addr, guest.addr, guestPort)
	guest.want("1,5,6,%d,%d,50100,%d,%d", id, g.addr, guest.addr, guestPort)
}

// join opens a stream from g to host.
func (g *game) join(host *game, id int) {
	g.Helper()
	g.sayConnect(host, id)
	host.wantConnect(g, id)
	host.answer(g, id)
}

// toHost returns the line that carries data from g to host.
func (g *game) toHost(host *game, id int, data string) string {
	return fmt.Sprintf("1,21,6,%d,%d,%d,%d,50100,,,,,,,,,%s", id, g.addr, guestPort, host.addr, data)
}

func (g *game) wantReaches(host *game, id int) {
	g.Helper()
	line := g.toHost(host, id, frame(20, 20))
	g.say("%s", line)
	host.want("%s", line)
}

// frame returns, in base64, a frame of the given length whose field says size.
func frame(length int, size uint32) string {
	data := bytes.Repeat([]byte{0xfb}, length)
	binary.LittleEndian.PutUint32(data, size)
	return base64.StdEncoding.EncodeToString(data)
}

// recruit returns the game's RecruitInfo.
func (g *game) recruit(ticks int64) string {
	return fmt.Sprintf(`{"MechaInfo":{"IsJoin":true,"IpAddress":%d,"MusicID":834,"Entrys":[true,false],`+
		`"UserIDs":[`+privateID+`,281474976710657],"UserNames":["ＡＬＩＣＥ",""],"IconIDs":[1,1],"FumenDifs":[3,-1],`+
		`"Rateing":[14021,0],"ClassValue":[0,0],"MaxClassValue":[0,0],"UserType":[0,0]},"MusicID":834,"GroupID":0,`+
		`"EventModeID":false,"JoinNumber":1,"PartyStance":0,"_startTimeTicks":%d,"_recvTimeTicks":0}`, g.addr, ticks)
}

const someTicks = 638725464510308001

func body(recruit, keychip string) string {
	return fmt.Sprintf(`{"RecruitInfo":%s,"Keychip":%q}`, recruit, keychip)
}

func (g *game) body() string { return body(g.recruit(someTicks), g.keychip) }

type answer struct {
	*http.Response
	text string
}

// ask makes a request, with header lines such as "Host: x", on a new connection.
func (w *world) ask(from, method, path, body string, headers ...string) answer {
	w.Helper()
	conn := w.dial(from, worldlink.LobbyPort)
	defer conn.Close()
	a, err := exchange(conn, method, path, body, headers...)
	if err != nil {
		w.Fatalf("%s %s: %v", method, path, err)
	}
	return a
}

func exchange(conn net.Conn, method, path, body string, headers ...string) (answer, error) {
	if len(headers) == 0 || !strings.HasPrefix(headers[0], "Host:") {
		headers = append(headers, "Host: hub.example:20100")
	}
	fmt.Fprintf(conn, "%s %s HTTP/1.1\r\n%s\r\nContent-Length: %d\r\n\r\n%s", method, path,
		strings.Join(headers, "\r\n"), len(body), body)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return answer{}, err
	}
	text, err := io.ReadAll(response.Body)
	return answer{response, string(text)}, err
}

func (w *world) get(path string, headers ...string) string {
	w.Helper()
	a := w.ask("198.51.100.1", "GET", path, "", headers...)
	if a.StatusCode != http.StatusOK {
		w.Fatalf("GET %s: %s: %s", path, a.Status, a.text)
	}
	return a.text
}

func (w *world) wantPost(status int, from, path, body string, headers ...string) {
	w.Helper()
	if a := w.ask(from, "POST", path, body, headers...); a.StatusCode != status {
		w.Fatalf("POST %s: %s (%s), want %d", path, a.Status, strings.TrimSpace(a.text), status)
	}
}

func (w *world) start(g *game) {
	w.Helper()
	w.wantPost(http.StatusOK, g.ip, "/recruit/start", g.body())
}

func (w *world) wantRows(lobby string, want int) {
	w.Helper()
	synctest.Wait()
	if list := w.get(lobby + "/recruit/list"); len(strings.Fields(list)) != want {
		w.Fatalf("the list of %q is %q, want %d rows", lobby, list, want)
	}
}
