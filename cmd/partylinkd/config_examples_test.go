package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// The packaged examples, and those of the first release, load as they are, and with every setting switched on.
func TestExampleConfigsLoad(t *testing.T) {
	paths, _ := filepath.Glob("../../packaging/config/*.toml")
	released, _ := filepath.Glob("../../testdata/format1/config/*.toml")
	if len(paths) == 0 || len(released) == 0 {
		t.Fatal("there are no examples")
	}
	for _, path := range append(paths, released...) {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		name := filepath.Base(path)
		uncommented := filepath.Join(t.TempDir(), name)
		text = regexp.MustCompile(`(?m)^#(\w)`).ReplaceAll(text, []byte("$1"))
		if err := os.WriteFile(uncommented, text, 0o600); err != nil {
			t.Fatal(err)
		}
		for _, path := range []string{path, uncommented} {
			origins, err := loadCommand(t, []string{strings.TrimSuffix(name, ".toml"), "--config", path}, nil)
			if err != nil || path == uncommented && origins["log-level"] == nil {
				t.Errorf("%s gives %v, %v", path, origins, err)
			}
		}
	}
}
