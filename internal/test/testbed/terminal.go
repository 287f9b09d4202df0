package testbed

import (
	"io"
	"os"
	"strings"

	"github.com/creack/pty"
)

// A Terminal is a process whose standard streams and controlling terminal are a pty.
// All of its output, with the echo of the input, is in Stdout.
type Terminal struct {
	*Process
	master *os.File
	// promptCounts has the number of times that each prompt has been answered.
	promptCounts map[string]int
}

// StartInTerminal is like [Host.Start], on a new pty.
func (h *Host) StartInTerminal(args ...string) *Terminal {
	h.t.Helper()
	p := &Process{t: h.t, cmd: h.command(args...), exited: make(chan struct{})}
	master, err := pty.StartWithSize(p.cmd, &pty.Winsize{Rows: 50, Cols: 120})
	if err != nil {
		h.t.Fatal(err)
	}
	go func() {
		io.Copy(&p.stdout, master) // until the process closes the terminal
		p.cmd.Wait()
		close(p.exited)
	}()
	h.t.Cleanup(func() {
		p.Kill()
		master.Close()
		if h.t.Failed() {
			h.t.Logf("%s\nterminal:\n%s", strings.Join(args, " "), tail(p.Stdout()))
		}
	})
	return &Terminal{p, master, make(map[string]int)}
}

// Type sends keys, such as "\x03" for Ctrl-C.
func (t *Terminal) Type(keys string) {
	t.t.Helper()
	if _, err := t.master.WriteString(keys); err != nil {
		t.t.Fatal(err)
	}
}

// Answer waits for the next occurrence of prompt, and then types answer and Enter.
func (t *Terminal) Answer(prompt, answer string) {
	t.t.Helper()
	t.promptCounts[prompt]++
	t.AwaitCount(prompt, t.promptCounts[prompt])
	t.Type(answer + "\r")
}
