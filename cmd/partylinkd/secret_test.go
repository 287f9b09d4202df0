package main

import (
	"io"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/partylinkd/partylinkd/internal/tunnel"
)

func TestSecretIsHiddenFromOtherUsers(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no such permission bits")
	}
	file, err := os.Create(filepath.Join(t.TempDir(), "link.secret"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	file.Chmod(0o644)
	if status := run(t.Context(), []string{"partylinkd", "secret"}, nil, file, io.Discard); status != 0 {
		t.Fatalf("status %d", status)
	}
	if _, err := tunnel.LoadSecret(file.Name()); err != nil {
		t.Error(err)
	}
	if info, err := file.Stat(); err != nil || info.Mode().Perm() != 0o640 {
		t.Errorf("the file is %v, %v", info.Mode(), err)
	}
}
