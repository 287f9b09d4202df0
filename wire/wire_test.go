package wire_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/wire"
)

func TestBadBodies(t *testing.T) {
	recruit := func(members string) string { return `{"RecruitInfo":{` + members + `}}` }
	mecha := func(members string) string { return recruit(`"MechaInfo":{` + members + `}`) }
	for _, test := range []struct {
		command wire.Command
		body    string
		want    error
	}{
		{wire.CmdStartRecruit, mecha(`"Entrys":[true]`), wire.ErrMalformed},
		{wire.CmdStartRecruit, mecha(`"Entrys":[true,true,true]`), nil},
		{wire.CmdStartRecruit, mecha(`"UserType":[]`), wire.ErrMalformed},
		{wire.CmdStartRecruit, mecha(`"UserType":null`), wire.ErrMalformed},
		{wire.CmdStartRecruit, mecha(`"UserNames":["a",null]`), wire.ErrMalformed},
		{wire.CmdStartRecruit, mecha(`"UserNames":["null",""],"Later":null`), nil},
		{wire.CmdStartRecruit, mecha(`"IpAddress":1,"IpAddress":2`), wire.ErrMalformed},
		{wire.CmdStartRecruit, mecha(`"IpAddress":4294967296`), wire.ErrMalformed},
		{wire.CmdStartRecruit, mecha(`"FumenDifs":[4,-1]`), nil},
		{wire.CmdStartRecruit, mecha(`"FumenDifs":[5,0]`), wire.ErrRange},
		{wire.CmdStartRecruit, mecha(`"UserNames":["` + strings.Repeat("x", 96) + `",""]`), nil},
		{wire.CmdStartRecruit, mecha(`"UserNames":["` + strings.Repeat("x", 97) + `",""]`), wire.ErrRange},
		{wire.CmdStartRecruit, mecha(`"UserNames":["` + "\xff" + `",""]`), wire.ErrMalformed},
		{wire.CmdStartRecruit, recruit(`"_startTimeTicks":3155378975999999999`), nil},
		{wire.CmdStartRecruit, recruit(`"_startTimeTicks":3155378976000000000`), wire.ErrRange},
		{wire.CmdStartRecruit, recruit(`"_recvTimeTicks":-1`), wire.ErrRange},
		{wire.CmdStartRecruit, recruit(`"MusicID":-1`), wire.ErrRange},
		{wire.CmdClientState, `{"State":19}`, nil},
		{wire.CmdClientState, `{"State":20}`, wire.ErrRange},
		{wire.CmdClientState, `{"state":20}`, nil}, // another member, to a cabinet
		{wire.CmdClientState, `{"State":"Play"}`, wire.ErrMalformed},
		{wire.CmdClientState, `{"State":1} x`, wire.ErrMalformed},
		{wire.CmdClientState, `null`, wire.ErrMalformed},
		{wire.CmdPartyMemberState, `{"StateList":[5,-1]}`, wire.ErrRange},
		{wire.CmdJoinResult, `{"ResultID":9}`, wire.ErrRange},
		{wire.CmdStartPlay, `{"MaxMeasure":1,"MyMeasure":2}`, wire.ErrRange},
		{wire.CmdHeartBeatRequest, `{"Later":1}`, nil},
		{wire.CmdHeartBeatRequest, ``, wire.ErrMalformed},
		{wire.CmdClientPlayInfo, strings.Repeat("\x00", 45), wire.ErrMalformed},
		{wire.CmdClientPlayInfo, strings.Repeat("\x00", 46), nil},
		{wire.CmdClientPlayInfo, strings.Repeat("\x00", 8) + "\x02" + strings.Repeat("\x00", 37), wire.ErrMalformed},
		{wire.CmdClientPlayInfo, strings.Repeat("\x00", 9) + "\xff\xff\xff\x7f" + strings.Repeat("\x00", 33),
			wire.ErrRange},
		{wire.CmdPartyMemberInfo, strings.Repeat("\x00", 18) + "\xff\xff\xff\x7f", wire.ErrMalformed},
		{2, `{}`, wire.ErrUnknownCommand},
		{-1, `{}`, wire.ErrUnknownCommand},
	} {
		if _, err := (wire.Frame{Command: test.command,
			Body: []byte(test.body)}).Decode(wire.LayoutUnknown); !errors.Is(err, test.want) {
			t.Errorf("%v %q: got %v, want %v", test.command, test.body, err, test.want)
		}
	}
}

func TestBadFrames(t *testing.T) {
	sized := func(size uint32, length int) []byte {
		return append(binary.LittleEndian.AppendUint32(nil, size), make([]byte, length-4)...)
	}
	heartbeat := frameVectors(t)[1]
	for name, test := range map[string]struct {
		framing wire.Framing
		sealed  []byte
		want    error
	}{
		"no size":       {wire.Plain(), []byte{20, 0}, wire.ErrTruncated},
		"cut short":     {wire.Plain(), sized(36, 35), wire.ErrTruncated},
		"size 0":        {wire.Plain(), sized(0, 20), wire.ErrSize},
		"unaligned":     {wire.Plain(), sized(21, 21), wire.ErrSize},
		"largest":       {wire.Plain(), sized(2036, 2036), nil},
		"too large":     {wire.Plain(), sized(2052, 2052), wire.ErrSize},
		"bytes follow":  {wire.Plain(), sized(20, 21), wire.ErrSize},
		"plain":         {encrypted(t), heartbeat.Plain, wire.ErrDecrypt},
		"another key":   {wire.Encrypted(wire.Key{}), heartbeat.Encrypted, wire.ErrDecrypt},
		"unset framing": {wire.Framing{}, heartbeat.Plain, wire.ErrNoFraming},
	} {
		if _, err := test.framing.Open(nil, test.sealed); !errors.Is(err, test.want) {
			t.Errorf("%s: got %v, want %v", name, err, test.want)
		}
	}
}

func TestNothingInvalidIsSealed(t *testing.T) {
	codec, kept := wire.Codec{Framing: wire.Plain()}, []byte("kept")
	for _, m := range []wire.Message{
		&wire.ClientState{State: 20},
		&wire.AdvocateDelivery{Addr: netip.IPv6Loopback()},
		&wire.StartRecruit{StartTicks: -1},
		&wire.StartPlay{Longest: time.Hour},
	} {
		if got, err := codec.Append(kept, m); !errors.Is(err, wire.ErrRange) || string(got) != "kept" {
			t.Errorf("%+v: got %q, %v", m, got, err)
		}
	}
	if _, err := encrypted(t).Seal(nil, wire.Frame{Body: make([]byte, 2005)}); !errors.Is(err, wire.ErrSize) {
		t.Errorf("an oversized frame: got %v", err)
	}
	if _, err := (wire.Codec{}).Append(nil, &wire.Hello{}); !errors.Is(err, wire.ErrNoFraming) {
		t.Errorf("no framing: got %v", err)
	}
}

func TestVersionCheck(t *testing.T) {
	vectors, other := frameVectors(t), wire.Codec{
		Framing: wire.Plain(), Versions: wire.Versions{ROM: versions.ROM, Data: 1},
	}
	if _, err := other.Open(nil, vectors[0].Plain); err != nil {
		t.Errorf("AdvocateDelivery of another version: %v", err)
	}
	if _, err := other.Open(nil, vectors[1].Plain); !errors.Is(err, wire.ErrVersion) {
		t.Errorf("a heartbeat of another version: %v", err)
	}
	other.AnyVersion = true
	if _, err := other.Open(nil, vectors[1].Plain); err != nil {
		t.Errorf("with AnyVersion: %v", err)
	}
}

func TestParseVersion(t *testing.T) {
	for text, want := range map[string]wire.Version{
		"1.55.03": 1055003, " 1.55-c ": 1055003, "1.55": 1055000, "1.5.3": 1005003,
		"": 0, "1": 0, "1.55.1000": 0, "1.55.03.1": 0, "1.55.03-A": 0, "1.-5.0": 0,
	} {
		if got, err := wire.ParseVersion(text); got != want || (err == nil) != (want != 0) {
			t.Errorf("%q: got %d, %v; want %d", text, got, err, want)
		}
	}
}

func TestTicksAreLocalTime(t *testing.T) {
	at := time.Date(2025, 1, 15, 14, 0, 51, 30800100, time.FixedZone("JST", 9*3600))
	if got := wire.TicksAt(at); got != 638725464510308001 {
		t.Errorf("got %d", got)
	}
}

func TestEditChangesOnlyWhatItMust(t *testing.T) {
	edit := wire.Edit{Addr: netip.Addr.Next, UserID: func(id wire.UserID) wire.UserID { return -id }}
	for _, test := range []struct {
		to         wire.Layout
		body, want string
	}{
		{
			wire.LayoutUnknown,
			`{"New":{"IpAddress":7}, "MechaInfo":{ "IpAddress" : 9,"Odd":1.50,"UserIDs":[5,281474976710657],"UserNames":["\u0041",""]}}`,
			`{"New":{"IpAddress":7}, "MechaInfo":{ "IpAddress" : 10,"Odd":1.50,"UserIDs":[-5,281474976710657],"UserNames":["\u0041",""]}}`,
		},
		{wire.LayoutUnknown, `{"MechaInfo":{"IpAddress":0}}`, `{"MechaInfo":{"IpAddress":0}}`},
		{wire.LayoutOld, `{"MechaInfo":{"UserType":[1,2],"IsJoin":true}}`, `{"MechaInfo":{"IsJoin":true}}`},
		{wire.LayoutOld, `{"MechaInfo":{"IsJoin":true,"UserType":[1,2]}}`, `{"MechaInfo":{"IsJoin":true}}`},
		{wire.LayoutNew, `{"MechaInfo":{"IsJoin":true}}`, `{"MechaInfo":{"IsJoin":true,"UserType":[0,0]}}`},
	} {
		edit.To = test.to
		if got, err := edit.Apply(wire.Frame{Command: wire.CmdRequestJoin,
			Body: []byte(test.body)}); string(got.Body) != test.want {
			t.Errorf("got  %s, %v\nwant %s", got.Body, err, test.want)
		}
	}
	if got, err := edit.Apply(wire.Frame{Command: 99, Body: []byte("anything")}); err != nil ||
		string(got.Body) != "anything" {
		t.Errorf("an unknown command: got %q, %v", got.Body, err)
	}
}

func TestEditReachesEveryAddressOfAParty(t *testing.T) {
	for _, v := range frameVectors(t) {
		frame, _ := wire.Plain().Open(nil, v.Plain)
		if frame.Command < wire.CmdHello || frame.Command > wire.CmdStartClientState {
			continue
		}
		edited, err := wire.Edit{Addr: func(netip.Addr) netip.Addr { return netip.MustParseAddr("10.0.0.1") }}.Apply(frame)
		if err != nil {
			t.Fatal(err)
		}
		m, err := edited.Decode(wire.LayoutUnknown)
		if text, _ := json.Marshal(m); err != nil || bytes.Contains(text, []byte("192.168.")) {
			t.Errorf("%v became %s, %v", frame.Command, text, err)
		}
	}
}

func TestSecretsDoNotPrint(t *testing.T) {
	const id = 10420007
	seat := wire.Seat{UserID: id}
	asJSON, _ := json.Marshal(seat)
	_, decodeErr := wire.Frame{Command: wire.CmdRequestJoin,
		Body: []byte(`{"MechaInfo":{"UserIDs":[10420007.5,0]}}`)}.Decode(0)
	if text := fmt.Sprintf("%v %+v %#v %d %s %v", seat, seat, seat, seat.UserID, asJSON,
		decodeErr); strings.Contains(text, fmt.Sprint(id)) {
		t.Errorf("the id shows in %s", text)
	}
	key := wire.NewKey([16]byte{0xab, 0xab}, [16]byte{0xab, 0xab})
	if got := fmt.Sprintf("%v %x %#v %v", key, key, key, wire.Encrypted(key)); got != "[key] [key] [key] encrypted" {
		t.Errorf("a key prints as %s", got)
	}
}
