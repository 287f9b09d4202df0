package hub

import (
	"net/http"
	"reflect"
	"strings"
	"testing/synctest"

	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/internal/wlproto"
	"github.com/partylinkd/partylinkd/wire"
)

// A session is one stream as two games use it, with real frames.
type session struct {
	guest, host *game
	id          int
}

var versions = wire.Versions{ROM: 1_055_000, Data: 1_055_003}

func (g *game) sendFrame(id int, frame wire.Frame) {
	line := wlproto.Line{Protocol: wlproto.TCP, Stream: uint32(id)}
	g.conn.Write(line.WithFrame(test.Must(wire.Plain().Seal(nil, frame))).Append(nil))
}

func (g *game) send(id int, m wire.Message) { g.sendFrame(id, test.Must(wire.NewFrame(versions, m))) }

func (g *game) next(want wlproto.Command, id int) wlproto.Line {
	g.Helper()
	text, err := g.read()
	line, _ := wlproto.ParseLine([]byte(text))
	if err != nil || line.Command != want || line.Stream != uint32(id) {
		g.Fatalf("got %q (%v), want a %v on stream %d", text, err, want, id)
	}
	return line
}

func (g *game) nextFrame(id int) wire.Frame {
	g.Helper()
	return test.Must(g.next(wlproto.CmdSend, id).Frame(nil))
}

func (g *game) wantMessage(id int, want wire.Message) {
	g.Helper()
	frame := g.nextFrame(id)
	if got, err := frame.Decode(wire.LayoutUnknown); !reflect.DeepEqual(got, want) || frame.Versions != versions {
		g.Fatalf("got %v %+v (%v) of %v, want %v %+v", frame.Command, got, err, frame.Versions, want.Command(), want)
	}
}

func (g *game) wantClose(id int, reason error) {
	g.Helper()
	if got := g.next(wlproto.CmdClose, id).Data; string(got) != wlproto.FormatReason(reason) {
		g.Fatalf("stream %d was closed with %q, want %q", id, got, reason)
	}
}

func (g *game) mecha(name string, id wire.UserID) wire.MechaInfo {
	return wire.MechaInfo{Joined: true, Addr: wlproto.Address(g.addr).IP(), Music: 834, Seats: [2]wire.Seat{
		{Entry: true, UserID: id, Name: name, Difficulty: wire.DifficultyMaster}, {UserID: wire.GuestUserID},
	}}
}

const hostID, guestID wire.UserID = 31415926, 27182818

func (g *game) ask(id int) { g.send(id, &wire.RequestJoin{Mecha: g.mecha("ＢＯＢ", guestID)}) }

// startParty takes a guest into the host's party.
func startParty(guest, host *game, id int) session {
	guest.Helper()
	guest.join(host, id)
	guest.ask(id)
	host.nextFrame(id)
	s := session{guest, host, id}
	s.fromHost(&wire.JoinResult{Result: wire.JoinSuccess})
	return s
}

func (s session) fromHost(m wire.Message) {
	s.host.Helper()
	s.host.send(s.id, m)
	s.guest.wantMessage(s.id, m)
}

func (s session) fromGuest(m wire.Message) {
	s.host.Helper()
	s.guest.send(s.id, m)
	s.host.wantMessage(s.id, m)
}

func (s session) wantEnded(reason error) {
	s.host.Helper()
	s.guest.wantClose(s.id, reason)
	s.host.wantClose(s.id, reason)
}

// play lets time pass with the session's heartbeats, and those of other games.
func (s session) play(seconds int, others ...*game) {
	s.host.Helper()
	for range seconds {
		idle(1, append(others, s.guest, s.host)...)
		s.fromHost(&wire.HeartBeatRequest{})
		s.fromGuest(&wire.HeartBeatRequest{})
	}
}

// wantRefused plays a mod that ignores a close, and has sent its connect.
func (g *game) wantRefused(id int, result wire.JoinResultID, reason error) {
	g.Helper()
	g.wantClose(id, reason)
	g.next(wlproto.CmdAccept, id)
	g.send(id, &wire.ClientState{State: wire.StateRequest})
	g.ask(id)
	g.wantMessage(id, &wire.JoinResult{Result: result})
	g.wantClose(id, reason)
}

// waitFor has g connect to a host whose seat is not free, and ask to join.
func (g *game) waitFor(host *game, id int) {
	g.Helper()
	g.sayConnect(host, id)
	g.next(wlproto.CmdAccept, id)
	g.ask(id)
	synctest.Wait()
}

func (w *world) post(g *game, path, old, new string) {
	w.Helper()
	w.wantPost(http.StatusOK, g.ip, path, strings.Replace(g.body(), old, new, 1))
}
