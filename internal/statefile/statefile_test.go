package statefile

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

func TestAFailedWriteLeavesNothingBehind(t *testing.T) {
	dir := t.TempDir()
	if err := Write(filepath.Join(dir, "taken", "file"), []byte("kept")); err != nil {
		t.Fatal(err)
	}
	err := Write(filepath.Join(dir, "taken"), []byte("lost"))
	if entries, _ := os.ReadDir(dir); err == nil || len(entries) != 1 {
		t.Errorf("Write = %v, and left %v", err, entries)
	}
}

func TestAFileEndsWithTheLastValue(t *testing.T) {
	f := ForLAN(t.TempDir(), "test", memlan.New(1).MustAdd("10.0.0.1/24"), func(err error) { t.Error(err) })
	for i := range 1000 {
		f.Set(fmt.Append(nil, i))
	}
	if f.Flush(); string(f.Read()) != "999" {
		t.Errorf("it holds %q", f.Read())
	}
	f.Set(nil)
	if f.Flush(); f.Read() != nil {
		t.Errorf("it still holds %q", f.Read())
	}
}
