package survey

import (
	"maps"
	"net/netip"
	"slices"
	"time"
)

// A running parent whose cable is out is as silent as a waiting child. If a stand-in
// kept sending to it, an announcement could arrive before the parent's own. So a named
// or stored child is a recipient only after its address has resolved for [ListenTime].

// trackReachability starts to check the named and the stored children, if there is a monitor.
func (w *Watcher) trackReachability(now time.Time) {
	if w.monitor == nil || !w.config.StandIn {
		return
	}
	w.unresolvedAt = make(map[netip.Addr]time.Time)
	for _, addr := range slices.Concat(w.config.Children, w.proof.Children) {
		if w.isAddressable(addr) {
			w.unresolvedAt[addr] = now
		}
	}
}

// updateReachability records which of the tracked addresses are unresolved.
func (w *Watcher) updateReachability() {
	w.mu.Lock()
	addrs := slices.Collect(maps.Keys(w.unresolvedAt))
	w.mu.Unlock()
	if len(addrs) == 0 {
		return
	}
	unresolved := w.monitor.Resolve(addrs)
	slices.SortFunc(unresolved, netip.Addr.Compare)

	w.mu.Lock()
	defer w.mu.Unlock()
	for _, addr := range unresolved {
		w.unresolvedAt[addr] = time.Now()
	}
	if !slices.Equal(unresolved, w.unresolved) {
		w.unresolved = unresolved
		w.wake.Notify()
	}
}

// listUnreachableChildren returns the stand-in's children if all of them are unresolved
// and no other cab is known. The caller holds the watcher's lock.
func (w *Watcher) listUnreachableChildren() []netip.Addr {
	children := slices.DeleteFunc(w.listChildren(), func(addr netip.Addr) bool { return !w.isAddressable(addr) })
	isResolved := func(addr netip.Addr) bool { return !slices.Contains(w.unresolved, addr) }
	if w.provedBy.IsValid() || !w.hasRoleToSupply() || slices.ContainsFunc(children, isResolved) {
		return nil
	}
	return children
}
