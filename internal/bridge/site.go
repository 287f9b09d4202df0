package bridge

import (
	"context"
	"fmt"
	"net/netip"
	"sync"

	"github.com/partylinkd/partylinkd/internal/bridge/relay"
	"github.com/partylinkd/partylinkd/internal/bridge/sitemux"
	"github.com/partylinkd/partylinkd/internal/bridge/translate"
	"github.com/partylinkd/partylinkd/internal/tunnel"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/diag"
)

// A site is another bridge, for as long as one link to it lasts.
type site struct {
	bridge *Bridge
	link   *tunnel.Link
	mux    *sitemux.Mux
	joined bool // to the table; owned by run

	mu           sync.Mutex
	ours, theirs sitemux.Hello // as last sent and received
}

// A muxLink is a link as package sitemux sees it.
type muxLink struct{ *tunnel.Link }

func (l muxLink) Reaches(other sitemux.Link) bool { return l.Link.Reaches(other.(muxLink).ID()) }

func (l muxLink) NewSequence() func([]byte) error { return l.Link.NewSequence().Send }

func (l muxLink) RemoteID() uint64 { return uint64(l.ID()) }

// acceptSites serves each link. They all end with the endpoint.
func (b *Bridge) acceptSites(ctx context.Context) error {
	var sites sync.WaitGroup
	defer sites.Wait()
	for {
		select {
		case <-ctx.Done():
			return nil
		case link := <-b.config.Endpoint.Links():
			s := &site{bridge: b, link: link}
			s.mux = sitemux.New(muxLink{link}, s.route)
			sites.Go(s.run)
		}
	}
}

func (b *Bridge) linkedSites() (all []*site) {
	for s := range b.sites.Range {
		all = append(all, s.(*site))
	}
	return all
}

func (s *site) run() {
	s.bridge.sites.Store(s, nil)
	defer s.bridge.sites.Delete(s)
	defer s.bridge.siteEvents.update(s.link)
	defer func() { s.mux.Close(classifyLinkEnd(s.link.Err())) }()
	defer s.setJoined(false)
	s.bridge.siteEvents.update(s.link)
	s.review()
	for {
		select {
		case <-s.link.Changed():
			s.rejoin()
		case data, open := <-s.link.Messages():
			if !open {
				return
			}
			if err := s.receive(data); err != nil {
				s.bridge.drops.Add(netip.Addr{}, fmt.Errorf("from %s: %w", s.link.Name(), err))
			}
		}
	}
}

func (s *site) receive(data []byte) error {
	if !s.joined {
		s.rejoin() // a message may be quicker than the news that the link is back
	}
	m, err := s.mux.Receive(data)
	if hello, ok := m.(sitemux.Hello); ok {
		s.mu.Lock()
		s.theirs = hello
		s.mu.Unlock()
		s.review()
		s.rejoin()
	} else if m != nil && s.joined {
		return s.bridge.table.Hear(s.mux, m)
	}
	return err
}

func (s *site) route(target relay.Target, guest relay.Peer) relay.Peer {
	if !s.joined {
		return relay.Refuse(guest, wire.JoinNoRecruit)
	}
	return s.bridge.table.Route(s.mux, target, guest)
}

func (s *site) hello() sitemux.Hello {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.theirs
}

// rejoin keeps the site on the table while it can be reached and understood.
// An outage takes it off, which withdraws its recruits, but its sessions go on.
func (s *site) rejoin() {
	s.bridge.siteEvents.update(s.link)
	theirs := s.hello()
	s.setJoined(s.link.Connected() && theirs.Protocol == sitemux.Protocol && theirs.Opaque == s.bridge.config.Opaque)
}

func (s *site) setJoined(joined bool) {
	switch {
	case joined && !s.joined:
		s.bridge.table.AddSite(s.mux)
	case !joined && s.joined:
		s.bridge.table.RemoveSite(s.mux)
	}
	s.joined = joined
}

// review tells the site what has changed here, and the operator what keeps the
// two from playing.
func (s *site) review() {
	b, name := s.bridge, s.link.Name()
	ours := sitemux.Hello{Protocol: sitemux.Protocol, Opaque: b.config.Opaque, MixVersions: b.config.MixVersions}
	var near string // the LAN whose versions these are
	for _, l := range b.lans {
		if ours.Versions == (wire.Versions{}) {
			ours.Versions, near = l.current().versions, l.Name
		}
	}
	s.mu.Lock()
	if s.ours != ours {
		s.ours = ours
		s.mux.Send(ours)
	}
	theirs := s.theirs
	s.mu.Unlock()

	var unknown wire.Versions
	switch {
	case theirs == sitemux.Hello{}:
	case theirs.Protocol != ours.Protocol:
		s.raiseIncompatible(diag.Fields{"remote_protocol": theirs.Protocol, "local_protocol": ours.Protocol})
	case theirs.Opaque != ours.Opaque:
		s.raiseIncompatible(diag.Fields{"remote_mode": modeOf(theirs.Opaque), "local_mode": b.mode()})
	case theirs.Versions != ours.Versions && theirs.Versions != unknown && ours.Versions != unknown &&
		!ours.MixVersions:
		mismatch := translate.NewVersionMismatch(name, theirs.Versions, near, ours.Versions)
		b.diagnostics.RaiseFor(mismatch, translate.DiagnosticTTL)
	}
}

func (s *site) raiseIncompatible(fields diag.Fields) {
	d := &diag.Diagnostic{Kind: SitesIncompatible, Subject: s.link.Name(), Fields: fields}
	s.bridge.diagnostics.RaiseFor(d, translate.DiagnosticTTL)
}
