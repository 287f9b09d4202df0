package survey

import (
	"net/netip"
	"slices"

	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/diag"
)

func (v *view) where(keep func(*source) bool) []*source {
	return slices.DeleteFunc(slices.Clone(v.sources), func(src *source) bool { return !keep(src) })
}

func (v *view) silence() *diag.Diagnostic {
	neighbours := v.where(func(src *source) bool { return !src.ours })
	if !v.whole && v.listened < ListenTime || len(neighbours) > 0 {
		return nil
	}
	return new(diag.Diagnostic)
}

func (v *view) wrongKey() *diag.Diagnostic {
	return newFinding(v.where(func(src *source) bool { return src.framing == OtherKey }), diag.Fields{})
}

// addressTwice finds an address that several sources announce, or that several hosts send from.
func (v *view) addressTwice() *diag.Diagnostic {
	var conflicts []diag.Fields
	var concerned []*source
	for _, claim := range groupBy(v.sources, func(src *source) (netip.Addr, bool) {
		if src.announced.IsValid() && !src.ours {
			return src.announced, true
		}
		return src.addr, true
	}) {
		if len(claim.sources) > 1 {
			conflicts = append(conflicts, diag.Fields{"address": claim.value, "cabs": listAddresses(claim.sources)})
			concerned = append(concerned, claim.sources...)
		}
	}
	for _, src := range v.sources {
		if v.holds(src.service(wire.DeliveryPort).alternated) || v.holds(src.service(wire.SettingPort).alternated) {
			conflicts = append(conflicts, diag.Fields{"address": src.addr})
			concerned = append(concerned, src)
		}
	}
	return newFinding(concerned, diag.Fields{"conflicts": conflicts})
}

// findAddressMismatch finds the sources that announce another address than their own:
// those that announce its reverse if isSwapped is set, and otherwise the rest.
func findAddressMismatch(isSwapped bool) check {
	return func(v *view) *diag.Diagnostic {
		mismatched := v.where(func(src *source) bool {
			return !src.ours && src.announced.IsValid() && src.announced != src.addr &&
				wire.IsByteSwapped(src.announced, src.addr) == isSwapped
		})
		var mismatches []diag.Fields
		for _, src := range mismatched {
			mismatches = append(mismatches, diag.Fields{"source": src.addr, "announced": src.announced})
		}
		return newFinding(mismatched, diag.Fields{"mismatches": mismatches})
	}
}

// sealedDiffer compares versions without a key, by the one frame that every
// cab repeats and that holds no address in its first block: StartRecruit.
func (v *view) sealedDiffer() *diag.Diagnostic {
	clusters := groupBy(v.sources, func(src *source) ([16]byte, bool) {
		return src.firstBlock, src.firstBlock != [16]byte{}
	})
	return reportClusters(clusters, false)
}

// missing finds a role that nobody holds, on a LAN that is not just silent.
func missing(port uint16) check {
	return func(v *view) *diag.Diagnostic {
		// A capture may have been filtered down to TCP.
		broadcasts := func(src *source) bool {
			// A cab that has only just been heard may be about to announce the role.
			return !src.ours && (v.whole || v.now.Sub(src.heard.first) >= ListenTime) &&
				slices.ContainsFunc(src.services[:], func(sv service) bool { return sv.size > 0 })
		}
		if v.listened < ListenTime || !slices.ContainsFunc(v.sources, broadcasts) ||
			slices.ContainsFunc(v.sources, func(src *source) bool { return v.holds(src.claims(port)) }) {
			return nil
		}
		return new(diag.Diagnostic)
	}
}

// differ finds a setting on which the cabs that reveal it disagree.
func differ[T comparable](setting func(*source) (T, bool)) check {
	return func(v *view) *diag.Diagnostic {
		return reportClusters(groupBy(v.sources, setting), true)
	}
}

// reportClusters returns a finding if there are several clusters. Its field "groups"
// has the cabs of each, and their shared value if includeValue is set.
func reportClusters[T comparable](clusters []cluster[T], includeValue bool) *diag.Diagnostic {
	if len(clusters) < 2 {
		return nil
	}
	var groups []diag.Fields
	var concerned []*source
	for _, c := range clusters {
		group := diag.Fields{"cabs": listAddresses(c.sources)}
		if includeValue {
			group["value"] = c.value
		}
		groups, concerned = append(groups, group), append(concerned, c.sources...)
	}
	return newFinding(concerned, diag.Fields{"groups": groups})
}

// The settings that differ compares, each with whether the source has revealed it.

func (src *source) plainOrEncrypted() (Framing, bool) {
	if src.framing == Plain {
		return Plain, true
	}
	return Encrypted, true
}

func (src *source) romVersion() (wire.Version, bool) {
	return src.versions.ROM, src.versions != wire.Versions{}
}
func (src *source) dataVersion() (wire.Version, bool) {
	return src.versions.Data, src.versions != wire.Versions{}
}

func (src *source) eventModeValue() (bool, bool) {
	return src.eventMode != nil && *src.eventMode, src.eventMode != nil
}

func (src *source) linkGroup() (wire.Group, bool) {
	if src.group == nil {
		return 0, false
	}
	return *src.group, true
}

// A cluster is the sources that share a value.
type cluster[T comparable] struct {
	value   T
	sources []*source
}

// groupBy keeps the order of sources, and leaves out those without a value.
func groupBy[T comparable](sources []*source, valueOf func(*source) (T, bool)) []cluster[T] {
	var clusters []cluster[T]
	index := make(map[T]int)
	for _, src := range sources {
		value, ok := valueOf(src)
		if !ok {
			continue
		}
		if _, seen := index[value]; !seen {
			index[value], clusters = len(clusters), append(clusters, cluster[T]{value: value})
		}
		clusters[index[value]].sources = append(clusters[index[value]].sources, src)
	}
	return clusters
}
