//go:build linux

package rig

import (
	"bytes"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const patience = 10 * time.Second

// A Process is a program under measurement.
type Process struct {
	cmd *exec.Cmd
	log string
}

// Start starts a program, such as r.Binary. It cannot outlive the comparison.
func (r *Rig) Start(args ...string) (*Process, error) {
	log, err := os.CreateTemp(r.Dir, "log-")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return &Process{cmd, log.Name()}, cmd.Start()
}

// Haproxy starts haproxy as a TCP forwarder, and waits until it listens.
func (r *Rig) Haproxy(listen, target string) (*Process, error) {
	if _, err := exec.LookPath("haproxy"); err != nil {
		return nil, fmt.Errorf("%w. Install Debian's package haproxy, which puts it in /usr/sbin", err)
	}
	path := filepath.Join(r.Dir, "haproxy-"+listen+".cfg")
	config := fmt.Sprintf(`global
  maxconn 2000
defaults
  mode tcp
  timeout connect 10s
  timeout client 1m
  timeout server 1m
listen forward
  bind %s
  server target %s
`, listen, target)
	if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
		return nil, err
	}
	p, err := r.Start("haproxy", "-db", "-f", path)
	if err != nil {
		return nil, err
	}
	return p, p.AwaitListening(listen)
}

// AwaitListening waits until something in the process's namespace listens on
// the TCP port of an IPv4 address. It makes no connection, which a forwarder
// would pass on. On failure it stops the process.
func (p *Process) AwaitListening(address string) error {
	at, err := netip.ParseAddrPort(address)
	for began := time.Now(); err == nil && time.Since(began) < patience; time.Sleep(10 * time.Millisecond) {
		sockets, _ := os.ReadFile(p.proc("net/tcp"))
		if bytes.Contains(sockets, fmt.Appendf(nil, ":%04X 00000000:0000 0A", at.Port())) {
			return nil
		}
	}
	p.Stop()
	return fmt.Errorf("%s does not listen on %s:\n%s", p.cmd.Path, address, p.Output())
}

func (p *Process) proc(name string) string {
	return fmt.Sprintf("/proc/%d/%s", p.cmd.Process.Pid, name)
}

// Output returns what the process has written to stdout and stderr.
func (p *Process) Output() string {
	text, _ := os.ReadFile(p.log)
	return string(text)
}

// CPU returns the processor time that the process has used, the kernel's included.
func (p *Process) CPU() time.Duration {
	const schedulerClock = 2 // as clock_getcpuclockid(3) makes its ids
	return readClock(int32(^p.cmd.Process.Pid<<3 | schedulerClock))
}

// OwnCPU is [Process.CPU] for the load itself.
func OwnCPU() time.Duration { return readClock(unix.CLOCK_PROCESS_CPUTIME_ID) }

func readClock(id int32) time.Duration {
	var now unix.Timespec
	unix.ClockGettime(id, &now)
	return time.Duration(now.Nano())
}

// RSS returns the resident memory of the process in MiB.
func (p *Process) RSS() float64 {
	status, _ := os.ReadFile(p.proc("status"))
	_, rest, _ := strings.Cut(string(status), "VmRSS:")
	var kib float64
	fmt.Sscan(rest, &kib)
	return kib / 1024
}

// Kill ends the process without warning. [Process.Stop] must still be called.
func (p *Process) Kill() { p.cmd.Process.Kill() }

// Stop ends the process and waits for that.
func (p *Process) Stop() {
	p.cmd.Process.Signal(syscall.SIGTERM)
	defer time.AfterFunc(patience, func() { p.cmd.Process.Kill() }).Stop()
	p.cmd.Wait()
}
