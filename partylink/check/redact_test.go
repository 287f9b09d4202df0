package check_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/partylinkd/partylinkd/partylink/check"
	"github.com/partylinkd/partylinkd/wire"
)

func TestRedactorBlanksIDOfUnnamedSeat(t *testing.T) {
	for _, id := range []wire.UserID{5, 77, 999, 4242} {
		for _, test := range []struct {
			entry  bool
			suffix string // makes the layout unknown
		}{{true, ""}, {false, ""}, {true, "\x09\x09"}} {
			for _, layout := range []wire.Layout{wire.LayoutOld, wire.LayoutNew} {
				mecha := wire.BlankMechaInfo()
				mecha.Seats[1] = wire.Seat{Entry: test.entry, UserID: id, Icon: 1, Rating: 14021}
				body := bodyOf(&wire.PartyMemberInfo{Members: [2]wire.MechaInfo{mecha, mecha}, Layout: layout})
				actual := new(check.Redactor).Body([]byte(body + test.suffix))
				if strings.Count(actual, "<id:8>") != 2 || strings.Contains(actual, fmt.Sprintf("%02x", byte(id))) {
					t.Errorf("id %d, %+v, %v layout: %s", int64(id), test, layout, actual)
				}
			}
		}
	}
}

func TestRedactorBlanksLearnedSmallID(t *testing.T) {
	var redactor check.Redactor
	redactor.Learn(&wire.RequestJoin{Mecha: wire.MechaInfo{Seats: [2]wire.Seat{{UserID: 77}}}})
	for body, expected := range map[string]string{
		`{"Rival":77,"Plate":78}`:          `{"Rival":<user id>,"Plate":78}`,
		"\x4d\x00\x00\x00\x00\x00\x00\x00": "<user id:8>",
		"\x4d\x00\x00\x00\x02\x00\x00\x00": "<user id:4> 02000000",
	} {
		if actual := redactor.Body([]byte(body)); actual != expected {
			t.Errorf("%q gives %s, expected %s", body, actual, expected)
		}
	}
	if actual := redactor.Detail(new(check.Frame).Finding(check.Value, "State is %d", 77)); actual != "State is <user id>" {
		t.Errorf("detail is %q", actual)
	}
}

func TestRedactorBlanksArgumentsOfDetails(t *testing.T) {
	var redactor check.Redactor
	redactor.Learn(&wire.RequestJoin{Mecha: player})
	var findings []check.Finding
	for _, frame := range []wire.Frame{
		{Command: wire.CmdClientState, Body: []byte(`{"State":4242}`)},
		{Command: wire.CmdJoinResult, Body: []byte(`{"ResultID":10420007,"Jo":1}`)},
		{Command: wire.CmdStartPlay, Body: []byte(`{"MaxMeasure":4242,"MyMeasure":10420007}`)},
	} {
		check.Body(check.Frame{Frame: frame}, func(f check.Finding) { findings = append(findings, f) })
	}
	_, _, sizeError := wire.Cut([]byte("\x27\xff\x9e\x00"))
	_, commandError := wire.Frame{Command: 10420007}.Decode(wire.LayoutUnknown)
	for _, argument := range []any{
		sizeError, commandError, fmt.Errorf("read: %w, twice", sizeError), player.Addr, player, uint64(10420007),
	} {
		findings = append(findings, new(check.Frame).Finding(check.Value, "%v", argument))
	}
	if len(findings) != 10 {
		t.Fatalf("findings are %v, expected 10", findings)
	}
	for _, finding := range findings {
		redacted := redactor.Finding(finding)
		dump := fmt.Sprintf("%#v", redacted)
		for _, secret := range []string{"4242", "10420007", "Jo ", "203.0.113"} {
			if strings.Contains(dump, secret) || !strings.Contains(redacted.Detail, "<") {
				t.Errorf("%q is not blanked in %s", secret, dump)
			}
		}
	}
}
