package tunnel

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/partylinkd/partylinkd/wire/diag"
	"github.com/partylinkd/partylinkd/wire/lan"
)

// End describes why the link has ended, or returns nil. The subject is the remote site's name.
func (l *Link) End() *diag.Diagnostic {
	err := l.Err()
	if err == nil {
		return nil
	}
	kind, _ := errors.AsType[diag.Kind](err)
	end := &diag.Diagnostic{
		Kind: kind, Subject: l.Name(), Minor: kind == ErrClosed || kind == ErrRemoteClosed,
		Fields: diag.Fields{"site_id": l.remote.Site},
	}
	switch kind {
	case ErrOutage:
		end.Fields["timeout_seconds"] = MaxOutage.Seconds()
		end.Fields["last_path"] = l.lastOrigin.kind
	case ErrBanned:
		end.Fields["hub"] = l.lastOrigin.via.name
	case ErrBacklog:
		end.Fields["limit_bytes"] = MaxBacklog
	case ErrProtocol:
		end.Err = err
	}
	return end
}

func (l *Link) listIndirectSites(known []identity, isLinked func(InstanceID) bool) (names []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, site := range l.remoteInfo.Sites {
		if len(l.paths) > 0 && !isLinked(site.ID) {
			names = append(names, site.displayName(known))
		}
	}
	slices.Sort(names)
	return names
}

func (l *Link) snapshot() Site {
	l.mu.Lock()
	defer l.mu.Unlock()
	site := Site{
		ID: l.remote.ID, SiteID: l.remote.Site, Name: l.Name(), State: Connected, Since: l.since,
		Reconnects: l.reconnects, RoundTrips: append([]RoundTrip{}, l.roundTrips...),
	}
	switch {
	case l.remoteLinkID == 0:
		site.State = Connecting
	case l.Err() != nil:
		site.State, site.End = Down, l.End()
		if !l.interrupted {
			site.Since = time.Now()
		}
		return site
	case len(l.paths) == 0:
		site.State = Interrupted
	}
	site.BacklogBytes = l.sendQueue.size
	for _, p := range l.paths {
		stats := p.channel.stats.Load()
		status := Path{
			Kind: p.kind, Address: p.address(), Milliseconds: milliseconds(stats.latestRTT), Answering: p.isResponding(),
			OutboundLoss: stats.outboundLoss, InboundLoss: stats.inboundLoss, Copies: stats.copyCount,
		}
		// Sites that dial each other have two connections between the same ports.
		isDuplicate := func(other Path) bool { return other.Kind == status.Kind && other.Address == status.Address }
		if !slices.ContainsFunc(site.Paths, isDuplicate) {
			site.Paths = append(site.Paths, status)
		}
		site.Address = cmp.Or(site.Address, lan.AddrPort(p.conn.RemoteAddr()))
	}
	return site
}
