package survey

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/diag"
)

const (
	// answerTime is how long a child takes to answer its versions: it may have
	// to start over, which takes 5 s, and then hear one announcement.
	answerTime = 10 * time.Second
	// searchTime is the same, if the likely versions have to be tried first.
	searchTime = 30 * time.Second
	// startTime is how long the absence of a cab or a role is not worth a log line.
	startTime = 15 * time.Second
)

// The methods below are called with the watcher's lock held.

// announced returns when the program has announced itself as the setting host.
func (w *Watcher) announced() span {
	if src := w.survey.sources[w.addr]; src != nil && src.ours {
		return src.claims(wire.SettingPort)
	}
	return span{}
}

// withLocal returns the survey's findings with the local one first.
func (w *Watcher) withLocal(findings []*diag.Diagnostic, now time.Time) []*diag.Diagnostic {
	if w.config.StandIn {
		findings = w.forStandIn(findings)
	}
	local := cmp.Or(w.diagnosis, w.unanswered(now))
	if local == nil && w.send.state.listened() {
		local = w.diagnoseRecipients()
	}
	if local == nil {
		return findings
	}
	return PrependFinding(findings, local)
}

// diagnoseRecipients returns why a stand-in has no cab to announce to, or nil.
func (w *Watcher) diagnoseRecipients() *diag.Diagnostic {
	unreachable := w.listUnreachableChildren()
	switch {
	case w.lacksRecipients() && len(w.proof.Children) > 0:
		return diag.New(NoChildNamed, diag.Fields{"earlier_children": w.proof.Children})
	case w.lacksRecipients():
		return diag.New(NoChildNamed, nil)
	case len(unreachable) > 0:
		return diag.New(ChildUnreachable, diag.Fields{"children": unreachable})
	}
	return nil
}

// forStandIn keeps a missing boot role only if the stand-in will not supply it.
func (w *Watcher) forStandIn(findings []*diag.Diagnostic) []*diag.Diagnostic {
	holders := map[diag.Kind]netip.Addr{NoSettingHost: w.proof.Parent, NoDeliveryServer: w.proof.Server}
	kept := findings[:0]
	for _, f := range findings {
		switch holder, aboutRole := holders[f.Kind]; {
		case holder.IsValid():
			f.Fields = diag.Fields{"yielded_to": holder}
		case aboutRole:
			continue
		}
		kept = append(kept, f)
	}
	return kept
}

// unanswered finds a setting host of ours that no cab has been heard to understand.
func (w *Watcher) unanswered(now time.Time) *diag.Diagnostic {
	announced, timeout, fields := w.announced(), searchTime, diag.Fields{}
	switch {
	case w.versionsGiven():
		timeout, fields["versions"] = answerTime, w.versions.Versions
	case w.proof.Server.IsValid():
		fields["delivery_server"] = w.proof.Server
	}
	if !announced.within(maxRepeat, now) || now.Sub(announced.first) < timeout || !w.versions.heard.IsZero() {
		return nil
	}
	return &diag.Diagnostic{
		Kind: NoChildAnswered, Fields: fields,
		// These versions have been answered before, and a child that has booted does not ask again.
		Minor: w.proof.Holds && w.proof.Versions == w.versions.Versions,
	}
}

// worthLogging leaves out what is usual while a LAN starts up.
func (w *Watcher) worthLogging(findings []*diag.Diagnostic, now time.Time) []*diag.Diagnostic {
	starting := now.Sub(w.survey.since) < startTime
	if starting {
		w.reviewAt = task.Earliest(w.reviewAt, now.Add(ListenTime))
	}
	return slices.DeleteFunc(findings, func(f *diag.Diagnostic) bool {
		// A stand-in expects silence, and has a finding of its own if that lasts.
		return f.Kind == Silence && (starting || w.config.StandIn) ||
			(f.Kind == NoDeliveryServer || f.Kind == NoSettingHost) && starting
	})
}
