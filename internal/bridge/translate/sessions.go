package translate

import (
	"cmp"
	"context"
	"net"
	"slices"
	"time"

	"github.com/partylinkd/partylinkd/internal/bridge/relay"
	"github.com/partylinkd/partylinkd/internal/bridge/sitemux"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan"
)

// relayConfig says how to speak to a cab of the LAN that has the given versions.
func (l *LAN) relayConfig(versions wire.Versions) relay.Config {
	t := l.table
	return relay.Config{
		Codec:     wire.Codec{Framing: l.framing, Versions: versions, AnyVersion: l.isLobby()},
		Pseudonym: l.pseudonym, OneSong: t.config.MixVersions || slices.ContainsFunc(t.lans, (*LAN).isLobby),
		Surprises: t.config.Surprises, Drops: t.config.Drops,
	}
}

// acceptGuest returns the end for a guest that has connected to a.
func (p *Ports) acceptGuest(a *address, session *relay.Session, conn net.Conn) relay.CabEnd {
	l, t, cab := p.lan, p.lan.table, lan.AddrPort(conn.RemoteAddr()).Addr()
	t.mu.Lock()
	defer t.mu.Unlock()
	versions := a.versions
	if versions == (wire.Versions{}) {
		versions = l.versions
	}
	config, hostSide := l.relayConfig(versions), side(nil)
	config.OnStart = func(skew time.Duration) { reportStart(session, hostSide, skew) }
	find := func(guest relay.Peer, join *wire.RequestJoin) relay.FarHost {
		t.mu.Lock()
		defer t.mu.Unlock()
		r := l.findRequested(a, join)
		session.Unlisted = l.isLobby() || r != nil && r.isLocal()
		if r != nil && isSite(r.origin) {
			session.LocalSite = t.config.SiteName()
		}
		switch {
		case r == nil, r.origin == l && r.source == cab:
			return relay.FarHost{Peer: relay.Refuse(guest, wire.JoinNoRecruit)}
		case !session.AdmitGuest(cab, r.from(), r.id):
			return relay.FarHost{Peer: relay.Refuse(guest, wire.JoinFull)}
		}
		hostSide = r.origin
		return relay.FarHost{
			Peer: r.origin.connect(r, l, guest), Versions: r.frame.Versions, Recruit: r.info,
			Stranger: isLobby(r.origin), LinkPseudonym: t.selectLinkPseudonym(r.origin),
		}
	}
	return relay.NewGuest(conn, a.addr, config, find)
}

func (l *LAN) connect(r *recruit, from side, guest relay.Peer) relay.Peer {
	t, p := l.table, l.ports
	return p.parties.Connect(guest, func(session *relay.Session) relay.CabEnd {
		session.Unlisted = l.isLobby()
		if isSite(from) {
			session.LocalSite = t.config.SiteName()
		}
		permit := func(ctx context.Context) (lan.Network, wire.JoinResultID) {
			if !p.barrier.CatchUp(ctx) {
				return nil, wire.JoinNoRecruit
			}
			t.mu.Lock()
			defer t.mu.Unlock()
			switch {
			case t.recruits[r.id] != r, !wire.StillRecruiting(r.heard):
				return nil, wire.JoinNoRecruit
			case r.info.Full():
				return nil, wire.JoinFull
			}
			return session.AdmitToHost(r.source, cmp.Or(sitemux.SiteOf(guest), from.Name()), r.id, p.networks)
		}
		config := l.relayConfig(r.frame.Versions)
		config.AcrossLink, config.Stranger = isSite(from), isLobby(from)
		config.LinkPseudonym = t.selectLinkPseudonym(from)
		config.OnStart = func(skew time.Duration) { reportStart(session, from, skew) }
		return relay.NewHost(guest, r.source, r.info, config, permit)
	})
}

// selectLinkPseudonym returns [Config.Pseudonym] if remote is a site, and nil otherwise.
func (t *RecruitTable) selectLinkPseudonym(remote side) func(wire.UserID) wire.UserID {
	if isSite(remote) {
		return t.config.Pseudonym
	}
	return nil
}

func reportStart(session *relay.Session, far side, skew time.Duration) {
	session.LogStart(skew)
	if s, ok := far.(site); ok {
		s.SetStartSkew(skew)
	}
}
