package decode

import (
	"bytes"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/internal/capture"
	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/diag"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
	"github.com/partylinkd/partylinkd/wire/survey"
)

const userID = 10420007

var (
	plain   = wire.Codec{Framing: wire.Plain(), Versions: wire.Versions{ROM: 1_055_000, Data: 1_055_003}}
	visitor = wire.MechaInfo{
		Joined: true, Addr: netip.MustParseAddr("10.0.0.2"), Music: 834,
		Seats: [2]wire.Seat{{Entry: true, UserID: userID, Name: "\x1b[2J\u009b"}},
	}
	join    = fromGuest(&wire.RequestJoin{Mecha: visitor})
	welcome = fromHost(&wire.JoinResult{Result: wire.JoinSuccess})
	refusal = fromHost(&wire.JoinResult{Result: wire.JoinDifferentMusic})
)

// A script is what the two ends of a session write.
type script []step

type step struct {
	byHost bool
	data   []byte
}

func fromGuest(m wire.Message) step { return step{false, test.Must(plain.Append(nil, m))} }
func fromHost(m wire.Message) step  { return step{true, test.Must(plain.Append(nil, m))} }

func enters(state wire.ClientStateID) step { return fromGuest(&wire.ClientState{State: state}) }

func (s script) play(guest, host net.Conn) {
	for _, step := range s {
		map[bool]net.Conn{false: guest, true: host}[step.byHost].Write(step.data)
	}
}

type memoryFile struct{ bytes.Buffer }

func (*memoryFile) Close() error { return nil }

func recordOnPort(t testing.TB, port uint16, play func(guest, host net.Conn)) []byte {
	var file memoryFile
	recorder, network := test.Must(capture.NewRecorder(&file, capture.MaxRecording, zerolog.Nop())), memlan.New(1)
	listener := test.Must(recorder.Tap("lan", network.MustAdd("10.0.0.1/24")).Listen(port))
	defer listener.Close()
	guest := test.Must(recorder.Tap("lan", network.MustAdd("10.0.0.2/24")).Dial(t.Context(),
		netip.AddrPortFrom(netip.MustParseAddr("10.0.0.1"), port)))
	play(guest, test.Must(listener.Accept()))
	recorder.Close()
	return file.Bytes()
}

func recordSession(t testing.TB, play func(guest, host net.Conn)) []byte {
	return recordOnPort(t, wire.PartyPort, play)
}

func TestOutcomes(t *testing.T) {
	for _, tc := range []struct {
		script  script
		outcome record.Outcome
		cause   record.Cause
	}{
		{nil, record.NeverJoined,
			record.Cause{Code: record.ConnectionClosed, Role: record.Host, Stage: record.NoJoinRequest}},
		{script{join, refusal, enters(wire.StateWait)}, record.Refused,
			record.Cause{Code: record.JoinRejected, Role: record.Host, Detail: "DifferentMusic"}},
		{script{join, welcome, enters(wire.StateBeginPlay)}, record.Broken,
			record.Cause{Code: record.ConnectionClosed, Role: record.Host, State: wire.StateBeginPlay}},
	} {
		d := decode(t, recordSession(t, func(guest, host net.Conn) {
			tc.script.play(guest, host)
			host.Close()
			guest.Close()
		}), Options{})
		d.wantParties(t, tc.outcome)
		if got := d.parties[0].Cause; got != tc.cause {
			t.Errorf("got %v, expected %v", got, tc.cause)
		}
	}
}

func TestADialThatFails(t *testing.T) {
	dial := vector()[3]
	if d := decode(t, ethernet([]captured{dial, dial}), Options{}); d.parties[0].Cause.Code != record.Unreachable {
		t.Errorf("%+v", d.parties[0])
	}
	reset := vector()[4].with(vector()[4].data)
	reset.data[47] = 0x14 // RST and ACK
	if d := decode(t, ethernet([]captured{dial, reset}), Options{}); d.parties[0].Cause.Detail != "connection_refused" {
		t.Errorf("%+v", d.parties[0])
	}
}

func TestBadFramesCostOnlyThemselves(t *testing.T) {
	seal := func(command wire.Command, body string) step {
		return step{data: test.Must(wire.Plain().Seal(nil, wire.Frame{Command: command, Body: []byte(body)}))}
	}
	badSize := step{data: []byte{0xff, 0xff, 0, 0, 1, 2, 3}}
	d := decode(t, recordSession(t, script{join, seal(wire.CmdClientState, `{"State":99}`), seal(77, "{}"), badSize,
		enters(wire.StateJoined)}.play), Options{})
	for _, want := range []string{"State is 99", "unknown command 77", "bad frame size: 65535", "ClientState Joined"} {
		if !strings.Contains(d.text(), want) {
			t.Errorf("no %q in\n%s", want, d.text())
		}
	}
}

func TestSessionsFeedTheFindings(t *testing.T) {
	other := wire.Codec{Framing: wire.Plain(), Versions: wire.Versions{ROM: 1_055_000, Data: 1_055_004}}
	d := decode(t, recordSession(t, script{join, {true, test.Must(other.Append(nil, &wire.HeartBeatRequest{}))}}.play),
		Options{})
	if got := d.findings(); !slices.Equal(got, []diag.Kind{survey.DataVersionsDiffer}) {
		t.Errorf("findings: %v", got)
	}
}

func TestTextHasNoUserIDsOrControlCodes(t *testing.T) {
	d := decode(t, recordSession(t, script{join}.play), Options{})
	if text := d.text(); strings.Contains(text, "10420007") || strings.ContainsAny(text, "\x1b\u009b") {
		t.Errorf("%q", text)
	}
	if ids := d.events[1].UserIDs(); !slices.Equal(ids, []string{"10420007"}) {
		t.Errorf("asked for, the ids are %v", ids)
	}
}
