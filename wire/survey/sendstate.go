package survey

import (
	"time"

	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/diag"
)

// A State says whether a [Watcher] lets its program send, and if not, why.
type State string

// The states.
const (
	Listening State = "listening"
	Muted     State = "muted"    // by a neighbour in another framing or key
	Learning  State = "learning" // the versions
	Unproven  State = "unproven" // no cab has shown that it shares the framing
	Ready     State = "ready"
)

// listened reports whether listening is over, and has found nothing to harm.
func (s State) listened() bool { return s != Listening && s != Muted }

// sendState is a [State] with when to work it out again.
type sendState struct {
	state State
	// until is when it may next change, or zero if only a frame can change it.
	until time.Time
	// dirty is set when a frame may have changed it.
	dirty bool
}

// The methods below are called with the watcher's lock held.

// noteSource takes in what a neighbour's latest frame means for sending. It takes
// constant time, so that a busy LAN costs little.
func (w *Watcher) noteSource(src *source, at time.Time, recruitSized bool) {
	switch {
	case w.config.Framing.IsZero():
		return
	case src.valid.last.Equal(at):
		w.confirmProof(src)
	// Recruits alone may come singly: a cab repeats all else for as long as it runs.
	case src.staysForeign(at) || recruitSized && src.foreign.last.Equal(at):
		w.refuteProof(src)
		w.send.dirty = true
	}
	if w.noteVersions(src, at) || w.send.state != Ready {
		w.send.dirty = true
	}
}

func (w *Watcher) updateSendState(now time.Time) {
	if !w.send.dirty && !task.Expired(w.send.until, now) {
		return
	}
	w.survey.pinned = w.proof.RefutedBy // findings explain a mute for as long as it lasts
	before := w.send.state
	if w.send = w.judge(now); w.send.state != before {
		close(w.stateChanged)
		w.stateChanged = make(chan struct{})
	}
}

func (w *Watcher) judge(now time.Time) sendState {
	firstEnd := w.survey.since.Add(ListenTime)
	if w.physical && !w.config.Framing.IsZero() && !w.provedBy.IsValid() {
		firstEnd = w.survey.since.Add(RecruitListenTime)
	}
	listenUntil, mutedUntil := firstEnd, time.Time{}
	for _, src := range w.survey.sources {
		switch run := src.foreign; {
		case src.ours || run.first.IsZero():
		case src.staysForeign(now):
			mutedUntil = latest(mutedUntil, run.last.Add(maxRepeat))
		case !run.first.After(firstEnd):
			listenUntil = latest(listenUntil, run.last.Add(RecruitListenTime))
		}
	}
	switch {
	case !mutedUntil.IsZero() || w.proof.RefutedBy.IsValid():
		return sendState{state: Muted, until: mutedUntil}
	case now.Before(listenUntil):
		return sendState{state: Listening, until: listenUntil}
	case w.config.Framing.IsZero() || w.versionsGiven():
		return sendState{state: Ready}
	}
	w.chooseVersions(now)
	switch {
	case w.versions.Versions == wire.Versions{} && !w.config.VersionsOptional:
		return sendState{state: Learning}
	case !w.proof.Holds:
		return sendState{state: Unproven}
	}
	return sendState{state: Ready}
}

func latest(a, b time.Time) time.Time {
	if a.Before(b) {
		return b
	}
	return a
}

// mutedReason returns why the program may not send, or nil if it may.
func (w *Watcher) mutedReason(now time.Time) *diag.Diagnostic {
	fields := diag.Fields{"stand_in": w.config.StandIn, "lacks_recipients": w.lacksRecipients()}
	switch w.send.state {
	case Listening:
		return &diag.Diagnostic{Kind: WaitingForListenTime, Minor: true}
	case Learning:
		if server := w.findDeliveryServer(now); server != nil {
			fields["delivery_server"], fields["delivery_versions"] = server.addr, server.deliveryVersions
		}
		return &diag.Diagnostic{Kind: WaitingForVersions, Minor: true, Fields: fields}
	case Unproven:
		return &diag.Diagnostic{Kind: WaitingForVerification, Minor: true, Fields: fields}
	case Muted:
		return w.diagnoseMute(now)
	}
	return nil
}

// diagnoseMute names the cabs in another framing: those in the survey, or else
// the one in the stored state. It names none if the mute is about to end.
func (w *Watcher) diagnoseMute(now time.Time) *diag.Diagnostic {
	foreign := w.survey.view(now, false).where(func(src *source) bool {
		return !src.ours && src.foreignIn != "" && (src.staysForeign(now) || src.addr == w.proof.RefutedBy)
	})
	fields := diag.Fields{"verified": w.proof.Holds}
	switch {
	case len(foreign) > 0:
		fields["framing"] = foreign[0].foreignIn
	case w.proof.RefutedBy.IsValid():
		fields["earlier_cab"] = w.proof.RefutedBy
		if w.proofFile != nil {
			fields["state_file"] = w.proofFile.Path()
		}
	}
	return &diag.Diagnostic{Kind: MutedByFraming, Cabs: listAddresses(foreign), Fields: fields}
}

func (w *Watcher) logSendState(before, after State, reason *diag.Diagnostic) {
	switch {
	case after == before:
	case after != Ready:
		reason.Log(w.config.Log)
	case before == Muted:
		w.config.Log.Info().Msg("a cab here has our framing and key, and no other is heard, so sending resumes")
	case before == Unproven:
		w.config.Log.Info().Msg("a cab here has our framing and key, so sending begins")
	}
}
