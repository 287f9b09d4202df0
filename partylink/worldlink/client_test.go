package worldlink

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/internal/wlproto"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire"
)

func TestParseURL(t *testing.T) {
	for text, want := range map[string]string{
		" hub.example ":            "http://hub.example:20100",
		"hub.example:80/r/a":       "http://hub.example:80/r/a",
		"[::1]":                    "http://[::1]:20100",
		"HTTPS://hub.example/r/a/": "https://hub.example/r/a/",

		"": "", "ftp://hub.example": "", "http:///r/a": "", "hub.example:x": "",
	} {
		if got, err := ParseURL(text); (err != nil) != (want == "") || err == nil && got.String() != want {
			t.Errorf("%q: got %v (%v), want %q", text, got, err, want)
		}
	}
}

func TestRowsArriveAsBroadcasts(t *testing.T) {
	withFake(t, func(f *fake) {
		step := func(list string, wait time.Duration, want ...string) {
			t.Helper()
			f.with(func() { f.list = list })
			if got := f.datagrams(wait); !slices.Equal(got, want) {
				f.Errorf("after %q:\n got %q\nwant %q", list, got, want)
			}
		}
		start := func(row string) string { return "0.0.0.7 StartRecruit " + row }
		finish := func(row string) string { return "0.0.0.7 FinishRecruit " + row }
		first, second := row(7, 1), row(7, 2)
		changed := strings.Replace(first, `"New":1`, `"New":2`, 1)

		step("\r\n"+first+"\r\n"+second+"\n"+row(f.client.addr, 1), time.Second, start(first))
		step(first, 4*time.Second)
		step(first, time.Second, start(first))
		step(changed, time.Second, start(changed))
		step(second, time.Second, finish(changed), start(second))
		step("", time.Second, finish(second))

		step("<html>\n"+row(8, -1)+"\n"+first, time.Second, start(first))
		f.wantDrops(wire.ErrMalformed, 1)
		f.wantDrops(wire.ErrRange, 1)

		f.with(func() { f.listCode = http.StatusBadGateway })
		step("", lobbyTimeout-time.Second)
		step("", time.Second, finish(first))
		if s := f.snapshot(); !s.Connected || s.Connects != 1 || s.Reachable() {
			f.Errorf("a failing lobby cost the relay connection, or is not named: %+v", s)
		}
		f.with(func() { f.listCode = http.StatusOK })
		if step("\n", time.Second); !f.snapshot().Reachable() {
			f.Errorf("with the lobby back: %+v", f.snapshot())
		}
	})
}

func TestRoomOfFourIsNotAdvertised(t *testing.T) {
	withFake(t, func(f *fake) {
		roomOfFour := strings.Replace(row(7, 1), `"New":1`, `"GroupID":1313616897`, 1)
		f.with(func() { f.list = roomOfFour + "\n" + row(8, 1) })
		if got := f.datagrams(time.Second); !slices.Equal(got, []string{"0.0.0.8 StartRecruit " + row(8, 1)}) {
			f.Errorf("datagrams are %q", got)
		}
	})
}

func TestAFullLobbyArrivesWhole(t *testing.T) {
	withFake(t, func(f *fake) {
		fill := func(ticks int) {
			var list strings.Builder
			for host := range wlproto.Address(wlproto.MaxRooms) {
				fmt.Fprintln(&list, row(1+host, ticks))
			}
			f.with(func() { f.list = list.String() })
		}
		for i, want := range []int{wlproto.MaxRooms, 2 * wlproto.MaxRooms} {
			fill(1 + i)
			if got := len(f.datagrams(time.Second)); got != want {
				f.Errorf("list %d brings %d datagrams, want %d", i+1, got, want)
			}
		}
		time.Sleep(3 * repeatInterval) // with no reader
		f.wantDrops(errUnread, 3*wlproto.MaxRooms-backlog)
	})
}

func TestPostsGoInOrderAndAreFlushed(t *testing.T) {
	withFake(t, func(f *fake) {
		began := time.Now()
		f.broadcast(wire.CmdStartRecruit, 1)
		f.broadcast(wire.CmdFinishRecruit, 1)
		f.broadcast(wire.CmdStartRecruit, 2)
		if own := f.datagrams(0); len(own) != 3 || time.Since(began) != 0 {
			f.Errorf("after %v our own broadcasts are %q", time.Since(began), own)
		}
		// A role says goodbye after the cancel, and leaves one recruit behind.
		time.AfterFunc(500*time.Millisecond, func() {
			f.broadcast(wire.CmdFinishRecruit, 2)
			f.broadcast(wire.CmdStartRecruit, 3)
			f.port.Close()
		})
		f.stop()
		want := []string{"start 1", "finish 1", "start 2", "finish 2", "start 3", "finish 3"}
		if !slices.Equal(f.posts, want) {
			f.Errorf("posts are %q, want %q", f.posts, want)
		}
		if took, s := time.Since(began), f.snapshot(); took != 800*time.Millisecond || len(s.Drops) > 0 {
			f.Errorf("stopped after %v with %+v", took, s)
		}
	})
}

func TestOtherPortsAreSilent(t *testing.T) {
	withFake(t, func(f *fake) {
		port, _ := f.client.ListenPacket(wire.DeliveryPort)
		defer port.Close()
		_, dialErr := f.client.Dial(f.Context(), netip.MustParseAddrPort("0.0.0.7:50101"))
		if err := port.Broadcast(frameOfSize(20)); err != nil || dialErr == nil {
			f.Errorf("Broadcast: %v, Dial: %v", err, dialErr)
		}
		if got := f.datagrams(time.Second); len(got)+len(port.Packets())+len(f.heard) > 0 {
			f.Errorf("something was carried: %q", got)
		}
	})
}

// dial opens a stream to the host 0.0.0.7, and returns a line from that host.
func (f *fake) dial() (conn net.Conn, fromHost wlproto.Line) {
	f.Helper()
	answered := make(chan wlproto.Line)
	go func() {
		connect, _ := wlproto.ParseLine([]byte(<-f.heard))
		accept := reply(connect, wlproto.CmdAccept)
		f.relay.Write(accept.Append(nil))
		answered <- accept
	}()
	conn, err := f.client.Dial(f.Context(), netip.MustParseAddrPort("0.0.0.7:50100"))
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() { conn.Close() })
	return conn, <-answered
}

func reply(to wlproto.Line, command wlproto.Command) wlproto.Line {
	return wlproto.Line{Command: command, Protocol: wlproto.TCP, Stream: to.Stream, From: to.To, To: to.From}
}

func TestAStreamIsAConn(t *testing.T) {
	withFake(t, func(f *fake) {
		conn, fromHost := f.dial()
		if conn.RemoteAddr().String() != "0.0.0.7:50100" || fromHost.To.Port < firstGuestPort ||
			fromHost.To.Addr != f.client.addr {
			f.Errorf("connected %v to %v", fromHost.To, conn.RemoteAddr())
		}
		small, large := frameOfSize(20), frameOfSize(2036)
		conn.Write(slices.Concat(small, large[:2]))
		conn.Write(large[2:])
		f.want(reply(fromHost, wlproto.CmdSend).WithFrame(small))
		f.want(reply(fromHost, wlproto.CmdSend).WithFrame(large))

		conn.SetReadDeadline(time.Now().Add(time.Minute))
		if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
			f.Errorf("Read: %v", err)
		}
		conn.SetReadDeadline(time.Time{})

		f.say(fromHost.WithFrame(large))
		f.say(wlproto.Line{Command: wlproto.CmdClose, Protocol: wlproto.TCP}) // the mod's, which means nothing
		f.say(fromHost.WithFrame(small))
		fromHost.Command = wlproto.CmdClose
		f.say(fromHost)
		if got, err := io.ReadAll(conn); err != nil || !slices.Equal(got, slices.Concat(large, small)) {
			f.Errorf("read %d bytes (%v)", len(got), err)
		}

		conn, fromHost = f.dial()
		conn.Write(small)
		conn.Close()
		f.want(reply(fromHost, wlproto.CmdSend).WithFrame(small))
		f.want(reply(fromHost, wlproto.CmdClose))

		ctx, cancel := context.WithTimeout(f.Context(), time.Second)
		defer cancel()
		if _, err := f.client.Dial(ctx, fromHost.From.AddrPort()); !errors.Is(err, context.DeadlineExceeded) ||
			f.snapshot().Streams != 0 {
			f.Errorf("an unanswered Dial: %v, %+v", err, f.snapshot())
		}
	})
}

func TestASessionWithItselfStaysHere(t *testing.T) {
	withFake(t, func(f *fake) {
		listener, _ := f.client.Listen(wire.PartyPort)
		defer listener.Close()
		near, err := f.client.Dial(f.Context(), netip.AddrPortFrom(f.client.Prefix().Addr(), wire.PartyPort))
		if err != nil {
			f.Fatal(err)
		}
		far, _ := listener.Accept()
		f.node.Reset()
		time.Sleep(time.Second)
		near.Write(frameOfSize(36))
		near.Close()
		if got, err := io.ReadAll(far); err != nil || len(got) != 36 || len(f.heard) > 0 {
			f.Errorf("read %d bytes (%v), and the relay got %d lines", len(got), err, len(f.heard))
		}
	})
}

func TestReconnecting(t *testing.T) {
	for name, drop := range map[string]func(*fake){
		"reset":     func(f *fake) { f.node.Reset() },
		"silence":   func(f *fake) { f.mute = true },
		"long line": func(f *fake) { io.WriteString(f.relay, strings.Repeat("1", wlproto.MaxLineLength)) },
	} {
		t.Run(name, func(t *testing.T) {
			withFake(t, func(f *fake) {
				f.with(func() { f.list = row(7, 1) })
				f.broadcast(wire.CmdStartRecruit, 5)
				conn, _ := f.dial()
				f.datagrams(time.Second)

				var info string
				f.with(func() { info, f.info = f.info, "down"; drop(f) })
				_, err := conn.Read(make([]byte, 1))
				if cause := record.SessionCause(err, record.Host); cause.Code != record.LinkLost {
					f.Errorf("Read: %v", err)
				}
				if got := f.datagrams(time.Minute); !strings.Contains(got[len(got)-1], "FinishRecruit") {
					f.Errorf("the room was not withdrawn: %q", got)
				}
				s := f.snapshot()
				if text, _ := json.Marshal(s); !errors.Is(s.Err, NotALobby) || strings.Contains(string(text), "our-secret") {
					f.Errorf("snapshot: %s", text)
				}

				f.with(func() { f.info, f.mute = info, false })
				got := f.datagrams(maxRetry + time.Second)
				f.with(func() {
					reposted := slices.Equal(f.posts, []string{"start 5", "start 5"})
					if len(got) == 0 || len(slices.Compact(f.keychips)) != 1 || !reposted {
						f.Errorf("afterwards: datagrams %q, keychips %q, posts %q", got, f.keychips, f.posts)
					}
				})
			})
		})
	}
}

func TestAServerCannotFillTheClient(t *testing.T) {
	withFake(t, func(f *fake) {
		var list strings.Builder
		for host := range wlproto.Address(wlproto.MaxRooms) {
			fmt.Fprintln(&list, row(1+host, 1))
		}
		for i, extra := range []string{"", row(1000, 1)} {
			f.with(func() { f.list = list.String() + extra })
			time.Sleep(time.Second)
			if f.wantDrops(errExtraRooms, uint64(i)); f.snapshot().Rooms != wlproto.MaxRooms {
				f.Errorf("%d rooms", f.snapshot().Rooms)
			}
		}
		for extra := range 2 {
			f.with(func() { f.list = strings.Repeat("\n", maxAnswerBytes+extra) })
			time.Sleep(time.Second)
			f.wantDrops(errLobby, uint64(extra))
		}
		f.with(func() { f.list = "" })

		_, fromHost := f.dial()
		for range maxUnread / 2036 {
			f.say(fromHost.WithFrame(frameOfSize(2036)))
		}
		f.wantDrops(errSlowReader, 0)
		f.say(fromHost.WithFrame(frameOfSize(2036)))
		f.wantDrops(errSlowReader, 1)
		f.want(reply(fromHost, wlproto.CmdClose))

		conn, fromHost := f.dial()
		f.say(fromHost.WithFrame(frameOfSize(2052)))
		if got, _ := io.ReadAll(conn); len(got) > 0 {
			f.Errorf("%d bytes of a frame that is too large were read", len(got))
		}
		f.want(reply(fromHost, wlproto.CmdClose))

		listener, _ := f.client.Listen(wire.PartyPort)
		defer listener.Close()
		for id := range uint32(maxStreams + 1) {
			connect := wlproto.Line{Command: wlproto.CmdConnect, Protocol: wlproto.TCP, Stream: id,
				From: wlproto.Endpoint{Addr: 9, Port: 60000},
				To:   wlproto.Endpoint{Addr: f.client.addr, Port: wire.PartyPort}}
			if f.say(connect); id < maxStreams {
				f.want(reply(connect, wlproto.CmdAccept))
				listener.Accept()
			}
		}
		f.wantDrops(errStreams, 1)
	})
}

func TestAServerCannotAimTheClientAtACabinet(t *testing.T) {
	withFake(t, func(f *fake) {
		f.with(func() { f.info = `{"relayHost":"203.0.113.1","relayPort":50100}`; f.node.Reset() })
		time.Sleep(maxRetry)
		if s := f.snapshot(); !errors.Is(s.Err, errCabinetPort) {
			f.Errorf("snapshot: %+v", s)
		}
	})
}

func TestHTTPS(t *testing.T) {
	lobby := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		io.WriteString(w, r.URL.Path)
	}))
	lobby.Config.ErrorLog = log.New(io.Discard, "", 0)
	lobby.StartTLS()
	defer lobby.Close()
	url, _ := ParseURL(lobby.URL + "/games/r/our-secret/")
	s := newServer(url, nil)
	if _, err := s.get(t.Context(), wlproto.PathList); err == nil || strings.Contains(err.Error(), "our-secret") {
		t.Errorf("with an unknown certificate: %v", err)
	}
	s.clients[0].HTTP.Transport.(*http.Transport).TLSClientConfig = lobby.Client().Transport.(*http.Transport).TLSClientConfig
	if got, err := s.get(t.Context(), wlproto.PathList); string(got) != "/games/r/our-secret/recruit/list" {
		t.Errorf("got %q (%v)", got, err)
	}
}
