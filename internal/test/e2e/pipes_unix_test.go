//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/internal/test/testbed"
)

func TestASongGoesOnWhileItsRecordingIsNotRead(t *testing.T) {
	d, pipe := newDuet(t, true), filepath.Join(t.TempDir(), "live.pcapng")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	cab := d.cab("join", "--songs", "1", "--record", pipe)
	filler, err := os.OpenFile(pipe, os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer filler.Close()
	if filler.SetWriteDeadline(time.Now().Add(time.Second)) != nil {
		t.Skip("needs deadlines on named pipes")
	}
	if _, err := filler.Write(make([]byte, 4<<20)); !os.IsTimeout(err) {
		t.Fatalf("the pipe is not full: %v", err)
	}

	if songs := d.refcab("join").Finish().Songs; len(songs) != 1 {
		t.Errorf("%d songs", len(songs))
	}
	if status := cab.Wait(); status != 1 || !strings.Contains(cab.Stderr(), "packets are missing") {
		t.Errorf("status %d, and no count of the loss", status)
	}
}

func TestNoInputPipeOutlastsSIGTERM(t *testing.T) {
	t.Parallel()
	machine, pipe := testbed.NewHost(t), filepath.Join(t.TempDir(), "pipe")
	const lan = " --lan 127.0.0.2/8 "
	for _, line := range []string{
		"decode PIPE", "decode --key-file PIPE -", "sim PIPE", "scan --key-file PIPE" + lan,
		"cab --config PIPE", "cab --role join --key-file PIPE" + lan, "cab --role join --plain --music-file PIPE" + lan,
		"cab --role join --plain --replay PIPE" + lan,
		"bridge --config PIPE", "bridge --key-file PIPE" + lan,
		"bridge --plain --listen 127.0.0.1:4000 --secret-file PIPE" + lan,
		"bridge --plain --worldlink http://127.0.0.1:20100 --pseudonym-file PIPE" + lan,
		"hub --config PIPE", "hub --ban-file PIPE", "history PIPE",
	} {
		// Once a writer has opened it, the command is past its start and waits to read.
		os.Remove(pipe)
		if err := syscall.Mkfifo(pipe, 0o600); err != nil {
			t.Fatal(err)
		}
		p := machine.Partylinkd(strings.Fields(strings.Replace(line, "PIPE", pipe, 1))...)
		var writer *os.File
		for deadline := time.Now().Add(20 * time.Second); writer == nil; time.Sleep(10 * time.Millisecond) {
			if writer, _ = os.OpenFile(pipe, os.O_WRONLY|syscall.O_NONBLOCK, 0); time.Now().After(deadline) {
				t.Fatalf("%s does not read the pipe", line)
			}
		}
		p.Signal(syscall.SIGTERM)
		late := time.AfterFunc(10*time.Second, p.Kill)
		if p.Wait(); !late.Stop() {
			t.Errorf("%s outlasts SIGTERM", line)
		}
		writer.Close()
	}
}
