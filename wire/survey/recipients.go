package survey

import (
	"net/netip"
	"slices"
	"time"

	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan"
)

const (
	// ParentTimeout is how long a real delivery server is given to announce itself
	// as the parent too: it counts as active after 8 s, and its boot then continues.
	ParentTimeout = 15 * time.Second
	// SettingGuardInterval follows each announcement of a delivery server. That
	// announcement lets a waiting parent start its Setting step, and the parent's
	// own announcement must arrive before a stand-in sends another.
	SettingGuardInterval = 500 * time.Millisecond

	// maxChildren limits both the stored children and the recipients that are
	// detected from traffic, whose source addresses may be forged.
	maxChildren = 64
)

// Recipients returns the addresses to which a stand-in may announce the role of
// [wire.SettingPort] or [wire.DeliveryPort]: [Config.Children], the children passed
// to [Watcher.RecordChild] while the framing is verified, and cabs in the local
// framing that lack the role. It omits a cab that may be about to announce the role
// itself, which includes one whose address did not resolve within [ListenTime].
func (w *Watcher) Recipients(port uint16) []netip.Addr {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	w.expireProof(now)
	recipients := append(w.listChildren(), w.detectRecipients(port, now)...)
	slices.SortFunc(recipients, netip.Addr.Compare)
	return slices.DeleteFunc(slices.Compact(recipients), func(addr netip.Addr) bool {
		return !w.isAddressable(addr) || now.Sub(w.unresolvedAt[addr]) < ListenTime ||
			port == wire.SettingPort && w.mayBecomeParent(addr, now)
	})
}

// SettingDelay returns the remainder of the current [SettingGuardInterval], or 0.
func (w *Watcher) SettingDelay() time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	return max(0, time.Until(w.deliverySpan().last.Add(SettingGuardInterval)))
}

// RecordChild stores the address of a child that has requested its settings, so
// that it is a recipient in later runs while the framing is verified. The latest 64 are kept.
func (w *Watcher) RecordChild(addr netip.Addr) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if slices.Contains(w.proof.Children, addr) {
		return
	}
	children := append(slices.Clone(w.proof.Children), addr)
	w.proof.Children = children[max(0, len(children)-maxChildren):]
	w.wake.Notify()
}

// recordUnicast adds a local announcement to the survey. Unlike a broadcast, it
// does not come back through the sockets.
func (w *Watcher) recordUnicast(to netip.AddrPort, data []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	// A second source port would look like a second cab at this address.
	sourcePort := w.survey.source(w.addr, time.Now()).service(to.Port()).senders[0]
	w.survey.Hear(&lan.Packet{Data: data, From: netip.AddrPortFrom(w.addr, sourcePort), To: to, At: time.Now()})
	w.wake.Notify()
}

// The methods below are called with the watcher's lock held.

// listChildren returns the distinct named and stored children, sorted. A stored child
// expires with the verification, since its address may have another framing by then.
func (w *Watcher) listChildren() []netip.Addr {
	children := slices.Clone(w.config.Children)
	if w.proof.Holds {
		children = append(children, w.proof.Children...)
	}
	slices.SortFunc(children, netip.Addr.Compare)
	return slices.Compact(children)
}

// detectRecipients returns the cabs in the local framing that have been known for
// [ListenTime] and have never announced the role of port.
func (w *Watcher) detectRecipients(port uint16, now time.Time) (recipients []netip.Addr) {
	for addr, src := range w.survey.sources {
		verified := src.valid.within(cabMemory, now) && now.Sub(src.valid.first) >= ListenTime
		if verified && src.claims(port).last.IsZero() && w.isAddressable(addr) {
			recipients = append(recipients, addr)
		}
	}
	slices.SortFunc(recipients, netip.Addr.Compare)
	return recipients[:min(len(recipients), maxChildren)]
}

// isAddressable reports whether addr is another host of the subnet that is not
// known to use a different framing.
func (w *Watcher) isAddressable(addr netip.Addr) bool {
	subnet, src := w.proof.Subnet, w.survey.sources[addr]
	isHost := subnet.Contains(addr) && addr != subnet.Addr() && addr != lan.BroadcastAddr(subnet)
	return isHost && (src == nil || !src.ours && !src.isForeign)
}

// mayBecomeParent reports whether addr may be a parent whose boot has not reached
// the Setting step yet.
func (w *Watcher) mayBecomeParent(addr netip.Addr, now time.Time) bool {
	if now.Sub(deliverySpanOf(w.survey.sources[addr]).first) < ParentTimeout {
		return true
	}
	if slices.Contains(w.proof.Children, addr) {
		return false
	}
	// A parent that was waiting gets ListenTime from the first delivery announcement.
	reachableSince := latest(w.survey.since, w.unresolvedAt[addr])
	return now.Sub(reachableSince) < 2*ListenTime || now.Sub(w.deliverySpan().first) < ListenTime
}

// deliverySpan returns when the latest delivery server, local or remote, announced.
func (w *Watcher) deliverySpan() span { return deliverySpanOf(w.survey.announcers[wire.DeliveryPort]) }

// deliverySpanOf returns the latest unbroken series of delivery announcements from
// src, which may be nil.
func deliverySpanOf(src *source) span {
	if src == nil {
		return span{}
	}
	history := &src.service(wire.DeliveryPort).history
	return span{history.resumed, history.announced.last}
}

// lacksRecipients reports whether a stand-in has a role to supply and knows no cab.
func (w *Watcher) lacksRecipients() bool {
	knowsCab := w.provedBy.IsValid() || slices.ContainsFunc(w.listChildren(), w.isAddressable)
	return w.hasRoleToSupply() && !knowsCab
}

// hasRoleToSupply reports whether this is a stand-in that has not yielded both roles.
func (w *Watcher) hasRoleToSupply() bool {
	return w.config.StandIn && (!w.proof.Parent.IsValid() || !w.proof.Server.IsValid())
}
