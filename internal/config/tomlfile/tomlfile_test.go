package tomlfile

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding/unicode"

	"github.com/partylinkd/partylinkd/internal/text"
)

type (
	sample struct {
		Name       string
		SongLength time.Duration `toml:"song_length"`
		Cabs       []sampleCab   `toml:"cab"`
		Network    *sampleFaults
		Labels     struct{ Red uint8 }
	}
	sampleCab struct {
		sampleFaults
		Addr  netip.Addr
		Seats []int32
		Host  bool
	}
	sampleFaults struct{ Loss float64 }
)

func decodeText(t *testing.T, text string) (sample, error) {
	path := filepath.Join(t.TempDir(), "f.toml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	got := sample{Name: "default"}
	err := Decode(path, &got)
	return got, err
}

const sampleText = `# ステージ
song_length = "1m30s"
labels.Red = 0x10
[network]
loss = 0.25
[[cab]]
addr = "10.0.0.1"
seats = [1_000, 2]
[[cab]]
host = true
loss = 1
`

func TestEveryWayOfSavingAFile(t *testing.T) {
	utf16 := func(order unicode.Endianness) string {
		text, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(sampleText)
		return text
	}
	want := sample{
		Name: "default", SongLength: 90 * time.Second, Network: &sampleFaults{0.25}, Labels: struct{ Red uint8 }{16},
		Cabs: []sampleCab{{Addr: netip.MustParseAddr("10.0.0.1"), Seats: []int32{1000, 2}}, {Host: true, sampleFaults: sampleFaults{1}}},
	}
	for name, text := range map[string]string{
		"clean":     sampleText,
		"Notepad":   "\ufeff" + strings.ReplaceAll(sampleText, "\n", "\r\n"),
		"UTF-16 LE": utf16(unicode.LittleEndian),
		"UTF-16 BE": utf16(unicode.BigEndian),
		"spellings": strings.NewReplacer("song_length", "Song-LENGTH", "[[cab]]\nhost = true", "[[CAB]]\nHost = 'Yes'", "1m30s", "1M 30S").Replace(sampleText),
		"inline": `song_length = "90s"
			labels = {Red = "16"}
			network.loss = 0.25
			cab = [{addr = "10.0.0.1", seats = [1000, 2]}, {host = true, loss = 1}]`,
		"at the size limit": sampleText + strings.Repeat("\n", text.MaxFileSize-len(sampleText)),
	} {
		got, err := decodeText(t, text)
		if diff := cmp.Diff(want, got, cmpopts.EquateComparable(netip.Addr{}), cmp.AllowUnexported(sampleCab{})); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestErrorsSayWhereAndWhatIsAllowed(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{"\r\n\r\nnmae = 1", `f.toml, line 3: unknown key "nmae". The keys allowed here are name, song_length, cab, network, labels`},
		{"[[cab]]\n[[cab]]\nname = 1", `line 3: unknown key "name". The keys allowed here are loss, addr, seats, host`},
		{"song_length = 10", `line 1: bad value for "song_length": give a duration with its unit`},
		{"[cab]\nseats = [\n1,\n'x']", `line 4: bad value for "seats": give a whole number`},
		{"cab.seats = 2147483648", "from -2147483648 to 2147483647"},
		{"cab.addr = 'x'", `bad value for "addr": ParseAddr`},
		{"cab.host = 2", "give true or false"},
		{"labels.red = 256", "from 0 to 255"},
		{"labels = 1", "must be a table"},
		{"network.loss = nan", "give a number"},
		{"network = 1", "must be a table with the keys loss"},
		{"name = []", "must be a single value"},
		{"name = 'a'\nNAME = 'b'", `line 2: "NAME" is already set on line 1`},
		{"[network]\n[network]", "line 2: \"network\" is already set on line 1"},
		{"name = 1\nname.x = 2", "already set"},
		{"\nname = text\n\n", "line 2: this is not valid TOML: write each setting like"},
		{"\nname = \"open\n\n", "line 2: this is not valid TOML"},
		{"name = 007", "line 1: this is not valid TOML"},
		{"name = 1\rname = 2", "LF or CRLF"},
		{"```toml", "backticks"},
		{"name = “a”", "straight quotes"},
		{"name　= 1", "plain ASCII"},
		{`name = "C:\Users"`, "single quotes"},
		{"name = '\x83\x65'", "save the file as UTF-8"},
		{"name = " + strings.Repeat("[", text.MaxFileSize-7), "line 1: " + errTooDeep.Error()},
		{strings.Repeat("\n", text.MaxFileSize+1), text.FileTooLarge.Error()},
	} {
		if _, err := decodeText(t, c.text); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.40q: got %v, want %q", c.text, err, c.want)
		}
	}
}

func measureDepth(value any) (depth int) {
	children, _ := value.([]any)
	if fields, ok := value.(map[string]any); ok {
		children = slices.Collect(maps.Values(fields))
	}
	for _, child := range children {
		depth = max(depth, 1+measureDepth(child))
	}
	return depth
}

func FuzzParse(f *testing.F) {
	for _, build := range nestings {
		f.Add([]byte(build(maxDepth)))
		f.Add([]byte(build(3 * maxDepth)))
	}
	f.Add([]byte(sampleText))
	f.Add([]byte("[a.b]\n[a]\nc = [[1], {d.e = 1979-05-27}]\n[[f.g]]\n[f.g.h]"))
	f.Fuzz(func(t *testing.T, text []byte) {
		root, err := parse("f", text)
		if err == nil {
			err = root.decode(reflect.ValueOf(new(sample)).Elem())
		} else if toml.Unmarshal(text, new(any)) == nil && !strings.Contains(err.Error(), "already set") &&
			!errors.Is(err, errTooDeep) {
			t.Errorf("valid TOML was refused: %v", err)
		}
		// An array of tables adds a level that the limit does not count.
		var document any
		if toml.Unmarshal(text, &document) == nil {
			depth, rejected := measureDepth(document), errors.Is(err, errTooDeep)
			if rejected && depth < maxDepth || !rejected && depth > 2*maxDepth {
				t.Errorf("depth %d gives %v", depth, err)
			}
		}
		if err != nil && !strings.HasPrefix(err.Error(), "f, line ") {
			t.Errorf("the error has no place: %v", err)
		}
	})
}

func BenchmarkParse(b *testing.B) {
	for _, keys := range []int{5_000, 50_000} {
		var text []byte
		for n := range keys {
			text = fmt.Appendf(text, "key%d = %d\n", n, n)
		}
		b.Run(fmt.Sprint(keys), func(b *testing.B) {
			for b.Loop() {
				if _, err := parse("f", text); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
