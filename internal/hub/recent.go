package hub

import (
	"slices"
	"time"
)

// The functions of this file need Hub.mu.

const (
	recentClientTTL  = time.Hour
	maxRecentClients = 1000
)

// A RecentClient is a client as it was when it disconnected, so that an operator can still ban it.
type RecentClient struct {
	Connection
	Title string    `json:"title,omitempty"`
	Left  time.Time `json:"left"`
}

// addRecentClient records c, whose streams have not ended yet. It replaces an entry
// that differs only in its times, so that a redial loop displaces no other client.
func (h *Hub) addRecentClient(c *client) {
	if h.stopped {
		return
	}
	recent := RecentClient{Connection: c.describe(), Left: h.now}
	recent.Title = h.config.Titles[recent.Music]
	h.recentClients = slices.DeleteFunc(h.recentClients, func(old RecentClient) bool {
		return old.Address == recent.Address && old.Name == recent.Name && old.State == recent.State
	})
	if len(h.recentClients) == maxRecentClients {
		// One that has neither hosted nor joined has spoiled no song, so it goes first.
		index := max(0, slices.IndexFunc(h.recentClients, func(old RecentClient) bool { return old.Name == "" }))
		h.recentClients = slices.Delete(h.recentClients, index, index+1)
	}
	h.recentClients = append(h.recentClients, recent)
}

func (h *Hub) expireRecentClients() {
	now := time.Now()
	h.recentClients = slices.DeleteFunc(h.recentClients, func(old RecentClient) bool {
		return now.Sub(old.Left) >= recentClientTTL
	})
}

// listRecentClients returns a copy, the latest first.
func (h *Hub) listRecentClients() []RecentClient {
	list := slices.Clone(h.recentClients)
	slices.Reverse(list)
	return list
}
