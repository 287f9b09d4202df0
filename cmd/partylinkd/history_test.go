package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/partylinkd/partylinkd/internal/test"
)

func TestHistoryCommand(t *testing.T) {
	party := string(test.Must(os.ReadFile("../../testdata/format1/history.jsonl")))
	songs := filepath.Join(t.TempDir(), "songs.csv")
	os.WriteFile(songs, []byte("id,title\n834,Morning Walk\n"), 0o600)
	for name, c := range map[string]struct {
		args, stdin, stdout, stderr string
		status                      int
	}{
		"recorded title": {"-", party, "834 Night Drive", "", 0},
		"music file":     {"- --music walk --music-file " + songs, party, "834 Morning Walk", "", 0},
		"no match":       {"- --since 2026-04-01", party, "No party was found", "", 0},
		"empty":          {"-", "", "No party was found", "", 0},
		"damaged line":   {"- --csv", party[:50] + "\n" + party, "ALICE", "stdin: line 1 is cut short", 0},
		"many damaged":   {"-", strings.Repeat("x\n", 50) + party, "ALICE", "skipped 50 lines in all", 0},
		"no history":     {"-", "key = 1\n", "", "holds no party that can be read", 1},
		"two formats":    {"- --csv --json", party, "", "exclude each other", 1},
		"bad time":       {"- --since 3/4/26", party, "", "write it like 2026-03-14", 1},
		"no file":        {"", "", "", "give a history", 1},
	} {
		var stdout, stderr strings.Builder
		args := append([]string{"partylinkd", "history"}, strings.Fields(c.args)...)
		status := run(t.Context(), args, strings.NewReader(c.stdin), &stdout, &stderr)
		said := stderr.String()
		if status != c.status || !strings.Contains(stdout.String(), c.stdout) || !strings.Contains(said, c.stderr) ||
			c.stderr == "" && said != "" || strings.Count(said, "\n") > 11 {
			t.Errorf("%s: status %d, stdout %q, stderr %q", name, status, &stdout, &stderr)
		}
	}
}
