package wire_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/partylinkd/partylinkd/wire"
)

const realID wire.UserID = 10420007

var (
	cabA, cabB = netip.MustParseAddr("10.0.0.1"), netip.MustParseAddr("10.0.0.2")
	// masking maps one listed address to the other, to show a value mapped twice.
	masking = wire.Edit{
		Addr: netip.Addr.Next, Addrs: []netip.Addr{cabA, cabB},
		UserID:  func(id wire.UserID) wire.UserID { return id ^ 1<<40 },
		UserIDs: []wire.UserID{realID, wire.GuestUserID, 0},
	}
)

func bodyOf(t *testing.T, m wire.Message) []byte {
	t.Helper()
	body, err := wire.AppendBody(nil, m)
	if err != nil {
		t.Fatal(err)
	}
	return body
}

func TestARelayRefusesOnlyWhatHarms(t *testing.T) {
	mecha := func(members string) string { return `{"MechaInfo":{` + members + `}}` }
	zeros := func(n int) string { return strings.Repeat("\x00", n) }
	for _, test := range []struct {
		command        wire.Command
		body           string
		harm, surprise error
	}{
		{wire.CmdRequestJoin, mecha(`"UserIDs":[1]`), wire.ErrMalformed, nil},
		{wire.CmdRequestJoin, mecha(`"UserType":[1]`), wire.ErrMalformed, nil},
		{wire.CmdRequestJoin, mecha(`"Entrys":[true,true,true],"UserIDs":null`), wire.ErrMalformed, nil},
		{wire.CmdRequestJoin, mecha(`"UserNames":["",null]`), wire.ErrMalformed, nil},
		{wire.CmdClientState, `{"State":20}`, wire.ErrRange, nil},
		{wire.CmdStartClientState, `{"ClientStateID":-1}`, wire.ErrRange, nil},
		{wire.CmdPartyMemberState, `{"StateList":[5]}`, wire.ErrMalformed, nil},
		{wire.CmdPartyMemberState, `{"StateList":[5,5,20]}`, wire.ErrRange, nil},
		{wire.CmdKick, `{"RecruitInfo":{"JoinNumber":3,"_recvTimeTicks":-1}}`, wire.ErrRange, nil},
		{wire.CmdClientPlayInfo, zeros(45), wire.ErrMalformed, nil},
		{wire.CmdPartyPlayInfo, zeros(182), wire.ErrMalformed, nil},
		{wire.CmdPartyMemberInfo, zeros(149), wire.ErrMalformed, nil},

		{99, "anything", nil, wire.ErrUnknownCommand},
		{wire.CmdRequestJoin, mecha(`"Plate":[1,2]`), nil, wire.ErrUnknownLayout},
		{wire.CmdRequestJoin, mecha(`"UserType":[1,2,3]`), nil, wire.ErrUnknownLayout},
		{wire.CmdRequestJoin, mecha(`"FumenDifs":[5,0]`), nil, wire.ErrRange},
		{wire.CmdPartyMemberState, `{"StateList":[5,5,0]}`, nil, wire.ErrUnknownLayout},
		{wire.CmdStartRecruit, `{"RecruitInfo":{"JoinNumber":3}}`, nil, wire.ErrRange},
		{wire.CmdJoinResult, `{"ResultID":9}`, nil, wire.ErrRange},
		{wire.CmdClientPlayInfo, zeros(9) + "\xa1\xd2\x1e" + zeros(34), nil, wire.ErrRange}, // 202.0001 %
		{wire.CmdClientPlayInfo, zeros(8) + "\x02" + zeros(37), nil, wire.ErrUnknownLayout},
		{wire.CmdClientPlayInfo, zeros(46) + "\x01", nil, wire.ErrUnknownLayout},
		{wire.CmdPartyPlayInfo, zeros(183 + 24), nil, wire.ErrUnknownLayout},
		{wire.CmdPartyMemberInfo, zeros(200), nil, wire.ErrUnknownLayout},

		{wire.CmdClientPlayInfo, zeros(9) + "\xa0\xd2\x1e" + zeros(34), nil, nil}, // 202 %
		{wire.CmdPartyMemberInfo, zeros(150), nil, nil},
	} {
		frame := wire.Frame{Command: test.command, Body: []byte(test.body)}
		got, err := frame.Inspect(wire.LayoutUnknown)
		if !errors.Is(err, test.harm) || !errors.Is(got.Surprise, test.surprise) {
			t.Errorf("%v %q: got %v and %v, want %v and %v",
				test.command, test.body, err, got.Surprise, test.harm, test.surprise)
		}
		checkRelayed(t, frame)
	}
}

func TestKnownBuildsSurpriseNobody(t *testing.T) {
	for _, v := range frameVectors(t) {
		frame, _ := wire.Plain().Open(nil, v.Plain)
		if got, err := frame.Inspect(wire.LayoutUnknown); err != nil || got.Surprise != nil || got.Message == nil {
			t.Errorf("%v: %+v, %v", frame.Command, got, err)
		}
	}
}

func TestLongerBodiesDecode(t *testing.T) {
	for _, v := range frameVectors(t) {
		frame, _ := wire.Plain().Open(nil, v.Plain)
		want, _ := frame.Decode(wire.LayoutUnknown)
		body := bodyOf(t, want)
		if body[0] == '{' {
			continue
		}
		frame.Body = append(body, bytes.Repeat([]byte{7}, 24)...)
		if got, err := frame.Decode(wire.LayoutUnknown); err != nil || !bytes.Equal(bodyOf(t, got), body) {
			t.Errorf("%v with 24 more bytes: %+v, %v", frame.Command, got, err)
		}
	}
}

func TestEditFindsValuesInAnUnknownLayout(t *testing.T) {
	addr := func(a netip.Addr) []byte { return binary.LittleEndian.AppendUint32(nil, wire.AddrToUint32(a)) }
	id := func(id wire.UserID) []byte { return binary.LittleEndian.AppendUint64(nil, uint64(id)) }
	body := func(first, second netip.Addr, user wire.UserID, late netip.Addr) []byte {
		return slices.Concat([]byte{9}, addr(first), id(user), id(wire.GuestUserID), make([]byte, 200),
			addr(second), id(user), addr(late))
	}
	for command, late := range map[wire.Command]netip.Addr{
		wire.CmdClientPlayInfo: cabA, wire.CmdPartyPlayInfo: cabA, wire.CmdPartyMemberInfo: cabA, 99: cabB,
	} {
		got, err := masking.Apply(wire.Frame{Command: command, Body: body(cabA, cabB, realID, cabA)})
		if want := body(cabB, cabB.Next(), masking.UserID(realID), late); err != nil || !bytes.Equal(got.Body, want) {
			t.Errorf("%v: got %x, %v\nwant %x", command, got.Body, err, want)
		}
	}
}

func TestEditFindsValuesInUnknownMembers(t *testing.T) {
	const (
		body = `{"Rival":{"At":167772161,"Ids":[10420007, 7]},"MechaInfo":{"MusicID":10420007},"UserIDs":[0,0,10420007]}`
		want = `{"Rival":{"At":167772162,"Ids":[1099522047783, 7]},"MechaInfo":{"MusicID":10420007},"UserIDs":[0,0,1099522047783]}`
	)
	if got, err := masking.Apply(wire.Frame{Command: wire.CmdClientState,
		Body: []byte(body)}); string(got.Body) != want {
		t.Errorf("got %s, %v", got.Body, err)
	}
	got, err := masking.Apply(wire.Frame{Command: 99, Body: []byte(body + "\x00\x00")})
	if err != nil || bytes.Contains(got.Body, []byte("10420007")) || !bytes.Contains(got.Body, []byte("167772162")) {
		t.Errorf("an unknown command became %s, %v", got.Body, err)
	}
}

func TestCheckingScoresMakesNoGarbage(t *testing.T) {
	frame := wire.Frame{Command: wire.CmdPartyPlayInfo, Body: bodyOf(t, &wire.PartyPlayInfo{})}
	if n := testing.AllocsPerRun(10, func() { frame.Check() }); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestASmallUserIDIsFoundOnlyBeforeAName(t *testing.T) {
	const one, seven = "\x01\x00\x00\x00\x00\x00\x00\x00", "\x07\x00\x00\x00\x00\x00\x00\x00"
	const rest = "\x03\x00\x00\x00Ace" + one + one
	edit := wire.Edit{UserID: func(wire.UserID) wire.UserID { return 7 }, UserIDs: []wire.UserID{1}}
	for body, want := range map[string]string{one + rest: seven + rest, `{"Plate":1}`: `{"Plate":1}`} {
		if got, err := edit.Apply(wire.Frame{Command: 99, Body: []byte(body)}); string(got.Body) != want {
			t.Errorf("%q became %q, %v", body, got.Body, err)
		}
	}
}

func TestOnlyTheFramesOfASongHoldNoUserID(t *testing.T) {
	for _, v := range frameVectors(t) {
		frame, _ := wire.Plain().Open(nil, v.Plain)
		none := frame.Command == wire.CmdClientPlayInfo || frame.Command == wire.CmdPartyPlayInfo ||
			bytes.HasPrefix(frame.Body, []byte("{}"))
		longer := wire.Frame{Command: frame.Command, Body: append(frame.Clone().Body, 1)}
		if frame.MayHoldUserID() == none || !longer.MayHoldUserID() {
			t.Errorf("%v: %v, and %v with one more byte", frame.Command, frame.MayHoldUserID(), longer.MayHoldUserID())
		}
	}
}
