package hub

import (
	_ "embed"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/partylinkd/partylinkd/internal/status/web"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire"
)

// maxPublicParties is the most that one rooms page lists.
const maxPublicParties = 100

var (
	//go:embed rooms.html
	roomsBody string
	//go:embed rooms.css
	roomsStyle string
	//go:embed languages.js
	languagesScript string
	//go:embed rooms.js
	roomsScript string
)

func newRoomsPage() http.Handler {
	script := languagesScript + roomsScript
	return web.Page{Title: "WorldLink rooms", Body: roomsBody, Style: roomsStyle, Script: script}.Handler()
}

// A lobbyView is the data of a lobby's rooms page. Anyone may read it, so it has no addresses.
type lobbyView struct {
	Online     int           `json:"online"`
	Unlisted   bool          `json:"unlisted"`
	Stopping   bool          `json:"stopping"`
	StopsBy    time.Time     `json:"stops_by,omitzero"`
	Rooms      []Room        `json:"rooms"`
	PartyCount int           `json:"party_count"`
	Parties    []publicParty `json:"parties"`
}

type publicParty struct {
	ID      string         `json:"id"`
	Music   int32          `json:"music"`
	Title   string         `json:"title,omitempty"`
	Started bool           `json:"started"`
	Players []publicPlayer `json:"players"`
}

type publicPlayer struct {
	Name        string           `json:"name"`
	Difficulty  wire.Difficulty  `json:"difficulty"`
	Rank        int              `json:"rank"`
	Achievement wire.Achievement `json:"achievement"`
}

func (h *Hub) serveRooms(w http.ResponseWriter, r request) {
	h.mu.Lock()
	parties := h.lobbyParties[r.lobby]
	view := lobbyView{
		Online: h.countOnline(r.lobby), Unlisted: r.lobby != publicLobby,
		Stopping: h.draining, StopsBy: h.drainDeadline.UTC(),
		Rooms: h.describeRooms(r.lobby), PartyCount: len(parties), Parties: []publicParty{},
	}
	parties = slices.Clone(parties[:min(len(parties), maxPublicParties)])
	h.mu.Unlock()
	for _, s := range parties {
		h.mu.Lock() // for one party at a time, so that the page delays no frame
		party := h.recordOf(s, true)
		h.mu.Unlock()
		view.Parties = append(view.Parties, newPublicParty(&party))
	}
	web.WriteJSON(w, view)
}

func newPublicParty(party *record.Party) publicParty {
	public := publicParty{
		ID: formatID(party.Began), Music: party.Music, Title: party.Title, Started: !party.Started.IsZero(),
		Players: []publicPlayer{},
	}
	for _, player := range party.Players() {
		public.Players = append(public.Players,
			publicPlayer{player.Name, player.Difficulty, player.Rank, player.Achievement})
	}
	return public
}

// formatID returns a page's key for a room or a party that began at the given time.
func formatID(began time.Time) string { return strconv.FormatInt(began.UnixNano(), 36) }

// countOnline counts all clients, or for an unlisted lobby those that last hosted or joined there. It needs mu.
func (h *Hub) countOnline(lobbyName string) int {
	if lobbyName == publicLobby {
		return len(h.clients)
	}
	return h.lobbyClients[lobbyName]
}

// setLobby counts c among the clients of one lobby. It needs mu.
func (h *Hub) setLobby(c *client, lobbyName string) {
	if old := c.unlistedLobby; old != publicLobby {
		h.lobbyClients[old]--
		if h.lobbyClients[old] == 0 {
			delete(h.lobbyClients, old)
		}
	}
	c.unlistedLobby = lobbyName
	if lobbyName != publicLobby {
		h.lobbyClients[lobbyName]++
	}
}
