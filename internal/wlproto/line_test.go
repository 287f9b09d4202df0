package wlproto

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/partylinkd/partylinkd/wire"
)

var lines = map[string]Line{
	"1,1,,,,,,,,,,,,,,,W9123456789": {Command: CmdStart, Data: []byte("W9123456789")},
	"1,3":                           {Command: CmdHeartbeat},
	"1,7,6":                         {Command: CmdClose, Protocol: TCP},
	"1,4,6,0,4294967295,65535,1,50100": {
		Command: CmdConnect, Protocol: TCP, From: Endpoint{4294967295, 65535}, To: Endpoint{1, 50100},
	},
	"1,21,17,,5,,6,50100,,,,,,,,,a,b": {
		Command: CmdSend, Protocol: UDP, From: Endpoint{Addr: 5}, To: Endpoint{6, 50100}, Data: []byte("a,b"),
	},
}

func TestLines(t *testing.T) {
	for text, want := range lines {
		for _, variant := range []string{text, text + "\n", "\ufeff" + text + "\r\n"} {
			got, err := ParseLine([]byte(variant))
			if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); err != nil || diff != "" {
				t.Errorf("%q: %v (-want +got):\n%s", variant, err, diff)
			}
		}
		if got := string(want.Append(nil)); got != text+"\n" {
			t.Errorf("got %q, want %q", got, text)
		}
	}
	if got, _ := ParseLine([]byte("1,21,,,,,,,a,b,,,,,,h,data")); string(got.Data) != "data" {
		t.Errorf("with the unused fields in use, the data is %q", got.Data)
	}
	for _, text := range []string{"1,7,6,,5,-1,6,-1", "1,7,6,,5,-1,6,-1,"} {
		if got, err := ParseLine([]byte(text)); err != nil || got.From != (Endpoint{Addr: 5}) ||
			got.To != (Endpoint{Addr: 6}) {
			t.Errorf("with unbound ports, %q was read as %+v (%v)", text, got, err)
		}
	}
	for _, text := range []string{
		"", "\r\n", "1", "1,", "2,3", "1,256", "1,3x", "1, 3", "1,4,6,-1", "1,4,6,1,1,-12", "1,4,6,1,1,-2",
		"1,4,6,4294967296", "1,4,6,18446744073709551617", "1,4,6,1,1,65536",
	} {
		if got, err := ParseLine([]byte(text)); !errors.Is(err, ErrBadLine) {
			t.Errorf("%q was read as %+v (%v)", text, got, err)
		}
	}
}

func TestKeychip(t *testing.T) {
	// The digest of "abc" is in RFC 1321.
	if got := Keychip("abc").Address(); got != 0x90015098 || got.String() != "144.1.80.152" {
		t.Errorf("the address is %#x, %v", uint32(got), got)
	}
	k := NewKeychip()
	if len(k) != 11 || !strings.HasPrefix(string(k), "W9") ||
		fmt.Sprintf("%s %v %q", k, k, k) != "hidden hidden hidden" {
		t.Errorf("%s prints as %v", string(k), k)
	}
}

func frameOfSize(size int) []byte {
	frame := bytes.Repeat([]byte{0xfb}, size)
	binary.LittleEndian.PutUint32(frame, uint32(size))
	return frame
}

func TestParsingAndCheckingDoNotAllocate(t *testing.T) {
	text := Line{Protocol: TCP, Stream: 1, To: Endpoint{1, 1}}.WithFrame(frameOfSize(100)).Append(nil)
	scratch := make([]byte, MaxLineLength)
	if n := testing.AllocsPerRun(10, func() {
		line, _ := ParseLine(text)
		if _, err := line.Frame(scratch); err != nil {
			t.Fatal("a good line was refused")
		}
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func FuzzLine(f *testing.F) {
	for text := range lines {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		line, err := ParseLine(text)
		if err != nil || len(line.Data) > MaxLineLength-100 {
			return
		}
		again, err := ParseLine(line.Append(nil))
		if diff := cmp.Diff(line, again, cmpopts.EquateEmpty()); err != nil || diff != "" {
			t.Errorf("written and read again: %v\n%s", err, diff)
		}
	})
}

func TestAFrameWithAnyByteOutsideBase64IsRefused(t *testing.T) {
	const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
	for _, size := range []int{20, 52, 68, 212} {
		good := Line{}.WithFrame(frameOfSize(size)).Data
		for at := 8; at < len(good)-4; at++ {
			for b := range 256 {
				data := bytes.Clone(good)
				data[at] = byte(b)
				want, _ := base64.StdEncoding.AppendDecode(nil, data)
				got, err := Line{Data: data}.AppendFrame(nil)
				if (err == nil) != (strings.IndexByte(alphabet, byte(b)) >= 0) ||
					err == nil && !bytes.Equal(got, want) {
					t.Fatalf("%q: got %x (%v)", data, got, err)
				}
			}
		}
	}
}

// AppendFrame takes what package wire does, line breaks apart.
func FuzzAppendFrame(f *testing.F) {
	for _, size := range []int{16, 20, 36, 52, 2036, 2052} {
		f.Add(base64.StdEncoding.AppendEncode(nil, frameOfSize(size)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		frame, err := base64.StdEncoding.AppendDecode(nil, data)
		if err == nil {
			_, err = wire.Plain().Open(nil, frame)
		}
		want := err == nil && !bytes.ContainsAny(data, "\r\n")
		if got, err := (Line{Data: data}).AppendFrame(nil); (err == nil) != want || want && !bytes.Equal(got, frame) {
			t.Errorf("got %x (%v); valid: %v", got, err, want)
		}
	})
}

func FuzzRecruit(f *testing.F) {
	f.Add([]byte(`{"RecruitInfo":{"MechaInfo":{"IpAddress":7},"New":1,"_startTimeTicks":1}}`))
	f.Add([]byte("{\"Keychip\":\"W9\",\n\"RecruitInfo\":{\"MechaInfo\":{\"IpAddress\":1},\n\"New\":[]}}"))
	f.Fuzz(func(t *testing.T, text []byte) {
		recruit, _, err := ParseRecruit(text)
		if err != nil {
			return
		}
		again, keychip, err := ParseRecruit(recruit.Post(`a"b`))
		if err != nil || keychip != `a"b` || again.Info != recruit.Info || !bytes.Equal(again.Row(), recruit.Row()) ||
			bytes.ContainsAny(again.Row(), "\r\n") {
			t.Errorf("%s came back as %s (%v)", recruit.Row(), again.Row(), err)
		}
	})
}

func BenchmarkLine(b *testing.B) {
	text := Line{Protocol: TCP, Stream: 1e8, From: Endpoint{1e9, 55535},
		To: Endpoint{2e9, 50100}}.WithFrame(frameOfSize(100)).Append(nil)
	scratch := make([]byte, MaxLineLength)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		line, _ := ParseLine(text)
		line.Frame(scratch)
	}
}
