// Package testbed runs the built program and the reference cab in network
// namespaces, for end-to-end tests. Nothing it starts can reach the machine's
// own interfaces.
package testbed

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

var binDir string

// Main is the TestMain of a package that uses the test bed.
func Main(m *testing.M) {
	// These tests mostly wait for protocol timers, so many can share a core.
	flag.Set("test.parallel", "16")
	// A version manager's shim takes longer to start than the reference cab does.
	if python, err := exec.Command("python3", "-c", "import sys; print(sys.executable)").Output(); err == nil {
		os.Setenv("PATH", filepath.Dir(string(python))+string(os.PathListSeparator)+os.Getenv("PATH"))
	}
	var err error
	if binDir, err = os.MkdirTemp("", "partylinkd-test-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(binDir)
	m.Run()
}

var build = sync.OnceValues(func() (string, error) {
	path := filepath.Join(binDir, "partylinkd")
	cmd := exec.Command("go", "build", "-o", path, "./cmd/partylinkd")
	cmd.Dir = Path()
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, out)
	}
	return path, nil
})

// Binary builds the program, once, and returns its path.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := build()
	if err != nil {
		t.Fatalf("build partylinkd: %v", err)
	}
	return path
}

// root is found from the folder that a test starts in, since a build with
// -trimpath does not know where its source is.
var root = func() string {
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	return dir
}()

// Path returns the path of a file of this module.
func Path(elem ...string) string { return filepath.Join(append([]string{root}, elem...)...) }

// KeyFile returns the path of the made-up key that tests use.
func KeyFile() string { return Path("testdata", "test-key.toml") }

// NeedRefcab skips the test unless Python can run the reference cab, and returns
// its path.
func NeedRefcab(t testing.TB) string {
	t.Helper()
	NeedProgram(t, "python3")
	return Path("internal", "test", "refcab")
}

// NeedProgram skips the test unless a program is on the PATH, and returns its path.
func NeedProgram(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		t.Skipf("needs %s on the PATH", name)
	}
	return path
}
