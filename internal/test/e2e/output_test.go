package e2e

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/internal/test/testbed"
)

// startUnread starts the program with stdout and stderr on a pipe that is full
// from the start, as behind a pager.
func startUnread(t *testing.T, host *testbed.Host, args ...string) *testbed.Process {
	path := filepath.Join(t.TempDir(), "output")
	host.Run("mkfifo", path)
	pipe, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { pipe.Close() })
	for written := 0; written == 0; {
		pipe.SetWriteDeadline(time.Now().Add(200 * time.Millisecond))
		if written, err = pipe.Write(make([]byte, 4<<20)); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatalf("the pipe did not fill: %v", err)
		}
	}
	shell := []string{"sh", "-c", `exec "$@" --log-level debug >"$0" 2>&1`, path, testbed.Binary(t)}
	return host.Start(append(shell, args...)...)
}

func TestABridgeWhoseOutputIsNotReadCarriesASong(t *testing.T) {
	t.Parallel()
	testbed.NeedRefcab(t)
	east, west := testbed.NewSwitch(t), testbed.NewSwitch(t)
	machine := east.NewHost("10.1.0.50/24")
	west.Plug(machine, "eth1", "10.2.0.50/24")
	bridge := startUnread(t, machine, "bridge", "--lan", "eth0", "--lan", "eth1", "--key-file", testbed.KeyFile(),
		"--rom-version", "1.55.00", "--data-version", "1.55.03")
	startBridgedSong(newBridgedCab(east, "10.1.0.11"), newBridgedCab(west, "10.2.0.11")).finish(t)
	bridge.Stop()
}

func TestAHubAndACabWhoseOutputIsNotReadPlayASong(t *testing.T) {
	t.Parallel()
	testbed.NeedRefcab(t)
	machine := testbed.NewHost(t)
	hub := startUnread(t, machine, "hub")
	for start := time.Now(); machine.Run("ss", "-Hltn", "sport", "20101") == ""; time.Sleep(50 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatal("the hub does not listen")
		}
	}
	cab := startUnread(t, machine, "cab", "--worldlink", worldLinkURL, "--role", "join", "--partner", "any", "--json")
	wantWorldLinkSong(t, machine.Refcab("host", "--worldlink", worldLinkURL, "--name", "ALICE"), "ALICE", "")
	cab.Stop()
	hub.Stop()
}
