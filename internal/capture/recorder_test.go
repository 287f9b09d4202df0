package capture

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/internal/test"
)

func TestCreateIsPrivateAndLosesNothing(t *testing.T) {
	dir := t.TempDir()
	path, notes := filepath.Join(dir, "bug.pcapng"), filepath.Join(dir, "key.toml")
	os.WriteFile(path, nil, 0o644)
	for range 3 {
		test.Must(Create(path, zerolog.Nop())).Close()
	}
	for _, name := range []string{"bug.pcapng", "bug.1.pcapng", "bug.2.pcapng"} {
		if info := test.Must(os.Stat(filepath.Join(dir, name))); runtime.GOOS != "windows" &&
			info.Mode().Perm() != 0o600 {
			t.Errorf("%s has mode %v", name, info.Mode())
		}
	}
	os.WriteFile(notes, []byte("precious"), 0o600)
	if _, err := Create(notes, zerolog.Nop()); !errors.Is(err, PathOccupied) ||
		string(test.Must(os.ReadFile(notes))) != "precious" {
		t.Errorf("Create over another file = %v", err)
	}
}
