package survey

import (
	"net/netip"
	"time"

	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/diag"
)

// usedVersions are the versions that the program speaks: given, learned from a
// neighbour, or recalled from an earlier run.
type usedVersions struct {
	wire.Versions
	from  netip.Addr // the neighbour, if they were learned
	heard time.Time  // when a neighbour last used them
	next  *source    // a neighbour whose versions are to replace these
}

// The methods below are called with the watcher's lock held.

func (w *Watcher) versionsGiven() bool { return w.config.Versions != wire.Versions{} }

func (src *source) showsVersions() bool {
	return !src.ours && !src.isForeign && src.versions != wire.Versions{}
}

// noteVersions reports whether a neighbour's latest frame calls for other versions.
func (w *Watcher) noteVersions(src *source, at time.Time) bool {
	used := &w.versions
	switch {
	case !src.showsVersions() || !src.versionsHeard.Equal(at):
		return false
	case src.versions == used.Versions:
		if from := w.survey.sources[used.from]; from == nil || !from.heard.within(cabMemory, at) {
			used.from = src.addr
		}
		used.heard = at
		return false
	case w.versionsGiven():
		return false
	case !used.from.IsValid():
		return true
	case src.addr == used.from || at.Sub(used.heard) > cabMemory:
		used.next = src
	}
	return used.next != nil
}

// chooseVersions settles on versions, where none were given.
func (w *Watcher) chooseVersions(now time.Time) {
	before, src := w.versions.Versions, w.versions.next
	if !w.versions.from.IsValid() {
		src, w.versions.Versions = w.commonestSource(now), w.proof.Versions
	}
	if src != nil {
		w.versions = usedVersions{Versions: src.versions, from: src.addr, heard: src.versionsHeard}
	}
	if w.versions.Versions == before {
		return
	}
	w.describeSelf()
	if w.handedOut {
		w.versionsChanged.Notify()
	}
}

// commonestSource returns a neighbour with the versions that most of them have.
func (w *Watcher) commonestSource(now time.Time) *source {
	var largest []*source
	for _, c := range groupBy(w.survey.view(now, false).sources, func(src *source) (wire.Versions, bool) {
		return src.versions, src.showsVersions()
	}) {
		if len(c.sources) > len(largest) {
			largest = c.sources
		}
	}
	if largest == nil {
		return nil
	}
	return largest[0]
}

// describeSelf enters in the survey how this program speaks, so that findings
// compare it with its neighbours even if it never broadcasts.
func (w *Watcher) describeSelf() {
	for _, src := range w.survey.sources {
		if src.ours && (src.addr == w.addr || src.framing != "") {
			src.framing, src.versions = framingOf(w.config.Framing), w.versions.Versions
		}
	}
}

// findDeliveryServer returns a remote source whose delivery versions are known, or
// nil. Only a person can know whether the cabs have those versions too.
func (w *Watcher) findDeliveryServer(now time.Time) *source {
	for _, src := range w.survey.view(now, false).sources {
		if !src.ours && src.deliveryVersions != (wire.Versions{}) {
			return src
		}
	}
	return nil
}

func (w *Watcher) logVersions(before, after usedVersions) {
	if after.Versions == before.Versions || after.Versions == (wire.Versions{}) {
		return
	}
	if !after.from.IsValid() {
		fields := diag.Fields{"versions": after.Versions}
		recalled := diag.Diagnostic{Kind: VersionsRecalled, Minor: true, Fields: fields}
		recalled.Log(w.config.Log)
		return
	}
	w.config.Log.Info().Stringer("rom", after.ROM).Stringer("data", after.Data).Stringer("from", after.from).
		Msg("learned the versions")
}
