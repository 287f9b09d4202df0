package main

import (
	"bytes"
	"context"
	"encoding/hex"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/internal/test/testbed"
	"github.com/partylinkd/partylinkd/internal/wlproto"
	"github.com/partylinkd/partylinkd/partylink/history"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/keyfile"
)

func decodeWith(ctx context.Context, stdin io.Reader, args ...string) (status int, stdout, stderr string) {
	var out, log bytes.Buffer
	status = run(ctx, append([]string{"partylinkd", "decode"}, args...), stdin, &out, &log)
	return status, out.String(), log.String()
}

func TestDecodeFromAFileOrStdin(t *testing.T) {
	path := testbed.Path("testdata", "session-encrypted.pcap")
	capture, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	status, text, _ := decodeWith(t.Context(), nil, path, "--key-file", testbed.KeyFile())
	for _, want := range []string{"JoinResult Success", "Finished: played to the end.", "100.5000%",
		"105 frames: 105 read", "No findings."} {
		if status != 0 || !strings.Contains(text, want) {
			t.Errorf("status %d, and no %q in:\n%s", status, want, text)
		}
	}
	if _, piped, _ := decodeWith(t.Context(), bytes.NewReader(capture), "-", "--key-file",
		testbed.KeyFile()); piped != text {
		t.Errorf("from stdin:\n%s", piped)
	}

	_, text, _ = decodeWith(t.Context(), nil, path, "--json", "--key-file", testbed.KeyFile())
	types := make(map[string]int)
	for line := range strings.Lines(text) {
		var typed struct{ Type string }
		if err := json.Unmarshal([]byte(line), &typed); err != nil {
			t.Fatalf("%v: %s", err, line)
		}
		types[typed.Type]++
	}
	if types["frame"] != 105 || types["party"] != 1 || types["summary"] != 1 {
		t.Errorf("lines: %v", types)
	}
}

func TestDecodeHidesUserIDsAndControlCodes(t *testing.T) {
	frame, err := wire.Codec{Framing: wire.Plain()}.Append(nil, &wire.RequestJoin{Mecha: wire.MechaInfo{
		Addr: wire.AddrFromUint32(1), Seats: [2]wire.Seat{{Entry: true, UserID: 10420007,
			Name: "\x1b[2J\u009b\u202e\U000e0001"}},
	}})
	if err != nil {
		t.Fatal(err)
	}
	for _, flags := range []string{"", "--json", "--show-user-ids", "--json --show-user-ids"} {
		status, text, _ := decodeWith(t.Context(), nil, append(strings.Fields(flags), hex.EncodeToString(frame))...)
		if status != 0 || strings.Contains(text, "10420007") != strings.Contains(flags, "ids") ||
			strings.ContainsAny(text, "\x1b\u009b\u202e\U000e0001") {
			t.Errorf("with %q: status %d, %q", flags, status, text)
		}
	}
}

func TestDecodeSumsUpALiveCaptureWhenInterrupted(t *testing.T) {
	capture, err := os.ReadFile(testbed.Path("testdata", "session-encrypted.pcap"))
	if err != nil {
		t.Fatal(err)
	}
	ctx, interrupt := context.WithCancel(t.Context())
	stdin, tcpdump := io.Pipe()
	defer tcpdump.Close()
	go func() {
		tcpdump.Write(capture[:5000])
		tcpdump.Write(capture[5000:5001]) // returns once the rest has been taken
		interrupt()
	}()
	if status, text, _ := decodeWith(ctx, stdin, "-"); status != 0 || !strings.Contains(text, "Party of host") {
		t.Errorf("status %d:\n%s", status, text)
	}
}

func TestDecodeSaysWhatToDo(t *testing.T) {
	for args, want := range map[string]string{
		"missing.pcap": "give a capture file", "a b": "give one capture", "main.go": "not a pcap",
		"x --relay-port 70000": "--relay-port",
	} {
		if status, _, log := decodeWith(t.Context(), nil, strings.Fields(args)...); status != 1 ||
			!strings.Contains(log, want) {
			t.Errorf("%s: status %d, %q", args, status, log)
		}
	}
}

func TestDecodeCheck(t *testing.T) {
	sealed := func(command wire.Command, body string) string {
		frame, _ := wire.Plain().Seal(nil, wire.Frame{Command: command, Body: []byte(body)})
		return hex.EncodeToString(frame)
	}
	clean := testbed.Path("testdata", "session-encrypted.pcap")
	for _, tc := range []struct {
		args    []string
		status  int
		want    string
		wantNot string
	}{
		{[]string{clean, "--key-file", testbed.KeyFile(), "--summary"}, 0, "No surprises", "JoinResult"},
		{[]string{clean, "--key-file", testbed.KeyFile(), "--summary", "--json"}, 0, `"violations":[]`,
			`"type":"frame"`},
		{[]string{clean}, 1, "105 frames could not be opened", "surprise member"},
		{[]string{sealed(wire.CmdClientState, `{"state":5}`)}, 1, "the member State is missing", "No surprises"},
		{[]string{sealed(wire.CmdClientState, `{"State":20}`)}, 1, `want 0 to 19: {"State":20}`, "No violations"},
		{[]string{sealed(77, `{"Id":10420007}`), "--json"}, 1, `"rule":"command"`, "10420007"},
		{[]string{sealed(wire.CmdClientPlayInfo, strings.Repeat("\x00", 46+24))}, 1, "follow the known 46", "refused"},
		{[]string{clean, "--report", "--show-user-ids"}, 1, "exclude each other", "Assumptions"},
	} {
		status, out, log := decodeWith(t.Context(), nil, append(tc.args, "--check")...)
		if status != tc.status || !strings.Contains(out+log, tc.want) || strings.Contains(out, tc.wantNot) {
			t.Errorf("%v: status %d\n%s%s", tc.args, status, out, log)
		}
	}
}

func TestAReportHasNoSecretFromOutsideTheBodies(t *testing.T) {
	const id = 10420007
	shifted := wire.Frame{Versions: wire.Versions{ROM: id, Data: id}, Command: id}
	sealed := test.Must(wire.Encrypted(test.Must(keyfile.Load(testbed.KeyFile()))).Seal(nil, shifted))
	// One keychip in a hundred gives an address that looks private.
	line := wlproto.Line{Command: wlproto.CmdBroadcast, From: wlproto.Endpoint{Addr: 0x0a4d5863, Port: wire.PartyPort}}
	for _, form := range []string{"--summary", "--json"} {
		_, report, log := decodeWith(t.Context(), bytes.NewReader(line.WithFrame(sealed).Append(nil)),
			"-", "--report", form, "--key-file", testbed.KeyFile())
		if !strings.Contains(report, "0.0.0.1") || regexp.MustCompile(`10\.?420|10\.77`).MatchString(report) {
			t.Errorf("%s%s", report, log)
		}
	}
}

func TestAReportSaysThatItsCaptureIsCut(t *testing.T) {
	whole := test.Must(os.ReadFile(testbed.Path("testdata", "session-encrypted.pcap")))
	for cut := range 2 {
		_, report, _ := decodeWith(t.Context(), bytes.NewReader(whole[:len(whole)-cut]), "-", "--report")
		if strings.Contains(report, "is damaged") != (cut > 0) {
			t.Errorf("without %d bytes:\n%s", cut, report)
		}
	}
}

func TestDecodeShowsTitles(t *testing.T) {
	songs := filepath.Join(t.TempDir(), "songs.csv")
	os.WriteFile(songs, []byte("id,title\n11692,Made Up\n"), 0o600)
	args := []string{testbed.Path("testdata", "session-encrypted.pcap"), "--key-file", testbed.KeyFile(),
		"--music-file", songs}
	_, text, _ := decodeWith(t.Context(), nil, args...)
	if titled := strings.Count(text, "music 11692 (Made Up)"); titled < 4 || titled != strings.Count(text, "11692") {
		t.Errorf("%d titles in:\n%s", titled, text)
	}
	if _, text, _ = decodeWith(t.Context(), nil, append(args, "--json", "--summary")...); !strings.Contains(text,
		`"title":"Made Up"`) {
		t.Error(text)
	}
}

func TestDecodeWritesAHistory(t *testing.T) {
	path := filepath.Join(t.TempDir(), "night.jsonl")
	args := []string{testbed.Path("testdata", "session-encrypted.pcap"), "--history", path}
	decodeWith(t.Context(), nil, args...) // without the key, no party is known
	decodeWith(t.Context(), nil, append(args, "--key-file", testbed.KeyFile())...)
	lines, _ := os.ReadFile(path)
	var finals []wire.Achievement
	for party, err := range history.Read(bytes.NewReader(lines)) {
		if err != nil || !party.Final || party.Partial || party.Started.IsZero() {
			t.Errorf("%v: %+v", err, party)
		}
		for _, player := range party.Players() {
			reports := slices.Collect(player.Reports.All())
			if finals = append(finals, reports[len(reports)-1].Achievement); len(reports) != 13 {
				t.Errorf("reports: %s", player.Reports)
			}
		}
	}
	if !slices.Equal(finals, []wire.Achievement{1005000, 987654, 987654}) || bytes.Contains(lines, []byte("user")) {
		t.Errorf("%s", lines)
	}
	if status, out, log := decodeWith(t.Context(), nil, args[0], "--history", args[0]); status != 1 || out != "" {
		t.Errorf("the capture as its own history: status %d, %s", status, log)
	}
}
