package status

import (
	"net/netip"

	"github.com/partylinkd/partylinkd/internal/hub"
	"github.com/partylinkd/partylinkd/internal/tunnel/rendezvous"
	"github.com/partylinkd/partylinkd/wire/drops"
)

// A HubStatus is a hub, and the rendezvous that may run beside it. Its parties and
// diagnostics are among the parties and findings of the [Status].
type HubStatus struct {
	hub.Snapshot
	Connections []Connection         `json:"connections"`
	Rendezvous  *rendezvous.Snapshot `json:"rendezvous,omitempty"`
}

// A Connection is a client of a hub, with the title of its song.
type Connection struct {
	hub.Connection
	Title string `json:"title,omitempty"`
}

// Hub shows a WorldLink server to its operator.
func Hub(snapshot func() hub.Snapshot) Source {
	return func(s *Status) {
		h := snapshot()
		s.Hub = &HubStatus{Snapshot: h, Connections: []Connection{}}
		// The page reads both as lists.
		s.Hub.RecentClients = append([]hub.RecentClient{}, h.RecentClients...)
		s.Hub.BanList = append([]netip.Prefix{}, h.BanList...)
		for _, client := range h.Connections {
			s.Hub.Connections = append(s.Hub.Connections, Connection{Connection: client})
		}
		for _, room := range h.Rooms {
			r := Recruit{From: fromPublicLobby, Music: room.Music, Full: room.Full}
			for _, player := range room.Players {
				r.Players = append(r.Players, player.Name)
			}
			s.addRecruit(r)
		}
		s.addDiagnostics("hub", h.Diagnostics...)
		if h.Draining {
			s.Problems = append(s.Problems, "hub: stopping once the songs under way are over")
		}
		s.addParties(h.Parties)
		s.Drops = drops.Sum(s.Drops, h.Drops)
	}
}

// Rendezvous shows the rendezvous of a hub. It follows that hub's source.
func Rendezvous(snapshot func() rendezvous.Snapshot) Source {
	return func(s *Status) { s.Hub.Rendezvous = new(snapshot()) }
}
