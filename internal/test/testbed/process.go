package testbed

import (
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/internal/test"
)

// patience bounds every wait for a process.
const patience = 2 * time.Minute

// A Process is a running program. It is killed when the test ends, and its
// output is logged if the test failed.
type Process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr test.Log
	exited         chan struct{}
}

// Start starts a program on the host.
func (h *Host) Start(args ...string) *Process {
	h.t.Helper()
	p := &Process{t: h.t, cmd: h.command(args...), exited: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = &p.stdout, &p.stderr
	if err := p.cmd.Start(); err != nil {
		h.t.Fatal(err)
	}
	go func() {
		p.cmd.Wait()
		close(p.exited)
	}()
	h.t.Cleanup(func() {
		p.Kill()
		output := p.Stdout() + p.Stderr()
		for _, marker := range templateFailureMarkers {
			if strings.Contains(output, marker) {
				h.t.Errorf("the output has %q, so a diagnostic's fields do not match its template", marker)
			}
		}
		if h.t.Failed() {
			h.t.Logf("%s\nstdout:\n%s\nstderr:\n%s", strings.Join(args, " "), tail(p.Stdout()), tail(p.Stderr()))
		}
	})
	return p
}

// templateFailureMarkers are what text/template writes for a missing field and in an error.
var templateFailureMarkers = []string{"<no value>", `executing "" at <`}

func tail(text string) string { return text[max(0, len(text)-4000):] }

// Partylinkd starts the built program on the host.
func (h *Host) Partylinkd(args ...string) *Process {
	h.t.Helper()
	return h.Start(append([]string{Binary(h.t)}, args...)...)
}

// Stdout returns what the process has written there so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr returns what the process has written there so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// Await waits until text has appeared on stdout or stderr.
func (p *Process) Await(text string) {
	p.t.Helper()
	p.AwaitCount(text, 1)
}

// AwaitCount waits until text has appeared n times.
func (p *Process) AwaitCount(text string, n int) {
	p.t.Helper()
	timeout := time.After(patience)
	for exited := false; strings.Count(p.Stdout()+p.Stderr(), text) < n; {
		if exited {
			p.t.Fatalf("the process ended before it printed %q", text)
		}
		select {
		case <-p.exited:
			exited = true
		case <-timeout:
			p.t.Fatalf("timed out waiting for %q", text)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// Wait waits for the process to end, and returns its exit status.
func (p *Process) Wait() int {
	p.t.Helper()
	return p.WaitFor(patience)
}

// WaitFor is [Process.Wait] with the given timeout.
func (p *Process) WaitFor(timeout time.Duration) int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(timeout):
		p.t.Fatalf("timed out waiting for the end of %v", p.cmd.Args[4:])
	}
	return p.cmd.ProcessState.ExitCode()
}

// Succeed waits for the process to end with status 0.
func (p *Process) Succeed() {
	p.t.Helper()
	if status := p.Wait(); status != 0 {
		p.t.Fatalf("%v ended with status %d", p.cmd.Args[4:], status)
	}
}

// Signal sends the process a signal.
func (p *Process) Signal(signal os.Signal) { p.cmd.Process.Signal(signal) }

// Stop interrupts the process, which must then end with status 0.
func (p *Process) Stop() {
	p.t.Helper()
	p.Signal(os.Interrupt)
	p.Succeed()
}

// Kill ends the process without warning.
func (p *Process) Kill() {
	p.cmd.Process.Kill()
	<-p.exited
}
