package config

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/internal/explain"
	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/diag"
)

// sampleOptions has a field for every kind of flag.
type sampleOptions struct {
	Framing
	ROM            wire.Version
	LAN, WorldLink string
	Peers          []string
	Songs          int
	JoinAfter      time.Duration
	StandIn        *bool
	Operands       []string
}

func newSampleSchema(o *sampleOptions) *Schema {
	return &Schema{
		Name: "cab", Operands: "FILE",
		Flags: []Flag{
			Path(&o.KeyFile, "key-file", ""), Value(&o.Plain, "plain", ""), FileFlag(),
			Parsed(&o.ROM, "rom-version", "", wire.ParseVersion), Value(&o.LAN, "lan", ""),
			Value(&o.WorldLink, "worldlink", ""), Strings(&o.Peers, "peer", ""),
			Int(&o.Songs, "songs", "", 0, 99).WithFallback("SONG_COUNT"), Value(&o.JoinAfter, "join-after", ""),
			Optional(&o.StandIn, "stand-in", ""),
		},
		Alternatives: [][]string{{"key-file", "plain", "opaque"}, {"lan", "worldlink"}, {"key-file", "worldlink"}},
	}
}

// loadSample loads file as etc/c.toml in a new working directory.
func loadSample(t *testing.T, file, variables, args string) (options sampleOptions, origins Origins, err error) {
	t.Chdir(t.TempDir())
	path := filepath.Join("etc", "c.toml")
	if err := errors.Join(os.Mkdir("etc", 0o700), os.WriteFile(path, []byte(file), 0o600)); err != nil {
		t.Fatal(err)
	}
	environ := append(strings.Fields(variables), "PARTYLINKD_CONFIG="+path)
	operands, origins, err := newSampleSchema(&options).Load(t.Context(), strings.Fields(args), environ)
	options.Operands = operands
	return options, origins, err
}

func TestLoadMergesLayers(t *testing.T) {
	type o = sampleOptions
	keyPath := filepath.Join("etc", "k")
	for _, c := range []struct {
		name, file, variables, args string
		expected                    o
	}{
		{"file", "songs = 2\njoin-after = '1m'\nplain = true", "", "", o{Songs: 2, JoinAfter: time.Minute, Plain: true}},
		{"Notepad", "\ufeffJOIN_AFTER = \"1 s\"\r\nSongs = \"3\"\r\n", "", "", o{JoinAfter: time.Second, Songs: 3}},
		{"variable over file", "songs = 2", "PARTYLINKD_SONGS=3", "", o{Songs: 3}},
		{"flag over both", "songs = 2", "PARTYLINKD_SONGS=3", "--songs 4", o{Songs: 4}},
		{"empty variable", "songs = 2", "PARTYLINKD_SONGS=", "", o{Songs: 2}},
		{"fallback", "", "SONG_COUNT=5", "", o{Songs: 5}},
		{"file over fallback", "songs = 2", "SONG_COUNT=invalid", "", o{Songs: 2}},
		{"any case", "", "partylinkd_join_after=1s PARTYLINKD_PLAIN=Yes", "", o{JoinAfter: time.Second, Plain: true}},
		{"another command's variable", "", "PARTYLINKD_LOBBY=:1", "", o{}},
		{"switched off", "plain = true\nstand-in = true", "", "--plain=false --stand-in=false", o{StandIn: new(false)}},
		{"optional switch", "", "", "--stand-in", o{StandIn: new(true)}},
		{"no octal", "", "", "--songs 010", o{Songs: 10}},
		{"version as a float", "rom-version = 1.50", "", "", o{ROM: 1_050_000}},
		{"sign is kept", "peer = [+1, -0, +0.2, 1_000, 0x10]", "", "", o{Peers: []string{"+1", "-0", "+0.2", "1000", "16"}}},
		{"list", "peer = ['a', 'b']", "", "", o{Peers: []string{"a", "b"}}},
		{"list of one", "peer = 'a'", "", "", o{Peers: []string{"a"}}},
		{"empty list", "peer = []", "", "", o{}},
		{"list in a variable", "peer = 'a'", "PARTYLINKD_PEER=b,c", "", o{Peers: []string{"b", "c"}}},
		{"list is replaced", "peer = ['a', 'b']", "", "--peer c --peer=d,e", o{Peers: []string{"c", "d", "e"}}},
		{"path in the file", "key-file = 'k'", "", "", o{KeyFile: keyPath}},
		{"path in a flag", "key-file = 'k'", "", "--key-file j", o{KeyFile: "j"}},
		{"plain discards a key", "key-file = 'k'", "", "--plain", o{Plain: true}},
		{"key discards plain", "plain = true", "PARTYLINKD_KEY_FILE=k", "", o{KeyFile: "k"}},
		{"false discards nothing", "key-file = 'k'", "PARTYLINKD_PLAIN=0", "", o{KeyFile: keyPath}},
		{"server discards a LAN", "lan = 'eth0'\nkey-file = 'k'", "", "--worldlink u", o{WorldLink: "u"}},
		{"flags after an operand", "", "", "file --plain - --songs 1 -- --lan",
			o{Plain: true, Songs: 1, Operands: []string{"file", "-", "--lan"}}},
	} {
		actual, _, err := loadSample(t, c.file, c.variables, c.args)
		if err != nil || !reflect.DeepEqual(actual, c.expected) {
			t.Errorf("%s: loaded %+v, error %v; expected %+v", c.name, actual, err, c.expected)
		}
	}
}

func TestLoadReportsOriginOfInvalidValue(t *testing.T) {
	line := filepath.Join("etc", "c.toml") + ", line "
	for _, c := range []struct{ file, variables, args, name, origin string }{
		{"\n\nsongs = 'many'", "", "", "songs", line + "3"},
		{"songs = 100", "", "--songs 1", "songs", line + "1"},
		{"join-after = 10", "", "", "join-after", line + "1"},
		{"join-after = '-1s'", "", "", "join-after", line + "1"},
		{"rom-version = 'new'", "", "", "rom-version", line + "1"},
		{"", "PARTYLINKD_PLAIN=maybe", "", "plain", "PARTYLINKD_PLAIN"},
		{"", "SONG_COUNT=x", "", "songs", "SONG_COUNT"},
		{"", "", "--songs x", "songs", ""},
	} {
		_, _, err := loadSample(t, c.file, c.variables, c.args)
		invalid, ok := errors.AsType[*ValueError](err)
		if !ok || invalid.Name != c.name || invalid.Origin != c.origin || !strings.HasPrefix(err.Error(), c.origin) {
			t.Errorf("%+v: error is %v", c, err)
		}
	}
}

func TestLoadRejectsInvalidSyntax(t *testing.T) {
	for _, c := range []struct{ file, args, expected string }{
		{"\nsong = 1", "", `c.toml, line 2: unknown key "song"`},
		{"config = 'other'", "", `line 1: unknown key "config"`},
		{"lan = ['a', 'b']", "", `line 1: "lan"`},
		{"[lan]", "", `line 1: "lan"`},
		{`key-file = "C:\temp\new"`, "", "line 1"},
		{"", "--key-file --plain", "--key-file"},
		{"", "--keyfile k", "--key-file"},
	} {
		_, _, err := loadSample(t, c.file, "", c.args)
		if err == nil || !strings.Contains(err.Error(), c.expected) {
			t.Errorf("%+v: error is %v", c, err)
		}
	}
}

func TestExplainAddsOriginsOfAttributedSettingsOnly(t *testing.T) {
	_, origins, _ := loadSample(t, "", "PARTYLINKD_PLAIN=1 PARTYLINKD_SONGS=1", "--lan eth0")
	err := fmt.Errorf("start: %w", NewError("see --songs", "plain", "lan"))
	if actual := origins.Explain(err); actual != "start: see --songs (--plain is set by PARTYLINKD_PLAIN)" {
		t.Errorf("Explain returned %q", actual)
	}
}

func TestExplainKeepsPrefixAndJoinedErrors(t *testing.T) {
	diagnostic := diag.New(text.FileTooLarge, nil)
	actual := Origins(nil).Explain(errors.Join(io.EOF, WrapError(diagnostic, "record")))
	if expected := "EOF\n--record: " + explain.Error(diagnostic); actual != expected {
		t.Errorf("Explain returned %q, expected %q", actual, expected)
	}
}

func TestFindUnknownVariables(t *testing.T) {
	environ := []string{"HOME=/", "PARTYLINKD_JOIN_AFTER=1s", "PARTYLINKD_JOINAFTER=1s"}
	actual := FindUnknownVariables(environ, []*Schema{newSampleSchema(new(sampleOptions))})
	if !slices.Equal(actual, []string{"PARTYLINKD_JOINAFTER"}) {
		t.Errorf("unknown variables are %q", actual)
	}
}

// Whatever follows "--" is an operand, and changes no setting.
func FuzzArguments(f *testing.F) {
	f.Add("file --plain --songs=1 --join-after 2s -- x")
	f.Add("--=é -é --")
	f.Fuzz(func(t *testing.T, line string) {
		var options sampleOptions
		schema, args := newSampleSchema(&options), strings.Split(line, " ")
		if flags, _, err := schema.parseArguments(args); err == nil {
			schema.apply(nil, flags)
		}
		flags, operands, err := schema.parseArguments(append([]string{"--"}, args...))
		if err != nil || len(flags) > 0 || !slices.Equal(operands, args) {
			t.Errorf("%q gives flags %v, operands %q, error %v", line, flags, operands, err)
		}
	})
}
