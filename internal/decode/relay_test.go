package decode

import (
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/partylinkd/partylinkd/internal/wlproto"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/partylink/worldlink"
	"github.com/partylinkd/partylinkd/wire"
)

const keychip = "W9123456789"

// relayedLines are both directions of a guest's connection to a relay.
func relayedLines() []string {
	guest, host := wlproto.Endpoint{Addr: wlproto.Keychip(keychip).Address(), Port: 60000},
		wlproto.Endpoint{Addr: 7, Port: wire.PartyPort}
	line := func(command wlproto.Command, byHost bool) wlproto.Line {
		l := wlproto.Line{Command: command, Protocol: wlproto.TCP, Stream: 42, From: guest, To: host}
		if byHost {
			l.From, l.To = host, guest
		}
		return l
	}
	lines := []string{
		"\ufeff1,1,,,,,,,,,,,,,,," + keychip + "\r\n", "1,1,,,,,,,,,,,,,,,version=1\n", "1,3\r\n",
		string(line(wlproto.CmdConnect, false).Append(nil)), string(line(wlproto.CmdAccept, true).Append(nil)),
	}
	for _, s := range (script{join, welcome, enters(wire.StateResult)}) {
		lines = append(lines, string(line(wlproto.CmdSend, s.byHost).WithFrame(s.data).Append(nil)))
	}
	return append(lines, "1,7,6")
}

func TestRelayTraffic(t *testing.T) {
	text := strings.Join(relayedLines(), "")
	inPieces := func(guest, _ net.Conn) {
		for piece := range slices.Chunk([]byte(text+"\n"), 50) {
			guest.Write(piece)
		}
	}
	for name, d := range map[string]*decoded{
		"text": decode(t, []byte(text), Options{}),
		"untidy text": decode(t, []byte(strings.NewReplacer("\r\n", " \r", "\n", "\t\r\r").Replace(text)),
			Options{}),
		"capture":         decode(t, recordOnPort(t, worldlink.RelayPort, inPieces), Options{}),
		"on another port": decode(t, recordOnPort(t, 4000, inPieces), Options{RelayPort: 4000}),
	} {
		d.wantParties(t, record.Finished)
		guest := wlproto.Keychip(keychip).Address().IP()
		if d.Read != 3 || d.Bad > 0 || d.parties[0].Guest != guest || d.parties[0].Partial || len(d.LANs) > 0 {
			t.Errorf("%s: %+v, %+v", name, d.Summary, d.parties[0])
		}
		if got := d.text(); strings.Contains(got, "W9") || !strings.Contains(got, "registers as "+guest.String()) ||
			!strings.Contains(got, "(close)") {
			t.Errorf("%s:\n%s", name, got)
		}
	}
}

func TestBadRelayLinesCostOnlyThemselves(t *testing.T) {
	lines := relayedLines()
	lines = slices.Insert(lines, 5, "1,x,"+keychip+"\n", "1,21,"+strings.Repeat("A", 3*wlproto.MaxLineLength)+"\n",
		"1,21,6,42,1,60000,7,50100,,,,,,,,,AAAA\n")
	d := decode(t, []byte(strings.Join(lines, "")), Options{})
	if d.wantParties(t, record.Finished); d.Read != 3 || d.Bad != 3 || strings.Contains(d.text(), "W9") {
		t.Errorf("%+v\n%s", d.Summary, d.text())
	}
}

func TestAClosedStreamIsNotUnfinished(t *testing.T) {
	lines := relayedLines()
	byGuest := strings.Replace(lines[3], "1,4,", "1,7,", 1)
	for count, want := range map[int]record.Party{
		4: {Outcome: record.NeverJoined, Cause: hostUnreachable},
		7: {Outcome: record.Broken, Cause: closeCause(toHost)},
	} {
		d := decode(t, []byte(strings.Join(lines[:count], "")+byGuest), Options{})
		d.wantParties(t, want.Outcome)
		if got := d.parties[0].Cause; got.Code != want.Cause.Code || got.Role != want.Cause.Role {
			t.Errorf("after %d lines: got %v, expected %v", count, got, want.Cause)
		}
	}
}

// A capture at a relay has each player's connection.
func TestAStreamIsOnePartyWhateverItsConnectionsDo(t *testing.T) {
	lines := relayedLines()
	opening, welcomed, result := strings.Join(lines[:7], ""), lines[6], lines[7]
	connection := func(text string, closes bool) []byte {
		return recordOnPort(t, worldlink.RelayPort, func(player, _ net.Conn) {
			if io.WriteString(player, text); closes {
				player.Close()
			}
		})
	}
	for name, tc := range map[string]struct {
		closes bool
		later  string // on another connection
		want   record.Outcome
	}{
		"the capture ends":        {false, "", record.Unfinished},
		"the guest is gone":       {true, "", record.Broken},
		"and its host talks on":   {true, welcomed, record.Broken},
		"and it comes back again": {true, result, record.Finished},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				first := connection(opening, tc.closes)
				if time.Sleep(5 * time.Second); tc.later != "" {
					first = append(first, connection(tc.later, false)...)
				}
				decode(t, first, Options{}).wantParties(t, tc.want)
			})
		})
	}
}
