package hub

import (
	"bytes"
	"errors"
	"net/netip"
	"slices"
	"time"

	"github.com/partylinkd/partylinkd/internal/activity"
	"github.com/partylinkd/partylinkd/internal/wlproto"
	"github.com/partylinkd/partylinkd/wire"
)

// publicLobby is the name of the lobby that has none.
const publicLobby = ""

// overtakeTime is how long after its finish, or its successor's start, a recruit's
// start is taken to have been overtaken by that. The mod does not order its posts.
const overtakeTime = 3 * time.Second

var errNoRoom = errors.New("no such recruit")

// A lobby exists while it has rooms. Hub.mu guards it and them.
type lobby struct {
	name  string
	rooms []*room // oldest first
	list  *list   // the answer to every poll, or nil after a change
}

// A room is a listed recruit.
type room struct {
	lobby    *lobby
	owner    *client
	recruit  wlproto.Recruit // with pseudonyms for user ids
	openedAt time.Time
	postedAt time.Time
}

// A host is what the hub knows of a client as the host of parties.
type host struct {
	room       *room
	seats      [wire.MaxMembersFour - 1]seat // an ordinary room uses the first
	group      *group                        // its latest party of four
	ids        userIDs                       // from its latest recruit
	postsFrom  netip.Addr                    // the one origin that may post for it
	started    wire.Ticks                    // its latest recruit to start
	previous   wire.Ticks                    // the one before that, replaced at startedAt
	startedAt  time.Time
	finished   wire.Ticks // its latest recruit to finish
	finishedAt time.Time
	// Of its latest room.
	music  int32
	lobby  string
	isFour bool
}

// recruiting reports whether c may still want a guest. A room that has only
// expired does not say otherwise.
func (c *client) recruiting() bool {
	return c.host.room != nil || c.host.finishedAt.IsZero() || c.host.finished != c.host.started
}

// A post is a request to change a room.
type post struct {
	lobby   string
	origin  netip.Addr
	keychip wlproto.Keychip
	recruit wlproto.Recruit
}

// ownerOf returns the client that a post speaks for. The address in the list
// gives the keychip away, so the post must also come from where that client's
// relay connection does.
func (h *Hub) ownerOf(p post) (*client, error) {
	c := h.clients[p.recruit.Address()]
	switch {
	case p.keychip.Address() != p.recruit.Address() || c != nil && c.keychip != p.keychip:
		return nil, wlproto.ErrRecruitKeychipMismatch
	case c == nil:
		return nil, wlproto.ErrRecruitWithoutRelay
	}
	// A game may reach the lobby through a web proxy, or over another IP family
	// than the relay. Its first post is then believed, being what publishes its
	// address, until one comes from the relay connection's own origin.
	switch {
	case p.origin == c.origin:
		c.host.postsFrom, c.host.ids.key = p.origin, c.guestIDs.key
	case !c.host.postsFrom.IsValid():
		// This may be a stranger, who must not see what the client's key makes of chosen ids.
		c.host.postsFrom, c.host.ids.key = p.origin, wlproto.NewPseudonymKey()
	case p.origin != c.host.postsFrom:
		return nil, wlproto.ErrRecruitAddressMismatch
	}
	return c, nil
}

// startRecruit opens, changes or refreshes a room.
func (h *Hub) startRecruit(p post) error {
	h.lock()
	defer h.unlock()
	h.recordLobbyUse()
	c, err := h.ownerOf(p)
	if err != nil {
		return err
	}
	now, info := h.now, &p.recruit.Info
	switch {
	case !allow(c.posts, now):
		return wlproto.ErrRequestRateLimit
	case info.StartTicks == c.host.finished && now.Sub(c.host.finishedAt) < overtakeTime:
		return nil
	case info.StartTicks == c.host.previous && now.Sub(c.host.startedAt) < overtakeTime:
		return nil
	}
	c.host.lobby, c.host.isFour = p.lobby, info.Group == wire.GroupFour
	if c.host.isFour {
		c.maxLineLength = wlproto.MaxLineLengthFour
		c.readsFour = c.readsFour || p.origin == c.origin // any other post may be an untrusted peer's
	}
	c.noteRecruit(info)
	masked, err := p.recruit.Edit(c.host.ids.hiding())
	if err != nil {
		return err
	}
	if r := c.host.room; r == nil || r.lobby.name != p.lobby || r.recruit.Info.StartTicks != info.StartTicks {
		h.closeRoom(c)
		if err := h.openRoom(c, p.lobby); err != nil {
			return err
		}
		defer h.publishRoom(activity.RecruitStarted, c.host.room) // once it has its recruit
	}
	r := c.host.room
	c.host.music = info.Music
	h.setLobby(c, p.lobby)
	if !bytes.Equal(r.recruit.Row(), masked.Row()) {
		r.recruit, r.lobby.list = masked, nil
	}
	r.postedAt = now
	h.fillSeat(c)
	return nil
}

// noteRecruit learns from a recruit who plays at c, and whether its game has let
// its last guest's session go: it has for a new party, and when a full one has room again.
func (c *client) noteRecruit(info *wire.RecruitInfo) {
	host := &c.host
	isNew := host.ids.real != nil && info.StartTicks != host.started
	if isNew {
		host.ids.real = nil // its players may have changed
		host.previous, host.startedAt = host.started, c.hub.now
	}
	host.ids.add(info.Mecha)
	host.started, c.name = info.StartTicks, nameOf(info.Mecha)
	if isNew || host.room != nil && host.room.recruit.Info.Full() && !info.Full() {
		c.hub.vacate(c)
	}
}

func (h *Hub) finishRecruit(p post) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	var r *room
	if c := h.clients[p.recruit.Address()]; c != nil && c.host.room != nil && c.host.room.lobby.name == p.lobby {
		r = c.host.room
	}
	c, err := h.ownerOf(p)
	if err == nil {
		c.host.finished, c.host.finishedAt = p.recruit.Info.StartTicks, time.Now()
	}
	switch {
	case r != nil && err != nil:
		return err
	case r == nil || r.recruit.Info.StartTicks != p.recruit.Info.StartTicks:
		return errNoRoom
	}
	h.closeRoom(c)
	return nil
}

func (h *Hub) openRoom(c *client, lobbyName string) error {
	l := h.lobbies[lobbyName]
	if l == nil {
		l = &lobby{name: lobbyName}
		h.lobbies[lobbyName] = l
	}
	neighbours := 0
	for _, r := range l.rooms {
		if r.owner.origin == c.origin {
			neighbours++
		}
	}
	if len(l.rooms) >= wlproto.MaxRooms || neighbours >= maxOriginRooms && !h.config.NoRateLimits {
		return wlproto.ErrRoomLimit
	}
	r := &room{lobby: l, owner: c, openedAt: time.Now()}
	l.rooms, c.host.room = append(l.rooms, r), r
	return nil
}

// closeRoom removes c's room, if it has one.
func (h *Hub) closeRoom(c *client) {
	r := c.host.room
	if r == nil {
		return
	}
	h.publishRoom(activity.RecruitEnded, r)
	l := r.lobby
	l.rooms = slices.DeleteFunc(l.rooms, func(other *room) bool { return other == r })
	if c.host.room, l.list = nil, nil; len(l.rooms) == 0 {
		delete(h.lobbies, l.name)
	}
}

// roomsOf returns the rooms that a lobby shows.
func (h *Hub) roomsOf(lobbyName string) []*room {
	if l := h.lobbies[lobbyName]; l != nil && !h.draining {
		return l.rooms
	}
	return nil
}
