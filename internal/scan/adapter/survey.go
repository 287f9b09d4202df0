package adapter

import (
	"context"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/diag"
	"github.com/partylinkd/partylinkd/wire/lan"
	"github.com/partylinkd/partylinkd/wire/survey"
)

const (
	// probeInterval is the time between ARP probes for the program's own address, and
	// conflictProbeInterval the same while another holder of it is diagnosed.
	probeInterval, conflictProbeInterval = 30 * time.Second, 2 * time.Second
	// probeTimeout allows for a Wi-Fi interface that saves power.
	probeTimeout = time.Second
)

// surveyMonitor is a [Monitor] as a [survey.Watcher] uses it. Unlike a scan, it sends ARP requests.
type surveyMonitor struct {
	*Monitor
	attachment lan.Attachment
	lanCount   int
	// hasResolved is set after the first call of Resolve.
	hasResolved atomic.Bool
}

// NewSurveyMonitors returns [survey.Config.NewMonitor] for a program on lanCount LANs.
func NewSurveyMonitors(lanCount int) func(lan.Attachment) survey.Monitor {
	return func(at lan.Attachment) survey.Monitor {
		return &surveyMonitor{
			Monitor:    NewMonitor(net.Interface{Index: at.Index, Name: at.Name}, at.Prefix),
			attachment: at, lanCount: lanCount,
		}
	}
}

func (m *surveyMonitor) Capture(ctx context.Context, isListening func(port uint16) bool) error {
	if m.isLoopback() {
		return nil
	}
	var helpers sync.WaitGroup
	defer helpers.Wait()
	helpers.Go(func() { m.probeAddress(ctx, isListening) })
	helpers.Go(func() { m.WatchOtherInterfaces(ctx, m.lanCount == 1) })
	return m.Sniff(ctx, Hooks{Listens: isListening})
}

// probeAddress sends ARP probes for the program's address until ctx ends. The capture records
// the responses, and a holder that sends none expires. Probing starts once a cab or a holder
// was received, or the program announces a boot role.
func (m *surveyMonitor) probeAddress(ctx context.Context, isListening func(port uint16) bool) {
	var lastProbe time.Time
	task.Every(ctx, time.Second, func() {
		cab, _ := m.findLastCab()
		interval := probeInterval
		switch {
		case m.diagnoseConflict().Kind != "":
			interval = conflictProbeInterval
		case !cab.IsValid() && !isListening(wire.SettingPort):
			return
		}
		if time.Since(lastProbe) < interval {
			return
		}
		lastProbe = time.Now()
		probeARP(ctx, m.attachment)
		task.Sleep(ctx, time.Until(lastProbe.Add(probeTimeout)))
		m.expireHolders(lastProbe)
	})
}

func (m *surveyMonitor) Resolve(addrs []netip.Addr) (unresolved []netip.Addr) {
	if m.isLoopback() {
		return nil
	}
	hasResolved := m.hasResolved.Swap(true)
	resolutions := listResolutions(m.attachment.Index)
	for _, addr := range addrs {
		isUnresolved := resolutions[addr] != resolvedOrUnknown
		if isUnresolved {
			unresolved = append(unresolved, addr)
		}
		if isUnresolved || !hasResolved {
			startResolution(m.attachment, addr)
		}
	}
	return unresolved
}

// A resolutionState is the state of an address in the kernel's ARP table.
type resolutionState int

const (
	resolvedOrUnknown resolutionState = iota
	resolutionPending
	resolutionFailed
)

func (m *surveyMonitor) Diagnose() *diag.Diagnostic {
	diagnosis := m.Monitor.Diagnose()
	if d := diagnosis.Diagnostic(); d != nil {
		// A host that only ARP has shown may be no cab. With nothing to change, the
		// interface's other address may be another of a bridge's LANs.
		d.Minor = d.Fields["arp_host"] != nil || diagnosis.Commands == nil && diagnosis.Interface == ""
		return d
	}
	cab, lastSeen := m.findLastCab()
	if time.Since(lastSeen) < cabTTL && listResolutions(m.adapter.Index)[cab] == resolutionFailed {
		return diag.New(survey.CabUnreachable, diag.Fields{"interface": m.adapter.Name, "cab": cab})
	}
	return nil
}
