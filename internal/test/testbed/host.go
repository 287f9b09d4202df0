package testbed

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
)

var lastID atomic.Int32

// A Host is a network namespace with loopback up. It ends with the test.
type Host struct {
	t        testing.TB
	name     string
	stateDir string
}

// NewHost makes a host, or skips the test if it cannot make namespaces.
func NewHost(t testing.TB) *Host {
	t.Helper()
	h := &Host{t, fmt.Sprintf("partylinkd-%d-%d", os.Getpid(), lastID.Add(1)), t.TempDir()}
	if out, err := exec.Command("ip", "netns", "add", h.name).CombinedOutput(); err != nil {
		t.Skipf("needs network namespaces (Linux, root and iproute2): %v %s", err, out)
	}
	t.Cleanup(func() { exec.Command("ip", "netns", "delete", h.name).Run() })
	h.IP("link set lo up")
	return h
}

// NewLoopbackHost returns the test's own host, for a program that the test itself
// connects to. The caller must give that program addresses in 127.0.0.0/8 only.
func NewLoopbackHost(t testing.TB) *Host { return &Host{t: t, stateDir: t.TempDir()} }

// StateDir returns the folder in which the host's programs keep their files.
func (h *Host) StateDir() string { return h.stateDir }

func (h *Host) command(args ...string) *exec.Cmd {
	if h.name != "" {
		args = append([]string{"ip", "netns", "exec", h.name}, args...)
	}
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env = append(os.Environ(), "STATE_DIRECTORY="+h.stateDir)
	return cmd
}

// WrapCommand changes cmd, which has not started, so that it runs on the host.
func (h *Host) WrapCommand(cmd *exec.Cmd) {
	wrapped := h.command(cmd.Args...)
	cmd.Path, cmd.Args = wrapped.Path, wrapped.Args
}

// Run runs a command to its end and returns its output. It must succeed.
func (h *Host) Run(args ...string) string {
	h.t.Helper()
	out, err := h.command(args...).CombinedOutput()
	if err != nil {
		h.t.Fatalf("%s: %v\n%s", strings.Join(args, " "), err, out)
	}
	return string(out)
}

// IP runs ip(8) with the words of a formatted line.
func (h *Host) IP(format string, args ...any) string {
	h.t.Helper()
	return h.Run(strings.Fields("ip " + fmt.Sprintf(format, args...))...)
}

// A Switch is one Ethernet segment.
type Switch struct{ host *Host }

// NewSwitch makes a switch with nothing plugged in.
func NewSwitch(t testing.TB) *Switch {
	t.Helper()
	h := NewHost(t)
	h.IP("link add br0 up type bridge")
	return &Switch{h}
}

// SetForwarding starts or stops the switch's forwarding. Its hosts keep their carrier,
// as they do when a cable between two switches is pulled.
func (s *Switch) SetForwarding(enabled bool) {
	s.host.t.Helper()
	state := "down"
	if enabled {
		state = "up"
	}
	s.host.IP("link set br0 %s", state)
}

// Plug gives a host an interface on the switch, with the given addresses.
func (s *Switch) Plug(h *Host, ifname string, prefixes ...string) {
	h.t.Helper()
	s.host.IP("link add port%d up master br0 type veth peer name %s netns %s", lastID.Add(1), ifname, h.name)
	for _, prefix := range prefixes {
		h.IP("address add %s broadcast + dev %s", prefix, ifname)
	}
	h.IP("link set %s up", ifname)
}

// NewHost makes a host whose eth0 is on the switch, with the given addresses.
func (s *Switch) NewHost(prefixes ...string) *Host {
	s.host.t.Helper()
	h := NewHost(s.host.t)
	s.Plug(h, "eth0", prefixes...)
	return h
}
