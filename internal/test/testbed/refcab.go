package testbed

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// A Refcab is a running reference cab.
type Refcab struct{ *Process }

// Refcab starts the reference cab on the host, or skips the test. It returns once
// the cab has a socket, so that a test's timing leaves out Python's start.
func (h *Host) Refcab(args ...string) Refcab {
	h.t.Helper()
	Binary(h.t) // so that no build eats into the cab's timeout
	p := h.Start(append([]string{"python3", "-B", NeedRefcab(h.t)}, args...)...)
	for start := time.Now(); !p.hasSocket() && time.Since(start) < patience; {
		select {
		case <-p.exited:
			return Refcab{p}
		case <-time.After(10 * time.Millisecond):
		}
	}
	return Refcab{p}
}

// hasSocket passes over those of ip(8), which the process is at first.
func (p *Process) hasSocket() bool {
	proc := fmt.Sprintf("/proc/%d/", p.cmd.Process.Pid)
	if name, _ := os.ReadFile(proc + "comm"); !bytes.HasPrefix(name, []byte("python")) {
		return false
	}
	descriptors, _ := filepath.Glob(proc + "fd/*")
	return slices.ContainsFunc(descriptors, func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && info.Mode().Type() == os.ModeSocket
	})
}

// A Report is what the reference cab prints when it ends.
type Report struct {
	Faults             []string
	WrongVersionFrames int `json:"wrong_version_frames"`
	ReportsLost        int `json:"reports_lost"`
	Recruits           struct{ Starts, Finishes, Hosts int }
	Songs              []Song
	DeliveryServer     string `json:"delivery_server"`
	SettingRequests    int    `json:"setting_requests"`
	Setting            struct {
		EventMode   bool `json:"_isEventMode"`
		TracksIndex int  `json:"_eventModeMusicCount"`
	}
	Advertise struct {
		Go    float64 // Unix time
		Peers []string
	}
}

// A Song is one party that the reference cab finished.
type Song struct {
	Started float64 // Unix time
	Updates int
	Final   struct {
		Member                     []struct{ Achieves, MissNums, Rankings [2]int }
		Chain, ChainMiss, MaxChain int
		IsFullChain                bool
	}
	Roster []struct {
		IPAddress string
		Entrys    [2]bool
		UserIDs   [2]int64
		UserNames [2]string
		FumenDifs [2]int
		UserType  []int
	}
}

// Report waits for the cab to end, and returns its report, faults and all.
func (r Refcab) Report() Report {
	r.t.Helper()
	r.Wait()
	var report Report
	if err := json.Unmarshal([]byte(r.Stdout()), &report); err != nil {
		r.t.Fatalf("the reference cab printed no report: %v", err)
	}
	return report
}

// Finish is [Refcab.Report] for a cab that must end without a fault.
func (r Refcab) Finish() Report {
	r.t.Helper()
	report := r.Report()
	if len(report.Faults) > 0 {
		r.t.Fatalf("the reference cab found faults: %q", report.Faults)
	}
	return report
}
