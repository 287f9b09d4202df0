package hub

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/diag"
)

// The most that a [Snapshot] lists.
const maxListedClients, maxListedParties, maxListedBans = 1000, 200, 1000

// A Snapshot is the state of a hub at one moment, for its operator. It has the
// players' IP addresses, but no keychips, user ids or names of unlisted lobbies.
type Snapshot struct {
	Lobby    string `json:"lobby"`
	Relay    string `json:"relay"`
	Draining bool   `json:"draining"`
	Clients  int    `json:"clients"`
	Streams  int    `json:"streams"`
	// PartyCount is how many parties are under way.
	PartyCount int `json:"party_count"`
	Bans       int `json:"bans"`
	// BanList has the first of the bans in force.
	BanList []netip.Prefix `json:"ban_list"`
	// Rooms are those of the public lobby, oldest first.
	Rooms           []Room             `json:"rooms"`
	UnlistedLobbies int                `json:"unlisted_lobbies"`
	UnlistedRooms   int                `json:"unlisted_rooms"`
	Diagnostics     []*diag.Diagnostic `json:"-"`

	// RecentClients are those that left in the last hour, the latest first.
	RecentClients []RecentClient `json:"recent_clients"`
	// Connections are the oldest first. Past the limit, clients that have never hosted or
	// joined are omitted first, and then other idle ones.
	Connections []Connection `json:"connections"`
	// Parties are the oldest under way. A member's site is its IP address.
	Parties []record.Party `json:"-"`

	// Totals since the start.
	Frames   uint64            `json:"frames"`
	Requests uint64            `json:"requests"`
	Drops    map[string]uint64 `json:"drops"`
}

// A Connection is one client of the relay.
type Connection struct {
	Address netip.Addr `json:"address"`
	// Name is empty until the client has hosted or asked to join.
	Name string `json:"name"`
	// State is "idle", "recruiting", "joining" or "in a party".
	State string `json:"state"`
	// Room is "public" or "unlisted", and Music its song, unless the client is idle.
	Room  string    `json:"room"`
	Music int32     `json:"music"`
	Since time.Time `json:"since"`
}

const stateIdle = "idle"

// A Room is a recruit as people see it.
type Room struct {
	Music   int32    `json:"music"`
	Title   string   `json:"title,omitempty"`
	Players []Player `json:"players"`
	Full    bool     `json:"full"`
	// Cabs is how many have joined, the host included, and Capacity how many may.
	Cabs     int `json:"cabs"`
	Capacity int `json:"capacity"`
	// ID is constant for the life of the room.
	ID         string `json:"id"`
	AgeSeconds int    `json:"age_seconds"`
}

// A Player waits in a [Room].
type Player struct {
	Name       string          `json:"name"`
	Difficulty wire.Difficulty `json:"difficulty"`
	Rating     int32           `json:"rating"`
}

// Snapshot returns the hub's state.
func (h *Hub) Snapshot() Snapshot {
	bans := h.config.Bans.listNetworks()
	s := Snapshot{
		Lobby: h.config.Lobby.Addr().String(), Relay: h.config.Relay.Addr().String(),
		Bans: len(bans), BanList: bans[:min(len(bans), maxListedBans)],
		Requests: h.requests.Load(), Drops: h.drops.Counts(), Diagnostics: h.diagnostics.List(),
	}
	h.mu.Lock()
	s.Draining, s.Clients, s.Streams, s.PartyCount = h.draining, len(h.clients), h.streams, len(h.parties)
	s.Frames, s.Rooms = h.frames, h.describeRooms(publicLobby)
	s.RecentClients = h.listRecentClients()
	for name, l := range h.lobbies {
		if name != publicLobby {
			s.UnlistedLobbies++
			s.UnlistedRooms += len(l.rooms)
		}
	}
	clients, parties := slices.Collect(maps.Values(h.clients)), slices.Collect(maps.Keys(h.parties))
	h.mu.Unlock()

	s.Connections, s.Parties = h.describeClients(clients), h.describeParties(parties)
	return s
}

// describeClients takes the lock for a few clients at a time, and sorts without
// it, so that a status page holds up no frame.
func (h *Hub) describeClients(clients []*client) []Connection {
	slices.SortFunc(clients, func(a, b *client) int {
		return cmp.Or(a.since.Compare(b.since), cmp.Compare(a.addr, b.addr))
	})
	all := make([]Connection, 0, len(clients))
	for chunk := range slices.Chunk(clients, 100) {
		h.mu.Lock()
		for _, c := range chunk {
			all = append(all, c.describe())
		}
		h.mu.Unlock()
	}
	if len(all) <= maxListedClients {
		return all
	}
	slices.SortStableFunc(all, func(a, b Connection) int { return cmp.Compare(b.priority(), a.priority()) })
	listed := all[:maxListedClients]
	slices.SortStableFunc(listed, func(a, b Connection) int { return a.Since.Compare(b.Since) })
	return listed
}

// priority is higher for a client that an operator is more likely to search for.
func (c Connection) priority() int {
	switch {
	case c.State != stateIdle:
		return 2
	case c.Name != "":
		return 1
	}
	return 0
}

// describe needs mu.
func (c *client) describe() Connection {
	described := Connection{Address: c.peer, Name: c.name, State: stateIdle, Since: c.since}
	in := func(state string, host *client) {
		described.State, described.Room, described.Music = state, "public", host.host.music
		if host.host.lobby != publicLobby {
			described.Room = "unlisted"
		}
	}
	if c.host.room != nil {
		in("recruiting", c)
	}
	for _, s := range c.streams {
		if s.playing() {
			in("in a party", s.host.client)
			break
		}
		if s.guest.client == c && !s.seated && s.state != refused {
			in("joining", s.host.client)
		}
	}
	return described
}

func (h *Hub) describeParties(streams []*stream) []record.Party {
	slices.SortFunc(streams, func(a, b *stream) int { return a.since.Compare(b.since) }) // fixed once seated
	parties := []record.Party{}
	for _, s := range streams[:min(len(streams), maxListedParties)] {
		h.mu.Lock()
		parties = append(parties, h.recordOf(s, true))
		h.mu.Unlock()
	}
	return parties
}

// describeRooms needs mu.
func (h *Hub) describeRooms(lobbyName string) []Room {
	rooms := []Room{}
	for _, r := range h.roomsOf(lobbyName) {
		info := &r.recruit.Info
		room := Room{
			Music: info.Music, Title: h.config.Titles[info.Music], Players: []Player{}, Full: info.Full(),
			Cabs: min(max(int(info.JoinNumber), 1), info.Capacity()), Capacity: info.Capacity(), ID: formatID(r.openedAt),
			AgeSeconds: int(time.Since(r.openedAt).Seconds()),
		}
		for _, seat := range info.Mecha.Seats {
			if seat.Entry {
				room.Players = append(room.Players, Player{seat.Name, seat.Difficulty, seat.Rating})
			}
		}
		rooms = append(rooms, room)
	}
	return rooms
}
