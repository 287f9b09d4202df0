package tunnel

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

func (l *Link) hello() hello {
	l.mu.Lock()
	defer l.mu.Unlock()
	return hello{sender: l.id, receiver: l.remoteLinkID, received: l.received.Load()}
}

// attach puts a path to work, and reports whether it is the link's first.
func (l *Link) attach(p *path, remote hello) (first bool, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.Err() != nil:
		return false, l.Err()
	case l.closing:
		return false, ErrClosed
	case l.remoteLinkID != 0 && l.remoteLinkID != remote.sender:
		return false, ErrRemoteAborted
	case remote.receiver != 0 && remote.receiver != l.id:
		return false, fmt.Errorf("%w: %x, expected %x", errStaleLinkID, remote.receiver, l.id)
	case l.countPaths(p.hub) == maxPathsPerRoute || len(l.paths) == maxPaths:
		return false, errRedundantPath
	}
	if err := l.sendQueue.release(remote.received); err != nil {
		return false, err
	}
	first, l.remoteLinkID = l.remoteLinkID == 0, remote.sender
	switch {
	case first:
		l.since = time.Now()
		l.log.Info().Stringer("path", p).Msg("linked")
	case len(l.paths) == 0:
		outage := time.Since(l.since).Round(time.Millisecond)
		l.log.Info().Stringer("path", p).Stringer("after", outage).Msg("link resumed")
		l.reconnects++
		l.since, l.interrupted = time.Now(), false
		l.changed.Notify()
	default:
		l.log.Info().Stringer("path", p).Msg("path added")
	}
	l.deadline.Stop()
	p.raiseStreamLimit(l.sendQueue.next())
	l.paths, l.hasUsedHub = append(l.paths, p), l.hasUsedHub || p.kind != Direct
	// The names of the kinds sort in the order of preference.
	slices.SortStableFunc(l.paths, func(a, b *path) int { return cmp.Compare(a.kind, b.kind) })
	l.onChange()
	return first, nil
}

// countPaths counts the paths through a hub or, for "", the direct ones.
func (l *Link) countPaths(hub string) (n int) {
	for _, p := range l.paths {
		if p.hub == hub {
			n++
		}
	}
	return n
}

// detach removes a path that has ended, attached or not.
func (l *Link) detach(p *path, cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	wasAttached := slices.Contains(l.paths, p)
	l.paths = slices.DeleteFunc(l.paths, func(other *path) bool { return other == p })
	wasLast := wasAttached && len(l.paths) == 0
	switch linkErr := findLinkError(cause); {
	case l.Err() != nil:
	case l.closing && (wasLast || linkErr != nil):
		l.end(ErrClosed)
	case linkErr != nil:
		l.end(linkErr)
	case wasLast && time.Since(l.replacedAt) < restartWindow:
		l.end(ErrRestarted)
	case wasLast:
		l.log.Warn().Err(cause).Msg("link interrupted; it resumes if the far site is back within " + MaxOutage.String())
		l.since, l.interrupted, l.lastOrigin = time.Now(), true, p.origin
		l.deadline.Reset(MaxOutage)
		l.changed.Notify()
	case wasAttached && !isRedundantPath(cause):
		l.log.Info().Stringer("path", p).Int("left", len(l.paths)).Msg("path lost")
	}
	l.onChange()
}

// monitorPaths checks the paths until the link ends.
func (l *Link) monitorPaths() {
	timer := time.NewTimer(pingInterval)
	defer timer.Stop()
	for interval := pingInterval; ; timer.Reset(interval) {
		select {
		case <-timer.C:
			interval = l.checkPaths(interval)
		case <-l.Done():
			return
		}
	}
}

// checkPaths sends pings, ends the paths that have failed or are redundant, and returns
// the interval until the next check.
func (l *Link) checkPaths(elapsed time.Duration) (interval time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	allRespond, requiredPathResponds := true, false
	for _, p := range l.paths {
		p.health.update(p.conn.ConnectionStats().PacketsReceived+p.channel.receivedCount.Load(), elapsed)
		allRespond = allRespond && p.isResponding()
		requiredPathResponds = requiredPathResponds || p.isResponding() && p.isRequired()
	}
	for i, p := range l.paths {
		switch {
		case p.idleTime >= pathIdleTimeout:
			p.stop(errIdleTimeout)
		case requiredPathResponds && p.isResponding() && !p.isRequired():
			p.stop(errRedundantPath)
		case i == 0 || p.hasTraffic || !allRespond || p.sinceLastPing >= standbyInterval:
			p.isPingPending, p.sinceLastPing = true, 0
			p.channel.pingNeeded.Notify()
		}
		p.hasTraffic = false
	}
	if !allRespond {
		return pingInterval / 2
	}
	l.sampleRoundTrip()
	return pingInterval
}

func (l *Link) sampleRoundTrip() {
	if len(l.paths) == 0 {
		return
	}
	best := l.paths[0].channel.stats.Load().latestRTT
	for _, p := range l.paths[1:] {
		best = min(best, p.channel.stats.Load().latestRTT)
	}
	if len(l.roundTrips) == historySize {
		l.roundTrips = slices.Delete(l.roundTrips, 0, 1)
	}
	l.roundTrips = append(l.roundTrips, RoundTrip{time.Now(), milliseconds(best)})
}

// BestRoundTrip returns the shortest recent round trip of any current path, or 0 if
// there is no path.
func (l *Link) BestRoundTrip() (best time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, p := range l.paths {
		if minRTT := p.channel.stats.Load().minRTT; i == 0 || minRTT < best {
			best = minRTT
		}
	}
	return best
}
