package decode

import (
	"strings"
	"testing"

	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/internal/wlproto"
	"github.com/partylinkd/partylinkd/wire"
)

func TestRoomOfFourHasNoFindingsAndNoParty(t *testing.T) {
	lines := relayedLines()[:5] // up to the accept
	accept := test.Must(wlproto.ParseLine([]byte(lines[4])))
	versions := wire.Versions{ROM: wire.Version(wire.GroupFour), Data: wire.Version(wire.GroupFour)}
	for _, frame := range []wire.Frame{
		{Versions: versions, Command: wire.CmdPartyMemberState, Body: []byte(`{"StateList":[5,5,5,5]}`)},
		{Versions: versions, Command: wire.CmdPartyPlayInfo, Body: make([]byte, 269)},
		{Versions: versions, Command: wire.CmdPartyMemberInfo, Body: make([]byte, wire.MaxFrameSizeFour-32)},
	} {
		lines = append(lines, string(accept.WithFrame(test.Must(wire.PlainFour().Seal(nil, frame))).Append(nil)))
	}
	d := decode(t, []byte(strings.Join(lines, "")), Options{})
	findingCount := len(d.Violations) + len(d.Surprises)
	if d.Bad > 0 || findingCount > 0 || len(d.parties) > 0 || d.Skipped[wlproto.ErrRoomOfFour] != 3 {
		t.Errorf("%+v\n%s", d.Summary, d.text())
	}
}
