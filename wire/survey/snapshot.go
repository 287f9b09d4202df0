package survey

import (
	"net/netip"
	"time"

	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/claim"
	"github.com/partylinkd/partylinkd/wire/diag"
)

// A Snapshot is a [Watcher] at one moment.
type Snapshot struct {
	Report
	Address netip.Addr `json:"address"`
	State   State      `json:"state"`
	// Muted says that guarded networks refuse to send, and MutedReason why.
	Muted       bool             `json:"muted"`
	MutedReason *diag.Diagnostic `json:"muted_reason,omitempty"`
	Versions    wire.Versions    `json:"versions,omitzero"` // given or learned
}

// Snapshot returns the present state.
func (w *Watcher) Snapshot() Snapshot {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	report := w.survey.Current(now)
	report.Findings = w.withLocal(report.Findings, now)
	return Snapshot{
		Report: report, Address: w.addr, State: w.send.state,
		Muted: w.send.state != Ready, MutedReason: w.mutedReason(now), Versions: w.versions.Versions,
	}
}

// Summary reports on all that neighbours have sent so far.
func (w *Watcher) Summary() Report {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.survey.Summary(time.Now())
}

// Heard tells who last announced the role of [wire.SettingPort], for group ON,
// or of [wire.DeliveryPort]. It saves a stand-in from listening all over again.
//
// That may be a host to which a stand-in yielded the role in an earlier run, with
// a zero HeardAt. After a power cut it boots later than this program does.
func (w *Watcher) Heard(port uint16) claim.Heard {
	w.mu.Lock()
	defer w.mu.Unlock()
	var last claim.Rival
	if w.config.StandIn {
		last.Source = *w.proof.holder(port)
	}
	for _, src := range w.survey.sources {
		// One stray datagram that cannot be read is not a rival.
		heard := src.claims(port)
		if !src.ours && (!src.isForeign || heard.repeated()) && heard.last.After(last.HeardAt) {
			last = claim.Rival{Source: src.addr, Announced: src.announced, HeardAt: heard.last}
		}
	}
	return claim.Heard{Since: w.survey.since, Rival: last}
}
