package status

import (
	"net/netip"

	"github.com/partylinkd/partylinkd/internal/activity"
	"github.com/partylinkd/partylinkd/partylink"
	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire"
)

// PublishCabActivity sets the callbacks of config so that its cab publishes to feed.
// The OnParty that config has, which must not be nil, is still called.
func PublishCabActivity(config *cab.Config, feed *activity.Feed) {
	publishParty := func(kind activity.Kind, party record.Party) {
		feed.PublishParty(kind, party.Began.UnixNano(), func() activity.Party { return activity.Party{Party: party} })
	}
	onParty, relayed := config.OnParty, config.Relayed
	hasStarted := false // OnParty also reports a rejected join, which has no start
	config.OnPartyStart = func(party record.Party) {
		hasStarted = true
		publishParty(activity.PartyStarted, party)
	}
	config.OnParty = func(party record.Party) {
		onParty(party)
		if hasStarted {
			publishParty(activity.PartyEnded, party)
		}
		hasStarted = false
	}
	config.OnRecruit = func(recruit partylink.Recruit, listed bool) {
		type recruitKey struct {
			source, announced netip.Addr
			ticks             wire.Ticks
		}
		kind := activity.RecruitEnded
		if listed {
			kind = activity.RecruitStarted
		}
		key := recruitKey{recruit.Source, recruit.Mecha.Addr, recruit.StartTicks}
		feed.PublishRecruit(kind, key, func() activity.Recruit { return describeCabRecruit(&recruit, relayed) })
	}
}

func describeCabRecruit(recruit *partylink.Recruit, relayed bool) activity.Recruit {
	described := activity.Recruit{Music: recruit.Music, Players: recruit.Mecha.Names(), Full: recruit.Full()}
	switch {
	case !recruit.Source.IsValid():
		described.From = fromLocalCab
	case relayed:
		described.From = worldLinkName
	default:
		described.Host = recruit.Source
	}
	return described
}
