// Package activity publishes the start and the end of each recruit, party and link
// to any number of subscribers. The owner of the state publishes each transition, so
// none is missed however short the state lasts.
package activity

import (
	"net/netip"
	"time"

	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire/diag"
)

// A Kind is the type of an [Event].
type Kind string

// The kinds of event. Each pair sets one of the event's Recruit, Party and Site.
const (
	RecruitStarted Kind = "recruit_started"
	RecruitEnded   Kind = "recruit_ended"
	PartyStarted   Kind = "party_started"
	PartyEnded     Kind = "party_ended"
	SiteUp         Kind = "site_up"
	SiteDown       Kind = "site_down"
)

// An Event is one transition. Subscribers share it, and must not modify it.
type Event struct {
	Kind Kind
	Time time.Time
	// ID is the same in the two events of a pair, and reveals nothing about their subject.
	ID      string
	Recruit *Recruit
	Party   *Party
	Site    *Site
}

// A Recruit is the subject of [RecruitStarted] and [RecruitEnded].
type Recruit struct {
	// From names a LAN, a site or a WorldLink server. It is empty at a hub, and for a cab's LAN.
	From string
	// Host is the source address of a recruit on a LAN. On WorldLink it must be zero,
	// because an address there is derived from a keychip.
	Host    netip.Addr
	Music   int32
	Players []string
	Full    bool
}

// A Party is the subject of [PartyStarted] and [PartyEnded].
type Party struct {
	record.Party
	// Unlisted is set for a party of a hub's unlisted lobby.
	Unlisted bool
}

// A Site is the subject of [SiteUp] and [SiteDown].
type Site struct {
	Name string
	// End is why the link ended. It is nil while the link is up or can resume.
	End *diag.Diagnostic
}
