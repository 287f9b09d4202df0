// Package scoreboard shows a cab's events to people and programs: as a live
// board on a terminal, as plain lines, or as JSON.
package scoreboard

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/partylinkd/partylinkd/delivery"
	"github.com/partylinkd/partylinkd/internal/explain"
	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/partylink"
	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/partylink/music"
	"github.com/partylinkd/partylinkd/setting"
	"github.com/partylinkd/partylinkd/wire"
)

// line words an event, or returns nothing for one that people need not see.
func (p *Printer) line(e cab.Event) string {
	switch e.Kind {
	case cab.PhaseChanged:
		return phaseLines[e.Phase]
	case cab.RecruitHeard:
		text := fmt.Sprintf("%s recruits for %s", p.who(e.Recruit.Mecha), song(e.Recruit.Music, e.Title))
		if e.Reason != "" {
			text += "; not joining: " + e.Reason
		}
		return text
	case cab.StateChanged:
		return p.stateLine(e.Party, song(e.Party.Music, e.Title))
	case cab.MembersChanged:
		if i, ok := e.Party.Partner(); ok {
			return "partner: " + p.who(e.Party.Members[i])
		}
	case cab.ScoresChanged:
		return "scores: " + Scores(cab.ResultOf(e.Party))
	case cab.Finished:
		return "result: " + Scores(cab.ResultOf(e.Party))
	case cab.Aborted:
		return "party ended: " + explain.Cause(e.Cause)
	case cab.SettingHeard:
		if s := e.Setting; s.State == setting.Ready {
			return fmt.Sprintf("settings from %v: event mode %t, %d tracks",
				s.Host, s.Settings.EventMode, s.Settings.EventTracks)
		}
	case cab.DeliveryHeard:
		if e.Delivery.Kind == delivery.ServerFound {
			return fmt.Sprintf("delivery server: %v", e.Delivery.Server.Source)
		}
	case cab.Advertised:
		var text strings.Builder
		text.WriteString("advertise: go")
		for _, peer := range e.Advertise.Peers {
			fmt.Fprintf(&text, ", with %v (round trip %v)", peer.Source, peer.RoundTrip)
		}
		return text.String()
	}
	return ""
}

var phaseLines = map[cab.Phase]string{
	cab.Listening: "listening to the LAN",
	cab.Booting:   "waiting for the setting host",
	cab.Running:   "ready",
}

func (p *Printer) stateLine(party *partylink.Party, song string) string {
	switch hosting := party.Host == party.Addr; {
	case party.State == wire.StateConnect && hosting:
		return "recruiting for " + song
	case party.State == wire.StateConnect:
		return fmt.Sprintf("joining the host%s for %s", p.at(party.Host), song)
	case party.State == wire.StateAllBeginPlay:
		return "loading the song"
	case party.State == wire.StatePlay:
		return "playing"
	}
	return ""
}

func song(id int32, title string) string {
	return "music " + music.Catalog{id: text.Clean(title)}.Label(id)
}

func (p *Printer) who(mecha wire.MechaInfo) string {
	return text.FoldName(strings.Join(mecha.Names(), " and ")) + p.at(mecha.Addr)
}

func (p *Printer) at(addr netip.Addr) string {
	if p.WorldLink {
		return ""
	}
	return " at " + addr.String()
}

// Scores words a result on one line.
func Scores(result cab.Result) string {
	var parts []string
	for _, player := range result.Players {
		parts = append(parts, fmt.Sprintf("#%d %s %v", player.Rank, text.Clean(player.Name), player.Achievement))
	}
	parts = append(parts, fmt.Sprintf("best chain %d", result.MaxChain))
	if result.FullChain {
		parts = append(parts, "full chain")
	}
	return strings.Join(parts, ", ")
}
