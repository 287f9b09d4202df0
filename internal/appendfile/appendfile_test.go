package appendfile

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
)

func expectContent(t *testing.T, path, expected string) {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil || string(content) != expected {
		t.Errorf("%s has %q (%v), expected %q", path, content, err, expected)
	}
}

// openWithLine returns a File to which one line has been written.
func openWithLine(t *testing.T) (*File, string) {
	path := filepath.Join(t.TempDir(), "log")
	file := New(path, os.O_WRONLY)
	t.Cleanup(func() { file.Close() })
	io.WriteString(file, "first\n")
	return file, path
}

func TestFileFollowsPath(t *testing.T) {
	for name, rotate := range map[string]func(path string) error{
		"rename":   func(path string) error { return os.Rename(path, path+".1") },
		"remove":   os.Remove,
		"truncate": func(path string) error { return os.Truncate(path, 0) },
		"rename and create": func(path string) error {
			os.Rename(path, path+".1")
			return os.WriteFile(path, nil, 0o600)
		},
	} {
		t.Run(name, func(t *testing.T) {
			file, path := openWithLine(t)
			if err := rotate(path); err != nil {
				t.Fatal(err)
			}
			io.WriteString(file, "second\n")
			expectContent(t, path, "second\n")
		})
	}
}

func TestFileKeepsPreviousFileUntilPathOpens(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows keeps no descriptor between writes")
	}
	file, path := openWithLine(t)
	os.Rename(path, path+".1")
	os.Mkdir(path, 0o700)
	if _, err := io.WriteString(file, "second\n"); err == nil {
		t.Error("the failed open was not reported")
	}
	os.Remove(path)
	io.WriteString(file, "third\n")
	expectContent(t, path+".1", "first\nsecond\n")
	expectContent(t, path, "third\n")
}

func TestIsDiskFullMatchesPlatformErrors(t *testing.T) {
	cases := map[syscall.Errno]bool{syscall.ENOSPC: true, syscall.EDQUOT: true, syscall.EACCES: false}
	if runtime.GOOS == "windows" {
		cases = map[syscall.Errno]bool{112: true, 39: true, 1295: true, 5: false}
	}
	for errno, expected := range cases {
		if IsDiskFull(&fs.PathError{Op: "open", Err: errno}) != expected {
			t.Errorf("IsDiskFull(%v) is not %t", errno, expected)
		}
	}
}
