package status

import (
	"cmp"
	"fmt"

	"github.com/partylinkd/partylinkd/internal/boot/standin"
	"github.com/partylinkd/partylinkd/internal/explain"
	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/partylink/worldlink"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/drops"
)

// worldLinkName is the name of a cab's network if that is a WorldLink server.
const worldLinkName = "WorldLink"

// Cab shows a virtual cab, and its LAN under the given name. While the cab is not
// on that LAN, probe says why.
func Cab(name string, snapshot func() cab.Snapshot, probe func() error) Source {
	return func(s *Status) {
		c, whyDown := snapshot(), ""
		if c.LAN == nil {
			if err := probe(); err != nil {
				whyDown = explain.Error(err)
			}
		}
		s.addLAN(name, c.LAN, whyDown, cabServices(&c))
		s.addCab(&c, "")
	}
}

// WorldLinkCab shows a virtual cab that plays through a WorldLink server. The client
// shares the cab's drop counter.
func WorldLinkCab(snapshot func() cab.Snapshot, client func() worldlink.Snapshot) Source {
	return func(s *Status) {
		server := client()
		s.addServer(LAN{Name: worldLinkName}, server.Server, server.Reachable(), server.Err)
		s.addCab(new(snapshot()), worldLinkName)
	}
}

// addCab says that recruits come from their addresses, unless from is given.
func (s *Status) addCab(c *cab.Snapshot, from string) {
	own := &c.Party
	_, hasPartner := own.Partner()
	if own.Host == c.Addr && own.Members[0].Joined && !hasPartner && own.State < wire.StateToReady {
		s.addRecruit(Recruit{From: fromLocalCab, Music: own.Music, Players: own.Members[0].Names()})
	}
	for i, r := range c.Recruits {
		recruit := Recruit{Music: r.Music, Players: r.Mecha.Names(), Full: r.Full()}
		recruit.From = cmp.Or(from, r.Source.String())
		if !recruit.Full {
			recruit.Declined = c.Declined[i]
		}
		s.addRecruit(recruit)
	}
	s.addParties(c.Parties)
	s.Drops = drops.Sum(s.Drops, c.Drops)
}

func cabServices(c *cab.Snapshot) map[string]string {
	services := bootServices(standin.Snapshot{SettingHost: c.SettingHost, DeliveryServer: c.DeliveryServer})
	if c.Setting != nil {
		services["setting child"] = string(c.Setting.State)
	}
	if c.Delivery != nil {
		services["delivery client"] = map[bool]string{true: "ready", false: "searching"}[c.Delivery.Ready]
	}
	if c.Advertise != nil {
		services["advertise"] = fmt.Sprintf("%s, round %d", c.Advertise.Phase, c.Advertise.Rounds+1)
	}
	return services
}

func bootServices(boot standin.Snapshot) map[string]string {
	services := make(map[string]string)
	if boot.SettingHost != nil {
		services["setting host"] = string(boot.SettingHost.State)
	}
	if boot.DeliveryServer != nil {
		services["delivery server"] = string(boot.DeliveryServer.State)
	}
	return services
}
