package tunnel

import (
	"cmp"
	"encoding/json/v2"
	"net/netip"
	"slices"
	"time"
)

func (l *Link) handlePeerInfo(message []byte) error {
	info, err := parsePeerInfo(message)
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if !slices.Equal(info.Sites, l.remoteInfo.Sites) {
		l.changed.Notify()
	}
	l.remoteInfo = info
	l.onChange()
	return nil
}

// Reaches reports whether the remote site lists other as connected.
// Sites at one hub are all connected; those that dial one centre are not.
func (l *Link) Reaches(other InstanceID) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.ContainsFunc(l.remoteInfo.Sites, func(site identity) bool { return site.ID == other })
}

func (l *Link) peerInfos() (local, remote peerInfo, hasUsedHub bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.localInfo, l.remoteInfo, l.hasUsedHub
}

// sendPeerInfo sends info if it has changed, and wakes the search for a direct path.
func (l *Link) sendPeerInfo(info peerInfo) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.remoteLinkID != 0 && !info.equal(l.localInfo) {
		message, _ := json.Marshal(info) // it has nothing that JSON cannot hold
		if !info.hasAddressesOf(l.localInfo) {
			l.addressesSentAt = time.Now()
		}
		l.localInfo = info
		l.send(l.defaultSequence, kindPeerInfo, message)
	}
	l.probeNeeded.Notify()
}

// takeProbeState returns the addresses to probe, if the link lacks a direct path, and
// takes the flow on which one of them has responded, if any.
func (l *Link) takeProbeState() (addrs []netip.AddrPort, respondedFlow flow) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.hasUsedHub && l.countPaths("") == 0 {
		addrs = selectCandidates(l.localInfo, l.remoteInfo)
	}
	if slices.Contains(addrs, l.respondedFlow.remote) {
		respondedFlow = l.respondedFlow
	}
	l.respondedFlow = flow{}
	return addrs, respondedFlow
}

// peerInfoDelay returns the time until the remote site has the local addresses. If each site
// waits for that and for the other's, their first probes cross in flight. A Linux router
// that accepts an early probe itself maps its own site to another port.
func (l *Link) peerInfoDelay() time.Duration {
	oneWay := l.BestRoundTrip() / 2
	l.mu.Lock()
	defer l.mu.Unlock()
	return max(0, time.Until(l.addressesSentAt.Add(oneWay)))
}

func (l *Link) handleProbeResponse(from flow) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.respondedFlow = cmp.Or(l.respondedFlow, from)
	l.probeNeeded.Notify()
}
