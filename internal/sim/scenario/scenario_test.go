package scenario_test

import (
	"encoding/xml"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/partylinkd/partylinkd/internal/sim/scenario"
	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/internal/test/testbed"
	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/partylink/cabtest"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

const pair = `
[[cab]]
name = "ALICE"
role = "host"
[[cab]]
name = "BOB"
role = "join"
`

func load(t *testing.T, text string) (*scenario.Scenario, error) {
	path := filepath.Join(t.TempDir(), "s.toml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return scenario.Load(path)
}

func run(t *testing.T, s *scenario.Scenario, err error) (report *scenario.Report) {
	t.Helper()
	if err == nil {
		synctest.Test(t, func(t *testing.T) {
			report, err = scenario.Run(t.Context(), s, scenario.Options{Progress: io.Discard})
		})
	}
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func TestExamples(t *testing.T) {
	paths, _ := filepath.Glob(testbed.Path("examples", "*.toml"))
	if len(paths) < 3 {
		t.Fatalf("found only %v", paths)
	}
	for _, path := range paths {
		s, err := scenario.Load(path)
		if report := run(t, s, err); !report.OK || report.Ending != scenario.Done {
			t.Errorf("%s: %+v", path, report)
		}
	}
}

func TestFormat1OpensWhole(t *testing.T) {
	s, err := scenario.Load(testbed.Path("testdata", "format1", "scenario.toml"))
	if report := run(t, s, err); !report.OK || report.Name != "every key" || report.Seed != 7 {
		t.Errorf("got %+v", report)
	}
	// The sample sets every key, so a field that is still zero was lost.
	for _, table := range []any{*s, s.Network, s.Cabs[1], s.Faults[0], s.Expect[0]} {
		value := reflect.ValueOf(table)
		for _, field := range reflect.VisibleFields(value.Type()) {
			if field.IsExported() && value.FieldByIndex(field.Index).IsZero() {
				t.Errorf("%v.%s is not set", value.Type(), field.Name)
			}
		}
	}
}

func TestPairs(t *testing.T) {
	s, err := scenario.Pairs(201, 3*time.Second, 1)
	if report := run(t, s, err); !report.OK || report.PartiesFinished != 100 || len(report.Findings) > 0 {
		t.Errorf("%d of %d parties finished, with %v", report.PartiesFinished, report.Parties, report.Findings)
	}
	if _, err := scenario.Pairs(2, 0, 1); err == nil {
		t.Error("a song of no length was taken")
	}
	for n, ok := range map[int]bool{1: false, 2: true, scenario.MaxCabs: true, scenario.MaxCabs + 1: false} {
		if _, err := scenario.Pairs(n, time.Second, 1); (err == nil) != ok {
			t.Errorf("%d cabs: %v", n, err)
		}
	}
}

func TestVerdicts(t *testing.T) {
	const bob = "[[expect]]\ncab = 'bob'\n"
	const fault = "[[fault]]\ncab = 'BOB'\n"
	for text, problem := range map[string]string{
		bob + "rank = 2\nmin_achievement = 90\nmax_achievement = 100.5": "",
		bob + "rank = 1":                       "its last result was #1 ALICE",
		bob + "min_achievement = 101":          "its last result was",
		bob + "max_achievement = 50":           "its last result was",
		bob + "songs = 2":                      "it finished 1 songs",
		bob + "songs = 0":                      "it finished 1 songs",
		bob + "aborted = 'kicked'":             "none of its parties ended early",
		bob + "rank = 2\n[network]\nloss = 1":  "it finished no song",
		bob + "songs = 0\n[network]\nloss = 1": "",

		bob + "songs = 1\n" + fault + "wrong_group = true": "DifferentGroup",

		bob + "aborted = 'reset'\n" + fault + "when = 'play'\nat = '1s'\ndisconnect = true":                    "",
		bob + "aborted = 'member_left'\n" + fault + "at = '6s'\nleave = true":                                  "",
		bob + "aborted = 'cab left'\nsongs = 1\n" + fault + "at = '6s'\nleave = true":                          "",
		bob + "songs = 1\n" + fault + "wrong_group = true\n" + fault + "at = '20s'\nrecover = true":            "",
		bob + "songs = 1\n" + fault + "loss = '100%'\n" + fault + "at = '20s'\nloss = 0":                       "",
		"[[expect]]\ncab = 'ALICE'\naborted = 'stuck in Ready'\n" + fault + "stall_in = 'Ready'\nat = '100ms'": "",
	} {
		s, err := load(t, "timeout = '2m'"+pair+text)
		report := run(t, s, err)
		if got := report.Expectations[0].Problem; report.OK != (problem == "") || !strings.Contains(got, problem) {
			t.Errorf("%s\ngot %q; want %q", text, got, problem)
		}

		var junit strings.Builder
		var suite struct {
			Failures []struct{} `xml:"testcase>failure"`
		}
		report.WriteJUnit(&junit)
		if err := xml.Unmarshal([]byte(junit.String()), &suite); err != nil || (len(suite.Failures) == 0) != report.OK {
			t.Errorf("%v in\n%s", err, &junit)
		}
	}
}

func TestAVerdictWaitsForTheLastSong(t *testing.T) {
	twoSongs := strings.ReplaceAll(pair, "role", "songs = 2\nrole")
	s, err := load(t, twoSongs+"[[expect]]\ncab = 'BOB'\nsongs = 1")
	if report := run(t, s, err); report.OK || report.PartiesFinished != 2 {
		t.Errorf("got %+v", report)
	}
}

func TestMistakesAreLocated(t *testing.T) {
	for text, want := range map[string]string{
		"":                                            "s.toml: a scenario needs",
		pair + "colour = 'red'":                       "s.toml, line 8",
		pair + "song_length = 3":                      "s.toml, line 8",
		pair + "skill = 90":                           "s.toml, line 8: bad value for",
		pair + "skill = 0":                            "above 0",
		pair + "songs = 0":                            "from 1 up",
		pair + "address = 'cab.local'":                "s.toml, line 8",
		pair + "[network]\nloss = 5":                  "s.toml, line 9",
		pair + "[[cab]]\nname = 'CAROL'":              "s.toml, line 8: a cab needs a name and a role",
		pair + "[[expect]]\ncab = 'BOB'":              "s.toml, line 8: this expects nothing",
		pair + "[[fault]]\ncab = 'BOB'":               "s.toml, line 8: this fault does nothing",
		pair + "[[fault]]\nleave = true":              "s.toml, line 8: this fault needs the cab",
		pair + "[[fault]]\nstall_in = 'Up'":           "Connect, Request",
		pair + "[[expect]]\ncab = 'EVE'\nsongs = 1":   `line 8: cab must be the name of a [[cab]], and "EVE" is none`,
		pair + "[[cab]]\nname = 'bob'\nrole = 'idle'": "s.toml, line 8: two cabs are named",
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot %v; want %q", text, err, want)
		}
	}
}

func TestARealLANTakesNoGuesses(t *testing.T) {
	l := memlan.New(1)
	two := []lan.Network{l.MustAdd("10.0.0.1/24"), l.MustAdd("10.0.0.2/24")}
	for want, tt := range map[string]struct {
		text     string
		networks []lan.Network
	}{
		"need 2 addresses":           {pair, two[:1]},
		"only in memory":             {pair + "[network]\nloss = 0.1", two},
		cab.ErrMusicRequired.Error(): {pair, two},
	} {
		s, _ := load(t, tt.text)
		_, err := scenario.Run(t.Context(), s, scenario.Options{Networks: tt.networks,
			Codec: wire.Codec{Framing: wire.Plain()}})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want %q", err, want)
		}
	}
}

func TestPartiesWithOtherHostsAreCounted(t *testing.T) {
	for want, hosted := range map[string]bool{"ok: 1 of 1 parties": true, "FAILED: 0 of 1 parties": false} {
		synctest.Test(t, func(t *testing.T) {
			l := cabtest.NewLAN(t)
			if hosted {
				l.Host(cab.Config{SongLength: time.Second})
			}
			s := test.Must(load(t, "[[cab]]\nname = 'BOB'\nrole = 'join'"))
			options := scenario.Options{Networks: []lan.Network{l.Node()}, Codec: l.Codec(), Progress: io.Discard}
			var summary strings.Builder
			test.Must(scenario.Run(t.Context(), s, options)).WriteText(&summary)
			if !strings.Contains(summary.String(), want) {
				t.Errorf("got %q, want %q", &summary, want)
			}
		})
	}
}

func TestALargeRunThatFailsStaysReadable(t *testing.T) {
	s, err := scenario.Pairs(100, time.Second, 1)
	s.Timeout = time.Second
	var summary strings.Builder
	run(t, s, err).WriteText(&summary)
	if got := summary.String(); strings.Count(got, "FAILED cab") != 20 || !strings.Contains(got, "30 more failures") {
		t.Error(got)
	}
}
