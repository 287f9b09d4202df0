package explain

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/internal/test/testbed"
	"github.com/partylinkd/partylinkd/wire/diag"
)

// readProductSource returns the Go source outside tests, by path within the module.
func readProductSource(t *testing.T) map[string]string {
	sources := make(map[string]string)
	root := os.DirFS(testbed.Path())
	err := fs.WalkDir(root, ".", func(path string, _ fs.DirEntry, err error) error {
		if filepath.Ext(path) == ".go" && !strings.HasSuffix(path, "_test.go") && !strings.HasPrefix(path, "internal/test/") {
			sources[path] = string(test.Must(fs.ReadFile(root, path)))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return sources
}

func TestEveryKindHasOneValidEntry(t *testing.T) {
	declaration := regexp.MustCompile(`diag\.Kind += "(\w+)"`)
	fieldReference := regexp.MustCompile(`[{ (]\.([a-z_]+)`)
	var allSource strings.Builder
	entryCounts := make(map[diag.Kind]int)
	for _, source := range readProductSource(t) {
		allSource.WriteString(source)
		for _, match := range declaration.FindAllStringSubmatch(source, -1) {
			entryCounts[diag.Kind(match[1])] = 0
		}
	}
	for _, s := range table {
		for kind, e := range s {
			entryCounts[kind]++
			if _, err := parseTemplate(e.problem + e.fix); err != nil || e.problem == "" {
				t.Errorf("%s: problem %q: %v", string(kind), e.problem, err)
			}
			for _, match := range fieldReference.FindAllStringSubmatch(e.problem+e.fix, -1) {
				if !strings.Contains(allSource.String(), `"`+match[1]+`"`) {
					t.Errorf("%s: no code sets the field %q", string(kind), match[1])
				}
			}
		}
	}
	for kind, count := range entryCounts {
		if count != 1 {
			t.Errorf("%s has %d entries, expected 1", string(kind), count)
		}
	}
}

func TestDiagnosticIsWordedInErrorsAndLogs(t *testing.T) {
	const kind diag.Kind = "test_kind"
	original := table
	t.Cleanup(func() { table = original })
	table = []section{{kind: {"{{.subject}} lacks {{list .ports}}: {{.err}}.", "Open them."}}}
	d := &diag.Diagnostic{
		Kind: kind, Subject: "eth\x1b1", Err: errors.New("denied"), Fields: diag.Fields{"ports": []int{1, 2, 3, 4, 5, 6, 7}},
	}
	const expected = "eth\uFFFD1 lacks 1, 2, 3, 4, 5 and 2 more: denied."
	if actual := Error(fmt.Errorf("bind: %w", d)); actual != "bind: "+expected+" Open them." {
		t.Errorf("Error returned %q", actual)
	}
	var log test.Log
	d.Log(log.Logger().Hook(zerolog.HookFunc(LogHook)))
	var line map[string]any
	if err := json.Unmarshal([]byte(log.String()), &line); err != nil {
		t.Fatal(err)
	}
	if line["finding"] != "test_kind" || line["message"] != expected || line["fix"] != "Open them." {
		t.Errorf("log line is %v", line)
	}
}

func TestErrorKeepsContextAndJoinedErrors(t *testing.T) {
	original := table
	t.Cleanup(func() { table = original })
	table = []section{{"first": {"One.", "Fix one."}, "second": {"Two: {{.err}}.", ""}}}
	first, plain := diag.New("first", nil), errors.New("plain")
	for expected, err := range map[string]error{
		"a.toml: line 2: One. Fix one.":       fmt.Errorf("a.toml: %w", fmt.Errorf("line 2: %w", first)),
		"One. Fix one. See the help":          fmt.Errorf("%w. See the help", first),
		"plain\nOne. Fix one.\nOne. Fix one.": errors.Join(plain, first, first),
		"plain: One. Fix one.":                fmt.Errorf("%w: %w", plain, first),
		"Two: cab A: One. Fix one.":           diag.Wrap("second", fmt.Errorf("cab A: %w", first), nil),
	} {
		if actual := Error(err); actual != expected {
			t.Errorf("Error returned %q, expected %q", actual, expected)
		}
	}
}
