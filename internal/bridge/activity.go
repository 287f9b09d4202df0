package bridge

import (
	"sync"

	"github.com/partylinkd/partylinkd/internal/activity"
	"github.com/partylinkd/partylinkd/internal/tunnel"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire/diag"
)

// publishParty is the bridge's [relay.PartyPublisher].
func (b *Bridge) publishParty(kind activity.Kind, key any, describe func() record.Party) {
	b.config.Activity.PublishParty(kind, key, func() activity.Party {
		return activity.Party{Party: b.withSiteName(describe())}
	})
}

// A sitePublisher publishes site_up and site_down, which alternate for each name.
// It is safe for concurrent use.
type sitePublisher struct {
	feed *activity.Feed

	mu sync.Mutex
	// names has the name under which each connected link was published.
	names map[*tunnel.Link]string
}

func newSitePublisher(feed *activity.Feed) *sitePublisher {
	return &sitePublisher{feed: feed, names: make(map[*tunnel.Link]string)}
}

// update publishes the state of link if that has changed.
func (p *sitePublisher) update(link *tunnel.Link) {
	connected := link.Connected()
	p.mu.Lock()
	defer p.mu.Unlock()
	_, wasConnected := p.names[link]
	switch {
	case connected && !wasConnected:
		p.publishUp(link)
	case !connected && wasConnected:
		p.publishDown(link, link.End())
	}
}

func (p *sitePublisher) publishUp(link *tunnel.Link) {
	name := link.Name()
	// A site that restarts can link again before its previous link has timed out.
	for previous, previousName := range p.names {
		if previousName == name {
			p.publishDown(previous, &diag.Diagnostic{Kind: tunnel.ErrRestarted, Subject: name})
		}
	}
	p.names[link] = name
	p.feed.PublishSite(activity.SiteUp, link.ID(), func() activity.Site { return activity.Site{Name: name} })
}

func (p *sitePublisher) publishDown(link *tunnel.Link, end *diag.Diagnostic) {
	site := activity.Site{Name: p.names[link], End: end}
	delete(p.names, link)
	p.feed.PublishSite(activity.SiteDown, link.ID(), func() activity.Site { return site })
}
