package survey

import (
	"net/netip"
	"slices"
	"time"

	"github.com/partylinkd/partylinkd/wire/diag"
)

// newMismatchRules returns the rules for a check of the cabs' configuration. Only a
// later frame shows that a cab was corrected, so silence does not remove the finding.
// It becomes minor once the cab is no longer listed.
func newMismatchRules(kind diag.Kind, mismatch check) []rule {
	checkListed := func(v *view) *diag.Diagnostic { return v.addIdleCabs(mismatch(v)) }
	checkAbsent := func(v *view) *diag.Diagnostic {
		if len(v.absent) == 0 {
			return nil
		}
		extended := *v
		extended.sources = slices.Concat(v.sources, v.absent)
		slices.SortFunc(extended.sources, compareAddresses)
		return extended.addIdleCabs(mismatch(&extended))
	}
	return []rule{{kind, major, checkListed}, {kind, minor, checkAbsent}}
}

// isAbsent reports whether src, which the view does not show, is a cab that has gone
// silent. A stray datagram is not.
func (v *view) isAbsent(src *source) bool {
	if v.whole || src.ours || !src.heard.within(mismatchTTL, v.now) {
		return false
	}
	if src.isForeign {
		return src.foreign.repeated()
	}
	return src.framing != NoKey || src.heard.repeated()
}

// addIdleCabs sets the field "idle_cabs" of finding, which may be nil, to those of its
// cabs that have been silent for idleTimeout, or in another framing for maxRepeat. It
// returns finding.
func (v *view) addIdleCabs(finding *diag.Diagnostic) *diag.Diagnostic {
	if finding == nil || v.whole {
		return finding
	}
	concerned := make(map[netip.Addr]bool)
	for _, addr := range finding.Cabs {
		concerned[addr] = true
	}
	var idleCabs []diag.Fields
	for _, src := range v.sources {
		isIdle := !src.heard.within(idleTimeout, v.now) || src.isForeign && !src.heard.within(maxRepeat, v.now)
		if concerned[src.addr] && !src.ours && !src.heard.last.IsZero() && isIdle {
			idleCabs = append(idleCabs, diag.Fields{
				"cab": src.addr, "last_heard": src.heard.last,
				"idle_minutes": int(v.now.Sub(src.heard.last) / time.Minute),
			})
		}
	}
	if len(idleCabs) > 0 {
		finding.Fields["idle_cabs"] = idleCabs
	}
	return finding
}
