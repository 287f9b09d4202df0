package hub

import (
	"context"
	"time"

	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/internal/wlproto"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/diag"
)

// The diagnostics that [Hub.Drain] logs, each with the count of "parties".
const (
	// Draining means that it starts to wait.
	Draining diag.Kind = "hub_draining"
	// DrainAborted means that its context ended during a song. "rendezvous" is
	// whether the rendezvous carried one.
	DrainAborted diag.Kind = "hub_drain_aborted"
)

// Drain stops listing rooms and accepting new parties, and waits until the parties
// under way, and the rendezvous's songs, are over or ctx ends. Every pending join
// gets a JoinResult first, which may take 1.5 s beyond ctx. The hub goes on running.
func (h *Hub) Drain(ctx context.Context) {
	h.lock()
	h.draining = true
	h.drainDeadline, _ = ctx.Deadline()
	joins := h.listPendingJoins()
	for _, s := range joins {
		h.fillSeat(s.host.client) // rejects those that have not reached the host
	}
	h.unlock()

	// A host that has the request may already have seated the guest, so it responds first.
	h.awaitJoins(ctx, joinTimeout)
	h.rejectJoins()
	h.awaitSongs(ctx)

	// A game with a stale list may have connected since.
	lateJoinCount := h.rejectJoins()
	if len(joins)+lateJoinCount > 0 {
		h.awaitJoins(context.WithoutCancel(ctx), lateJoinTimeout)
		time.Sleep(joinResultDelay)
	}
	h.logAbortedSongs()
}

func (h *Hub) logAbortedSongs() {
	carriesSong := h.config.Rendezvous != nil && h.config.Rendezvous.Busy()
	h.mu.Lock()
	partyCount := len(h.parties)
	h.mu.Unlock()
	if partyCount > 0 || carriesSong {
		diag.New(DrainAborted, diag.Fields{"parties": partyCount, "rendezvous": carriesSong}).Log(h.config.Log)
	}
}

// listPendingJoins returns the streams whose guest has sent a RequestJoin that has no
// response, or is about to send one. It needs mu.
func (h *Hub) listPendingJoins() (joins []*stream) {
	for _, c := range h.clients {
		for _, s := range c.streams {
			expectsRequest := !s.asked() && (s.state != open || time.Since(s.since) < joinTimeout)
			if s.guest.client == c && (expectsRequest || s.awaitsJoinResult()) {
				joins = append(joins, s)
			}
		}
	}
	return joins
}

func (h *Hub) hasPendingJoins() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.listPendingJoins()) > 0
}

func (h *Hub) awaitJoins(ctx context.Context, timeout time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for h.hasPendingJoins() && task.Sleep(ctx, drainInterval) {
	}
}

// rejectJoins rejects every pending join with NoRecruit, and returns their count.
func (h *Hub) rejectJoins() int {
	h.lock()
	defer h.unlock()
	joins := h.listPendingJoins()
	for _, s := range joins {
		if s.state != refused {
			h.refuse(s, wire.JoinNoRecruit, wlproto.ErrHubStopping)
		}
	}
	return len(joins)
}

func (h *Hub) awaitSongs(ctx context.Context) {
	h.mu.Lock()
	partyCount := len(h.parties)
	h.mu.Unlock()
	if h.busy() {
		d := &diag.Diagnostic{Kind: Draining, Minor: true, Fields: diag.Fields{"parties": partyCount}}
		d.Log(h.config.Log)
	}
	for h.busy() && task.Sleep(ctx, drainInterval) {
	}
}

// busy allows the games a moment after a party for its last frames.
func (h *Hub) busy() bool {
	if r := h.config.Rendezvous; r != nil && r.Busy() {
		return true
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.parties) > 0 || time.Since(h.partyEndedAt) < lastFramesTime
}
