package status

import (
	"slices"
	"time"

	"github.com/partylinkd/partylinkd/internal/bridge"
	"github.com/partylinkd/partylinkd/internal/bridge/relay"
	"github.com/partylinkd/partylinkd/internal/tunnel"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire"
)

// stallTimeout is how long a song may receive no remote frame. A cab sends four a second.
const stallTimeout = 3 * time.Second

// A Stall is a party's loss of contact with its remote cab. The party resumes if contact does.
type Stall struct {
	// Site names the LAN, site or WorldLink server of that cab.
	Site string `json:"site"`
	// Since is when the latest frame from there arrived.
	Since time.Time `json:"since,omitzero"`
	// LinkDown is set if the link to that site has no path. Otherwise the fault is
	// beyond this bridge's own links, and only the missing score reports show it.
	LinkDown bool `json:"link_down"`
}

// detectStall returns the stall of party, or nil.
func detectStall(party relay.LiveParty, sites []bridge.SiteStatus, now time.Time) *Stall {
	linkDown := slices.ContainsFunc(sites, func(site bridge.SiteStatus) bool {
		return site.Name == party.Remote && site.State == tunnel.Interrupted
	})
	isRemoteInSong := slices.ContainsFunc(party.Members, func(member record.Member) bool {
		return member.Site == party.Remote && member.State == wire.StatePlay
	})
	reportsOverdue := isRemoteInSong && now.Sub(party.Started) > stallTimeout &&
		now.Sub(party.RemoteLastSeen) > stallTimeout
	if !linkDown && !reportsOverdue {
		return nil
	}
	return &Stall{Site: party.Remote, Since: party.RemoteLastSeen, LinkDown: linkDown}
}
