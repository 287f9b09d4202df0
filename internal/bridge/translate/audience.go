package translate

import (
	"regexp"
	"slices"
	"time"

	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/wire/diag"
)

// An Audience names the sites that may take part in a party. An empty one includes all.
type Audience []string

// nameTag matches the suffix that a link adds to a name that several sites share.
var nameTag = regexp.MustCompile(`#[0-9a-f]{4}$`)

// includes reports whether a has the site that is displayed as siteName. A name without
// a tag matches every site that shares it.
func (a Audience) includes(siteName string) bool {
	return len(a) == 0 || slices.ContainsFunc(a, func(entry string) bool {
		key := text.NameKey(entry)
		return key == text.NameKey(siteName) || key == text.NameKey(nameTag.ReplaceAllString(siteName, ""))
	})
}

// isLocal reports whether r's host is on one of this bridge's LANs.
func (r *recruit) isLocal() bool { return !isSite(r.origin) && !isLobby(r.origin) }

// isExcluded reports whether r's host has left this site out of its audience.
func (t *RecruitTable) isExcluded(r *recruit) bool {
	return isSite(r.origin) && len(r.audience) > 0 && !r.audience.includes(t.config.SiteName())
}

// isForLocalCabs reports whether both r's host and this bridge allow a party. Any other
// recruit is only forwarded, so that a centre's [Config.PlayWith] limits no other site.
func (t *RecruitTable) isForLocalCabs(r *recruit) bool {
	return r.isLocal() || t.config.PlayWith.includes(r.from()) && !t.isExcluded(r)
}

// reportUnlistedSite raises a diagnostic if [Config.PlayWith] lacks the site of r, which
// also reveals a misspelled name.
func (t *RecruitTable) reportUnlistedSite(r *recruit) {
	if r.isLocal() || t.config.PlayWith.includes(r.from()) {
		return
	}
	t.raiseDiagnostic(&diag.Diagnostic{
		Kind: SiteNotListed, Subject: r.from(), Minor: true, Fields: diag.Fields{"play_with": t.config.PlayWith},
	})
}

// leadsToAudience reports whether s is in r's audience, or may be the route to a member
// that has no direct link.
func (s site) leadsToAudience(r *recruit) bool {
	return r.audience.includes(s.Name()) || slices.ContainsFunc(r.audience, func(name string) bool {
		return !s.table.hasLinkTo(name)
	})
}

func (t *RecruitTable) hasLinkTo(siteName string) bool {
	for s := range t.sides {
		if (isSite(s) || isLobby(s)) && (Audience{siteName}).includes(s.Name()) {
			return true
		}
	}
	return false
}

// releaseLocalOnly offers to all sides the recruits for which [Config.LocalFirst] has elapsed.
func (t *RecruitTable) releaseLocalOnly(now time.Time) {
	for _, r := range t.oldestFirst() {
		if r.isLocalOnly && now.Sub(r.added) >= t.config.LocalFirst {
			r.isLocalOnly = false
			t.announce(r)
		}
	}
}
