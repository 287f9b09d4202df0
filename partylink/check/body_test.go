package check_test

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/partylink/check"
	"github.com/partylinkd/partylinkd/wire"
)

var player = wire.MechaInfo{Joined: true, Addr: netip.MustParseAddr("203.0.113.9"), Music: 834, Seats: [2]wire.Seat{
	{Entry: true, UserID: 10420007, Name: "ＡＣＥ", Rating: 14021}, {Entry: true, UserID: 4242, Name: "Jo"},
}}

func bodyOf(m wire.Message) string { return string(test.Must(wire.AppendBody(nil, m))) }

func findingsOf(command wire.Command, body string) (found []string) {
	check.Body(check.Frame{Command: command, Body: []byte(body)}, func(f check.Finding) {
		found = append(found, fmt.Sprintf("%s %s: %s", f.Kind, f.Rule, f.Detail))
	})
	return found
}

func TestBody(t *testing.T) {
	join, roster := bodyOf(&wire.RequestJoin{Mecha: player}), bodyOf(&wire.PartyMemberInfo{})
	changed := func(old, new string) string { return strings.Replace(join, old, new, 1) }
	for _, tc := range []struct {
		command wire.Command
		body    string
		want    []string
	}{
		{wire.CmdRequestJoin, join + "\x00\x00", nil},
		{wire.CmdRequestJoin, bodyOf(&wire.RequestJoin{Layout: wire.LayoutOld}), nil},
		{wire.CmdKick, bodyOf(&wire.Kick{By: wire.KickByCancel}), nil},
		{wire.CmdRequestJoin, changed(`"Entrys":[true,true]`, `"Entrys":[true]`), []string{"violation malformed"}},
		{wire.CmdClientState, `{"State":20}`, []string{"violation malformed: value out of range: State is 20"}},
		{wire.CmdClientPlayInfo, "\x00", []string{"violation malformed"}},
		{77, "{}", []string{"surprise command"}},
		{wire.CmdRequestJoin, changed(`"Rateing"`, `"Rating"`), []string{
			"surprise member: the member MechaInfo.Rating is new",
			"surprise member: the member MechaInfo.Rateing is missing",
		}},
		{wire.CmdStartClientState, `{"State":7}`, []string{"State is new", "ClientStateID is missing"}},
		{wire.CmdHeartBeatRequest, `{"A":{"B":[]},"10420007":1}`,
			[]string{"member A is new", "member (8 bytes) is new"}},
		{wire.CmdRequestJoin, changed(`[true,true]`, `[true,true,false]`),
			[]string{"length: the member MechaInfo.Entrys has 3"}},
		{wire.CmdRequestJoin, changed(`"FumenDifs":[0`, `"FumenDifs":[5`), []string{"surprise value"}},
		{wire.CmdRequestJoin, changed(`"GroupID":0`, `"GroupID":2`), []string{"surprise value: the group"}},
		{wire.CmdClientState, `{"State":5}` + strings.Repeat("\x00", 16), []string{"surprise length: 16 bytes"}},
		{wire.CmdPartyPlayInfo, strings.Repeat("\x00", 183+24),
			[]string{"surprise length: 24 bytes follow the known 183"}},
		{wire.CmdClientPlayInfo, strings.Repeat("\x02", 46), []string{"surprise layout"}},
		{wire.CmdPartyMemberInfo, roster + strings.Repeat("\x01", 24), []string{"surprise layout"}},
	} {
		if got := findingsOf(tc.command, tc.body); !slices.EqualFunc(got, tc.want, strings.Contains) {
			t.Errorf("%v %q: found %q, want %q", tc.command, tc.body, got, tc.want)
		}
	}
}

func TestRedactorShowsStructure(t *testing.T) {
	var r check.Redactor
	r.Learn(&wire.RequestJoin{Mecha: player})
	roster := bodyOf(&wire.PartyMemberInfo{Members: [2]wire.MechaInfo{player}})
	for body, want := range map[string]string{
		roster: "01 <address:4> 42030000 01 <user id:8> " +
			"09000000 <name:9> 00000000 00000000 c5360000 ",
		"\xff\xff\xff\xff\x07\x00\x00\x00":  "ffffffff 07000000",
		`{"Plate": [250001, -1],"On":true}`: `{"Plate":[250001,-1],"On":true}`,
		`{"Rival":{"Jo":4242,"N":"Kim","At":3405803785,"X":1.05e7}}`: `{"Rival":{"<name>":<user id>,` +
			`"N":"<text>","At":<address>,"X":<number>}}`,
		`{"RivalUserId":[77,0]}`: `{"RivalUserId":[<user id>,0]}`,
		`{"A":1,"Kim`:            `{"A":1<5 bytes that are not JSON>`,
		`{} Kim`:                 `{}<4 bytes that are not JSON>`,
	} {
		if got := r.Body([]byte(body)); !strings.HasPrefix(got, want) {
			t.Errorf("%q gives\n%s, want\n%s", body, got, want)
		}
	}
	finding := new(check.Frame).Finding(check.Value, "State is %d, count is %d, want 0 to %d", 4242, 99999999, 2020000)
	if got := r.Detail(finding); got !=
		"State is <user id>, count is <number>, want 0 to 2020000" {
		t.Error(got)
	}
}

// Secrets that it has never been told of, in bodies that nobody knows.
func TestRedactorBlanksWhatItHasNotLearned(t *testing.T) {
	field := rapid.Map(rapid.Uint32Range(0, 20000), func(n uint32) []byte {
		return binary.LittleEndian.AppendUint32(nil, n)
	})
	fields := rapid.SliceOfN(rapid.OneOf(field, rapid.Just([]byte{0}), rapid.Just([]byte{1})), 0, 5)
	rapid.Check(t, func(r *rapid.T) {
		for _, secret := range []string{
			"\x27\xff\x9e\x00\x00\x00\x00\x00", "\x00\x9e\xff\x27", "\xc9\x71\x33\xcb",
			"\x03\x00\x00\x00Kim", "Kimberly", "ＫＩＭ",
		} {
			body := slices.Concat(slices.Concat(fields.Draw(r, "before")...), []byte(secret),
				slices.Concat(fields.Draw(r, "after")...))
			got := strings.ReplaceAll(new(check.Redactor).Body(body), " ", "")
			if core := strings.Trim(secret, "\x00\x03"); strings.Contains(got, fmt.Sprintf("%x", core[len(core)-3:])) ||
				!strings.Contains(got, "<") {
				r.Fatalf("%x gives %s", body, got)
			}
		}
	})
}

func TestRedactorBlanksSmallSecrets(t *testing.T) {
	first := player
	first.Seats[0].UserID = 1 // the first account of a private server
	var fresh, taught check.Redactor
	taught.Learn(&wire.RequestJoin{Mecha: first})
	roster := bodyOf(&wire.PartyMemberInfo{Members: [2]wire.MechaInfo{first}})
	for _, tc := range []struct {
		r          *check.Redactor
		body, want string
	}{
		{&fresh, roster, " <id:8> 09000000 <text:9> "},
		{&fresh, roster, " <id:8> 02000000 <text:2> "},
		{&taught, roster, "01 <id:8> 09000000 <name:9> "},
		// A blank for each 1 would tell the id.
		{&taught, `{"UserIDs":[1,0],"JoinNumber":1}`, `{"UserIDs":[<user id>,0],"JoinNumber":1}`},
		{&fresh, `{"Ip":[203, 0,113,9],"N":5}`, `{"Ip":[<number>,0,<number>,<number>],"N":5}`},
		{&fresh, `{"Chars":[[75,105,109],[1,2]]}`, `{"Chars":[[<number>,<number>,<number>],[1,2]]}`},
	} {
		if got := tc.r.Body([]byte(tc.body)); !strings.Contains(got, tc.want) {
			t.Errorf("%q gives\n%s, want\n%s", tc.body, got, tc.want)
		}
	}
	finding := new(check.Frame).Finding(check.WrongMerge, "%v and %v, after %.1f s",
		wire.Achievement(10420007), wire.Achievement(1005000), 6.1)
	if got := fresh.Detail(finding); got != "<number> and 100.5000%, after 6.1 s" {
		t.Error(got)
	}
}

func FuzzBody(f *testing.F) {
	f.Add(uint8(wire.CmdRequestJoin), []byte(bodyOf(&wire.RequestJoin{Mecha: player})))
	f.Add(uint8(wire.CmdPartyMemberInfo), []byte(bodyOf(&wire.PartyMemberInfo{Members: [2]wire.MechaInfo{player}})))
	f.Add(uint8(wire.CmdPartyPlayInfo), []byte(bodyOf(&wire.PartyPlayInfo{})))
	f.Fuzz(func(t *testing.T, command uint8, body []byte) {
		var r check.Redactor
		shown := r.Body(body)
		s := check.NewSession(time.Time{}, hostAddr, guestAddr, func(f check.Finding) { shown += f.String() })
		frame := check.Frame{Command: wire.Command(command), Body: body}
		s.FromHost(frame)
		s.FromGuest(frame)
		if strings.ContainsFunc(shown, func(c rune) bool { return c < ' ' }) {
			t.Errorf("%q", shown)
		}
	})
}
