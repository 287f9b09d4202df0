package translate

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/partylinkd/partylinkd/internal/bridge/relay"
	"github.com/partylinkd/partylinkd/internal/bridge/sitemux"
	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/wire"
)

// A site is the side beyond a link. It receives frames unchanged except for local
// user ids, and translates them for its own LANs.
type site struct {
	*sitemux.Mux
	table *RecruitTable
}

// AddSite adds the site beyond mux, whose link has come up.
func (t *RecruitTable) AddSite(mux *sitemux.Mux) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.up(site{mux, t})
}

// RemoveSite withdraws the recruits of the site beyond mux. Its sessions go on.
func (t *RecruitTable) RemoveSite(mux *sitemux.Mux) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.down(site{mux, t})
}

// Hear takes in a message from a site.
func (t *RecruitTable) Hear(mux *sitemux.Mux, m sitemux.Message) error {
	news, ok := m.(sitemux.Recruit)
	if !ok {
		return errNotRecruit
	}
	r, err := readRecruit(news.Frame)
	if err != nil {
		return err
	}
	r.origin, r.site = site{mux, t}, text.Clean(news.Site)
	r.audience = news.Audience
	r.originID = cmp.Or(news.Origin, mux.RemoteID())
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.hear(r)
}

// Route is the [relay.Router] for the guests of a site.
func (t *RecruitTable) Route(mux *sitemux.Mux, target relay.Target, guest relay.Peer) relay.Peer {
	t.mu.Lock()
	defer t.mu.Unlock()
	s, r := site{mux, t}, t.recruits[target]
	if r == nil || !s.gets(r) || !r.audience.includes(sitemux.SiteOf(guest)) {
		return relay.Refuse(guest, wire.JoinNoRecruit)
	}
	return r.origin.connect(r, s, guest)
}

func isSite(s side) bool {
	_, ok := s.(site)
	return ok
}

// gets reports whether r is for the site. A lobby is only for those who chose it.
func (s site) gets(r *recruit) bool { return r.origin != s && !isLobby(r.origin) && !r.isLocalOnly }

func (s site) offer(r *recruit) {
	if s.needs(r) {
		if !slices.Contains(r.forwarded, side(s)) {
			r.forwarded = append(r.forwarded, s)
		}
		s.send(r, wire.CmdStartRecruit)
	}
}

func (s site) withdraw(r *recruit) {
	if s.needs(r) {
		s.send(r, wire.CmdFinishRecruit)
	}
}

// needs leaves out what the site hears from its origin by a link of its own, and what
// is for other sites only.
func (s site) needs(r *recruit) bool {
	origin, fromSite := r.origin.(site)
	isRoute := (!fromSite || !origin.Reaches(s.Mux)) && s.leadsToAudience(r)
	return s.gets(r) && (isRoute || slices.Contains(r.forwarded, side(s)))
}

func (s site) send(r *recruit, command wire.Command) {
	m := sitemux.Recruit{Frame: r.as(command), Audience: r.audience}
	if isSite(r.origin) {
		m.Origin, m.Site = r.originID, r.from()
	}
	if r.isLocal() {
		var err error
		config := &s.table.config
		m.Frame, err = wire.Edit{UserID: config.Pseudonym, UserIDs: r.info.Mecha.UserIDs()}.Apply(m.Frame)
		if err != nil {
			config.Drops.Add(r.source, fmt.Errorf("%w: %w", errNotSent, err))
			return
		}
	}
	s.Send(m)
}

func (s site) connect(r *recruit, _ side, guest relay.Peer) relay.Peer {
	return s.Open(r.id, guest)
}
